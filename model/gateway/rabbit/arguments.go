package rabbit

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/envelope"
	"example.com/tandem/model/gateway/rabbit/routing"
	"example.com/tandem/model/machine"
)

// The arguments of a queue that have an effect.
const (
	argExpires       = "x-expires"
	argMessageTTL    = "x-message-ttl"
	argDeadExchange  = "x-dead-letter-exchange"
	argDeadKey       = "x-dead-letter-routing-key"
	argMaxLength     = "x-max-length"
	argMaxBytes      = "x-max-length-bytes"
	argMaxPriority   = "x-max-priority"
	argOverflow      = "x-overflow"
	argSingleActive  = "x-single-active-consumer"
	argDeliveryLimit = "x-delivery-limit"
	argQueueType     = "x-queue-type"
)

// comparedArguments must be the same when a queue is declared again.
var comparedArguments = []string{
	argExpires, argMessageTTL, argDeadExchange, argDeadKey, argMaxLength, argMaxBytes, argMaxPriority, argOverflow,
	argSingleActive, argDeliveryLimit, argQueueType,
}

// The values of x-overflow and of x-queue-type.
const (
	dropHead         = "drop-head"
	rejectPublish    = "reject-publish"
	rejectPublishDLX = "reject-publish-dlx"

	classic = "classic"
	quorum  = "quorum"
)

// shortestExpiry is the least time for which a native queue can wait to be used.
const shortestExpiry = 100 * time.Millisecond

// IgnoredArguments returns the names of a queue's arguments that have no effect.
func IgnoredArguments(q Queue) (names []string) {
	for _, field := range q.Arguments {
		if !slices.Contains(comparedArguments, field.Name) {
			names = append(names, field.Name)
		}
	}
	return names
}

// settings is what a queue's arguments come to.
type settings struct {
	config durable.QueueConfig
	traits durable.Traits
	// deadLetters is nil if the queue has no dead-letter exchange.
	deadLetters *deadLetterRule
	// refuses says that the queue refuses messages when it is full, and bounces that it dead-letters those.
	refuses, bounces bool
	singleActive     bool
	// countsDeliveries says that redeliveries have the header x-delivery-count, as a quorum queue's do.
	countsDeliveries bool
}

// argumentReader reads arguments, and keeps the first fault that it finds.
type argumentReader struct {
	resource
	table codec.Table
	err   error
}

func (a *argumentReader) fail(name, format string, args ...any) {
	a.err = cmp.Or(a.err, a.invalidArgument(name, fmt.Sprintf(format, args...)))
}

func (a *argumentReader) number(name string, least, most int64) (n int64, found bool) {
	value, found := a.table.Get(name)
	n, ok := codec.Integer(value)
	switch {
	case !found:
	case !ok:
		a.fail(name, "expected integer, got %s", typeName(value))
	case n < least || n > most:
		a.fail(name, "%d is not from %d to %d", n, least, most)
	}
	return n, found
}

// text reads a string, which must be one of the choices if there are any.
func (a *argumentReader) text(name string, choices ...string) (text string, found bool) {
	value, found := a.table.Get(name)
	text, ok := value.(string)
	switch {
	case !found:
	case !ok:
		a.fail(name, "{unacceptable_type,%s}", typeName(value))
	case len(choices) > 0 && !slices.Contains(choices, text):
		a.fail(name, "'%s' is not supported; use one of %v", text, choices)
	case len(text) > codec.MaxShortString:
		a.fail(name, "it is longer than %d bytes", codec.MaxShortString)
	}
	return text, found
}

func (a *argumentReader) flag(name string) bool {
	value, found := a.table.Get(name)
	flag, ok := value.(bool)
	if found && !ok {
		a.fail(name, "{unacceptable_type,%s}", typeName(value))
	}
	return flag
}

// readSettings returns the native queue that stands for a declaration, or what is wrong with that.
func readSettings(r resource, q *Queue) (settings, error) {
	const unbounded = 1<<63 - 1
	a := argumentReader{resource: r, table: q.Arguments}
	s := settings{
		config: durable.QueueConfig{Name: NativeName(r.vhost, r.name), Exclusive: q.Exclusive, Retention: durable.Forever},
		traits: durable.Traits{Protocol: machine.AMQP, IgnoreKeys: true, LimitsWaiting: true, DiscardDead: true},
	}
	if ttl, found := a.number(argMessageTTL, 0, envelope.MaxMilliseconds); found {
		s.traits.MessageTTL = envelope.Lifetime(ttl)
	}
	if expires, found := a.number(argExpires, 1, envelope.MaxMilliseconds); found {
		s.config.DeleteUnused = max(envelope.Lifetime(expires), shortestExpiry)
	}
	priority, _ := a.number(argMaxPriority, 0, 255)
	s.traits.Priorities = int(priority) + 1
	s.singleActive = a.flag(argSingleActive)

	exchange, deadLetters := a.text(argDeadExchange)
	key, changesKey := a.text(argDeadKey)
	if deadLetters {
		s.deadLetters = &deadLetterRule{VirtualHost: r.vhost, Queue: r.name, Exchange: exchange, RoutingKey: key, ChangesKey: changesKey}
		s.config.DeadLetter, s.traits.DiscardDead = deadLetterQueue, false
	} else if changesKey {
		a.fail(argDeadKey, "routing_key_but_no_dlx_defined")
	}

	length, hasLength := a.number(argMaxLength, 0, unbounded)
	size, hasSize := a.number(argMaxBytes, 0, unbounded)
	s.config.MaxMessages, s.config.MaxBytes = length, size
	if hasLength && length == 0 || hasSize && size == 0 {
		s.config.MaxBytes = 1 // A native limit of zero is no limit, and no message with its headers is this small.
	} else {
		s.traits.LimitsPayloads = hasSize
	}
	overflow, _ := a.text(argOverflow, dropHead, rejectPublish, rejectPublishDLX)
	if hasLength || hasSize {
		s.refuses, s.bounces = overflow == rejectPublish || overflow == rejectPublishDLX, overflow == rejectPublishDLX && deadLetters
		s.config.DropOldest, s.traits.DeadOnOverflow = !s.refuses, !s.refuses && deadLetters
	}

	a.text("x-queue-mode", "default", "lazy") // Every queue keeps a long backlog on the disk.
	if kind, _ := a.text(argQueueType, classic, quorum); kind == quorum {
		a.err = cmp.Or(a.err, checkQuorum(r, q))
		s.countsDeliveries = true
	}
	if limit, found := a.number(argDeliveryLimit, -1, 1<<31); found {
		s.config.MaxAttempts = int(limit) + 1
	}
	return s, a.err
}

// checkQuorum refuses what RabbitMQ's quorum queues cannot be.
func checkQuorum(r resource, q *Queue) error {
	var property string
	switch {
	case q.AutoDelete:
		property = "auto-delete"
	case q.Exclusive:
		property = "exclusive-owner"
	case !q.Durable:
		property = "non-durable"
	default:
		return nil
	}
	return Errorf(codec.PreconditionFailed, "invalid property '%s' for %v", property, r)
}

// compareArguments refuses a declaration in which one of the named arguments differs from what exists.
func (r resource) compareArguments(received, current codec.Table, names ...string) error {
	for _, name := range names {
		a, hasA := received.Get(name)
		b, hasB := current.Get(name)
		if name == argQueueType {
			hasA, hasB = hasA && a != classic, hasB && b != classic
		}
		switch {
		case !hasA && !hasB, hasA && hasB && routing.SameValue(a, b):
		case hasA && hasB:
			return r.inequivalent(name, fmt.Sprintf("'%v'", a), fmt.Sprintf("'%v'", b))
		default:
			return r.inequivalent(name, describeValue(a, hasA), describeValue(b, hasB))
		}
	}
	return nil
}

func describeValue(value any, found bool) string {
	if !found {
		return "none"
	}
	return fmt.Sprintf("the value '%v' of type '%s'", value, typeName(value))
}

// typeNames has RabbitMQ's name for each tag of a value.
var typeNames = map[byte]string{
	't': "bool", 'b': "byte", 'B': "unsignedbyte", 's': "short", 'u': "unsignedshort", 'I': "signedint", 'i': "unsignedint", 'l': "long",
	'f': "float", 'd': "double", 'D': "decimal", 'S': "longstr", 'x': "binary", 'T': "timestamp", 'F': "table", 'A': "array", 'V': "void",
}

func typeName(value any) string { return typeNames[codec.AppendValue(nil, value)[0]] }
