package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/client"
)

const (
	defaultTimeout = 30 * time.Second
	// goodbyeTime bounds closing a client, which a signal does not cut short.
	goodbyeTime = 5 * time.Second
)

// connector is the flags of a command that talks to a broker, and its way there.
type connector struct {
	command           *cobra.Command
	broker            string
	timeout           time.Duration
	listen, advertise string
	credentials       credentials
	record            string
	recordBytes       int

	brokerAway atomic.Bool
}

// newConnector is newErrand for a command that runs a client, which can be recorded.
func newConnector(command *cobra.Command) *connector {
	c := newErrand(command)
	addRecordFlags(command, &c.record, &c.recordBytes)
	return c
}

// newErrand adds --broker, --timeout and the credentials' flags to command.
func newErrand(command *cobra.Command) *connector {
	c := &connector{command: command}
	addBrokerFlag(command, &c.broker)
	c.credentials.addFlags(command)
	command.Flags().Var(durationFlag(&c.timeout, defaultTimeout), "timeout",
		"how long to wait for the broker; 0 is no limit")
	return c
}

// addPeerFlags is for a command whose client may be dialled by other clients.
func (c *connector) addPeerFlags() {
	flags := c.command.Flags()
	flags.StringVar(&c.listen, "listen", "",
		"the `address` at which to accept peers outside routing mode (default: a free port)")
	flags.StringVar(&c.advertise, "advertise", "",
		"the `address` that peers should dial, behind NAT or in a container; port 0 is the bound one")
}

// bounded returns the command's context, limited by --timeout.
func (c *connector) bounded() (context.Context, context.CancelFunc) {
	if c.timeout == 0 {
		return context.WithCancel(c.command.Context())
	}
	return context.WithTimeout(c.command.Context(), c.timeout)
}

// connect waits for the broker. Whenever that is out of reach, now or later,
// stderr says so and why.
func (c *connector) connect(options ...client.Option) (*client.Client, error) {
	login, err := c.credentials.options(c.command)
	if err != nil {
		return nil, badInput(err)
	}
	options = append(login, options...)
	ctx, cancel := c.bounded()
	defer cancel()
	connected, err := client.Connect(ctx, c.broker, append([]client.Option{
		client.WithName(c.command.CommandPath()),
		client.WithListen(c.listen),
		client.WithRecording(c.record, c.recordBytes),
		client.WithAdvertise(c.advertise),
		client.WithLogger(slog.New(slog.NewTextHandler(c.command.ErrOrStderr(), nil))),
		client.OnEvent(c.report),
	}, options...)...)
	return connected, c.explain(err)
}

func (c *connector) report(event client.Event) {
	switch {
	case event.Kind != client.Interrupted && event.Kind != client.Resumed:
	case event.Peer != 0:
		notef(c.command, "%s", event)
	case event.Kind == client.Interrupted:
		c.brokerAway.Store(true)
		notef(c.command, "waiting for the broker at %s: %s", event.Address, event.Cause)
	default:
		c.brokerAway.Store(false)
		notef(c.command, "connected to the broker at %s", event.Address)
	}
}

// explain gives a client's error its exit status, and names --timeout if that
// is what ran out.
func (c *connector) explain(err error) error {
	switch {
	case errors.Is(err, client.ErrInvalid), errors.Is(err, client.ErrLimit):
		return badInput(err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("gave up after --timeout %v: %w", c.timeout, err)
	}
	return err
}

// close closes a client, also after a signal.
func (c *connector) close(connected *client.Client) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.command.Context()), goodbyeTime)
	defer cancel()
	return connected.Close(ctx)
}

// abandonable runs work that may block on stdin or stdout, where no context can
// reach it. Once ctx has ended the work gets grace, and is then left behind.
func abandonable(ctx context.Context, grace time.Duration, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	select {
	case err := <-done:
		return err
	case <-time.After(grace):
		return ctx.Err()
	}
}
