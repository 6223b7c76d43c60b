package client

import (
	"cmp"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

const (
	// maxNotices bounds the interruptions that wait for Next. At the limit the
	// oldest are dropped, and one more interruption says so.
	maxNotices = 1 << 12
	// slabBytes is the block that the payloads of small batches share. Payloads are
	// the caller's to keep, so their memory is never reused.
	slabBytes = 8 << 10
)

// Delivery is a message or, if Event.Kind is set, an event.
type Delivery struct {
	Message message.Message
	Event   message.Event
}

// inbox is what has arrived for a subscription, and the memory by which the
// subscription tells a repeat from a new message.
type inbox struct {
	backlog flow.Backlog
	// notices go ahead of the backlog, so that no queue delays an interruption.
	notices     ordered.Ring[message.Event]
	noticesLost bool
	// awaited says that Next found nothing, so that its caller is owed a Notify.
	awaited bool
	slab    []byte
	// borrows says that payloads are only lent to the caller, until its next call
	// of Next. They are then in recycled buffers, of which lent is the last.
	borrows bool
	lent    *flow.Buffer
	// delivered and dropped count messages, for operators.
	delivered, dropped uint64

	publishers ordered.Recent[message.PeerID, *knownPublisher]
	streams    ordered.Recent[flow.StreamKey, *stream]
}

// knownPublisher outlives the publisher's attachment, as its batches may.
type knownPublisher struct {
	id message.PeerID
	// departed says that the publisher closed cleanly. From then on, heard is when
	// its last batch came.
	departed bool
	heard    machine.Time
	// order is that of the last message queued. Refusing earlier messages keeps the
	// order across topics when a publisher resends to a new broker.
	order uint64
	// interrupted keeps an open interruption while there is no attachment.
	interrupted bool
	// ended is the version of the filters under which the publisher closed with
	// everything confirmed. A broker that has not heard may yet introduce it.
	ended uint64
}

type stream struct {
	flow.Stream
	// next is the first sequence number neither queued nor counted in a gap.
	next uint64
	// unwanted says that the subscription has stopped following the stream. The
	// stream is remembered so that, if it is taken up again, a lost repeat is no gap.
	unwanted bool
}

func newInbox(call *Call, config *Config) inbox {
	in := inbox{backlog: flow.NewBacklog(call.Overflow, config.Marks), borrows: call.Borrow}
	in.publishers.Limit, in.streams.Limit = config.Streams, config.Streams
	return in
}

func (in *inbox) readable() bool { return in.notices.Len() > 0 || !in.backlog.Empty() }

func (in *inbox) publisher(id message.PeerID) *knownPublisher {
	known := in.publishers.Get(id)
	if known == nil {
		known = &knownPublisher{id: id}
		in.publishers.Put(id, known)
	}
	return known
}

// unfollow marks the streams that a filter or a permission has stopped covering.
func (in *inbox) unfollow(unwanted func(*stream) bool) {
	for s := range in.streams.Values() {
		s.unwanted = s.unwanted || unwanted(s)
	}
}

// continues reports whether frame belongs to s. Where IDs need no proof, another
// user may have used the same ID, with another topic.
func (s *stream) continues(frame *wire.Batch, fromBroker bool) bool {
	return s.Topic == string(frame.Topic) && (!fromBroker || s.Sender == string(frame.Sender))
}

// streamOf returns the frame's stream, or nil if the subscription has no use for it.
func (sub *subscription) streamOf(src *source, frame *wire.Batch) *stream {
	key := flow.StreamKey{Publisher: frame.Publisher, Number: frame.Stream}
	next, position := frame.Sequence, frame.Type == wire.BatchPosition
	if known := sub.streams.Get(key); known != nil && (position || known.continues(frame, src.isBroker())) {
		if !known.unwanted {
			return known
		}
		next = max(next, known.next)
	}
	if position {
		return nil // A position means nothing to a subscription that was not following.
	}
	s := &stream{Stream: flow.Stream{StreamKey: key, Topic: string(frame.Topic), Sender: src.sender}, next: next}
	if !sub.spec.Matches(s.Topic) {
		return nil // The batch was sent before the source saw a filter go.
	}
	if !src.within.Permits(s.Topic) {
		sub.subscriber.Cover("subscriber.forbidden-topic")
		return nil
	}
	if src.isBroker() {
		s.Sender = string(frame.Sender)
	}
	sub.streams.Put(key, s)
	return s
}

// enqueue queues whatever is new in batch. A jump in the sequence is no gap in
// itself, as a filter may have been off for a while: sources mark their losses.
func (sub *subscription) enqueue(s *stream, batch flow.Batch) {
	owner := sub.subscriber
	known, end := sub.publisher(s.Publisher), batch.Sequence+batch.Count
	if known.departed {
		known.heard = owner.Now
	}
	if end <= s.next {
		if batch.Count > 0 {
			owner.Cover("subscriber.repeat")
		}
		return
	}
	if batch.Type.IsMark() {
		first := max(s.next, batch.Sequence)
		if batch.Type == wire.BatchPosition {
			owner.Cover("subscriber.gap-from-position")
			first = s.next
		}
		s.next = end
		sub.pushGap(flow.Batch{Stream: batch.Stream, Type: wire.BatchLost, Sequence: first, Count: end - first})
		return
	}
	batch.Skip(s.next - min(s.next, batch.Sequence))
	s.next = end
	if batch.Order <= known.order {
		owner.Cover("subscriber.out-of-order")
		return
	}
	known.order, sub.replaying = batch.Order+batch.Count-1, false
	if sub.borrows {
		batch.Buffer = owner.pool.Copy(batch.Body)
		batch.Body = batch.Buffer.Bytes
	} else {
		batch.Body = sub.keep(batch.Body)
	}
	dropped := sub.backlog.Push(batch)
	batch.Buffer.Release()
	if sub.spec.Overflow != message.Block {
		dropped += sub.backlog.Shed(sub.spec.QueueBytes)
	}
	sub.dropped += dropped
	owner.dropped += dropped
	sub.wakeReader()
}

// pushGap queues a gap in its place if there is room, and otherwise at the front.
func (sub *subscription) pushGap(gap flow.Batch) {
	if sub.backlog.Bytes() < 2*sub.spec.QueueBytes {
		sub.backlog.Push(gap)
	} else {
		sub.backlog.Mark(gap)
	}
	sub.wakeReader()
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

func (sub *subscription) tell(event message.Event) {
	if sub.notices.Len() == maxNotices {
		sub.notices.Pop()
		sub.noticesLost = true
	}
	sub.notices.Push(event)
	sub.wakeReader()
}

func (sub *subscription) wakeReader() {
	if sub.awaited {
		sub.awaited = false
		sub.subscriber.Notify(sub.id())
	}
}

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
	sub.consumed(before - sub.backlog.Bytes())
	switch from := batch.Stream; batch.Type {
	case wire.BatchDoubt:
		sub.toBroker().reportUnknownLoss("there were more gaps than could be counted")
		return s.next(id, into)
	case wire.BatchLost:
		*into = Delivery{Event: message.Event{Kind: message.Gap, Peer: from.Publisher, Topic: from.Topic, Count: batch.Count}}
	default:
		*into = Delivery{}
		m := &into.Message
		m.Topic, m.Sender, m.ID = from.Topic, from.Sender, message.ID{Publisher: from.Publisher, Sequence: batch.Order}
		record.Fill(m)
		sub.delivered++
		s.delivered++
	}
	return nil
}
