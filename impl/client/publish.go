package client

import (
	"context"
	"errors"
	"fmt"

	core "example.com/tandem/model/client"
)

// Register says that the client will publish on the topics, and returns once
// the subscribers that match are attached. Publish does this by itself on first
// use; call Register to keep that wait out of the first message's latency.
func (c *Client) Register(ctx context.Context, topics ...string) error {
	return c.callEach(ctx, core.OpRegister, "register", topics)
}

// Unregister takes the topics out of the registry. Messages already published
// on them are still delivered.
func (c *Client) Unregister(ctx context.Context, topics ...string) error {
	return c.callEach(ctx, core.OpUnregister, "unregister", topics)
}

func (c *Client) callEach(ctx context.Context, op core.Op, verb string, topics []string) error {
	for _, topic := range topics {
		if _, err := c.call(ctx, core.Call{Op: op, Topic: topic}); err != nil {
			return fmt.Errorf("%s %.80q: %w", verb, topic, err)
		}
	}
	return nil
}

// Publish sends a copy of payload to every subscription that matches topic. It
// waits only to register the topic, for a subscriber that is pushing back, or
// for a broker that has been away long enough for the send buffer to fill.
// After an error, the message was not published. On a topic that has a schema,
// it is PublishConfirmed.
func (c *Client) Publish(ctx context.Context, topic string, payload []byte) error {
	_, err := c.publish(ctx, &Message{Topic: topic, Payload: payload})
	return err
}

// PublishMessage is Publish for a message with attributes or a content type.
// For a message with a Delay or Retain, it is PublishConfirmed.
func (c *Client) PublishMessage(ctx context.Context, m Message) (MessageID, error) {
	return c.publish(ctx, &m)
}

// TryPublish is Publish that never waits. Where Publish would, it fails with ErrWouldBlock
// and publishes nothing. That includes a topic's first use, which starts its registration,
// so call Register beforehand. It fails with ErrInvalid for a message that must be confirmed.
func (c *Client) TryPublish(topic string, payload []byte) error {
	_, err := c.TryPublishMessage(Message{Topic: topic, Payload: payload})
	return err
}

// TryPublishMessage is TryPublish for a message with attributes or an expiry.
func (c *Client) TryPublishMessage(m Message) (MessageID, error) {
	now := c.host.Lock()
	sequence, err := c.machine.TryPublish(now, &m, c.host.Wall(now))
	c.host.Unlock()
	if err != nil {
		return MessageID{}, err
	}
	return MessageID{Publisher: c.ID(), Sequence: sequence}, nil
}

func (c *Client) publish(ctx context.Context, m *Message) (MessageID, error) {
	for ctx.Err() == nil {
		now := c.host.Lock()
		sequence, confirm, err := c.machine.Publish(now, m, c.host.Wall(now))
		switch {
		case confirm != 0:
			var o outcome
			c.expect(confirm, &o, true)
			c.host.Unlock()
			result, err := c.await(ctx, &o)
			return result.ID, err
		case err == nil:
			c.host.Unlock()
			return MessageID{Publisher: c.ID(), Sequence: sequence}, nil
		case !errors.Is(err, core.ErrWait):
			c.host.Unlock()
			return MessageID{}, err
		}
		c.unlockAndWait(core.TokenPublish, ctx.Done())
	}
	return MessageID{}, c.explain(ctx, false)
}

// Flush waits until the next hop has confirmed everything published so far:
// the broker in routing mode, and otherwise each subscriber. If ctx ends first,
// the error is an *UnconfirmedError.
//
// Outside routing mode, Flush also hears from the broker that there are no other
// subscribers. If the broker is away, or a subscriber has expired, Flush goes on
// without them, and the client gets an Interrupted event before Flush returns.
func (c *Client) Flush(ctx context.Context) error {
	_, err := c.call(ctx, core.Call{Op: core.OpFlush})
	c.awaitEvents()
	return err
}
