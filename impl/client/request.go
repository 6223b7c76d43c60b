package client

import (
	"context"
	"fmt"
	"strconv"

	"example.com/tandem/model/message"
)

// inbox pairs replies with the requests that wait for them. The host's lock
// guards it.
type inbox struct {
	// opening is closed when an attempt to subscribe has ended.
	opening    chan struct{}
	subscribed bool

	last          uint64
	byCorrelation map[string]*request
	bySequence    map[uint64]*request
}

type request struct {
	correlation string
	sequence    uint64
	// outcome takes the first reply, or is closed if there is no responder.
	outcome chan Message
}

// Request publishes payload on topic and returns the first reply. If no
// subscription matches, it returns ErrNoResponder within one round trip.
func (c *Client) Request(ctx context.Context, topic string, payload []byte) (Message, error) {
	return c.RequestMessage(ctx, Message{Topic: topic, Payload: payload})
}

// RequestMessage is Request for a message with attributes or a content type.
// It sets ReplyTo and CorrelationID.
func (c *Client) RequestMessage(ctx context.Context, m Message) (Message, error) {
	reply, err := c.request(ctx, &m)
	if err != nil {
		return Message{}, fmt.Errorf("request on %.80q: %w", m.Topic, err)
	}
	return reply, nil
}

func (c *Client) request(ctx context.Context, m *Message) (Message, error) {
	if err := c.openInbox(ctx); err != nil {
		return Message{}, err
	}
	r := &request{outcome: make(chan Message, 1)}
	c.withInbox(func(in *inbox) { in.add(r) })
	defer c.withInbox(func(in *inbox) { in.remove(r) })

	m.ReplyTo, m.CorrelationID = message.ReplyTopic(c.ID()), r.correlation
	if _, err := c.publish(ctx, m, r); err != nil {
		return Message{}, err
	}
	select {
	case reply, ok := <-r.outcome:
		if !ok {
			return Message{}, ErrNoResponder
		}
		return reply, nil
	case <-ctx.Done():
		return Message{}, c.explain(ctx)
	case <-c.closed:
		return Message{}, ErrClosed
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
	_, err := c.publish(ctx, &reply, nil)
	return err
}

// openInbox subscribes to the client's reply topic, once for all its callers.
func (c *Client) openInbox(ctx context.Context) error {
	for {
		var subscribed bool
		var other chan struct{}
		c.withInbox(func(in *inbox) {
			if subscribed, other = in.subscribed, in.opening; !subscribed && other == nil {
				in.opening = make(chan struct{})
			}
		})
		if subscribed {
			return nil
		}
		if other == nil {
			return c.subscribeInbox(ctx)
		}
		select {
		case <-other:
		case <-ctx.Done():
			return c.explain(ctx)
		}
	}
}

func (c *Client) subscribeInbox(ctx context.Context) error {
	_, err := c.SubscribeFunc(ctx, message.ReplyTopic(c.ID()), func(reply Message) {
		c.withInbox(func(in *inbox) {
			if r := in.byCorrelation[reply.CorrelationID]; r != nil {
				in.remove(r)
				r.outcome <- reply
			}
		})
	})
	c.withInbox(func(in *inbox) {
		close(in.opening)
		in.opening, in.subscribed = nil, err == nil
	})
	return err
}

func (c *Client) withInbox(use func(*inbox)) {
	c.host.LockStale()
	defer c.host.Unlock()
	use(&c.inbox)
}

func (in *inbox) add(r *request) {
	if in.last == 0 {
		in.byCorrelation, in.bySequence = map[string]*request{}, map[uint64]*request{}
	}
	in.last++
	r.correlation = strconv.FormatUint(in.last, 36)
	in.byCorrelation[r.correlation] = r
}

func (in *inbox) sent(r *request, sequence uint64) {
	r.sequence = sequence
	in.bySequence[sequence] = r
}

func (in *inbox) remove(r *request) {
	delete(in.byCorrelation, r.correlation)
	delete(in.bySequence, r.sequence)
}

func (in *inbox) unrouted(sequence uint64) {
	if r := in.bySequence[sequence]; r != nil {
		in.remove(r)
		close(r.outcome)
	}
}
