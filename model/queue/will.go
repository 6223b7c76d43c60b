package queue

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// A will is stored like a retained value, so it outlasts the leader that took it. The leader
// publishes it once its client has no live session: when that expires or, if the client has
// not come to this leader at all, when it has had a grace and a lease in which to come.

// ClientExpired implements broker.ExpiryWatcher.
func (s *Service) ClientExpired(id message.PeerID, identity string) {
	if !s.Serving() {
		return
	}
	if will := s.ledger.Will(ledger.PublisherName(id, identity)); will != nil {
		s.publishWill(will)
		s.Advance()
	}
}

// publishUnclaimedWills is called at each collection of garbage.
func (s *Service) publishUnclaimedWills() {
	if !s.broker.HasMetClients() {
		return
	}
	for _, will := range s.ledger.Wills() {
		if live := s.broker.Session(will.Client); live == nil || live.Identity != will.Sender {
			s.Cover("queue.will-unclaimed")
			s.publishWill(will)
		}
	}
}

// publishWill goes through a session of its own, under the rights that the user has now.
func (s *Service) publishWill(will *ledger.Kept) {
	if s.publishing.Has(will) || !s.broker.Serving() {
		return
	}
	s.publishing.Put(will, struct{}{})
	user := User{ID: message.PeerID(s.Random() | 1), Name: will.Sender, Grant: s.policy().User(will.Sender)}
	c := &Session{service: s, user: user, handler: &willHandler{s, will}, will: will, logged: new(uint64)}
	publication := durable.Publication{Sequence: 1, Topic: will.Topic, Record: will.Record}
	publication.Record.UnixNanos = s.Wall()
	if err := c.submit(&durable.Publish{Messages: []durable.Publication{publication}}); err != nil {
		// The will is over a limit that has been lowered since, and can only be dropped.
		s.publishing.Delete(will)
		s.logLostWill(will, err)
		s.propose(&proposal{}, &ledger.Command{Kind: ledger.Publish, Sender: will.Sender, Retention: ledger.Retention{Client: will.Client, Will: will.ID.Sequence}})
	}
}

func (s *Service) logLostWill(will *ledger.Kept, cause error) {
	s.Log(machine.Warn, "a will is refused", "client", will.Client.String(), "topic", will.Topic, "cause", cause.Error())
}

// willHandler takes the answer to the publishing of a will.
type willHandler struct {
	service *Service
	will    *ledger.Kept
}

// Answer implements Handler.
func (h *willHandler) Answer(frame wire.Frame) {
	h.service.publishing.Delete(h.will)
	if confirm, ok := frame.(*durable.Confirm); ok && len(confirm.Receipts) > 0 && confirm.Receipts[0].Refusal.Code != 0 {
		h.service.logLostWill(h.will, durable.Err(confirm.Receipts[0].Refusal))
	}
}

// Wake implements Handler.
func (*willHandler) Wake() {}
