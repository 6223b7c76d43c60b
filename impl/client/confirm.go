package client

import (
	"context"
	"fmt"

	core "example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
)

// PublishOption is a condition of a confirmed publish.
type PublishOption struct{ apply func(*durable.PublishOptions) }

// Mandatory refuses the message, with ErrUnroutable, if no queue takes it.
// Live subscriptions do not count.
func Mandatory() PublishOption {
	return PublishOption{func(o *durable.PublishOptions) { o.Mandatory = true }}
}

// Immediate refuses the message, with ErrNoConsumer, unless a consumer of some
// matching queue could take it at once.
func Immediate() PublishOption {
	return PublishOption{func(o *durable.PublishOptions) { o.Immediate = true }}
}

// WithDeduplicationKey makes it safe to publish again after ErrInDoubt, even
// from another process. For ten minutes, a message from the same user with the
// same topic and key is confirmed with the first one's ID, and not stored.
func WithDeduplicationKey(key string) PublishOption {
	return PublishOption{func(o *durable.PublishOptions) { o.DeduplicationKey = key }}
}

// PublishConfirmed returns the broker's ID for m once every matching queue has
// it safely on disk. Live subscribers get it then too. The client retries
// across lost connections and restarts, and the message is stored once.
//
// If ctx ends after the message has left, the error wraps ErrInDoubt. After any
// other error, no queue and no subscriber has it.
func (c *Client) PublishConfirmed(ctx context.Context, m Message, options ...PublishOption) (MessageID, error) {
	confirmation, err := c.PublishAsync(ctx, m, options...)
	if err != nil {
		return MessageID{}, err
	}
	result, err := c.await(ctx, &confirmation.outcome)
	return result.ID, err
}

// PublishAsync is PublishConfirmed without the wait, so that many messages can
// share a sync. They are stored in the order of the calls. It waits only while
// 4,096 messages or 4 MiB are unconfirmed; ctx bounds just that.
func (c *Client) PublishAsync(ctx context.Context, m Message, options ...PublishOption) (*Confirmation, error) {
	var conditions durable.PublishOptions
	if len(options) > 0 {
		conditions = gather(options)
	}
	var confirmation *Confirmation
	err := c.retryQueued(ctx, core.TokenPublish, func(now machine.Time) error {
		id, err := c.machine.PublishConfirmed(now, &m, c.host.Wall(now), conditions)
		if err == nil {
			confirmation = &Confirmation{client: c}
			c.expect(id, &confirmation.outcome, true)
		}
		return err
	})
	return confirmation, err
}

// gather is apart from PublishAsync so that a publish without options allocates
// nothing for them.
func gather(options []PublishOption) (conditions durable.PublishOptions) {
	for _, option := range options {
		if option.apply != nil {
			option.apply(&conditions)
		}
	}
	return conditions
}

// Confirmation is the broker's answer to one message, still to come.
type Confirmation struct {
	client  *Client
	outcome outcome
}

// Done is closed once Wait would return at once.
func (p *Confirmation) Done() <-chan struct{} { return p.outcome.done }

// Wait returns what PublishConfirmed would have. If ctx ends first it returns
// ErrInDoubt, the publish goes on, and Wait may be called again.
func (p *Confirmation) Wait(ctx context.Context) (MessageID, error) {
	if !p.client.finishes(ctx, &p.outcome) {
		return MessageID{}, fmt.Errorf("%w: %w", ErrInDoubt, p.client.explain(ctx, true))
	}
	return p.outcome.result.ID, p.outcome.result.Err
}
