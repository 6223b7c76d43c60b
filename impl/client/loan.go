package client

import (
	"context"
	"fmt"
	"time"

	core "example.com/tandem/model/client"
	"example.com/tandem/model/durable"
)

// AckID names a delivery that Delivery.SetDeadline has put on loan. Any client whose user
// may consume from the queue can answer by it. It is stale once the delivery has been
// answered or its deadline has passed, and after a restart or a failover of the broker.
type AckID struct{ id durable.AckID }

const ackIDFormat = "%016x.%d.%d"

// String returns the text that ParseAckID reads.
func (a AckID) String() string {
	return fmt.Sprintf(ackIDFormat, uint64(a.id.Client), a.id.Consumer, a.id.Tag)
}

// ParseAckID reverses AckID.String. Any other text is ErrInvalid.
func ParseAckID(text string) (AckID, error) {
	var a AckID
	_, err := fmt.Sscanf(text, ackIDFormat, &a.id.Client, &a.id.Consumer, &a.id.Tag)
	if err != nil || a.String() != text {
		return AckID{}, fmt.Errorf("%w: %.80q is not an ack ID", ErrInvalid, text)
	}
	return a, nil
}

// MarshalText returns String.
func (a AckID) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText is ParseAckID.
func (a *AckID) UnmarshalText(text []byte) (err error) {
	*a, err = ParseAckID(string(text))
	return err
}

// SetDeadline puts the delivery on loan for so long from now. A loan outlasts its consumer
// and its connection, and the client no longer extends it. If the deadline passes with no
// answer, that counts as a failed attempt. The delivery's own methods still answer it, and
// calling SetDeadline again moves the deadline.
//
// If the first call fails with any error but ErrInDoubt, the message goes back to its queue.
func (d *Delivery) SetDeadline(ctx context.Context, deadline time.Duration) (AckID, error) {
	c := d.consumer.client
	c.host.LockStale()
	d.onLoan = true
	c.host.Unlock()
	if err := c.SetDeadline(ctx, deadline, d.ackID); err != nil {
		return AckID{}, err
	}
	return d.ackID, nil
}

// SetDeadline has loans end so long from now. If any of them is stale, it changes none.
func (c *Client) SetDeadline(ctx context.Context, deadline time.Duration, ids ...AckID) error {
	call := answerByID(durable.Extend, ids...)
	call.Commit.Deadline = deadline
	_, err := c.call(ctx, call)
	return err
}

// Ack is Delivery.Ack for loans. If any of them is stale, it acknowledges none.
func (c *Client) Ack(ctx context.Context, ids ...AckID) error {
	_, err := c.call(ctx, answerByID(durable.Ack, ids...))
	return err
}

// Nack is Delivery.Nack for loans. If any of them is stale, it puts none back.
func (c *Client) Nack(ctx context.Context, ids ...AckID) error {
	_, err := c.call(ctx, answerByID(durable.Nack, ids...))
	return err
}

// Requeue is Delivery.Requeue for loans. If any of them is stale, it puts none back.
func (c *Client) Requeue(ctx context.Context, ids ...AckID) error {
	_, err := c.call(ctx, answerByID(durable.Requeue, ids...))
	return err
}

// Reject is Delivery.Reject for loans. If any of them is stale, it rejects none.
func (c *Client) Reject(ctx context.Context, ids ...AckID) error {
	_, err := c.call(ctx, answerByID(durable.Reject, ids...))
	return err
}

func answerByID(verdict durable.Verdict, ids ...AckID) core.Call {
	commit := &durable.Commit{Verdict: verdict}
	for _, a := range ids {
		commit.Deliveries = append(commit.Deliveries, a.id)
	}
	return core.Call{Op: core.OpCommit, Commit: commit}
}
