package reference

import (
	"slices"
	"time"

	"example.com/tandem/model/gateway/amqp/codec"
)

// Message is what decides a message's way through a broker, and what that way does to it.
type Message struct {
	// Serial names the publish. All copies of a message share it.
	Serial        int
	Exchange, Key string
	CC, BCC       []string
	// Headers is those that a headers exchange may look at.
	Headers    codec.Table
	Persistent bool
	Priority   uint8
	// TTL is the message's own time to live, or zero.
	TTL time.Duration
	// Deaths is the x-death header, with the latest first.
	Deaths []Death
	// First is the earliest of them, which has headers of its own.
	First Death
}

// Death is the times that a message was dead-lettered from one queue for one reason.
type Death struct {
	Queue, Reason string
	// Exchange and Keys are those that it had on the first of those times.
	Exchange string
	Keys     []string
	Count    int64
}

func (m *Message) keys() []string { return slices.Concat([]string{m.Key}, m.CC, m.BCC) }

// deadLetter republishes a message that has left a queue, if that has a dead-letter exchange.
func (b *Broker) deadLetter(q *queue, m Message, reason string, cause any) {
	b.deaths++
	target, found := text(q.Arguments, "x-dead-letter-exchange")
	x := b.exchange(name{q.host, target})
	if !found || x == nil {
		return
	}
	m.recordDeath(q.Queue, reason)
	m.Exchange, m.TTL = target, 0
	if key, found := text(q.Arguments, "x-dead-letter-routing-key"); found {
		m.Key, m.CC, m.BCC = key, nil, nil
	}
	queues, live := b.route(x, &m)
	b.tellNative(m, live)
	for _, next := range queues {
		if !m.wouldCircle(next.Queue) {
			b.enqueue(next, m, cause)
		}
	}
}

func (m *Message) recordDeath(queue, reason string) {
	death := Death{Queue: queue, Reason: reason, Exchange: m.Exchange, Keys: slices.Concat([]string{m.Key}, m.CC), Count: 1}
	if len(m.Deaths) == 0 {
		m.First = death
	}
	others := slices.Clone(m.Deaths)
	if i := slices.IndexFunc(others, func(d Death) bool { return d.Queue == queue && d.Reason == reason }); i >= 0 {
		death = others[i]
		death.Count++
		others = slices.Delete(others, i, i+1)
	}
	m.Deaths = slices.Insert(others, 0, death)
}

// wouldCircle reports whether the message has died in a queue, and no client has rejected it since.
func (m *Message) wouldCircle(queue string) bool {
	for _, death := range m.Deaths {
		if death.Reason == "rejected" {
			return false
		}
		if death.Queue == queue {
			return true
		}
	}
	return false
}

func (b *Broker) tellNative(m Message, live bool) {
	if live {
		b.Live = append(b.Live, m)
	}
}

// PublishNative takes a native client's message, whose Key is its topic with dots for slashes.
// It reports whether the message is taken. One full queue refuses it for all.
func (b *Broker) PublishNative(m Message) bool {
	queues, live := b.route(b.exchange(nativeSpace), &m)
	if slices.ContainsFunc(queues, (*queue).refuses) {
		return false
	}
	b.tellNative(m, live)
	return b.enqueueAll(queues, m, b)
}

// Bounded reports whether a message would reach a queue that has a limit on its length.
func (b *Broker) Bounded(host string, m Message) bool {
	return slices.ContainsFunc(b.Route(host, m), func(queueName string) bool { return b.queue(name{host, queueName}).bounded() })
}

// Route returns the names of the queues that a message would reach.
func (b *Broker) Route(host string, m Message) (names []string) {
	if x := b.exchange(name{host, m.Exchange}); x != nil {
		queues, _ := b.route(x, &m)
		for _, q := range queues {
			names = append(names, q.Queue)
		}
	}
	return names
}
