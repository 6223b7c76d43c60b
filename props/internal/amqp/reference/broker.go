// Package reference is a plain model of an AMQP broker that behaves as RabbitMQ does. It keeps
// everything in lists, and shares only the codec with the gateway.
//
// It is driven in rounds. Each round gives it a client's methods, which have one right answer,
// and then the deliveries that the real broker chose, each of which must be one that it permits.
// When the round ends, no message may be waiting beside a consumer that has room for it.
package reference

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/gateway/amqp/codec"
)

// DefaultHost is the virtual host whose amq.topic is the native space of topics.
const DefaultHost = "/"

// Never is the time of a deadline that is not set.
const Never = time.Duration(1<<63 - 1)

// Margin is how far apart two deadlines must be for their order to be certain.
const Margin = 120 * time.Millisecond

// Broker is the whole model.
type Broker struct {
	// Now is when the present round began.
	Now time.Duration
	// Undecided, once it is set, says why brokers may rightly differ from here on.
	Undecided string
	// LivePattern is the keys that a native subscriber wants, and Live is what that is owed.
	LivePattern string
	Live        []Message

	exchanges []*exchange
	queues    []*queue
	bindings  []binding
	round     int
	// entries counts the messages that have entered queues, and so gives them their places.
	entries int
	// deaths counts the messages that have expired, overflowed or been rejected.
	deaths int
}

// name is the name of an exchange or a queue within its virtual host.
type name struct{ host, name string }

// New returns a broker that has the given virtual hosts.
func New(hosts ...string) *Broker {
	b := &Broker{}
	for _, host := range hosts {
		for _, builtIn := range [][2]string{
			{"", "direct"}, {"amq.direct", "direct"}, {"amq.fanout", "fanout"}, {"amq.topic", "topic"}, {"amq.headers", "headers"}, {"amq.match", "headers"},
		} {
			b.exchanges = append(b.exchanges, &exchange{host, codec.ExchangeDeclare{Exchange: builtIn[0], Type: builtIn[1], Durable: true}})
		}
	}
	return b
}

// BeginRound says that all that follows happens after all that went before.
func (b *Broker) BeginRound(now time.Duration) {
	b.Now = now
	b.round++
}

// CheckIdle returns an error if a message waits although a consumer has room for it.
func (b *Broker) CheckIdle() error {
	for _, q := range b.queues {
		for _, c := range q.active() {
			if len(q.ready) > 0 && c.mustReceive() {
				return fmt.Errorf("message %d waits in %q, although its consumer %q has room", q.ready[0].Serial, q.Queue, c.ConsumerTag)
			}
		}
	}
	return nil
}

// NextDeadline returns the first time after Now at which a message or a queue expires.
func (b *Broker) NextDeadline() time.Duration {
	next := Never
	for _, q := range b.queues {
		next = min(next, q.deadline())
		for _, e := range slices.Concat(q.ready, q.held) {
			if e.deadline > b.Now {
				next = min(next, e.deadline)
			}
		}
	}
	return next
}

// Expire moves Now on within a round, and removes what has expired by then.
func (b *Broker) Expire(now time.Duration) {
	b.Now = now
	for _, q := range slices.Clone(b.queues) {
		expiring := slices.ContainsFunc(q.ready, func(e *entry) bool { return e.deadline <= now })
		for _, other := range b.queues {
			if expiring && other.deadline() <= now+Margin {
				b.Undecided = "a queue and a message expire together"
			}
		}
		b.expireMessages(q)
	}
	for _, q := range slices.Clone(b.queues) {
		if q.deadline() <= now {
			if slices.ContainsFunc(q.ready, func(e *entry) bool { return e.deadline <= now+Margin }) {
				b.Undecided = "a queue and a message expire together"
			}
			b.deleteQueue(q)
		}
	}
}

// Fleeting returns the methods that delete what is durable, and that a broker may yet delete in a restart.
func (b *Broker) Fleeting(host string) (deletions []codec.Method) {
	for _, q := range b.queues {
		if q.host == host && q.owner == nil && q.Durable && (q.AutoDelete || q.expires() != Never) {
			deletions = append(deletions, &codec.QueueDelete{Queue: q.Queue})
		}
	}
	for _, x := range b.exchanges {
		if x.host == host && x.Durable && x.AutoDelete {
			deletions = append(deletions, &codec.ExchangeDelete{Exchange: x.Exchange})
		}
	}
	return deletions
}

// Restart ends the broker's connections, and all that is not durable. Any message may now be
// marked as redelivered, and a transient one may have gone.
func (b *Broker) Restart(connections ...*Connection) {
	deaths := b.deaths
	b.CloseAll(connections...)
	if b.deaths != deaths {
		b.Undecided = "a message that may be lost in a restart dies there"
	}
	for _, q := range b.queues {
		if !q.Durable {
			b.deleteQueue(q)
		}
		for _, e := range q.ready {
			e.mayBeMarked, e.mayBeGone = true, !e.Persistent
		}
	}
	for _, x := range b.exchanges {
		if !x.Durable {
			b.removeExchange(x)
		}
	}
}

// Doubtful reports whether a queue has messages that may have gone.
func (b *Broker) Doubtful(host, queueName string) bool {
	q := b.queue(name{host, queueName})
	return q != nil && slices.ContainsFunc(q.ready, func(e *entry) bool { return e.mayBeGone })
}

// Queues returns the names of a virtual host's queues.
func (b *Broker) Queues(host string) (names []string) {
	for _, q := range b.queues {
		if q.host == host {
			names = append(names, q.Queue)
		}
	}
	return names
}

// Exchanges returns the names of a virtual host's exchanges.
func (b *Broker) Exchanges(host string) (names []string) {
	for _, x := range b.exchanges {
		if x.host == host {
			names = append(names, x.Exchange)
		}
	}
	return names
}

func find[T any](list []*T, test func(*T) bool) *T {
	if i := slices.IndexFunc(list, test); i >= 0 {
		return list[i]
	}
	return nil
}

func without[T comparable](list []T, item T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(other T) bool { return other == item })
}

func text(table codec.Table, field string) (value string, found bool) {
	got, _ := table.Get(field)
	value, found = got.(string)
	return value, found
}

func number(table codec.Table, field string) (value int64, found bool) {
	got, _ := table.Get(field)
	return codec.Integer(got)
}

func duration(table codec.Table, field string) time.Duration {
	if milliseconds, found := number(table, field); found {
		return time.Duration(milliseconds) * time.Millisecond
	}
	return Never
}

func after(start, lapse time.Duration) time.Duration { return start + min(lapse, Never-start) }
