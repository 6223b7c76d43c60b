// Package routing is RabbitMQ's types of exchange. A Matcher holds one exchange's bindings,
// and finds those that take a message.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package routing

import (
	"errors"

	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/internal/ordered"
)

// The types of exchange.
const (
	Direct         = "direct"
	Fanout         = "fanout"
	Topic          = "topic"
	Headers        = "headers"
	ConsistentHash = "x-consistent-hash"
)

// ErrType is a type of exchange that is not one of those.
var ErrType = errors.New("unknown exchange type")

// Rule is what a binding asks of a message.
type Rule struct {
	Key       string
	Arguments codec.Table
	// Destination names where the binding leads. A consistent hash depends on it.
	Destination string
}

// Matcher holds values under rules.
type Matcher[V comparable] interface {
	// Add puts a new value under a rule, or returns what is wrong with the rule.
	Add(rule Rule, value V) error
	// Remove undoes Add.
	Remove(rule Rule, value V)
	// Match appends the values whose rules take a message that has this key and these properties.
	Match(key string, properties *codec.Properties, into []V) []V
}

// New returns an empty matcher for an exchange of some type, or what is wrong with its arguments.
func New[V comparable](kind string, arguments codec.Table) (Matcher[V], error) {
	switch kind {
	case Direct:
		return &direct[V]{byKey: map[string]*fanout[V]{}}, nil
	case Fanout:
		return new(fanout[V]), nil
	case Topic:
		return newWords[V](), nil
	case Headers:
		return new(headers[V]), nil
	case ConsistentHash:
		return newHash[V](arguments)
	}
	return nil, ErrType
}

// fanout takes every message.
type fanout[V comparable] struct{ values ordered.Map[V, V] }

func (f *fanout[V]) Add(_ Rule, value V) error {
	f.values.Put(value, value)
	return nil
}

func (f *fanout[V]) Remove(_ Rule, value V) { f.values.Delete(value) }

func (f *fanout[V]) Match(_ string, _ *codec.Properties, into []V) []V {
	for i := range f.values.Len() {
		into = append(into, f.values.At(i))
	}
	return into
}

// direct takes the messages whose key is the rule's.
type direct[V comparable] struct{ byKey map[string]*fanout[V] }

func (d *direct[V]) Add(rule Rule, value V) error {
	if d.byKey[rule.Key] == nil {
		d.byKey[rule.Key] = new(fanout[V])
	}
	return d.byKey[rule.Key].Add(rule, value)
}

func (d *direct[V]) Remove(rule Rule, value V) {
	same := d.byKey[rule.Key]
	same.Remove(rule, value)
	if same.values.Len() == 0 {
		delete(d.byKey, rule.Key)
	}
}

func (d *direct[V]) Match(key string, properties *codec.Properties, into []V) []V {
	if same := d.byKey[key]; same != nil {
		return same.Match(key, properties, into)
	}
	return into
}
