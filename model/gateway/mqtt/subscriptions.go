package mqtt

import (
	"iter"

	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/topic"
)

// subscription is one of a session's. A SUBSCRIBE with the same pattern replaces it.
type subscription struct {
	// pattern is as the client gave it, and filter leaves out any share's name.
	pattern string
	filter  topic.Filter
	options packet.Options
	// identifier is the client's, or zero.
	identifier uint32
	// serial names its record, and is kept by a replacement.
	serial uint64
	// share is nil unless it is shared.
	share *share
}

// isPlain reports whether the subscription's messages are the same as any other such one's.
func (s *subscription) isPlain() bool {
	return s.share != nil || s.identifier == 0 && s.options&^(packet.RetainedIfNew|packet.RetainedNever) == 0
}

// isQueued reports whether a stored session's queue has a binding for the subscription.
func (s *subscription) isQueued() bool { return s.share == nil && s.options.QoS() > 0 }

// indexedFrom is the number of subscriptions from which a session finds those that match in a
// trie. For fewer, that would be most of an idle session's memory.
const indexedFrom = 8

// subscriptions is those of a session. The edge and the queues decide which messages it gets,
// and these say on what terms.
type subscriptions struct {
	byPattern  ordered.Map[string, *subscription]
	bySerial   ordered.Map[uint64, *subscription]
	index      *topic.Trie[*subscription]
	lastSerial uint64
	// patternBytes adds up their patterns. special counts those that are not plain.
	patternBytes, special, noLocal int
}

func (s *subscriptions) all() iter.Seq2[string, *subscription] { return s.byPattern.All() }

func (s *subscriptions) put(sub *subscription) {
	s.remove(sub.pattern)
	s.byPattern.Put(sub.pattern, sub)
	s.bySerial.Put(sub.serial, sub)
	s.lastSerial = max(s.lastSerial, sub.serial)
	s.count(sub, 1)
	switch {
	case s.index != nil:
		s.addToIndex(sub)
	case s.byPattern.Len() >= indexedFrom:
		s.index = topic.NewTrie[*subscription](topic.Limits{TopicBytes: packet.MaxTextBytes, Levels: packet.MaxTextBytes + 1})
		for _, sub := range s.all() {
			s.addToIndex(sub)
		}
	}
}

func (s *subscriptions) addToIndex(sub *subscription) {
	if sub.share == nil {
		_ = s.index.Add(sub.filter, sub) // The filter has passed a stricter check.
	}
}

func (s *subscriptions) remove(pattern string) {
	sub := s.byPattern.Get(pattern)
	if sub == nil {
		return
	}
	s.byPattern.Delete(pattern)
	s.bySerial.Delete(sub.serial)
	s.count(sub, -1)
	if s.index != nil {
		s.index.Remove(sub.filter, sub)
	}
}

func (s *subscriptions) count(sub *subscription, sign int) {
	s.patternBytes += sign * len(sub.pattern)
	if !sub.isPlain() {
		s.special += sign
	}
	if sub.options.Has(packet.NoLocal) {
		s.noLocal += sign
	}
}

// match appends those that match a topic and are not shared.
func (s *subscriptions) match(name string, into []*subscription) []*subscription {
	if s.index != nil {
		return s.index.Match(name, into)
	}
	for _, sub := range s.all() {
		if sub.share == nil && sub.filter.Matches(name) {
			into = append(into, sub)
		}
	}
	return into
}

// queued returns the filters that a stored session's queue is bound to, but for those whose patterns are left out.
func (s *subscriptions) queued(leftOut map[string]*subscription) (filters []topic.Filter) {
	for pattern, sub := range s.all() {
		if _, left := leftOut[pattern]; !left && sub.isQueued() {
			filters = append(filters, sub.filter)
		}
	}
	return filters
}
