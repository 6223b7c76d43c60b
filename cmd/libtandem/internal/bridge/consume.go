package bridge

import (
	"context"
	"fmt"

	"example.com/tandem/impl/client"
)

type consumeArguments struct {
	Queue    string  `json:"queue"`
	Prefetch int     `json:"prefetch"`
	NoAck    bool    `json:"no_ack"`
	Count    uint64  `json:"count"`
	MaxHold  Seconds `json:"max_hold"`
}

func (a *consumeArguments) options() []client.ConsumeOption {
	options := []client.ConsumeOption{client.WithPrefetch(a.Prefetch), client.WithCount(a.Count), client.WithMaxHold(a.MaxHold.Duration())}
	if a.NoAck {
		options = append(options, client.WithNoAck())
	}
	return options
}

type consumer struct {
	*reader
	consumer *client.Consumer
}

func (c *connection) consume(ctx context.Context, a consumeArguments) (Result, error) {
	if err := handles.checkRoom(); err != nil {
		return Result{}, err
	}
	attached, err := c.client.Consume(ctx, a.Queue, a.options()...)
	if err != nil {
		return Result{}, err
	}
	k := &consumer{consumer: attached}
	k.reader = newReader(k, c)
	k.noAck = a.NoAck
	return Result{Handle: handles.add(k)}, nil
}

func (k *consumer) fill(ctx context.Context, _ int) (err error) {
	if err := handles.checkRoom(); err != nil {
		return err
	}
	k.heldDelivery, err = k.consumer.Receive(ctx)
	return err
}

func (k *consumer) close(ctx context.Context) error {
	k.ended.Store(true)
	return k.consumer.Close(ctx)
}

func (c *connection) take(ctx context.Context, a consumeArguments) (Result, error) {
	if err := handles.checkRoom(); err != nil {
		return Result{}, err
	}
	d, err := c.client.Take(ctx, a.Queue, a.options()...)
	if err != nil {
		return Result{}, err
	}
	return delivered(d, a.NoAck), nil
}

type delivery struct{ *client.Delivery }

func queuedOf(attempt int, deadLetter *client.DeadLetter) Queued {
	if deadLetter == nil {
		return Queued{Attempt: attempt}
	}
	return Queued{Attempt: attempt, DeadLetter: *deadLetter}
}

// delivered returns the result that hands a delivery over.
func delivered(d *client.Delivery, noAck bool) Result {
	queued := queuedOf(d.Attempt, d.DeadLetter)
	queued.Redelivered = d.Redelivered
	result := Result{Messages: []client.Message{d.Message}}
	d.Message = client.Message{} // The caller has a copy, so the handle need not keep the payload.
	if !noAck {
		queued.Delivery = handles.add(&delivery{d})
	}
	result.Queued = []Queued{queued}
	return result
}

// close leaves an unanswered delivery with its consumer, until that closes or its hold runs out.
func (*delivery) close(context.Context) error { return nil }

// verdicts has the ways to answer a delivery, and the same for loans.
var verdicts = map[string]struct {
	delivery func(*client.Delivery, context.Context) error
	loans    func(*client.Client, context.Context, ...client.AckID) error
}{
	"ack":     {(*client.Delivery).Ack, (*client.Client).Ack},
	"nack":    {(*client.Delivery).Nack, (*client.Client).Nack},
	"requeue": {(*client.Delivery).Requeue, (*client.Client).Requeue},
	"reject":  {(*client.Delivery).Reject, (*client.Client).Reject},
}

type verdictArguments struct {
	Verdict string `json:"verdict"`
}

func (a verdictArguments) check() error {
	if _, known := verdicts[a.Verdict]; !known {
		return fmt.Errorf("%w: the verdict %.80q is not ack, nack, requeue or reject", client.ErrInvalid, a.Verdict)
	}
	return nil
}

func (d *delivery) answer(ctx context.Context, a verdictArguments) (Result, error) {
	if err := a.check(); err != nil {
		return Result{}, err
	}
	return Result{}, verdicts[a.Verdict].delivery(d.Delivery, ctx)
}

// Answer answers a delivery and, if that succeeds, frees its handle.
func Answer(h Handle, verdict string, timeout Seconds) error {
	arguments, err := WithArgument("", "verdict", verdict)
	if err != nil {
		return err
	}
	if _, err := Do(Operation{Target: h, Name: "answer", Arguments: arguments}, timeout); err != nil {
		return err
	}
	return Close(h, 0)
}

func (d *delivery) ackAsync(context.Context, none) (Result, error) { return Result{}, d.AckAsync() }

type deliveriesArguments struct {
	Deliveries []Handle `json:"deliveries"`
}

func (a deliveriesArguments) native() ([]*client.Delivery, error) {
	deliveries := make([]*client.Delivery, len(a.Deliveries))
	for i, h := range a.Deliveries {
		d, err := find[*delivery](h)
		if err != nil {
			return nil, err
		}
		deliveries[i] = d.Delivery
	}
	return deliveries, nil
}

func (k *consumer) ackMany(ctx context.Context, a deliveriesArguments) (Result, error) {
	deliveries, err := a.native()
	if err != nil {
		return Result{}, err
	}
	return Result{}, k.consumer.Ack(ctx, deliveries...)
}

type deadlineArguments struct {
	Deadline Seconds `json:"deadline"`
}

func (d *delivery) lend(ctx context.Context, a deadlineArguments) (Result, error) {
	return valued(d.SetDeadline(ctx, a.Deadline.Duration()))
}

type loansArguments struct {
	Loans []client.AckID `json:"loans"`
}

func (c *connection) answerLoans(ctx context.Context, a struct {
	verdictArguments
	loansArguments
}) (Result, error) {
	if err := a.check(); err != nil {
		return Result{}, err
	}
	return Result{}, verdicts[a.Verdict].loans(c.client, ctx, a.Loans...)
}

func (c *connection) extendLoans(ctx context.Context, a struct {
	deadlineArguments
	loansArguments
}) (Result, error) {
	return Result{}, c.client.SetDeadline(ctx, a.Deadline.Duration(), a.Loans...)
}

type commitArguments struct {
	carried
	deliveriesArguments
	loansArguments
	Mandatory bool `json:"mandatory"`
}

func (c *connection) commit(ctx context.Context, a commitArguments) (Result, error) {
	deliveries, err := a.native()
	if err != nil {
		return Result{}, err
	}
	transaction := c.client.Begin()
	transaction.Ack(deliveries...)
	transaction.AckLoans(a.Loans...)
	options := (&confirmArguments{Mandatory: a.Mandatory}).options()
	for _, m := range a.messages {
		if err := transaction.Publish(m, options...); err != nil {
			return Result{}, err
		}
	}
	stored, err := transaction.Commit(ctx)
	ids := make([]messageID, len(stored))
	for i, id := range stored {
		ids[i] = idOf(id)
	}
	return valued(ids, err)
}
