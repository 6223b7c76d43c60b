package client

import (
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

const (
	// maxNotices bounds the interruptions that wait for Next. At the limit the
	// oldest go, and one more interruption says so.
	maxNotices = 1 << 12
	// slabBytes is the block that small runs' payloads share. Payloads are the
	// caller's to keep, so their memory is never reused.
	slabBytes = 8 << 10
)

// inbox is what has arrived for a subscription, and the memory by which it
// knows a repeat from news.
type inbox struct {
	backlog flow.Backlog
	// notices go ahead of the backlog, so that no queue delays bad news.
	notices     ordered.Ring[message.Event]
	noticesLost bool
	// awaited says that Next found nothing, and its caller wants a Notify.
	awaited bool
	slab    []byte
	// borrows says that payloads are only lent to the caller, until its next
	// call of Next. They are then in recycled buffers, of which lent is the last.
	borrows bool
	lent    *flow.Buffer
	// delivered and dropped count messages, for operators.
	delivered, dropped uint64

	publishers ordered.Recent[message.PeerID, *knownPublisher]
	streams    ordered.Recent[flow.StreamKey, *stream]
	forgetting
}

// knownPublisher outlives the attachment, since runs may.
type knownPublisher struct {
	id message.PeerID
	// departed says that it closed cleanly. From then on, heard is its last run.
	departed bool
	heard    machine.Time
	// order is that of the last message queued. Holding to it keeps the order
	// across topics when a publisher resends to a new broker.
	order uint64
	// interrupted keeps an open interruption while there is no attachment.
	interrupted bool
	// ended is the version of the filters under which it closed with everything
	// confirmed. A broker may yet introduce it, having not heard.
	ended uint64
}

type stream struct {
	flow.Stream
	// next is the first sequence number neither queued nor counted in a gap.
	next uint64
	// unwanted says that the subscription has stopped following it. It is
	// remembered so that, if it is taken up again, a lost repeat is no gap.
	unwanted bool
}

func newInbox(call *Call, config Config) inbox {
	in := inbox{backlog: flow.NewBacklog(call.Overflow, config.Marks), borrows: call.Borrow}
	in.forgetAt = machine.Never
	in.publishers.Limit, in.streams.Limit = config.Streams, config.Streams
	return in
}

func (in *inbox) publisher(id message.PeerID) *knownPublisher {
	known := in.publishers.Get(id)
	if known == nil {
		known = &knownPublisher{id: id}
		in.publishers.Put(id, known)
	}
	return known
}

// unfollow marks the streams that a filter or a permission no longer covers.
func (in *inbox) unfollow(unwanted func(*stream) bool) {
	for s := range in.streams.Values() {
		s.unwanted = s.unwanted || unwanted(s)
	}
}

func (k *conn) run(fields []byte) error {
	c := k.client
	var frame wire.Batch
	if err := frame.Decode(fields, c.terms.PayloadBytes); err != nil {
		return err
	}
	c.noteActivity(k)
	a := k.channels.Get(frame.Channel)
	if a == nil {
		return nil // sent before the source saw the Detach
	}
	if err := a.intake.Accept(&frame); err != nil {
		return err
	}
	switch {
	case frame.Type == wire.BatchDoubt:
		c.doubt(a, "the source lost more than it could keep count of")
	case !a.attached || len(frame.Topic) > c.terms.TopicBytes || a.source != c.broker && frame.Publisher != a.source.id:
		return fmt.Errorf("%w: a run that this source may not send", wire.ErrMalformed)
	default:
		if s := c.stream(a, &frame); s != nil {
			c.enqueue(a.sub, s, flow.BatchOf(&s.Stream, &frame))
		}
	}
	a.reportIfDue()
	return nil
}

// stream returns the frame's stream, or nil if the subscription has no use for it.
func (c *Client) stream(a *attachment, frame *wire.Batch) *stream {
	key := flow.StreamKey{Publisher: frame.Publisher, Number: frame.Stream}
	next, position := frame.Sequence, frame.Type == wire.BatchPosition
	if known := a.sub.streams.Get(key); known != nil && (position || known.isSame(frame, a.source == c.broker)) {
		if !known.unwanted {
			return known
		}
		next = max(next, known.next)
	}
	if position {
		return nil // it means nothing to somebody who was not following
	}
	s := &stream{Stream: flow.Stream{StreamKey: key, Topic: string(frame.Topic), Sender: a.source.sender}, next: next}
	if !a.sub.spec.Matches(s.Topic) {
		return nil // sent before the source saw a filter go
	}
	if !a.source.within.Permits(s.Topic) {
		c.Cover("subscriber.forbidden-topic")
		return nil
	}
	if a.source == c.broker {
		s.Sender = string(frame.Sender)
	}
	a.sub.streams.Put(key, s)
	return s
}

// enqueue queues whatever is new in run. A jump in the sequence is no gap in
// itself, as a filter may have been off for a while: sources mark their losses.
func (c *Client) enqueue(sub *subscription, s *stream, batch flow.Batch) {
	known, end := sub.publisher(s.Publisher), batch.Sequence+batch.Count
	if known.departed {
		known.heard = c.Now
	}
	if end <= s.next {
		if batch.Count > 0 {
			c.Cover("subscriber.repeat")
		}
		return
	}
	if batch.Type.IsMark() {
		first := max(s.next, batch.Sequence)
		if batch.Type == wire.BatchPosition {
			c.Cover("subscriber.gap-from-position")
			first = s.next
		}
		s.next = end
		sub.pushGap(flow.Batch{Stream: batch.Stream, Type: wire.BatchLost, Sequence: first, Count: end - first})
		c.wakeReader(sub)
		return
	}
	if batch.Skip(s.next - min(s.next, batch.Sequence)); batch.Order <= known.order {
		c.Cover("subscriber.out-of-order")
		s.next = end
		return
	}
	s.next, known.order, sub.replaying = end, batch.Order+batch.Count-1, false
	if sub.borrows {
		batch.Buffer = c.hub.Pool.Copy(batch.Body)
		batch.Body = batch.Buffer.Bytes
	} else {
		batch.Body = sub.keep(batch.Body)
	}
	c.countDropped(sub, sub.backlog.Push(batch))
	if batch.Buffer.Release(); sub.spec.Overflow != message.Block {
		c.countDropped(sub, sub.backlog.Shed(sub.spec.QueueBytes))
	}
	c.wakeReader(sub)
}

// pushGap queues a gap in its place if there is room, and otherwise ahead.
func (sub *subscription) pushGap(gap flow.Batch) {
	if sub.backlog.Bytes() < 2*sub.spec.QueueBytes {
		sub.backlog.Push(gap)
	} else {
		sub.backlog.Mark(gap)
	}
}

// keep copies body out of the read buffer.
func (in *inbox) keep(body []byte) []byte {
	if len(body) > slabBytes/4 {
		return append([]byte(nil), body...)
	}
	if len(body) > cap(in.slab)-len(in.slab) {
		in.slab = make([]byte, 0, min(slabBytes, 2*cap(in.slab)+len(body)))
	}
	start := len(in.slab)
	in.slab = append(in.slab, body...)
	return in.slab[start:]
}

func (c *Client) tell(sub *subscription, event message.Event) {
	if sub.notices.Len() == maxNotices {
		sub.notices.Pop()
		sub.noticesLost = true
	}
	sub.notices.Push(event)
	c.wakeReader(sub)
}

func (c *Client) wakeReader(sub *subscription) {
	if sub.awaited {
		sub.awaited = false
		c.Notify(sub.id())
	}
}

// Delivery is a message or, if Event.Kind is set, an event.
type Delivery struct {
	Message message.Message
	Event   message.Event
}

// Next consumes a subscription's next delivery. With none to give it returns
// ErrWait, and a Notify with the subscription's ID will follow. Any other error
// is why the subscription has ended. A message's payload is the caller's to
// keep, unless the subscription borrows.
func (c *Client) Next(now machine.Time, id CallID, into *Delivery) error {
	c.Now = now
	sub := c.subscriptions.Get(id)
	switch {
	case sub == nil && c.revoked.Has(id):
		return c.revoked.Get(id)
	case sub == nil:
		return message.ErrClosed
	case sub.notices.Len() > 0:
		*into = Delivery{Event: sub.notices.Pop()}
		if sub.noticesLost {
			sub.noticesLost = false
			c.doubt(sub.attachments.Get(0), "there were more interruptions than could be queued")
		}
		return nil
	case sub.backlog.Empty():
		sub.awaited = true
		return ErrWait
	}
	var batch flow.Batch
	var record wire.Record
	before := sub.backlog.Bytes()
	sub.backlog.Take(&batch, &record)
	sub.lent.Release()
	sub.lent = batch.Buffer
	c.consumed(sub, before-sub.backlog.Bytes())
	switch s := batch.Stream; batch.Type {
	case wire.BatchDoubt:
		c.doubt(sub.attachments.Get(0), "there were more gaps than could be counted")
		return c.Next(now, id, into)
	case wire.BatchLost:
		*into = Delivery{Event: message.Event{Kind: message.Gap, Peer: s.Publisher, Topic: s.Topic, Count: batch.Count}}
	default:
		*into = Delivery{}
		m := &into.Message
		m.Topic, m.Sender, m.ID = s.Topic, s.Sender, message.ID{Publisher: s.Publisher, Sequence: batch.Order}
		record.Fill(m)
		c.countDelivered(sub)
	}
	return nil
}
