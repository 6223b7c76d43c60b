package topic

import "strings"

// node is one level of the MQTT or the AMQP patterns in a trie. Literal
// children lie inside their parent's table, which saves a cache miss per level.
type node[V comparable] struct {
	literals table[string, node[V]]
	one      *node[V] // The child for "+" or "*".
	many     *node[V] // The child for "#".
	members  set[V]   // The values whose pattern ends here.
	// entered marks a "#" node during one AMQP match, and is false otherwise.
	entered bool
}

func (n *node[V]) empty() bool {
	return n.members.len() == 0 && n.literals.len() == 0 && n.one == nil && n.many == nil
}

// wildcard returns the field for level's child, or nil if level is a literal.
func (n *node[V]) wildcard(dialect Dialect, level string) **node[V] {
	switch level {
	case dialect.oneLevel():
		return &n.one
	case anyLevels:
		return &n.many
	}
	return nil
}

// ensure returns the members of filter, and adds the nodes that lead to them.
func (n *node[V]) ensure(filter Filter) *set[V] {
	for pattern := filter.Dialect.split(filter.Pattern); !pattern.done; {
		level := pattern.next()
		if field := n.wildcard(filter.Dialect, level); field != nil {
			if *field == nil {
				*field = &node[V]{}
			}
			n = *field
		} else if child := n.literals.find(level); child != nil {
			n = child
		} else {
			// The copy keeps a shared level from pinning one whole pattern.
			n = n.literals.insert(strings.Clone(level))
		}
	}
	return &n.members
}

// remove takes value from the node that pattern leads to, and frees the nodes
// that this leaves empty.
func (n *node[V]) remove(dialect Dialect, pattern levels, value V) bool {
	if pattern.done {
		return n.members.remove(value)
	}
	level := pattern.next()
	if field := n.wildcard(dialect, level); field != nil {
		removed := *field != nil && (*field).remove(dialect, pattern, value)
		if removed && (*field).empty() {
			*field = nil
		}
		return removed
	}
	child := n.literals.find(level)
	removed := child != nil && child.remove(dialect, pattern, value)
	if removed && child.empty() {
		n.literals.remove(level)
	}
	return removed
}

// matchMQTT adds the members of the patterns below n that match topic's
// remaining levels. "#" comes only last, so no node is visited twice.
func (n *node[V]) matchMQTT(topic levels, found *union[V]) {
	for n != nil {
		if n.many != nil {
			found.add(&n.many.members)
		}
		if topic.done {
			found.add(&n.members)
			return
		}
		level := topic.next()
		if n.one != nil {
			n.one.matchMQTT(topic, found)
		}
		n = n.literals.find(level)
	}
}

// frontier matches AMQP patterns by following every possible path at once, a
// word at a time. A node is in it at most once, so the work is at most the
// nodes times the words, however many "#" there are. It is empty between calls.
type frontier[V comparable] struct {
	current, next []*node[V]
	// sticky is the "#" nodes entered so far. Each can take any further word, so
	// it stays in the frontier until the match ends.
	sticky []*node[V]
}

func (f *frontier[V]) match(root *node[V], key levels, found *union[V]) {
	f.enter(root)
	for {
		f.current, f.next = f.next, emptied(f.current)
		if key.done || len(f.current)+len(f.sticky) == 0 {
			break
		}
		// This word goes to the "#" nodes entered before it, not to new ones.
		word, sticky := key.next(), f.sticky
		f.advance(f.current, word)
		f.advance(sticky, word)
	}
	for _, n := range f.current {
		found.add(&n.members)
	}
	for _, n := range f.sticky {
		found.add(&n.members)
		n.entered = false
	}
	f.current, f.sticky = emptied(f.current), emptied(f.sticky)
}

func (f *frontier[V]) advance(from []*node[V], word string) {
	for _, n := range from {
		f.enter(n.literals.find(word))
		f.enter(n.one)
	}
}

// enter adds n, if any, and the "#" nodes that follow it with no word between.
func (f *frontier[V]) enter(n *node[V]) {
	if n == nil {
		return
	}
	f.next = append(f.next, n)
	for n = n.many; n != nil && !n.entered; n = n.many {
		n.entered = true
		f.sticky = append(f.sticky, n)
	}
}

// emptied returns a scratch slice with its capacity, and with no pointers left in
// it that would keep removed nodes alive.
func emptied[T any](scratch []T) []T {
	clear(scratch)
	return scratch[:0]
}
