package reference

import (
	"reflect"
	"slices"
	"strings"

	"example.com/tandem/model/gateway/amqp/codec"
)

var nativeSpace = name{DefaultHost, "amq.topic"}

type exchange struct {
	host string
	codec.ExchangeDeclare
}

// binding leads to a queue or else to an exchange.
type binding struct {
	source, exchange *exchange
	queue            *queue
	key              string
	arguments        codec.Table
}

func (b *Broker) exchange(n name) *exchange {
	return find(b.exchanges, func(x *exchange) bool { return n == name{x.host, x.Exchange} })
}

func (b *Broker) declareExchange(host string, m *codec.ExchangeDeclare) codec.Code {
	x := b.exchange(name{host, m.Exchange})
	switch {
	case m.Exchange == "", x == nil && !m.Passive && strings.HasPrefix(m.Exchange, "amq."):
		return codec.AccessRefused
	case x == nil && m.Passive:
		return codec.NotFound
	case x == nil:
		b.exchanges = append(b.exchanges, &exchange{host, *m})
	case m.Passive:
	case x.Type != m.Type || x.Durable != m.Durable || x.AutoDelete != m.AutoDelete || x.Internal != m.Internal || !sameTable(x.Arguments, m.Arguments):
		return codec.PreconditionFailed
	}
	return 0
}

func (b *Broker) deleteExchange(host string, m *codec.ExchangeDelete) codec.Code {
	x := b.exchange(name{host, m.Exchange})
	switch {
	case m.Exchange == "" || strings.HasPrefix(m.Exchange, "amq."):
		return codec.AccessRefused
	case x == nil:
	case m.IfUnused && b.used(x):
		return codec.PreconditionFailed
	default:
		b.removeExchange(x)
	}
	return 0
}

func (b *Broker) used(x *exchange) bool {
	return slices.ContainsFunc(b.bindings, func(link binding) bool { return link.source == x })
}

func (b *Broker) removeExchange(x *exchange) {
	b.exchanges = without(b.exchanges, x)
	b.removeBindings(func(link binding) bool { return link.source == x || link.exchange == x })
}

// removeBindings also removes each auto-delete exchange that has lost its last binding.
func (b *Broker) removeBindings(doomed func(binding) bool) {
	before := b.bindings
	b.bindings = slices.DeleteFunc(slices.Clone(before), doomed)
	for _, link := range before {
		if x := link.source; doomed(link) && x.AutoDelete && !b.used(x) && slices.Contains(b.exchanges, x) {
			b.removeExchange(x)
		}
	}
}

// bind adds or removes a binding. To remove one whose ends do not exist is no error.
func (b *Broker) bind(link binding, add bool) codec.Code {
	same := func(other binding) bool {
		return other.source == link.source && other.exchange == link.exchange && other.queue == link.queue &&
			other.key == link.key && sameTable(other.arguments, link.arguments)
	}
	switch {
	case !add:
		b.removeBindings(same)
	case link.source == nil || link.exchange == nil && link.queue == nil:
		return codec.NotFound
	case !slices.ContainsFunc(b.bindings, same):
		b.bindings = append(b.bindings, link)
	}
	return 0
}

// Unbinds returns a method for each of a virtual host's bindings, which removes it.
func (b *Broker) Unbinds(host string) (methods []codec.Method) {
	for _, link := range b.bindings {
		switch {
		case link.source.host != host:
		case link.queue != nil:
			methods = append(methods, &codec.QueueUnbind{Queue: link.queue.Queue, Exchange: link.source.Exchange, RoutingKey: link.key, Arguments: link.arguments})
		default:
			methods = append(methods, &codec.ExchangeUnbind{Destination: link.exchange.Exchange, Source: link.source.Exchange, RoutingKey: link.key, Arguments: link.arguments})
		}
	}
	return methods
}

// route returns the queues that a message reaches, each once, and whether the native subscriber gets it.
func (b *Broker) route(first *exchange, m *Message) (queues []*queue, live bool) {
	passed := []*exchange{first}
	for i := 0; i < len(passed); i++ {
		for _, link := range b.matches(passed[i], m) {
			if link.queue != nil && !slices.Contains(queues, link.queue) {
				queues = append(queues, link.queue)
			}
			if link.exchange != nil && !slices.Contains(passed, link.exchange) {
				passed = append(passed, link.exchange)
			}
		}
	}
	native := slices.Contains(passed, b.exchange(nativeSpace))
	return queues, native && m.Key != "" && wordsMatch(words(b.LivePattern), words(m.Key))
}

// matches returns the bindings that take a message from an exchange. If there are none,
// it makes one up for the alternate exchange.
func (b *Broker) matches(x *exchange, m *Message) (links []binding) {
	for _, key := range m.keys() {
		if x.Exchange == "" {
			links = append(links, binding{queue: b.queue(name{x.host, key})})
		}
		for _, link := range b.bindings {
			if link.source == x && link.matches(key, m.Headers) {
				links = append(links, link)
			}
		}
	}
	if alternate, found := text(x.Arguments, "alternate-exchange"); found && len(links) == 0 {
		links = append(links, binding{exchange: b.exchange(name{x.host, alternate})})
	}
	return links
}

func (link binding) matches(key string, headers codec.Table) bool {
	switch link.source.Type {
	case "direct":
		return key == link.key
	case "topic":
		return wordsMatch(words(link.key), words(key))
	case "headers":
		return headersMatch(link.arguments, headers)
	}
	return true
}

// words splits a key at its dots. The empty key has no words, and not one empty word.
func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func wordsMatch(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return wordsMatch(pattern[1:], key) || len(key) > 0 && wordsMatch(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && wordsMatch(pattern[1:], key[1:])
}

// headersMatch takes an argument with no value to ask only that the header is there.
func headersMatch(arguments, headers codec.Table) bool {
	mode, _ := text(arguments, "x-match")
	asked, met := 0, 0
	for _, field := range arguments {
		if field.Name == "x-match" || strings.HasPrefix(field.Name, "x-") && !strings.HasSuffix(mode, "-with-x") {
			continue
		}
		asked++
		if value, found := headers.Get(field.Name); found && (field.Value == nil || sameValue(field.Value, value)) {
			met++
		}
	}
	if strings.HasPrefix(mode, "any") {
		return met > 0
	}
	return met == asked
}

// sameValue takes integers of different widths to be alike.
func sameValue(a, b any) bool {
	x, aIsInteger := codec.Integer(a)
	y, bIsInteger := codec.Integer(b)
	return aIsInteger && bIsInteger && x == y || reflect.DeepEqual(a, b)
}

func sameTable(a, b codec.Table) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(field codec.Field) bool {
		value, found := b.Get(field.Name)
		return !found || !sameValue(field.Value, value)
	})
}
