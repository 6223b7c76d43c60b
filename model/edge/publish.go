package edge

import (
	"bytes"
	"slices"
	"strings"
	"time"
	"unsafe"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

const (
	// batchBytes is the size at which a batch takes no more messages.
	batchBytes = 64 << 10
	// MaxNameBytes bounds the topics that one session has open, and its filters,
	// as the broker's terms bound their number.
	MaxNameBytes = 4 << 20
)

// publisher is the publishing half of a local session.
//
// A native client registers each topic as a stream. A gateway's peer registers
// nothing, so a stream opens with its first message, and at the limit an old
// stream makes way.
type publisher struct {
	streams    ordered.Map[string, *stream]
	nameBytes  int
	lastStream uint64
	evictAt    int
	// order is the number of the last message that went into a batch.
	order              uint64
	published, refused uint64

	// overrun and fullOutboxes are what the session waits for while it is held.
	overrun      []*stream
	fullOutboxes []*localSession
}

type stream struct {
	broker.Inlet
	// overrun says that the stream is in the publisher's list of that name.
	overrun bool
}

// audience is who gets the messages on one topic.
type audience uint8

const (
	// undecided is the state before the first message.
	undecided audience = iota
	// denied is a topic that the peer may not publish on.
	denied
	// nobody subscribes to the topic.
	nobody
	// anySubscriber includes native clients or the queues, which need a stream.
	anySubscriber
	// sessionsOnly is the edge's own subscribers, who can do without a stream.
	sessionsOnly
)

// pendingBatch is the batch that Publish is filling. Nobody can subscribe before
// the Flush, so a message with the same topic as the last has the same audience.
// All sessions share one, which is empty between inputs.
type pendingBatch struct {
	topic    []byte
	audience audience
	// stream is nil if the topic has none, and adHoc then stands in for it.
	stream *stream
	adHoc  flow.Stream

	body  []byte
	count uint64
	// expiry is that of every message in the batch.
	expiry time.Duration
}

// Publish implements Session.
func (s *localSession) Publish(topic []byte, record *wire.Record) {
	if s.closed {
		return
	}
	b := &s.edge.pendingBatch
	if b.audience == undecided || !bytes.Equal(topic, b.topic) {
		s.sendBatch()
		b.topic = append(b.topic[:0], topic...)
		b.audience, b.stream = s.findAudience(view(b.topic), record)
	}
	if b.audience == denied {
		s.refuse("it may not publish on this topic")
		return
	}
	s.published++
	s.edge.live.Traffic.Count(view(b.topic), 1, uint64(record.Size()))
	switch {
	case b.audience == nobody && b.stream != nil:
		b.stream.Next++
	case b.audience == nobody:
	case !record.Fits(s.edge.terms.PayloadBytes):
		s.publishOversize(record)
	default:
		if expiry := record.Expiry(); expiry != b.expiry {
			s.sendBatch()
			b.expiry = expiry
		}
		b.add(record)
		if len(b.body) >= s.edge.Limit(batchBytes) {
			s.sendBatch()
		}
	}
}

func (b *pendingBatch) add(record *wire.Record) {
	b.body = record.Append(b.body)
	b.count++
}

// Flush implements Session.
func (s *localSession) Flush() {
	s.sendBatch()
	b := &s.edge.pendingBatch
	*b = pendingBatch{topic: Recycle(b.topic), body: Recycle(b.body)}
}

// findAudience opens a stream for the topic if that is worth it. With only sessions
// of the edge to read it, a stream merely lists the topic for operators. That is
// not worth an eviction, nor worth doing for a single frame that may be all data.
func (s *localSession) findAudience(name string, first *wire.Record) (audience, *stream) {
	live := s.edge.live
	if st := s.streams.Get(name); st != nil {
		return audienceOf(live.Audience(&st.Inlet)), st
	}
	if !s.peer.Grant.Publish.IsAll() && !s.peer.Grant.Publish.Permits(name) {
		return denied, nil
	}
	found := audienceOf(live.AudienceOf(name))
	if len(name) > s.edge.terms.TopicBytes {
		if found == anySubscriber {
			s.refuse("it is over the limit on topic bytes, so only stock sockets get it")
		}
		return sessionsOnly, nil
	}
	if found != anySubscriber && (first.Framing() == message.Joined || s.atTopicLimit(name)) {
		return found, nil
	}
	for s.atTopicLimit(name) {
		s.evict()
	}
	return found, s.openStream(string(s.edge.pendingBatch.topic))
}

func audienceOf(subscribed bool, observers []broker.Observer) audience {
	isNotSession := func(observer broker.Observer) bool {
		_, isSession := observer.(*localSession)
		return !isSession
	}
	switch {
	case subscribed || slices.ContainsFunc(observers, isNotSession):
		return anySubscriber
	case len(observers) > 0:
		return sessionsOnly
	default:
		return nobody
	}
}

// sendBatch passes on what has been gathered.
func (s *localSession) sendBatch() {
	switch b := &s.edge.pendingBatch; {
	case b.count == 0:
	case b.stream == nil:
		s.sendToSessions()
	default:
		s.sendToBroker(wire.BatchMessages)
	}
}

// takeBatch empties the pending batch. The batch is valid until the next Publish.
func (s *localSession) takeBatch() flow.Batch {
	b := &s.edge.pendingBatch
	batch := flow.Batch{Order: s.order + 1, Count: b.count, Body: b.body}
	if b.expiry > 0 {
		batch.Lifetime = &flow.Lifetime{Ends: s.edge.Now.Add(durable.Life(&message.Message{Expiry: b.expiry}))}
	}
	s.order, b.body, b.count = s.order+b.count, b.body[:0], 0
	return batch
}

func (s *localSession) sendToBroker(kind wire.BatchType) {
	live, st, batch := s.edge.live, s.edge.pendingBatch.stream, s.takeBatch()
	batch.Stream, batch.Type, batch.Sequence = st.Stream, kind, st.Next
	live.Publish(&st.Inlet, batch)
	if !st.overrun && live.Pressure(&st.Inlet) == flow.Overrun {
		st.overrun, s.overrun = true, append(s.overrun, st)
	}
}

func (s *localSession) sendToSessions() {
	e, b, batch := s.edge, &s.edge.pendingBatch, s.takeBatch()
	b.adHoc = flow.Stream{Topic: view(b.topic), Sender: s.peer.User, NeverWaits: e.live.NeverWaits(view(b.topic))}
	batch.Stream = &b.adHoc
	e.encoded.forget()
	_, observers := e.live.AudienceOf(batch.Stream.Topic)
	for _, observer := range observers {
		if to, ok := observer.(*localSession); ok && to.accepts(batch, e.terms) {
			to.Deliver(batch)
			if to.Full() && !b.adHoc.NeverWaits && !slices.Contains(s.fullOutboxes, to) {
				s.fullOutboxes = append(s.fullOutboxes, to)
			}
		}
	}
}

// accepts reports whether the peer can take a batch that may be beyond the limits.
// Between stock sockets every message passes, as it would through ZeroMQ's proxy.
func (s *localSession) accepts(batch flow.Batch, terms *wire.Terms) bool {
	if s.isStock() {
		return true
	}
	var first wire.Record // A message that is too large is alone in its batch.
	first.Read(batch.Body)
	return len(batch.Stream.Topic) <= terms.TopicBytes && first.Fits(terms.PayloadBytes)
}

// publishOversize sends a message that is over the limit on payloads to stock
// sockets, and a gap in its place to native subscribers.
func (s *localSession) publishOversize(record *wire.Record) {
	b := &s.edge.pendingBatch
	s.sendBatch()
	b.expiry = 0
	b.add(record)
	s.sendToSessions()
	if b.audience == anySubscriber {
		s.edge.Cover("edge.oversize")
		s.refuse("it is over the limit on payload size, so only stock sockets get it")
	}
	if b.stream != nil {
		// The mark stands for the same message, so it has the same place in the order.
		s.order, b.count = s.order-1, 1
		s.sendToBroker(wire.BatchLost)
	}
}

// refuse counts a message that is kept from some or all subscribers, and logs the session's first.
func (s *localSession) refuse(cause string) { s.refuseOn(view(s.edge.pendingBatch.topic), cause) }

func (s *localSession) refuseOn(name, cause string) {
	const shownBytes = 80
	s.refused++
	if s.refused == 1 {
		s.edge.Log(machine.Warn, "refused a "+s.peer.noun("socket")+"'s message; status counts the rest", s.peer.describe(
			"port", s.peer.Port.String(), "remote", s.peer.Address, "user", s.peer.User,
			"topic", strings.Clone(name[:min(len(name), shownBytes)]), "cause", cause)...)
	}
}

func (s *localSession) atTopicLimit(name string) bool {
	return s.streams.Len() >= s.edge.terms.Topics || s.nameBytes+len(name) > MaxNameBytes
}

func (s *localSession) openStream(name string) *stream {
	s.lastStream++
	key := flow.StreamKey{Publisher: s.peer.ID, Number: s.lastStream}
	st := new(stream)
	s.edge.live.Open(&st.Inlet, flow.Stream{StreamKey: key, Topic: name, Sender: s.peer.User})
	st.Next = 1
	s.streams.Put(name, st)
	s.nameBytes += len(name)
	return st
}

func (s *localSession) evict() {
	s.evictAt = (s.evictAt + 1) % s.streams.Len()
	s.closeStream(s.streams.At(s.evictAt))
}

func (s *localSession) closeStream(st *stream) {
	s.streams.Delete(st.Topic)
	s.nameBytes -= len(st.Topic)
	s.edge.live.Hub().CloseRoute(&st.Route)
}

func (s *localSession) shutStreams() {
	for _, st := range s.streams.All() {
		s.edge.live.Hub().CloseRoute(&st.Route)
	}
}

// Held implements Session. A peer that knows nothing of credit may discard what it
// cannot send, so it is held as late as can be: when a subscriber is overrun. It
// also waits out the broker's grace, while subscribers are still coming back.
func (s *localSession) Held() bool {
	live := s.edge.live
	s.fullOutboxes = slices.DeleteFunc(s.fullOutboxes, func(to *localSession) bool { return !to.Full() })
	s.overrun = slices.DeleteFunc(s.overrun, func(st *stream) bool {
		st.overrun = live.Pressure(&st.Inlet) == flow.Overrun
		return !st.overrun
	})
	held := len(s.fullOutboxes) > 0 || len(s.overrun) > 0 || !live.Serving()
	if held && !s.closed {
		s.edge.held.Put(s, s)
	}
	return held
}

func (e *Local) releaseHeld() {
	for s := range e.held.All() {
		if !s.Held() {
			e.held.Delete(s)
			s.handler.Wake()
		}
	}
}

// Recycle empties a scratch buffer, and lets it go if a large message has swollen it.
func Recycle(scratch []byte) []byte {
	const keptBytes = 2 << 20
	if cap(scratch) > keptBytes {
		return nil
	}
	return scratch[:0]
}

// view lends bytes as a string to code that keeps no reference to it. A copy
// would be the only allocation on a message's way.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }
