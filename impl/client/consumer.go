package client

import (
	"context"
	"fmt"
	"slices"
	"time"

	core "example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
)

type (
	// DeadLetter says why a message is in a dead-letter queue, and whence. Its
	// fields are described at [durable.DeadLetter].
	DeadLetter = durable.DeadLetter
	// DeadLetterReason is why a message was dead-lettered.
	DeadLetterReason = durable.Reason
)

// The reasons for a dead letter.
const (
	// Rejected is a message that a consumer answered with Reject.
	Rejected = durable.Rejected
	// Exhausted is one that failed QueueConfig.MaxAttempts times.
	Exhausted = durable.Exhausted
	// Expired is one that waited for longer than its Expiry.
	Expired = durable.Expired
)

// ConsumeOption is a setting of one consumer.
type ConsumeOption struct{ apply func(*core.ConsumeConfig) }

// WithPrefetch sets how many unanswered messages the consumer may have, in hand
// and in its buffer together. The default is 64.
func WithPrefetch(messages int) ConsumeOption {
	return ConsumeOption{func(c *core.ConsumeConfig) { c.Prefetch = messages }}
}

// WithNoAck makes delivery at-most-once: the broker removes each message before
// it sends it, so whatever is on its way when the consumer ends is lost.
func WithNoAck() ConsumeOption {
	return ConsumeOption{func(c *core.ConsumeConfig) { c.NoAck = true }}
}

// WithCount has the consumer take that many messages and no more, after which
// Receive returns ErrClosed. Zero, the default, is no limit.
func WithCount(messages uint64) ConsumeOption {
	return ConsumeOption{func(c *core.ConsumeConfig) { c.Limit = messages }}
}

// WithMaxHold sets how long a delivery may go unanswered before the client
// stops extending its deadline and nacks it. The default is an hour.
func WithMaxHold(limit time.Duration) ConsumeOption {
	return ConsumeOption{func(c *core.ConsumeConfig) { c.MaxHold = limit }}
}

// Consumer takes its share of a queue's messages. It attaches again by itself
// after a lost connection; deliveries from before that are then stale.
type Consumer struct {
	client *Client
	id     core.CallID
}

// Delivery is a message that a consumer holds until it is answered with Ack,
// Nack, Requeue or Reject. The client extends its deadline meanwhile.
type Delivery struct {
	Message
	// Attempt is 1, plus the earlier deliveries that an application is known to
	// have seen.
	Attempt int
	// Redelivered says that an application may have seen it before.
	Redelivered bool
	// DeadLetter is set on a message that was dead-lettered.
	DeadLetter *DeadLetter

	consumer *Consumer
	lease    core.Lease
	ackID    AckID
	// onLoan says that answers go by ackID. The host's lock guards it.
	onLoan bool
}

// Consume attaches a consumer to a queue. The context bounds only this call.
func (c *Client) Consume(ctx context.Context, queue string, options ...ConsumeOption) (*Consumer, error) {
	return c.consume(ctx, core.ConsumeConfig{Queue: queue}, options)
}

// Take returns a queue's next message, or ErrEmpty if none is ready. Until the delivery is
// answered or put on loan, it counts as one of the client's 1,024 consumers. Of the options,
// WithNoAck and WithMaxHold apply.
func (c *Client) Take(ctx context.Context, queue string, options ...ConsumeOption) (*Delivery, error) {
	k, err := c.consume(ctx, core.ConsumeConfig{Queue: queue, NoWait: true, AutoClose: true}, options)
	if err != nil {
		return nil, err
	}
	d, err := k.Receive(ctx)
	if err != nil {
		now := c.host.Lock()
		c.startUnawaited(now, core.Call{Op: core.OpCloseConsumer, Consumer: k.id})
		c.host.Unlock()
	}
	return d, err
}

func (c *Client) consume(ctx context.Context, config core.ConsumeConfig, options []ConsumeOption) (*Consumer, error) {
	for _, option := range options {
		if option.apply != nil {
			option.apply(&config)
		}
	}
	result, err := c.call(ctx, core.Call{Op: core.OpConsume, Consume: config})
	if err != nil {
		return nil, err
	}
	return &Consumer{client: c, id: result.Call}, nil
}

// Receive waits for the next message. Goroutines may share a consumer. It
// returns ErrClosed after Close, and ErrNotFound if the queue has been deleted.
func (k *Consumer) Receive(ctx context.Context) (*Delivery, error) {
	var next core.QueueDelivery
	take := func(now machine.Time) error { return k.client.machine.NextQueued(now, k.id, &next) }
	if err := k.client.retryQueued(ctx, k.id, take); err != nil {
		return nil, err
	}
	return &Delivery{
		Message: next.Message, Attempt: next.Attempt, Redelivered: next.Redelivered, DeadLetter: deadLetterOf(next.Dead),
		consumer: k, lease: next.Lease, ackID: AckID{next.AckID},
	}, nil
}

func deadLetterOf(dead DeadLetter) *DeadLetter {
	if dead.Reason == "" {
		return nil
	}
	return new(dead)
}

// Ack removes the message from the queue, and returns once that is safe: it
// will not be delivered again. If the lease has ended, the error is ErrStaleAck.
func (d *Delivery) Ack(ctx context.Context) error { return d.consumer.answer(ctx, durable.Ack, d) }

// AckAsync is Ack without the wait. If the broker does not confirm it, the
// message comes again and Consumer.Close says so, unless the delivery is on loan
// or came from Take.
func (d *Delivery) AckAsync() error {
	c := d.consumer.client
	now := c.host.Lock()
	defer c.host.Unlock()
	if d.onLoan {
		c.startUnawaited(now, answerByID(durable.Ack, d.ackID))
		return nil
	}
	return c.machine.Ack(now, d.consumer.id, d.lease)
}

// Nack puts the message back, to be tried again after the queue's back-off, or
// dead-letters it if that was its last attempt. On a queue with KeyBatches, the
// later deliveries with its ordering key become stale, and come again after it.
func (d *Delivery) Nack(ctx context.Context) error { return d.consumer.answer(ctx, durable.Nack, d) }

// Requeue is Nack with no back-off: the message keeps its place, and is ready at once.
func (d *Delivery) Requeue(ctx context.Context) error {
	return d.consumer.answer(ctx, durable.Requeue, d)
}

// Reject dead-letters the message.
func (d *Delivery) Reject(ctx context.Context) error {
	return d.consumer.answer(ctx, durable.Reject, d)
}

// Ack acknowledges many of the consumer's deliveries with one sync. If any of
// them is stale, it acknowledges none.
func (k *Consumer) Ack(ctx context.Context, deliveries ...*Delivery) error {
	return k.answer(ctx, durable.Ack, deliveries...)
}

func (k *Consumer) answer(ctx context.Context, verdict durable.Verdict, deliveries ...*Delivery) error {
	leases, ids := make([]core.Lease, len(deliveries)), make([]AckID, len(deliveries))
	for i, d := range deliveries {
		if d == nil || d.consumer != k {
			return fmt.Errorf("%w: a delivery is not this consumer's", ErrInvalid)
		}
		leases[i], ids[i] = d.lease, d.ackID
	}
	call := core.Call{Op: core.OpAnswer, Consumer: k.id, Verdict: verdict, Leases: leases}
	k.client.host.LockStale()
	if slices.ContainsFunc(deliveries, func(d *Delivery) bool { return d.onLoan }) {
		call = answerByID(verdict, ids...)
	}
	k.client.host.Unlock()
	_, err := k.client.call(ctx, call)
	return err
}

// Close waits for the answers given so far, and gives back the other messages.
// Those that Receive had returned count as nacked. It returns an error if some
// AckAsync was not confirmed.
func (k *Consumer) Close(ctx context.Context) error {
	_, err := k.client.call(ctx, core.Call{Op: core.OpCloseConsumer, Consumer: k.id})
	return err
}
