package topic

import "iter"

// Index holds known topics, with one value each, and finds those that a filter
// matches. It takes any bytes as a topic; the caller applies the limits.
type Index[V any] struct {
	root  radix[V]
	count int
}

// NewIndex returns an empty index.
func NewIndex[V any]() *Index[V] { return &Index[V]{} }

// Len returns the number of topics.
func (x *Index[V]) Len() int { return x.count }

// Put sets the value of topic.
func (x *Index[V]) Put(topic string, value V) { *x.Slot(topic) = value }

// Slot returns where the value of topic is, which is zero if the topic is new. It is good until the index changes.
func (x *Index[V]) Slot(topic string) *V {
	slot, added := x.root.ensure(topic)
	if added {
		x.count++
	}
	return slot
}

// Get returns the value of topic, and whether the topic is known.
func (x *Index[V]) Get(topic string) (value V, known bool) {
	if slot := x.root.find(topic); slot != nil {
		return *slot, true
	}
	return value, false
}

// Delete forgets topic, if it is known.
func (x *Index[V]) Delete(topic string) {
	if x.root.remove(topic) {
		x.count--
	}
}

// Matching yields each topic that filter matches once, in byte order. The loop
// may change the index: a topic deleted before its turn is not yielded, and one
// added meanwhile may or may not be.
func (x *Index[V]) Matching(filter Filter) iter.Seq2[string, V] { return x.MatchingFrom(filter, "") }

// MatchingFrom is Matching for the topics that are not less than from. It spends no time on the others.
func (x *Index[V]) MatchingFrom(filter Filter, from string) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		x.root.deepest(filter.literalPrefix()).walk(filter, from, yield)
	}
}
