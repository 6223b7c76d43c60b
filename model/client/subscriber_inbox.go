package client

import (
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
	// backlogs are by urgency, up to the highest that has come.
	backlogs []flow.Backlog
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
	// shortcut has only streams that are among the young ones, so that using it need not count as a use.
	shortcut ordered.Shortcut[stream]
	// generation is that of streams, when shortcut was begun.
	generation uint64
}

// knownPublisher outlives the publisher's attachment, as its batches may.
type knownPublisher struct {
	id message.PeerID
	// departed says that the publisher closed cleanly. From then on, heard is when
	// its last batch came.
	departed bool
	heard    machine.Time
	// order is that of the last message queued, for each urgency. Refusing earlier messages
	// keeps the order across topics when a publisher resends to a new broker.
	order [message.MaxUrgency + 1]uint64
	// interrupted keeps an open interruption while there is no attachment.
	interrupted bool
	// ended is the version of the filters under which the publisher closed with
	// everything confirmed. A broker that has not heard may yet introduce it.
	ended uint64
}

type stream struct {
	flow.Stream
	topic flow.TopicRoom
	// next is the first sequence number neither queued nor counted in a gap.
	next uint64
	// unwanted says that the subscription has stopped following the stream. The
	// stream is remembered so that, if it is taken up again, a lost repeat is no gap.
	unwanted bool
	// state is nil if the subscription wants no retained values. It is at firstState if
	// this is its topic's first stream, for the reason that flow.TopicRoom gives.
	state      *topicState
	firstState topicState
}

func newInbox(call *Call, config *Config) inbox {
	in := inbox{backlogs: []flow.Backlog{flow.NewBacklog(call.Overflow, config.Marks)}, borrows: call.Borrow}
	in.publishers.Limit, in.streams.Limit = config.Streams, config.Streams
	return in
}

// mostUrgent returns the backlog that is to be read next, or nil if all are empty.
func (in *inbox) mostUrgent() *flow.Backlog {
	for i := len(in.backlogs) - 1; i >= 0; i-- {
		if !in.backlogs[i].Empty() {
			return &in.backlogs[i]
		}
	}
	return nil
}

func (in *inbox) queuedBytes() (bytes int) {
	for i := range in.backlogs {
		bytes += in.backlogs[i].Bytes()
	}
	return bytes
}

func (sub *subscription) backlog(urgency message.Urgency) *flow.Backlog {
	for len(sub.backlogs) <= int(urgency) {
		sub.backlogs = append(sub.backlogs, flow.NewBacklog(sub.spec.Overflow, sub.subscriber.config.Marks))
	}
	return &sub.backlogs[urgency]
}

// changeUrgency moves a stream's queued messages, so that its later ones do not pass them. A
// stream seems to change its urgency when a broker that knows none follows one that does, or the reverse.
func (sub *subscription) changeUrgency(s *stream, urgency message.Urgency) {
	sub.backlog(max(urgency, s.Urgency)) // Making a backlog may move the others.
	sub.backlog(s.Urgency).MoveTo(sub.backlog(urgency), s.StreamKey)
	s.Urgency = urgency
}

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

// slotOf keeps a publisher's streams together.
func slotOf(key flow.StreamKey) uint64 { return uint64(key.Publisher) + key.Number }

// findStream returns nil for a stream that is not remembered.
func (in *inbox) findStream(key flow.StreamKey) *stream {
	s := in.shortcut.Get(slotOf(key))
	if s != nil && s.StreamKey == key {
		return s
	}
	s = in.streams.Get(key)
	if s != nil {
		in.addShortcut(s)
	}
	return s
}

func (in *inbox) addShortcut(s *stream) {
	if in.generation != in.streams.Generation() {
		in.shortcut.Clear()
		in.generation = in.streams.Generation()
	}
	in.shortcut.Put(slotOf(s.StreamKey), s, in.streams.Young())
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
	known := sub.findStream(key)
	if known != nil && (position || known.continues(frame, src.isBroker())) {
		if known.Urgency != frame.Urgency {
			sub.changeUrgency(known, frame.Urgency)
		}
		if !known.unwanted {
			return known
		}
		next = max(next, known.next)
	}
	if position {
		return nil // A position means nothing to a subscription that was not following.
	}
	s := &stream{Stream: flow.Stream{StreamKey: key, Sender: src.sender, Urgency: frame.Urgency}, next: next}
	s.Topic = flow.Keep(&s.topic, frame.Topic)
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
	s.state = sub.topicState(s.Topic, &s.firstState)
	if known == nil {
		sub.streams.Add(key, s)
	} else {
		sub.streams.Put(key, s)
	}
	sub.addShortcut(s)
	return s
}

func (sub *subscription) countDropped(messages uint64) {
	sub.dropped += messages
	sub.subscriber.dropped += messages
}

// pushGap queues a gap in its place if there is room, and otherwise at the front.
func (sub *subscription) pushGap(gap flow.Batch) {
	if backlog := sub.backlog(gap.Stream.Urgency); backlog.Bytes() < 2*sub.spec.QueueBytes {
		backlog.Push(gap)
	} else {
		backlog.Mark(gap)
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
