package edge

import (
	"bytes"
	"slices"
	"unsafe"

	"example.com/tandem/model/broker"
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

// route is where the messages on one topic go.
type route uint8

const (
	// unrouted is the state before the first message.
	unrouted route = iota
	// denied goes nowhere, and counts as refused.
	denied
	// unwanted goes nowhere, since nobody subscribes.
	unwanted
	// toBroker goes down a stream, to every kind of subscriber.
	toBroker
	// toSessions goes straight to the edge's own subscribers, who need no stream.
	toSessions
)

// gathering is the batch that Publish is filling. Nobody can subscribe before
// the Flush, so a message with the same topic as the last takes the same route.
// All sessions share one, which is empty between inputs.
type gathering struct {
	topic []byte
	route route
	// stream is nil if the topic has none, and unlisted then stands in for it.
	stream   *stream
	unlisted flow.Stream

	body  []byte
	count uint64
}

// Publish implements Session.
func (s *localSession) Publish(topic []byte, record *wire.Record) {
	if s.closed {
		return
	}
	g := &s.edge.gathering
	if g.route == unrouted || !bytes.Equal(topic, g.topic) {
		s.sendBatch()
		g.topic = append(g.topic[:0], topic...)
		g.route, g.stream = s.findRoute(view(g.topic), record)
	}
	if g.route == denied {
		s.refuse("the port may not publish on this topic")
		return
	}
	s.published++
	switch {
	case g.route == unwanted && g.stream != nil:
		g.stream.Next++
	case g.route == unwanted:
	case !record.Fits(s.edge.terms.PayloadBytes):
		s.publishOversize(record)
	default:
		g.add(record)
		if len(g.body) >= batchBytes {
			s.sendBatch()
		}
	}
}

func (g *gathering) add(record *wire.Record) {
	g.body = record.Append(g.body)
	g.count++
}

// Flush implements Session.
func (s *localSession) Flush() {
	s.sendBatch()
	g := &s.edge.gathering
	*g = gathering{topic: Recycle(g.topic), body: Recycle(g.body)}
}

// findRoute opens a stream for the topic if that is worth it. With only sessions
// of the edge to read it, a stream merely lists the topic for operators. That is
// not worth an eviction, nor worth doing for a single frame that may be all data.
func (s *localSession) findRoute(name string, first *wire.Record) (route, *stream) {
	live := s.edge.live
	if st := s.streams.Get(name); st != nil {
		return routeOf(live.Audience(&st.Inlet)), st
	}
	if !s.grant.Publish.IsAll() && !s.grant.Publish.Permits(name) {
		return denied, nil
	}
	found := routeOf(live.AudienceOf(name))
	if len(name) > s.edge.terms.TopicBytes {
		if found == toBroker {
			s.refuse("it is over the limit on topic bytes, so only stock sockets get it")
		}
		return toSessions, nil
	}
	if found != toBroker && (first.Framing() == message.Joined || s.crowded(name)) {
		return found, nil
	}
	for s.crowded(name) {
		s.evict()
	}
	return found, s.openStream(string(s.edge.gathering.topic))
}

func routeOf(subscribed bool, observers []broker.Observer) route {
	isQueues := func(observer broker.Observer) bool {
		_, isSession := observer.(*localSession)
		return !isSession
	}
	switch {
	case subscribed || slices.ContainsFunc(observers, isQueues):
		return toBroker
	case len(observers) > 0:
		return toSessions
	default:
		return unwanted
	}
}

// sendBatch passes on what has been gathered.
func (s *localSession) sendBatch() {
	switch g := &s.edge.gathering; {
	case g.count == 0:
	case g.stream == nil:
		s.sendToSessions()
	default:
		s.sendToBroker(wire.BatchMessages)
	}
}

// takeBatch empties the gathering. The batch is valid until the next Publish.
func (s *localSession) takeBatch() flow.Batch {
	g := &s.edge.gathering
	batch := flow.Batch{Order: s.order + 1, Count: g.count, Body: g.body}
	s.order, g.body, g.count = s.order+g.count, g.body[:0], 0
	return batch
}

func (s *localSession) sendToBroker(kind wire.BatchType) {
	live, st, batch := s.edge.live, s.edge.gathering.stream, s.takeBatch()
	batch.Stream, batch.Type, batch.Sequence = st.Stream, kind, st.Next
	live.Publish(&st.Inlet, batch)
	if !st.overrun && live.Pressure(&st.Inlet) == flow.Overrun {
		st.overrun, s.overrun = true, append(s.overrun, st)
	}
}

func (s *localSession) sendToSessions() {
	e, g, batch := s.edge, &s.edge.gathering, s.takeBatch()
	g.unlisted = flow.Stream{Topic: view(g.topic), Sender: s.peer.User}
	batch.Stream = &g.unlisted
	e.encoded.forget()
	_, observers := e.live.AudienceOf(batch.Stream.Topic)
	for _, observer := range observers {
		if to, ok := observer.(*localSession); ok && to.takes(batch, e.terms) {
			to.Deliver(batch)
			if to.Full() && !slices.Contains(s.fullOutboxes, to) {
				s.fullOutboxes = append(s.fullOutboxes, to)
			}
		}
	}
}

// takes reports whether the peer can take a batch that may be beyond the limits.
// Between stock sockets every message passes, as it would through ZeroMQ's proxy.
func (s *localSession) takes(batch flow.Batch, terms *wire.Terms) bool {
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
	g := &s.edge.gathering
	s.sendBatch()
	g.add(record)
	s.sendToSessions()
	if g.route == toBroker {
		s.edge.Cover("edge.oversize")
		s.refuse("it is over the limit on payload size, so only stock sockets get it")
	}
	if g.stream != nil {
		// The mark stands for the same message, so it has the same place in the order.
		s.order, g.count = s.order-1, 1
		s.sendToBroker(wire.BatchLost)
	}
}

// refuse counts a message that is not passed on, and logs the session's first.
func (s *localSession) refuse(cause string) {
	const shownBytes = 80
	s.refused++
	if name := s.edge.gathering.topic; s.refused == 1 {
		s.edge.Log(machine.Warn, "refused a stock socket's message; status counts the rest",
			"port", s.peer.Port.String(), "remote", s.peer.Address, "topic", string(name[:min(len(name), shownBytes)]), "cause", cause)
	}
}

func (s *localSession) crowded(name string) bool {
	return s.streams.Len() >= s.edge.terms.Topics || s.nameBytes+len(name) > MaxNameBytes
}

func (s *localSession) openStream(name string) *stream {
	s.lastStream++
	key := flow.StreamKey{Publisher: s.peer.ID, Number: s.lastStream}
	st := &stream{Inlet: s.edge.live.Open(&flow.Stream{StreamKey: key, Topic: name, Sender: s.peer.User})}
	st.Next = 1
	s.streams.Put(name, st)
	s.nameBytes += len(name)
	return st
}

func (s *localSession) evict() {
	s.evictAt = (s.evictAt + 1) % s.streams.Len()
	st := s.streams.At(s.evictAt)
	s.streams.Delete(st.Topic)
	s.nameBytes -= len(st.Topic)
	s.edge.live.Hub().CloseRoute(st.Route)
}

func (s *localSession) shutStreams() {
	for _, st := range s.streams.All() {
		s.edge.live.Hub().CloseRoute(st.Route)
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
