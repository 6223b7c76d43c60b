// Package client connects a Go program to Tandem, to publish and to subscribe.
//
// Application code is the same whichever mode the broker runs in. A message
// published after Subscribe has returned is delivered, or its loss is reported
// as an [Event]; no caller ever has to sleep. The client reconnects and
// re-registers by itself, and all its methods are safe to call from many
// goroutines, handlers among them.
package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/tape"
	core "example.com/tandem/model/client"
)

// Client is one connection to Tandem. Close it when done: that is what makes
// sure that the last messages have left.
type Client struct {
	host    *host.Host
	logger  *slog.Logger
	events  *worker
	inbox   inbox
	closing sync.Once
	// closed is closed, with closeError set, once the machine has stopped.
	closed     chan struct{}
	closeError error

	// The host's lock guards the rest.
	machine       tape.Client
	calls         map[core.CallID]chan core.Result
	subscriptions map[core.CallID]*Subscription
	// publishable is closed when a Publish that had to wait may try again.
	publishable chan struct{}
	eventsReady chan struct{}
	// outcomes is the durable calls in progress, and hungry the consumers that wait.
	outcomes map[core.CallID]*outcome
	hungry   map[core.CallID]chan struct{}
}

// Connect waits until the broker at address is serving, or ctx ends. The
// address is tcp://host:port, host:port or ipc://path; several may be given,
// with commas between, and are tried in turn.
func Connect(ctx context.Context, address string, options ...Option) (*Client, error) {
	settings := settings{config: core.DefaultConfig(), logger: slog.Default()}
	for _, option := range options {
		option.applyToClient(&settings)
	}
	if err := errors.Join(settings.resolve(address), settings.identify()); err != nil {
		return nil, err
	}
	machine, err := core.New(settings.config)
	if err != nil {
		return nil, err
	}
	recorder, err := settings.startRecording(options)
	if err != nil {
		return nil, err
	}
	c := &Client{
		machine: tape.Client{Client: machine, Recorder: recorder}, logger: settings.logger, closed: make(chan struct{}), eventsReady: make(chan struct{}, 1),
		calls: map[core.CallID]chan core.Result{}, subscriptions: map[core.CallID]*Subscription{},
	}
	c.host = host.New(recorder.Wrap(machine), settings.hostOptions(c.notify))
	c.events = startWorker(func() { c.deliverEvents(settings.onEvent) })
	if _, err := c.call(ctx, core.Call{Op: core.OpConnect}); err != nil {
		_ = c.Close(context.WithoutCancel(ctx)) // nothing was published, so it cannot fail
		return nil, fmt.Errorf("connect to %s: %w", address, err)
	}
	return c, nil
}

// resolve puts every address in the form that the machine expects.
func (s *settings) resolve(brokers string) error {
	s.config.Seed, s.config.Brokers = rand.Uint64(), strings.Split(brokers, ",")
	texts := []*string{}
	for i := range s.config.Brokers {
		texts = append(texts, &s.config.Brokers[i])
	}
	for _, optional := range []*string{&s.config.Listen, &s.config.Advertise} {
		if *optional != "" {
			texts = append(texts, optional)
		}
	}
	for _, text := range texts {
		parsed, err := address.Parse(strings.TrimSpace(*text))
		if err != nil {
			return err
		}
		*text = parsed.String()
	}
	return nil
}

// ID returns the name by which peers know this run of the client.
func (c *Client) ID() PeerID { return c.machine.ID() }

// MaxPayload returns the size in bytes of the largest payload that the broker
// allows. Publishing a larger one fails with ErrLimit.
func (c *Client) MaxPayload() int {
	c.host.LockStale()
	defer c.host.Unlock()
	return c.machine.Terms().PayloadBytes
}

// Mode returns the broker's mode.
func (c *Client) Mode() Mode {
	c.host.LockStale()
	defer c.host.Unlock()
	return c.machine.Mode()
}

// notify runs under the host's lock.
func (c *Client) notify(token uint64) {
	switch token {
	case core.TokenResults:
		for result, ok := c.machine.PollResult(); ok; result, ok = c.machine.PollResult() {
			if result.Unrouted != 0 {
				c.inbox.unrouted(result.Unrouted)
				continue
			}
			c.calls[result.Call] <- result
			delete(c.calls, result.Call)
		}
	case core.TokenDurable:
		c.takeDurableResults()
	case core.TokenEvents:
		signal(c.eventsReady)
	case core.TokenPublish:
		if c.publishable != nil {
			close(c.publishable)
			c.publishable = nil
		}
	default:
		if s := c.subscriptions[token]; s != nil {
			signal(s.readable)
		} else {
			c.feed(token)
		}
	}
}

// signal leaves a token in a channel that holds one.
func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// call makes a call of the machine, and cancels it if ctx ends first.
func (c *Client) call(ctx context.Context, call core.Call) (core.Result, error) {
	done := make(chan core.Result, 1)
	id := c.machine.Start(c.host.Lock(), call)
	c.calls[id] = done
	c.host.Unlock()

	var result core.Result
	select {
	case result = <-done:
	case <-ctx.Done():
		c.machine.Cancel(c.host.Lock(), id)
		c.host.Unlock()
		result = <-done
	}
	err := result.Err
	if errors.Is(err, core.ErrCanceled) {
		err = c.explain(ctx)
	}
	if result.Unconfirmed > 0 {
		err = &UnconfirmedError{Count: result.Unconfirmed, Err: err}
	}
	return result, err
}

// explain returns ctx's error, with the reason if the broker is out of reach.
func (c *Client) explain(ctx context.Context) error {
	c.host.LockStale()
	trouble := c.machine.BrokerTrouble()
	c.host.Unlock()
	if trouble == "" {
		return ctx.Err()
	}
	return fmt.Errorf("%w while waiting for the broker (%s)", ctx.Err(), trouble)
}

// Lookup returns up to limit registrations whose topics filter matches, sorted
// by topic, and whether there are more.
func (c *Client) Lookup(ctx context.Context, filter Filter, limit int) (found []Registration, more bool, err error) {
	result, err := c.call(ctx, core.Call{Op: core.OpLookup, Filters: []Filter{filter}, Limit: limit})
	return result.Found, result.More, err
}
