package edge

import (
	"fmt"
	"slices"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// JoinedTopicBytes is the most of a message's only frame that is its topic.
const JoinedTopicBytes = 255

// subscriber is the subscribing half of a local session. It makes the session a
// broker.Observer.
//
// The broker matches topics, and a Prefix filter may go on into the payload. So
// the session observes each filter's stem, which is the part that surely lies in
// the topic, and checks the rest itself.
type subscriber struct {
	outbox *Outbox

	filters     ordered.Map[topic.Filter, topic.Filter]
	filterBytes int
	// stems counts the filters behind each stem.
	stems ordered.Map[topic.Filter, int]
	// matcher holds each filter with whether it is longer than its stem, from when the first is.
	// longFilters counts those that are, and none has more than longest bytes.
	matcher              *topic.Trie[bool]
	longFilters, longest int

	pending ordered.Ring[pendingSubscribe]
}

func stemOf(filter topic.Filter) topic.Filter {
	if filter.Dialect == topic.Prefix {
		filter.Pattern, _, _ = strings.Cut(filter.Pattern[:min(len(filter.Pattern), JoinedTopicBytes)], " ")
	}
	return filter
}

// Subscribe implements Session.
func (s *localSession) Subscribe(request *Subscribe) {
	if s.closed {
		return
	}
	if err := s.addFilter(request); err != nil {
		s.handler.Answer(&Subscribed{Filter: request.Filter, Refusal: wire.Refuse(err)})
	} else if request.Confirm {
		s.pending.Push(pendingSubscribe{filter: request.Filter})
		s.edge.subscribing.Put(s, s)
	}
}

func (s *localSession) addFilter(request *Subscribe) error {
	filter, stem, terms := request.Filter, stemOf(request.Filter), s.edge.terms
	switch {
	case s.outbox == nil:
		return fmt.Errorf("%w: the session has no outbox", message.ErrInvalid)
	case s.pending.Len() >= terms.Filters:
		return fmt.Errorf("%w: %d subscriptions wait to take effect", message.ErrLimit, terms.Filters)
	case s.filters.Has(filter):
		if s.demands(filter) {
			s.edge.demand.announce(Demand{Prefix: access.LiteralPrefix(filter), Change: Wanted})
		}
		return nil
	case s.filters.Len() >= terms.Filters || s.filterBytes+len(filter.Pattern) > MaxNameBytes:
		return fmt.Errorf("%w: a peer may have %d filters, of %d bytes in all", message.ErrLimit, terms.Filters, MaxNameBytes)
	}
	if err := terms.Names().CheckFilter(filter); err != nil {
		return err
	}
	if err := s.peer.Grant.CheckSubscribe(stem); err != nil && request.Confirm {
		return err
	}
	if s.matcher == nil && filter != stem {
		s.matcher = topic.NewTrie[bool](terms.Names())
		for short := range s.filters.All() {
			_ = s.matcher.Add(short, false) // Each filter has passed the same check.
		}
	}
	if !s.stems.Has(stem) {
		if err := s.edge.live.AddObserver(stem, s); err != nil {
			return err
		}
	}
	if s.matcher != nil {
		_ = s.matcher.Add(filter, filter != stem)
	}
	s.filters.Put(filter, filter)
	s.adjustCounts(filter, 1)
	if s.demands(filter) {
		s.edge.demand.FilterAdded(filter)
	}
	return nil
}

// Unsubscribe implements Session.
func (s *localSession) Unsubscribe(request *Unsubscribe) { s.removeFilter(request.Filter) }

func (s *localSession) removeFilter(filter topic.Filter) {
	if !s.filters.Has(filter) {
		return
	}
	stem := stemOf(filter)
	if s.matcher != nil {
		s.matcher.Remove(filter, filter != stem)
	}
	s.filters.Delete(filter)
	s.adjustCounts(filter, -1)
	if s.demands(filter) {
		s.edge.demand.FilterRemoved(filter)
	}
	if s.stems.Get(stem) == 0 {
		s.stems.Delete(stem)
		s.edge.live.RemoveObserver(stem, s)
	}
}

// adjustCounts follows the addition or removal of a filter.
func (u *subscriber) adjustCounts(filter topic.Filter, change int) {
	stem := stemOf(filter)
	u.filterBytes += change * len(filter.Pattern)
	u.stems.Put(stem, u.stems.Get(stem)+change)
	if filter != stem {
		u.longFilters, u.longest = u.longFilters+change, max(u.longest, len(filter.Pattern))
	}
}

func (s *localSession) unsubscribeAll() {
	for filter := range s.filters.All() {
		s.removeFilter(filter)
	}
}

// Full implements broker.Observer.
func (s *localSession) Full() bool { return !s.closed && s.outbox.full() }

// SlowsConfirmed implements broker.Assuring.
func (s *localSession) SlowsConfirmed() bool { return s.outbox.writer != nil && s.Full() }

// Discards implements broker.Discarding.
func (*localSession) Discards() {}

func (s *localSession) outboxChanged(wasFull bool) {
	if wasFull && !s.Full() {
		s.edge.live.Relieve()
	}
}

// MayRead implements broker.Restricted.
func (s *localSession) MayRead(name string) bool {
	return s.peer.Grant.Subscribe.IsAll() || s.peer.Grant.Subscribe.Permits(name)
}

// Deliver implements broker.Observer.
func (s *localSession) Deliver(batch flow.Batch) {
	e, pool := s.edge, &s.edge.live.Hub().Pool
	fromClient := e.live.Session(batch.Stream.Publisher) != nil
	if !fromClient {
		batch.Order = 0 // Nobody else sends a message twice, so no order need be remembered.
	}
	switch {
	case batch.Type.IsMark():
		// A client's mark stands for messages that its uplink lost. A session's stands
		// for one that was too large, which stock sockets have had all the same.
		if fromClient || !s.isStock() {
			s.outbox.state.dropped += batch.Count
		}
	case fromClient && s.atFollower == nil && s.outbox.isRepeat(batch.Stream.Origin(), batch.Order):
	case s.longFilters == 0 || len(e.encoded.match(s.matcher, batch.Stream.Topic)) > 0:
		e.encoded.deliverTo(s.outbox, pool, batch, e.terms.PayloadBytes)
	default:
		if matching := s.matchFirstFrames(batch); matching.Count > 0 {
			own := e.encoded.encode(pool, s.outbox.encoder, matching)
			s.outbox.push(pool, own, e.terms.PayloadBytes)
			own.buffer.Release()
		}
	}
}

// matchFirstFrames returns the messages whose first frame one of the long filters
// matches. The body is valid until the next call.
func (s *localSession) matchFirstFrames(batch flow.Batch) flow.Batch {
	e, rest := &s.edge.encoded, batch.Body
	batch.Body, batch.Count = e.body[:0], 0
	var record wire.Record
	for len(rest) > 0 {
		size := record.Read(rest)
		if separator, shared := record.Framing().Separator(); shared {
			e.frame = append(append(e.frame[:0], batch.Stream.Topic...), separator...)
			e.frame = append(e.frame, record.Payload[:min(len(record.Payload), s.longest)]...)
			if slices.Contains(e.match(s.matcher, view(e.frame)), true) {
				batch.Body, batch.Count = append(batch.Body, rest[:size]...), batch.Count+1
			}
		}
		rest = rest[size:]
	}
	e.body = Recycle(batch.Body)
	return batch
}

// encodedBatch is the last batch that was encoded. The broker gives a batch to one
// session after another, and those with the same encoder share the result.
type encodedBatch struct {
	key       encodedKey
	encodings []encoding
	chunkEncoder
	keepAll, keepSome keeper

	// The rest is scratch for matching.
	frame, body []byte
	found       []bool
}

type encoding struct {
	encoder Encoder
	chunk
}

type encodedKey struct {
	stream          *flow.Stream
	order, sequence uint64
}

func (e *encodedBatch) of(pool *flow.Pool, encoder Encoder, batch flow.Batch) chunk {
	if key := (encodedKey{batch.Stream, batch.Order, batch.Sequence}); key != e.key {
		e.forget()
		e.key = key
	}
	for i := range e.encodings {
		if e.encodings[i].encoder == encoder {
			return e.encodings[i].chunk
		}
	}
	c := e.encode(pool, encoder, batch)
	e.encodings = append(e.encodings, encoding{encoder, c})
	return c
}

func (e *encodedBatch) forget() {
	for i := range e.encodings {
		e.encodings[i].buffer.Release()
	}
	clear(e.encodings)
	e.key, e.encodings = encodedKey{}, e.encodings[:0]
}

func (e *encodedBatch) match(matcher *topic.Trie[bool], name string) []bool {
	e.found = matcher.Match(name, e.found[:0])
	return e.found
}

// pendingSubscribe is a subscription that waits to be confirmed.
type pendingSubscribe struct {
	filter topic.Filter
	// forwarding is nil until the grace is over.
	forwarding *broker.Forwarding
}

// confirmSubscriptions answers the subscriptions that have taken effect, in order. None
// has during the grace, when publishers are still coming back.
func (s *localSession) confirmSubscriptions() {
	e := s.edge
	if !e.live.Serving() {
		return
	}
	for i := s.pending.Len() - 1; i >= 0 && s.pending.At(i).forwarding == nil; i-- {
		s.pending.At(i).forwarding = e.live.AwaitForwarding(stemOf(s.pending.At(i).filter))
	}
	for s.pending.Len() > 0 && !s.closed {
		if !s.pending.At(0).forwarding.Over(e.Env) {
			return
		}
		done := s.pending.Pop()
		s.handler.Answer(&Subscribed{Filter: done.filter, Unreached: done.forwarding.Unreached()})
	}
	e.subscribing.Delete(s)
}
