package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	core "example.com/tandem/model/client"
)

// Request publishes payload on topic and returns the first reply. If no
// subscription matches, it returns ErrNoResponder within one round trip.
//
// The request expires at ctx's deadline, and no responder is handed it after that. If ctx
// ends first, a request that has not left is withdrawn. The error wraps ErrInDoubt
// if the request has left, and so may have been received.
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
	switch {
	case err == nil:
		return *result.Reply, nil
	case errors.Is(err, ErrInDoubt):
		return Message{}, fmt.Errorf("request on %.80q, which may have been received: %w", m.Topic, err)
	case errors.Is(err, ctx.Err()):
		return Message{}, fmt.Errorf("request on %.80q, which was not sent: %w", m.Topic, err)
	default:
		return Message{}, fmt.Errorf("request on %.80q: %w", m.Topic, err)
	}
}

// expireWith shortens a message's expiry to what is left of ctx.
func expireWith(ctx context.Context, m *Message) {
	if deadline, ok := ctx.Deadline(); ok {
		if left := max(1, time.Until(deadline)); m.Expiry <= 0 || left < m.Expiry {
			m.Expiry = left
		}
	}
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
