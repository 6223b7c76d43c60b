package ledger

import (
	"iter"
	"slices"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
)

// match returns the queues that have a filter for a topic. It remembers the last topic's.
func (l *Ledger) match(name string) []*Queue {
	if l.matches == nil || name != l.matchedTopic {
		l.matches, l.matchedTopic = l.bindings.Match(name, l.matches[:0]), name
		slices.SortFunc(l.matches, byID) // A restored trie and a grown one differ in order, and replicas must not.
		l.readerMatches, l.skipperMatches = 0, 0
		for _, q := range l.matches {
			if q.ByReader {
				l.readerMatches++
			}
			if q.Traits.SkipAtMostOnce {
				l.skipperMatches++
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

// SkipsAtMostOnce reports whether no queue takes a topic's messages that have that header.
func (l *Ledger) SkipsAtMostOnce(name string) bool {
	return len(l.match(name)) == l.skipperMatches && l.catchAlls.Len() == 0
}

// Route returns the queues that take a message, oldest first. The slice is
// good until the next call.
func (l *Ledger) Route(p *durable.Publication, attributes map[string]string) []*Queue {
	l.routed = l.routed[:0]
	for _, name := range p.Queues {
		if q := l.names[name]; q != nil {
			l.routed = append(l.routed, q)
		}
	}
	if !p.Private {
		l.routeByTopic(p, attributes)
	}
	if len(p.Queues) > 0 || l.catchAlls.Len() > 0 {
		slices.SortFunc(l.routed, byID)
		l.routed = slices.Compact(l.routed)
	}
	return l.routed
}

func (l *Ledger) routeByTopic(p *durable.Publication, attributes map[string]string) {
	name, matches := p.Topic, l.match(p.Topic)
	atMostOnce := l.skipperMatches > 0 && p.Record.AtMostOnce()
	for _, q := range matches {
		if (!q.byAttributes || q.binds(name, attributes)) && q.where.Matches(attributes) && (!atMostOnce || !q.Traits.SkipAtMostOnce) {
			l.routed = append(l.routed, q)
		}
	}
	// Topics that begin with $ are the system's own, such as those for replies.
	if l.catchAlls.Len() == 0 || strings.HasPrefix(name, "$") || slices.ContainsFunc(l.routed, func(q *Queue) bool { return !q.ByReader }) {
		return
	}
	for _, q := range l.catchAlls.All() {
		if q.where.Matches(attributes) {
			l.routed = append(l.routed, q)
		}
	}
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
