package rabbit

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
)

const (
	// noAckPrefetch bounds what waits for the socket of a consumer that does not acknowledge.
	noAckPrefetch = 4096
	// maxConsumers is for each channel. The queues have a limit for the whole connection too.
	maxConsumers = 1 << 14
)

// Subscription is the request for a consumer. With no Tag, the broker makes one up.
type Subscription struct {
	Queue, Tag       string
	NoAck, Exclusive bool
	Arguments        codec.Table
}

type consumer struct {
	Subscription
	channel *Channel
	queue   *queue
	request durable.Consume
	// attachment is nil while the consumer stands by for a single active one.
	attachment *attachment
	// done is set until the client has been told that the consumer has started.
	done func(tag string, err error)
}

// Consume starts a consumer, and gives its tag before Next gives any of its messages.
func (ch *Channel) Consume(s Subscription, done func(tag string, err error)) {
	c := ch.connection
	if s.Tag == "" {
		s.Tag = c.broker.newName("amq.ctag-")
	}
	switch {
	case ch.consumers.Has(s.Tag) || ch.replyName != "" && s.Tag == ch.replyTag:
		done("", Errorf(codec.NotAllowed, "attempt to reuse consumer tag '%s'", s.Tag))
	case ch.consumers.Len() >= maxConsumers:
		done("", Errorf(codec.PreconditionFailed, "the channel has its limit of %d consumers", maxConsumers))
	case s.Queue == replyQueue:
		done(s.Tag, ch.consumeReplies(&s))
	default:
		ch.withQueueNow(s.Queue, func(q *queue) {
			k := &consumer{Subscription: s, channel: ch, queue: q, done: done}
			if err := k.prepare(); err != nil {
				done("", err)
				return
			}
			ch.consumers.Put(k.Tag, k)
			q.consumers = append(q.consumers, k)
			if q.singleActive && len(q.consumers) > 1 {
				k.started()
			} else {
				k.activate()
			}
		})
	}
}

// prepare fills in the request, or returns why the consumer cannot start.
func (k *consumer) prepare() error {
	ch, q := k.channel, k.queue
	if q == nil {
		return ch.connection.vhost.queueNamed(k.Queue).notFound()
	}
	a := argumentReader{resource: q.resource(), table: k.Arguments}
	priority, _ := a.number("x-priority", math.MinInt64, math.MaxInt64)
	if err := cmp.Or(ch.connection.permitReading(q), a.err); err != nil {
		return err
	}
	taken := len(q.consumers) > 0 && q.consumers[0].Exclusive
	if k.Exclusive {
		state, _ := q.count()
		taken = state.Consumers > 0 || q.singleActive
	}
	if taken {
		return Errorf(codec.AccessRefused, "%v in exclusive use", q.resource())
	}
	k.Arguments = nil
	k.request = durable.Consume{Prefetch: cmp.Or(ch.prefetch, durable.MaxGatewayPrefetch), Pool: ch.number, Priority: priority}
	if k.NoAck {
		k.request.Prefetch, k.request.Pool = noAckPrefetch, 0
	}
	return nil
}

func (k *consumer) activate() { k.attachment = k.channel.attach(k.queue, k, k.request) }

func (k *consumer) started() {
	if done := k.done; done != nil {
		k.done = nil
		done(k.Tag, nil)
	}
}

func (k *consumer) take(next *durable.Deliver) *Delivery {
	delivery := k.attachment.hand(next, k.NoAck)
	delivery.ConsumerTag = k.Tag
	return delivery
}

func (k *consumer) ended(cause error) {
	if errors.Is(cause, durable.ErrStaleAck) && k.queue.exists() {
		k.queue.broker.env.Cover("rabbit.reattached")
		k.activate() // A purge or a seek ends native consumers, which the client need not know.
		return
	}
	if !k.queue.exists() {
		cause = k.queue.resource().notFound()
	}
	k.dismiss(translate(cause))
}

// dismiss ends a consumer that the client has not cancelled.
func (k *consumer) dismiss(cause error) {
	k.remove()
	switch {
	case k.channel.closed:
	case k.done != nil:
		k.done("", cause)
	default:
		k.channel.handler.Cancelled(k.Tag, cause)
	}
}

// remove takes the consumer from its channel and its queue, and does what follows from that.
func (k *consumer) remove() {
	q := k.queue
	if k.attachment != nil {
		k.attachment.stop()
	}
	k.channel.consumers.Delete(k.Tag)
	q.consumers = slices.DeleteFunc(q.consumers, func(other *consumer) bool { return other == k })
	switch {
	case q.state == gone:
	case len(q.consumers) > 0:
		if next := q.consumers[0]; next.attachment == nil && !next.channel.closed {
			q.broker.env.Cover("rabbit.next-active")
			next.activate()
		}
	case q.AutoDelete && !q.foreign:
		if state, _ := q.count(); state.Consumers == 0 {
			q.broker.discard(q)
		}
	}
}

// Cancel ends a consumer, if there is one with the tag. Its deliveries can still be answered.
func (ch *Channel) Cancel(tag string, done func()) {
	if k := ch.consumers.Get(tag); k != nil {
		k.remove()
	} else if tag == ch.replyTag {
		ch.stopReplies()
	}
	done()
}
