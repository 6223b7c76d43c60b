package pubsub

import (
	"cmp"
	"math"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/machine"
)

const (
	// maxOutstanding bounds the leases of a stream, whatever its client asks for.
	maxOutstanding = 1 << 16
	// deliveryWindow is how many of a stream's answers may wait in the adapter before no more
	// messages are sent. At maxUnsent, which only confirmations can reach, the stream is ended.
	deliveryWindow = 4
	maxUnsent      = 4096
	// ampleBytes is a limit that need not be planned for, since no consumer holds more.
	ampleBytes = 32 << 20
)

var errUnread = api.Errorf(api.Unavailable, "The client has stopped reading the stream.")

// stream is a StreamingPull. It implements receiver.
type stream struct {
	conn   *conn
	id     uint64
	env    *machine.Env
	reader *reader

	maxMessages, maxBytes int64
	// largest is the size of the largest message so far.
	largest   int64
	keepAlive bool
	// unsent counts the answers that the adapter has yet to pass on, and those that wait for a sync.
	unsent int
	// stalledAt is when the stream is given up, unless it has taken what the queue has for it.
	stalledAt machine.Time
}

func (c *conn) startStream(call *api.Call) error {
	from, err := c.subscriptionFor(call)
	if err != nil {
		return err
	}
	if err := checkRange("stream_ack_deadline_seconds", call.Deadline, minAckDeadline, maxAckDeadline); err != nil {
		return err
	}
	s := &stream{conn: c, id: call.ID, maxMessages: maxOutstanding, maxBytes: math.MaxInt64, keepAlive: call.KeepAlive, stalledAt: machine.Never}
	if call.MaxMessages > 0 {
		s.maxMessages = min(call.MaxMessages, maxOutstanding)
	}
	if call.MaxBytes > 0 {
		s.maxBytes = call.MaxBytes
	}
	s.env, s.reader = c.Env.NewPart(s), from.newReader(s, c.Peer.Grant, call.Deadline, durable.Consume{Batches: true})
	c.receivers.Put(s.id, s)
	c.gateway.counts.streams++
	s.unsent++
	c.send(s.id, &api.Answer{Opened: true})
	s.updatePrefetch()
	s.reader.follow()
	return s.settle(call)
}

// request takes any but the first.
func (s *stream) request(call *api.Call) {
	var err error
	switch {
	case call.MaxMessages != 0 || call.MaxBytes != 0 || call.Name != "" && call.Name != s.reader.subscription.Name:
		err = invalid("Only a stream's first request may set the subscription, max_outstanding_messages or max_outstanding_bytes.")
	case call.Deadline != 0:
		err = checkRange("stream_ack_deadline_seconds", call.Deadline, minAckDeadline, maxAckDeadline)
	}
	if err == nil && call.Deadline != 0 {
		s.reader.setDeadline(call.Deadline)
	}
	if err == nil && s.keepAlive && len(call.AckIDs)+len(call.ModifyIDs) == 0 {
		s.unsent++
		s.conn.send(s.id, s.withProperties(&api.Answer{}))
	}
	if err == nil && s.unsent > maxUnsent {
		err = errUnread
	}
	if err == nil {
		err = s.settle(call)
	}
	s.conn.refuse(s.id, err)
}

func (s *stream) settle(call *api.Call) error {
	if len(call.ModifyIDs) != len(call.ModifyDeadlines) {
		return invalid("There must be as many modify_deadline_seconds as modify_deadline_ack_ids.")
	}
	verdicts := appendVerdicts(nil, call.AckIDs, acknowledged)
	for i, deadline := range call.ModifyDeadlines {
		if err := checkRange("modify_deadline_seconds", deadline, 0, maxAckDeadline); err != nil {
			return err
		}
		verdicts = appendVerdicts(verdicts, call.ModifyIDs[i:i+1], deadline)
	}
	from, answer := s.reader.subscription, s.withProperties(&api.Answer{})
	if err := from.settle(verdicts, answer); err != nil || !from.ExactlyOnce || len(verdicts) == 0 {
		return err
	}
	s.unsent++
	from.gateway.ownSession().Barrier(func(err error) {
		if err == nil && s.reader.client != nil {
			s.conn.send(s.id, answer)
		}
	})
	return nil
}

func (s *stream) withProperties(answer *api.Answer) *api.Answer {
	answer.ID, answer.ExactlyOnce, answer.Ordering = s.id, s.reader.subscription.ExactlyOnce, s.reader.subscription.Ordering
	return answer
}

func (s *stream) sent() {
	s.unsent = max(0, s.unsent-1)
	if s.stalledAt != machine.Never {
		s.conn.markReady(s.id)
	}
}

// updatePrefetch asks the queue for no more than the limit on bytes is likely to let through,
// since other streams cannot have the messages that wait for this one.
func (s *stream) updatePrefetch() {
	r, prefetch := s.reader, s.maxMessages
	if s.maxBytes < ampleBytes {
		size := cmp.Or(s.largest, s.maxBytes)
		prefetch = min(prefetch, int64(r.leases.Len())+(max(0, s.maxBytes-r.bytes)+size-1)/size)
	}
	r.setPrefetch(int(prefetch))
}

func (s *stream) wake() {
	s.updatePrefetch()
	s.stalledAt = min(s.stalledAt, s.env.Now.Add(s.reader.deadline))
	s.env.WakeAt(s.stalledAt)
	s.conn.markReady(s.id)
}

func (s *stream) fill(out *machine.Outgoing) {
	if s.unsent >= deliveryWindow {
		return
	}
	r, answer := s.reader, s.withProperties(&api.Answer{})
	more, room := true, int64(s.env.Limit(gateway.WriteBytes))
	for more && room > 0 && len(answer.Messages) < maxResponseMessages {
		more = r.bytes < s.maxBytes
		if !more {
			break
		}
		l, m := r.next()
		more = l != nil
		if more {
			answer.Messages, room, s.largest = append(answer.Messages, m), room-l.size, max(s.largest, l.size)
		}
	}
	if len(answer.Messages) > 0 {
		s.unsent++
		out.Buffer = api.AppendAnswer(out.Buffer, answer)
		s.conn.session.Live.Count(0, len(answer.Messages))
	}
	s.stalledAt = machine.Never
	switch {
	case r.client == nil:
	case more:
		s.wake()
	default:
		s.updatePrefetch()
	}
}

// Tick implements machine.Part. The messages that wait for a stalled stream have no leases yet, so only its end frees them.
func (s *stream) Tick() {
	if s.env.Due(s.stalledAt) {
		s.env.Cover("pubsub.stream-stalled")
		s.end(errUnread)
	}
}

// end shortens the leases of messages that the client may never have received. Libraries ask for
// a long deadline on a stream, and set their own as soon as a message arrives.
func (s *stream) end(err error) {
	r := s.reader
	if from := r.subscription; !from.ExactlyOnce {
		for _, l := range r.leases.All() {
			if !l.modified && !l.acked {
				l.setEnd(min(l.ends, s.env.Now.Add(from.AckDeadline)))
			}
		}
	}
	s.env.Retire()
	s.conn.gateway.counts.streams--
	r.leave()
	s.conn.forget(s.id, err)
}
