package client

import (
	"context"
	"fmt"

	core "example.com/tandem/model/client"
)

// Request publishes payload on topic and returns the first reply. If no
// subscription matches, it returns ErrNoResponder within one round trip.
func (c *Client) Request(ctx context.Context, topic string, payload []byte) (Message, error) {
	return c.RequestMessage(ctx, Message{Topic: topic, Payload: payload})
}

// RequestMessage is Request for a message with attributes or a content type.
// It sets ReplyTo and CorrelationID.
func (c *Client) RequestMessage(ctx context.Context, m Message) (Message, error) {
	result, err := core.Result{}, ctx.Err()
	if err == nil {
		result, err = c.call(ctx, core.Call{Op: core.OpRequest, Message: &m})
	}
	if err != nil {
		return Message{}, fmt.Errorf("request on %.80q: %w", m.Topic, err)
	}
	return *result.Reply, nil
}

// Reply answers a request.
func (c *Client) Reply(ctx context.Context, request Message, payload []byte) error {
	return c.ReplyMessage(ctx, request, Message{Payload: payload})
}

// ReplyMessage is Reply for a message with attributes or a content type. It
// sets Topic and CorrelationID.
func (c *Client) ReplyMessage(ctx context.Context, request, reply Message) error {
	if request.ReplyTo == "" {
		return fmt.Errorf("%w: message %s is not a request", ErrInvalid, request.ID)
	}
	reply.Topic, reply.CorrelationID = request.ReplyTo, request.CorrelationID
	_, err := c.publish(ctx, &reply)
	return err
}
