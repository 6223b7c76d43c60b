package reference

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/gateway/amqp/codec"
)

// The kinds of wrong delivery, which the errors of Deliver and Get wrap.
var (
	ErrRouting  = errors.New("wrong queue")
	ErrOrder    = errors.New("wrong order")
	ErrFlag     = errors.New("wrong flag")
	ErrPrefetch = errors.New("wrong consumer")
)

// Shown is a message as a client received it.
type Shown struct {
	Serial int
	// Differs returns an error unless what the client received is the given copy.
	Differs func(Message) error
}

type consumer struct {
	codec.BasicConsume
	channel  *Channel
	queue    *queue
	prefetch int
}

// delivery is a message that a client holds. Its consumer is nil after a get.
type delivery struct {
	tag      uint64
	queue    *queue
	entry    *entry
	consumer *consumer
	// verdict is the client's answer in a transaction that it has yet to commit.
	verdict verdict
}

type verdict uint8

const (
	none verdict = iota
	ack
	requeue
	reject
)

func refusal(requeued bool) verdict {
	if requeued {
		return requeue
	}
	return reject
}

func (ch *Channel) consumer(tag string) *consumer {
	return find(ch.consumers, func(c *consumer) bool { return c.ConsumerTag == tag })
}

// Consumers returns the tags of the channel's consumers.
func (ch *Channel) Consumers() (tags []string) {
	for _, c := range ch.consumers {
		tags = append(tags, c.ConsumerTag)
	}
	return tags
}

func (ch *Channel) consume(m *codec.BasicConsume) codec.Code {
	q, code := ch.open(m.Queue)
	switch {
	case ch.consumer(m.ConsumerTag) != nil:
		return codec.NotAllowed
	case code != 0:
		return code
	case m.Exclusive && (len(q.consumers) > 0 || q.singleActive()), len(q.consumers) > 0 && q.consumers[0].Exclusive:
		return codec.AccessRefused
	}
	c := &consumer{BasicConsume: *m, channel: ch, queue: q, prefetch: ch.prefetch}
	ch.consumers, q.consumers = append(ch.consumers, c), append(q.consumers, c)
	return 0
}

func (b *Broker) cancel(c *consumer) {
	q := c.queue
	c.channel.consumers, q.consumers, q.lastUsed = without(c.channel.consumers, c), without(q.consumers, c), b.Now
	if q.AutoDelete && len(q.consumers) == 0 {
		b.deleteQueue(q)
	}
}

// hasRoom reports whether both prefetch limits allow another delivery, given which deliveries count.
func (c *consumer) hasRoom(counts func(*delivery) bool) bool {
	own, shared := 0, 0
	for _, d := range c.channel.unacked {
		if d.consumer != nil && counts(d) {
			shared++
		}
		if d.consumer == c {
			own++
		}
	}
	below := func(held, limit int) bool { return limit == 0 || held < limit }
	return c.NoAck || below(own, c.prefetch) && below(shared, c.channel.sharedPrefetch)
}

// mayReceive and mustReceive differ only over messages whose queue has been deleted.
func (c *consumer) mayReceive() bool {
	return c.hasRoom(func(d *delivery) bool { return !d.queue.deleted })
}

func (c *consumer) mustReceive() bool { return c.hasRoom(func(*delivery) bool { return true }) }

// Deliver takes a delivery that the broker has made, or returns why it may not have been made yet.
func (ch *Channel) Deliver(m *codec.BasicDeliver, shown Shown) error {
	c := ch.consumer(m.ConsumerTag)
	switch {
	case c == nil:
		return fmt.Errorf("%w: message %d comes for %q, which is not a consumer", ErrPrefetch, shown.Serial, m.ConsumerTag)
	case !slices.Contains(c.queue.active(), c):
		return fmt.Errorf("%w: message %d comes for %q, which is not the single active consumer", ErrPrefetch, shown.Serial, m.ConsumerTag)
	case !c.mayReceive():
		return fmt.Errorf("%w: message %d comes for %q beyond its prefetch of %d or its channel's of %d",
			ErrPrefetch, shown.Serial, m.ConsumerTag, c.prefetch, ch.sharedPrefetch)
	}
	return ch.hand(&delivery{tag: m.DeliveryTag, queue: c.queue, consumer: c}, shown, m.Redelivered, c.NoAck)
}

// Get takes a get together with its answer, which is a GetOk with its message or a GetEmpty.
// If the get must fail it adds the close to Owed.
func (ch *Channel) Get(m *codec.BasicGet, answer codec.Method, shown Shown) error {
	q, code := ch.open(m.Queue)
	if code != 0 {
		ch.fail(code, m)
		return nil
	}
	q.lastUsed = ch.broker.Now
	switch answer := answer.(type) {
	case *codec.BasicGetEmpty:
		if !q.counts(0) {
			return fmt.Errorf("%w: a get finds %q empty, although message %d waits there", ErrRouting, q.Queue, q.ready[0].Serial)
		}
		q.ready = nil
	case *codec.BasicGetOk:
		if err := ch.hand(&delivery{tag: answer.DeliveryTag, queue: q}, shown, answer.Redelivered, m.NoAck); err != nil {
			return err
		}
		if !q.counts(answer.Messages) {
			return fmt.Errorf("%w: a get says that %d messages are left in %q, and there are %d", ErrRouting, answer.Messages, q.Queue, len(q.ready))
		}
	default:
		return fmt.Errorf("%w: a get from %q is answered by %+v", ErrRouting, q.Queue, answer)
	}
	return nil
}

func (ch *Channel) hand(d *delivery, shown Shown, marked, noAck bool) (err error) {
	if d.tag != ch.lastTag+1 {
		return fmt.Errorf("%w: the delivery tag %d follows %d", ErrOrder, d.tag, ch.lastTag)
	}
	d.entry, err = ch.broker.take(d.queue, shown, marked)
	if err != nil {
		return err
	}
	ch.lastTag++
	if !noAck {
		ch.unacked, d.queue.held = append(ch.unacked, d), append(d.queue.held, d.entry)
	}
	return nil
}

func (ch *Channel) unanswered() []*delivery {
	return slices.DeleteFunc(slices.Clone(ch.unacked), func(d *delivery) bool { return d.verdict != none })
}

// Unanswered returns the tags that the client may answer.
func (ch *Channel) Unanswered() (tags []uint64) {
	for _, d := range ch.unanswered() {
		tags = append(tags, d.tag)
	}
	return tags
}

// answer takes the tag zero, with multiple, to mean everything.
func (ch *Channel) answer(tag uint64, multiple bool, v verdict) codec.Code {
	all := tag == 0 && multiple
	if !all && !slices.Contains(ch.Unanswered(), tag) {
		return codec.PreconditionFailed
	}
	chosen := slices.DeleteFunc(ch.unanswered(), func(d *delivery) bool { return !all && (d.tag > tag || d.tag < tag && !multiple) })
	if !ch.Transactional {
		ch.settle(chosen, v)
		return 0
	}
	for _, d := range chosen {
		d.verdict = v
	}
	return 0
}

func (ch *Channel) settle(deliveries []*delivery, v verdict) {
	for _, d := range deliveries {
		ch.unacked, d.queue.held = without(ch.unacked, d), without(d.queue.held, d.entry)
		// Only the answers for one consumer are sure to reach its queue together.
		var cause any = d
		if d.consumer != nil && !ch.Transactional {
			cause = d.consumer
		}
		switch {
		case d.queue.deleted:
		case v == requeue:
			ch.broker.requeue(d.queue, d.entry, cause)
		case v == reject:
			ch.broker.deadLetter(d.queue, d.entry.Message, "rejected", cause)
		}
	}
}
