package client

import (
	"cmp"
	"context"
	"fmt"

	core "example.com/tandem/model/client"
	"example.com/tandem/model/durable"
)

// Transaction collects publishes and acks that are to take effect together or not at all.
// The broker hears nothing until Commit, so a transaction that is not wanted can simply
// be dropped. It is for one goroutine at a time.
type Transaction struct {
	client   *Client
	messages []durable.Publication
	acks     []AckID
	// err is why Commit must do nothing.
	err error
}

var errCommitted = fmt.Errorf("the transaction is %w: Commit has been called", ErrClosed)

// Begin returns an empty transaction.
func (c *Client) Begin() *Transaction { return &Transaction{client: c} }

// Publish adds a copy of m. Of the options, Commit allows only Mandatory. After an error
// here, Commit does nothing and returns that error.
func (t *Transaction) Publish(m Message, options ...PublishOption) error {
	if t.err != nil {
		return t.err
	}
	var p durable.Publication
	p, t.err = core.NewPublication(&m, gather(options))
	t.messages = append(t.messages, p)
	return t.err
}

// Ack adds acks of deliveries, which may be from any of the client's consumers or from Take.
func (t *Transaction) Ack(deliveries ...*Delivery) {
	for _, d := range deliveries {
		if d == nil || d.consumer == nil || d.consumer.client != t.client {
			t.err = cmp.Or(t.err, fmt.Errorf("%w: a delivery is not this client's", ErrInvalid))
			return
		}
		t.acks = append(t.acks, d.ackID)
	}
}

// AckLoans adds acks of loans, which may have been made to any client.
func (t *Transaction) AckLoans(ids ...AckID) { t.acks = append(t.acks, ids...) }

// Commit stores the messages and removes the deliveries in one step, and returns the
// messages' IDs once that is safe. If the broker refuses any message, or any delivery is
// stale, none of it happens. The client never retries a commit, so losing the connection
// after it has left gives ErrInDoubt.
//
// Whatever the broker's answer, the consumers no longer hold the deliveries. If the commit
// did not happen, those go back to their queues. A transaction can be committed once.
func (t *Transaction) Commit(ctx context.Context) ([]MessageID, error) {
	if t.err != nil {
		return nil, t.err
	}
	call, ids := answerByID(durable.Ack, t.acks...), make([]MessageID, len(t.messages))
	call.Commit.Messages = t.messages
	t.messages, t.acks, t.err = nil, nil, errCommitted
	result, err := t.client.call(ctx, call)
	if err != nil {
		return nil, err
	}
	for i := range ids {
		ids[i].Sequence = result.ID.Sequence + uint64(i)
	}
	return ids, nil
}
