package ledger

import (
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
)

// FanOut returns how many queues a message on a topic could go to, whatever its attributes.
func (l *Ledger) FanOut(name string) int {
	l.routed = l.bindings.Match(name, l.routed[:0])
	return max(len(l.routed), l.catchAlls.Len())
}

// Route returns the queues that take a message, oldest first. The slice is
// good until the next call.
func (l *Ledger) Route(name string, attributes map[string]string) []*Queue {
	l.routed = slices.DeleteFunc(l.bindings.Match(name, l.routed[:0]), func(q *Queue) bool {
		return !slices.ContainsFunc(q.Config.Bindings, func(b durable.Binding) bool {
			// With one binding, the trie has already matched the topic.
			return (len(q.Config.Bindings) == 1 || b.Filter.Matches(name)) && attributesMatch(b, attributes)
		})
	})
	// Topics that begin with $ are the system's own, such as those for replies.
	if len(l.routed) == 0 && (name == "" || name[0] != '$') {
		for _, q := range l.catchAlls.All() {
			l.routed = append(l.routed, q)
		}
	}
	// A restored trie and a grown one differ in order, and replicas must not.
	slices.SortFunc(l.routed, byID)
	return l.routed
}

func attributesMatch(b durable.Binding, attributes map[string]string) bool {
	if len(b.Attributes) == 0 {
		return true
	}
	matched := 0
	for _, key := range ordered.SortedKeys(b.Attributes) {
		if value, present := attributes[key]; present && value == b.Attributes[key] {
			matched++
		}
	}
	return matched == len(b.Attributes) || b.MatchAny && matched > 0
}
