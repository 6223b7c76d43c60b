package client

import (
	"cmp"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// next hands over a notice if there is one, then any retained value, and otherwise the most urgent message or gap.
func (s *subscriber) next(id CallID, into *Delivery) error {
	sub := s.subscriptions.Get(id)
	switch {
	case sub == nil:
		return cmp.Or(s.revoked.Get(id), message.ErrClosed)
	case sub.notices.Len() > 0:
		*into = Delivery{Event: sub.notices.Pop()}
		if sub.noticesLost {
			sub.noticesLost = false
			sub.toBroker().reportUnknownLoss("there were more interruptions than could be queued")
		}
		return nil
	}
	if sub.first.Len()+sub.late.Len() > 0 && sub.nextValue(into) {
		return nil
	}
	backlog := sub.nextBacklog()
	if backlog == nil {
		sub.awaited = true
		if sub.isMember() {
			sub.took(nil)
		}
		return ErrWait
	}
	*into = Delivery{}
	if !sub.take(backlog, &into.Message, &into.Event) {
		return s.next(id, into)
	}
	return nil
}

// take fills in m or event, which are zero, from the front of a backlog. It returns false if
// what it found there was not for the caller.
func (sub *subscription) take(backlog *flow.Backlog, m *message.Message, event *message.Event) bool {
	var batch flow.Batch
	var record wire.Record
	s, before := sub.subscriber, backlog.Bytes()
	if s.hasDeadlines {
		sub.countDropped(backlog.Expire(s.Now))
	}
	backlog.Take(&batch, &record)
	sub.lent.Release()
	sub.lent = batch.Buffer
	sub.consumed(before-backlog.Bytes(), &batch)
	switch from := batch.Stream; batch.Type {
	case wire.BatchDoubt:
		sub.toBroker().reportUnknownLoss("there were more gaps than could be counted")
		return false
	case wire.BatchLost:
		*event = message.Event{Kind: message.Gap, Peer: from.Publisher, Name: s.nameOf(from.Publisher), Topic: from.Topic, Count: batch.Count}
	default:
		m.Topic, m.Sender, m.ID = from.Topic, from.Sender, message.ID{Publisher: from.Publisher, Sequence: batch.Order}
		record.Fill(m)
		if sub.ahead > 0 && backlog == &sub.backlogs[0] {
			sub.ahead--
		}
		if sub.precedesValue(m) {
			s.Cover("subscriber.update-before-value")
			return false
		}
		if batch.Lifetime != nil {
			m.Remaining = batch.Lifetime.Ends.Sub(s.Now)
		}
		sub.delivered++
		s.delivered++
	}
	return true
}

// following appends the messages that next would give, for as long as they share the last one's
// buffer, which is then all that is lent. A member's load counts only one message in hand.
func (sub *subscription) following(messages []message.Message, limit int) []message.Message {
	if sub.isMember() || sub.notices.Len()+sub.first.Len()+sub.late.Len() > 0 {
		return messages
	}
	for range limit {
		backlog := sub.nextBacklog()
		if backlog == nil || !backlog.HasMessageIn(sub.lent, sub.subscriber.Now) {
			break
		}
		messages = append(messages, message.Message{})
		if last := len(messages) - 1; !sub.take(backlog, &messages[last], nil) {
			messages = messages[:last]
		}
	}
	return messages
}
