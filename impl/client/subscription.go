package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	core "example.com/tandem/model/client"
)

// Subscription is a queue of the messages that match some filters.
type Subscription struct {
	client  *Client
	id      core.CallID
	onEvent func(Event)
	// handlerDone is closed when the goroutine that SubscribeFunc started has ended.
	handlerDone <-chan struct{}

	readable chan struct{}
	// readers counts, under the host's lock, the goroutines waiting on readable.
	readers int
}

// Subscribe returns a subscription to read with Receive or Messages. Every
// matching message published after it returns is delivered, or is covered by a
// Gap or an Interrupted event. The context bounds only this call.
func (c *Client) Subscribe(ctx context.Context, filter string, options ...SubscribeOption) (*Subscription, error) {
	return c.subscribe(ctx, filter, nil, options)
}

// SubscribeFunc is Subscribe with a handler, which is called for one message at
// a time on a goroutine of the subscription's own. It may call any method of
// the client. Close and Unsubscribe wait a quarter of a second at most for a
// running handler, so they take that long when the handler itself calls them.
func (c *Client) SubscribeFunc(ctx context.Context, filter string, handler func(Message), options ...SubscribeOption) (*Subscription, error) {
	if handler == nil {
		return nil, fmt.Errorf("subscribe to %.80q: %w: the handler is nil", filter, ErrInvalid)
	}
	return c.subscribe(ctx, filter, handler, options)
}

func (c *Client) subscribe(ctx context.Context, filter string, handler func(Message), options []SubscribeOption) (*Subscription, error) {
	settings := subscriptionSettings{call: core.Call{Op: core.OpSubscribe, Filters: []Filter{{Pattern: filter}}}}
	for _, option := range options {
		option.applyToSubscription(&settings)
	}
	result, err := c.call(ctx, settings.call)
	if err != nil {
		return nil, fmt.Errorf("subscribe to %.80q: %w", filter, err)
	}
	s := &Subscription{client: c, id: result.Call, onEvent: settings.onEvent, readable: make(chan struct{}, 1)}
	if s.onEvent == nil {
		s.onEvent = func(event Event) { c.logEvent(event, "filter", filter) }
	}
	c.host.LockStale()
	defer c.host.Unlock()
	c.subscriptions[s.id] = s
	if handler != nil {
		s.handlerDone = c.spawn(func() { s.handle(filter, handler) })
	}
	return s, nil
}

func (s *Subscription) handle(filter string, handler func(Message)) {
	var delivery core.Delivery
	for {
		if err := s.receive(context.Background(), &delivery, true, nil); err != nil {
			if !errors.Is(err, ErrClosed) {
				s.client.logger.Error("subscription ended", "filter", filter, "cause", err)
			}
			return
		}
		handler(delivery.Message)
	}
}

// Receive waits for the next message. It returns ErrClosed once the
// subscription has ended. Goroutines that share a subscription get each
// message once between them.
func (s *Subscription) Receive(ctx context.Context) (Message, error) {
	var delivery core.Delivery
	if err := s.receive(ctx, &delivery, true, nil); err != nil {
		return Message{}, err
	}
	return delivery.Message, nil
}

// TryReceive returns the next message if one is queued, without waiting.
func (s *Subscription) TryReceive() (Message, bool) {
	var delivery core.Delivery
	if s.receive(context.Background(), &delivery, false, nil) != nil {
		return Message{}, false
	}
	return delivery.Message, true
}

// Messages is Receive as a loop. It ends quietly with the subscription, and
// after yielding any other error, such as that of ctx.
func (s *Subscription) Messages(ctx context.Context) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		for {
			m, err := s.Receive(ctx)
			if errors.Is(err, ErrClosed) || !yield(m, err) || err != nil {
				return
			}
		}
	}
}

// receive passes events to their handler until it has a message. Unless following is nil,
// its spare capacity is filled with the messages that came with that one.
func (s *Subscription) receive(ctx context.Context, into *core.Delivery, wait bool, following *[]Message) error {
	c := s.client
	for waited := false; ; {
		cancelled := ctx.Err()
		now := c.host.LockStale()
		if c.machine.HasDeadlines() {
			now = c.host.Now()
		}
		if waited {
			s.readers--
		}
		err := cancelled
		if err == nil {
			err = c.machine.Next(now, s.id, into)
		}
		if following != nil && err == nil && into.Event.Kind == 0 {
			c.machine.Following(now, s.id, cap(*following), following)
		}
		waited = err != nil && wait && errors.Is(err, core.ErrWait)
		if waited {
			s.readers++
		} else if s.readers > 0 {
			signal(s.readable) // The machine wakes one reader, which wakes the next.
		}
		c.host.Unlock()

		switch {
		case waited:
			c.host.Wait(s.readable, ctx.Done())
		case err != nil || into.Event.Kind == 0:
			return err
		default:
			s.onEvent(into.Event)
		}
	}
}

// AddFilters widens the subscription, with Subscribe's promise for the new filters.
func (s *Subscription) AddFilters(ctx context.Context, filters ...Filter) error {
	_, err := s.client.call(ctx, core.Call{Op: core.OpAddFilters, Subscription: s.id, Filters: slices.Clone(filters)})
	return err
}

// RemoveFilters narrows the subscription, and discards the queued messages that
// no longer match. At least one filter must remain. A member of a group cannot remove any.
func (s *Subscription) RemoveFilters(ctx context.Context, filters ...Filter) error {
	_, err := s.client.call(ctx, core.Call{Op: core.OpRemoveFilters, Subscription: s.id, Filters: slices.Clone(filters)})
	return err
}

// Unsubscribe ends the subscription and discards its queue. No handler call
// starts after it returns, even with an error, which means only that the broker
// has not been told yet.
func (s *Subscription) Unsubscribe(ctx context.Context) error {
	c := s.client
	_, err := c.call(ctx, core.Call{Op: core.OpUnsubscribe, Subscription: s.id})
	c.host.LockStale()
	delete(c.subscriptions, s.id)
	c.host.Unlock()
	c.awaitHandlers(s.handlerDone)
	if errors.Is(err, ErrClosed) {
		return nil // Closing the client has ended every subscription.
	}
	return err
}
