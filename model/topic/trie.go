package topic

import (
	"cmp"
	"fmt"
)

// Trie holds values, such as subscriptions, under filters of any dialect, and
// finds those whose filters match a topic. Match uses scratch space, so even it
// needs exclusive access.
type Trie[V comparable] struct {
	limits   Limits
	count    int
	mqtt     node[V]
	amqp     node[V]
	prefixes radix[set[V]]

	frontier frontier[V]
	found    union[V]
}

// NewTrie returns an empty trie that refuses what exceeds limits.
func NewTrie[V comparable](limits Limits) *Trie[V] {
	return &Trie[V]{limits: limits}
}

// Len returns the number of pairs of filter and value.
func (t *Trie[V]) Len() int { return t.count }

// Add puts value under filter; adding it again changes nothing. After an error
// the trie is as it was.
func (t *Trie[V]) Add(filter Filter, value V) error {
	if err := t.limits.CheckFilter(filter); err != nil {
		return err
	}
	members := t.ensure(filter)
	if members.has(value) {
		return nil
	}
	// A first member always fits, so a refusal leaves no empty branch behind.
	most := max(cmp.Or(t.limits.MembersPerFilter, DefaultLimits().MembersPerFilter), 1)
	if members.len() >= most {
		return fmt.Errorf("%w: filter %s is full, and the limit on members per filter is %d",
			ErrLimit, quote(filter.Pattern), most)
	}
	members.insert(value)
	t.count++
	return nil
}

func (t *Trie[V]) ensure(filter Filter) *set[V] {
	switch filter.Dialect {
	case MQTT:
		return t.mqtt.ensure(filter)
	case AMQP:
		return t.amqp.ensure(filter)
	default:
		members, _ := t.prefixes.ensure(filter.Pattern)
		return members
	}
}

// Remove takes value from under filter and reports whether it was there.
func (t *Trie[V]) Remove(filter Filter, value V) (removed bool) {
	switch filter.Dialect {
	case MQTT:
		removed = t.mqtt.remove(MQTT, MQTT.split(filter.Pattern), value)
	case AMQP:
		removed = t.amqp.remove(AMQP, AMQP.split(filter.Pattern), value)
	case Prefix:
		members := t.prefixes.find(filter.Pattern)
		removed = members != nil && members.remove(value)
		if removed && members.len() == 0 {
			t.prefixes.remove(filter.Pattern)
		}
	}
	if removed {
		t.count--
	}
	return removed
}

// Match appends to into each value that has a filter matching topic, once. The
// order depends only on the calls to Add and Remove so far. It allocates
// nothing once into and the trie's scratch space have grown.
func (t *Trie[V]) Match(topic string, into []V) []V {
	if isNative(topic) {
		t.matchNative(topic)
	}
	for node := &t.prefixes; node != nil; node = node.toward(topic) {
		t.found.add(&node.value)
	}
	return t.found.drain(into)
}

func (t *Trie[V]) matchNative(topic string) {
	root, rest := &t.mqtt, MQTT.split(topic)
	if isReserved(topic) {
		root = root.literals.find(rest.next())
	}
	root.matchMQTT(rest, &t.found)
	if !t.amqp.empty() {
		t.frontier.match(&t.amqp, AMQP.split(topic), &t.found)
	}
}
