package ledger

import (
	"iter"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
)

// match returns the queues that have a filter for a topic. It remembers the last topic's.
func (l *Ledger) match(name string) []*Queue {
	if l.matches == nil || name != l.matchedTopic {
		l.matches, l.matchedTopic = l.bindings.Match(name, l.matches[:0]), name
		slices.SortFunc(l.matches, byID) // A restored trie and a grown one differ in order, and replicas must not.
		l.readerMatches = 0
		for _, q := range l.matches {
			if q.ByReader {
				l.readerMatches++
			}
		}
	}
	return l.matches
}

// FanOut returns how many queues a message on a topic could go to, whatever its attributes.
func (l *Ledger) FanOut(name string) int {
	matches := len(l.match(name))
	return max(matches, l.readerMatches+l.catchAlls.Len())
}

// Candidates visits those queues, and may visit one twice.
func (l *Ledger) Candidates(name string) iter.Seq[*Queue] {
	return func(yield func(*Queue) bool) {
		matches := l.match(name)
		more := true
		for i := 0; more && i < len(matches); i++ {
			more = yield(matches[i])
		}
		for i := 0; more && i < l.catchAlls.Len(); i++ {
			more = yield(l.catchAlls.At(i))
		}
	}
}

// Route returns the queues that take a message, oldest first. The slice is
// good until the next call.
func (l *Ledger) Route(name string, attributes map[string]string) []*Queue {
	l.routed = l.routed[:0]
	claimed := false
	for _, q := range l.match(name) {
		if !q.byAttributes || q.binds(name, attributes) {
			l.routed, claimed = append(l.routed, q), claimed || !q.ByReader
		}
	}
	// Topics that begin with $ are the system's own, such as those for replies.
	if !claimed && (name == "" || name[0] != '$') {
		for _, q := range l.catchAlls.All() {
			l.routed = append(l.routed, q)
		}
		slices.SortFunc(l.routed, byID)
		l.routed = slices.Compact(l.routed) // A reader's catch-all may have a binding too.
	}
	return l.routed
}

// binds is for a queue that has a filter for the topic.
func (q *Queue) binds(name string, attributes map[string]string) bool {
	bindings := q.Config.Bindings
	for i := range bindings {
		if (len(bindings) == 1 || bindings[i].Filter.Matches(name)) && attributesMatch(&bindings[i], attributes) {
			return true
		}
	}
	return false
}

func attributesMatch(b *durable.Binding, attributes map[string]string) bool {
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
