package reference

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/gateway/amqp/codec"
)

// GeneratedPrefix begins the names that a broker makes up. The model is told such a name
// as if the client had chosen it.
const GeneratedPrefix = "amq.gen-"

type queue struct {
	host string
	codec.QueueDeclare
	// owner is nil unless the queue is exclusive.
	owner *Connection
	// ready is in the order of the places, and held is with clients.
	ready, held []*entry
	consumers   []*consumer
	lastUsed    time.Duration
	// expiredIn is the last round in which one of its messages expired.
	expiredIn int
	// overflowedIn is the last round in which it was over its limit.
	overflowedIn int
	deleted      bool
}

// entry is one copy of a message in one queue.
type entry struct {
	Message
	place    int
	priority uint8
	deadline time.Duration
	// arrived is when it entered the queue, and returned is when a client last gave it back.
	arrived, returned moment

	marked                 bool
	mayBeMarked, mayBeGone bool
}

// moment is when something happened. The things that have one cause happen in order, but
// within a round those of different causes may happen in either order.
type moment struct {
	round int
	cause any
}

func (m moment) racesWith(other moment) bool { return m.round == other.round && m.cause != other.cause }

func (b *Broker) queue(n name) *queue {
	return find(b.queues, func(q *queue) bool { return n == name{q.host, q.Queue} })
}

func (q *queue) expires() time.Duration { return duration(q.Arguments, "x-expires") }

func (q *queue) deadline() time.Duration {
	if len(q.consumers) > 0 {
		return Never
	}
	return after(q.lastUsed, q.expires())
}

func (q *queue) bounded() bool {
	_, found := number(q.Arguments, "x-max-length")
	return found
}

func (q *queue) singleActive() bool {
	value, _ := q.Arguments.Get("x-single-active-consumer")
	return value == true
}

// active returns the consumers that may be sent messages.
func (q *queue) active() []*consumer {
	if q.singleActive() && len(q.consumers) > 0 {
		return q.consumers[:1]
	}
	return q.consumers
}

// open returns a queue for a connection's use, or else the code of the refusal.
func (b *Broker) open(c *Connection, queueName string) (*queue, codec.Code) {
	switch q := b.queue(name{c.host, queueName}); {
	case q == nil:
		return nil, codec.NotFound
	case q.owner != nil && q.owner != c:
		return nil, codec.ResourceLocked
	default:
		return q, 0
	}
}

func (b *Broker) declareQueue(c *Connection, m *codec.QueueDeclare) (*queue, codec.Code) {
	q, code := b.open(c, m.Queue)
	switch {
	case code == codec.NotFound && !m.Passive && strings.HasPrefix(m.Queue, "amq.") && !strings.HasPrefix(m.Queue, GeneratedPrefix):
		return nil, codec.AccessRefused
	case code == codec.NotFound && !m.Passive:
		q = &queue{host: c.host, QueueDeclare: *m}
		if m.Exclusive {
			q.owner = c
		}
		b.queues = append(b.queues, q)
	case code != 0:
		return nil, code
	case m.Passive:
	case m.Exclusive != q.Exclusive:
		return nil, codec.ResourceLocked
	case m.Durable != q.Durable || m.AutoDelete != q.AutoDelete || !sameTable(m.Arguments, q.Arguments):
		return nil, codec.PreconditionFailed
	}
	q.lastUsed = b.Now
	return q, 0
}

// deleteQueue tells the queue's consumers. What clients hold of it may still be acknowledged.
func (b *Broker) deleteQueue(q *queue) {
	q.deleted, b.queues = true, without(b.queues, q)
	b.removeBindings(func(link binding) bool { return link.queue == q })
	for _, c := range q.consumers {
		c.channel.consumers = without(c.channel.consumers, c)
		c.channel.owe(&codec.BasicCancel{ConsumerTag: c.ConsumerTag, NoWait: true}, nil)
	}
	q.consumers = nil
}

func (b *Broker) enqueueAll(queues []*queue, m Message, cause any) (taken bool) {
	taken = true
	for _, q := range queues {
		taken = b.enqueue(q, m, cause) && taken
	}
	return taken
}

// refuses reports whether the queue would turn a further message away.
func (q *queue) refuses() bool {
	limit, bounded := number(q.Arguments, "x-max-length")
	overflow, _ := text(q.Arguments, "x-overflow")
	return bounded && strings.HasPrefix(overflow, "reject-publish") && len(q.ready) >= int(limit)
}

func (b *Broker) enqueue(q *queue, m Message, cause any) (taken bool) {
	now := moment{b.round, cause}
	if q.bounded() && q.expiredIn == b.round {
		b.Undecided = "a message arrives at a queue with a limit as another expires there"
	}
	if q.refuses() {
		b.noteOverflow(q, now)
		if overflow, _ := text(q.Arguments, "x-overflow"); overflow == "reject-publish-dlx" {
			// Two messages that raced to this queue also race from it.
			b.deadLetter(q, m, "maxlen", [2]any{q, cause})
		}
		return false
	}
	b.entries++
	highest, _ := number(q.Arguments, "x-max-priority")
	e := &entry{Message: m, place: b.entries, priority: min(m.Priority, uint8(highest)), arrived: now}
	e.deadline = after(b.Now, duration(q.Arguments, "x-message-ttl"))
	if m.TTL > 0 {
		e.deadline = min(e.deadline, b.Now+m.TTL)
	}
	q.ready = append(q.ready, e)
	b.dropHeads(q, now)
	return true
}

func (b *Broker) dropHeads(q *queue, now moment) {
	limit, bounded := number(q.Arguments, "x-max-length")
	overflow, _ := text(q.Arguments, "x-overflow")
	for bounded && !strings.HasPrefix(overflow, "reject-publish") && len(q.ready) > int(limit) {
		b.noteOverflow(q, now)
		head := q.ready[0]
		q.ready = q.ready[1:]
		b.deadLetter(q, head.Message, "maxlen", q)
	}
}

// noteOverflow gives up on an overflow that depends on the order of things within a round.
func (b *Broker) noteOverflow(q *queue, now moment) {
	q.overflowedIn = b.round
	racing := func(e *entry) bool {
		return e.arrived.racesWith(now) || e.arrived.racesWith(q.ready[0].arrived) || e.deadline <= b.Now+Margin
	}
	if slices.ContainsFunc(q.active(), (*consumer).mayReceive) || slices.ContainsFunc(q.ready, racing) {
		b.Undecided = "a queue overflows in a race"
	}
}

func (b *Broker) expireMessages(q *queue) {
	for _, e := range q.ready {
		if e.deadline <= b.Now && slices.Contains(q.ready, e) {
			// A broker may leave an expired message until it nears the head, as RabbitMQ does.
			if q.ready[0].deadline > b.Now+Margin {
				b.Undecided = "a message expires behind the head of its queue"
			}
			q.ready, q.expiredIn = without(q.ready, e), b.round
			// Messages that expire close together need not leave in the order of their deadlines.
			b.deadLetter(q, e.Message, "expired", e)
		}
	}
}

// requeue puts a message back in its place.
func (b *Broker) requeue(q *queue, e *entry, holder any) {
	if q.bounded() && e.deadline <= b.Now {
		b.Undecided = "an expired message returns to a queue with a limit"
	}
	e.marked, e.returned = true, moment{b.round, holder}
	q.ready = append(q.ready, e)
	slices.SortFunc(q.ready, func(x, y *entry) int { return x.place - y.place })
	b.expireMessages(q)
	b.dropHeads(q, e.returned)
}

// precedes reports whether one waiting message must be delivered before another.
func (b *Broker) precedes(first, second *entry) bool {
	switch {
	case first.returned.round == b.round && (first.returned.racesWith(second.returned) || first.returned.racesWith(second.arrived)):
		return false
	case first.priority != second.priority:
		// A message of this round may not have been there yet.
		fresh := first.arrived.round == b.round || first.returned.round == b.round && second.returned.round == b.round
		return first.priority > second.priority && !fresh
	}
	return first.place < second.place && !first.arrived.racesWith(second.arrived)
}

// take removes the waiting copy that a delivery shows, or says why it may not be delivered.
func (b *Broker) take(q *queue, shown Shown, marked bool) (*entry, error) {
	err := fmt.Errorf("%w: message %d is not waiting in %q", ErrRouting, shown.Serial, q.Queue)
	for _, e := range q.ready {
		if e.Serial != shown.Serial {
			continue
		}
		ahead := find(q.ready, func(other *entry) bool { return !other.mayBeGone && b.precedes(other, e) })
		switch difference := shown.Differs(e.Message); {
		case difference != nil:
			err = difference
		case ahead != nil:
			return nil, fmt.Errorf("%w: message %d leaves %q before message %d", ErrOrder, e.Serial, q.Queue, ahead.Serial)
		case e.marked && !marked, marked && !e.marked && !e.mayBeMarked:
			err = fmt.Errorf("%w: message %d leaves %q with the redelivered flag %t", ErrFlag, e.Serial, q.Queue, marked)
		default:
			e.mayBeGone = false
			q.ready = slices.DeleteFunc(without(q.ready, e), func(other *entry) bool { return b.precedes(other, e) })
			return e, nil
		}
	}
	return nil, err
}

// counts reports whether the queue may have so many messages waiting.
func (q *queue) counts(waiting uint32) bool {
	certain := slices.DeleteFunc(slices.Clone(q.ready), func(e *entry) bool { return e.mayBeGone })
	return len(certain) <= int(waiting) && int(waiting) <= len(q.ready)
}
