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
	"fmt"
	"log/slog"
	"time"

	"example.com/tandem/impl/driver"
	"example.com/tandem/impl/internal/embedded"
	"example.com/tandem/impl/internal/host"
	"example.com/tandem/impl/internal/tape"
	"example.com/tandem/impl/internal/trust"
	core "example.com/tandem/model/client"
)

// Client is one connection to Tandem. Close it when done: that is what makes
// sure that the last messages have left.
type Client struct {
	host   driver.Driver
	logger *slog.Logger
	// closed is closed, with closeError set, once the machine has stopped.
	closed     chan struct{}
	closeError error
	// firstClose is nil until Close is called, and is closed when that call has stopped the host.
	firstClose chan struct{}
	// eventsDone is closed when the goroutine that delivers events has ended.
	eventsDone <-chan struct{}
	// eventsHandled is nil unless events are waiting, and is closed when they have been handled.
	eventsHandled chan struct{}

	// The host's lock guards the rest.
	machine       tape.Client
	calls         map[core.CallID]*outcome
	subscriptions map[core.CallID]*Subscription
	// waiting has a channel for each token that is awaited, which its Notify closes.
	waiting map[uint64]chan struct{}
}

// Connect waits until the broker at address is serving, or ctx ends. The
// address is tcp://host:port, host:port or ipc://path; several may be given,
// with commas between, and are tried in turn.
func Connect(ctx context.Context, address string, options ...Option) (*Client, error) {
	settings, err := configure(address, options)
	if err != nil {
		return nil, err
	}
	machine, err := core.New(settings.config)
	if err != nil {
		return nil, err
	}
	recorder, err := tape.Create(settings.record, settings.logger)
	if err != nil {
		return nil, err
	}
	recorder.In(tape.ClientTarget, tape.New, settings.config)
	c := &Client{
		machine: tape.Client{Client: machine, Recorder: recorder}, logger: settings.logger, closed: make(chan struct{}),
		calls: map[core.CallID]*outcome{}, subscriptions: map[core.CallID]*Subscription{}, waiting: map[uint64]chan struct{}{},
	}
	c.host = settings.start(recorder.Wrap(machine), host.Options{
		Drift: driver.DriftOf(ctx), Embedded: embedded.Of(ctx),
		Logger: c.logger, Notify: c.notify, Acceptor: trust.Acceptor{Key: settings.dialer.Key},
		Lease: func() time.Duration { return machine.Terms().Lease },
	})
	if link := embedded.Of(ctx); link != nil {
		link.Ask = c.askForJSON
	}
	c.eventsDone = c.spawn(func() { c.deliverEvents(settings.onEvent) })
	if _, err := c.call(ctx, core.Call{Op: core.OpConnect}); err != nil {
		_ = c.Close(context.WithoutCancel(ctx)) // Nothing was published, so Close cannot fail.
		return nil, fmt.Errorf("connect to %s: %w", address, err)
	}
	return c, nil
}

// ID returns the name by which peers know this incarnation of the client.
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

// Lookup returns up to limit registrations whose topics filter matches, sorted
// by topic, and whether there are more.
func (c *Client) Lookup(ctx context.Context, filter Filter, limit int) (found []Registration, more bool, err error) {
	result, err := c.call(ctx, core.Call{Op: core.OpLookup, Filters: []Filter{filter}, Limit: limit})
	return result.Found, result.More, err
}
