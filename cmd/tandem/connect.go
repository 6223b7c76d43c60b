package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/settings"
	"example.com/tandem/impl/client"
)

const (
	defaultBroker  = "tcp://127.0.0.1:5555"
	defaultTimeout = 30 * time.Second
	// closeTimeout bounds closing a client, which a signal does not cut short.
	closeTimeout = 5 * time.Second
)

// connector holds the flags that say how a command reaches its broker.
type connector struct {
	command           *cobra.Command
	broker            string
	timeout           time.Duration
	listen, advertise string
	congestion        string
	credentials       settings.Credentials
	record            string
	recordBytes       int
	recordLatest      bool
	urgency           uint8
	neverWait         bool
	will              willFlags

	brokerAway atomic.Bool
}

// newConnector is newAdminConnector for a command that runs a client, which can be recorded.
func newConnector(command *cobra.Command) *connector {
	c := newAdminConnector(command)
	addRecordFlags(command, &c.record, &c.recordBytes, &c.recordLatest)
	return c
}

// newAdminConnector adds --broker, --timeout, --congestion and the credentials' flags to command.
func newAdminConnector(command *cobra.Command) *connector {
	c := &connector{command: command}
	command.Flags().StringVar(&c.broker, "broker", cmp.Or(os.Getenv("TANDEM_BROKER"), defaultBroker),
		"the broker's `address`: tcp://host:port, host:port or ipc://path; also $TANDEM_BROKER")
	addCongestionFlag(command, &c.congestion)
	addCredentialFlags(command.Flags(), &c.credentials)
	command.Flags().Var(flagvalue.Duration(&c.timeout, defaultTimeout), "timeout",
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

// addUrgencyFlag is for a command that publishes.
func (c *connector) addUrgencyFlag() {
	c.command.Flags().Uint8Var(&c.urgency, "urgency", 0,
		fmt.Sprintf("a `level` from 0 to %d; messages pass those of a lower one on every hop", client.MaxUrgency))
}

// marks returns the options that give the command's marks to the topics that a filter matches.
func (c *connector) marks(topics string) []client.Option {
	options := []client.Option{client.WithUrgency(client.Urgency(c.urgency), topics)}
	if c.neverWait {
		options = append(options, client.WithNeverWait(topics))
	}
	return options
}

// bounded returns the command's context, limited by --timeout.
func (c *connector) bounded() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.command.Context(), cmp.Or(c.timeout, client.Forever))
}

// login returns the options that every connection needs: the credentials, and the congestion control.
func (c *connector) login() ([]client.Option, error) {
	options, err := c.credentials.Options(c.command.Flags(), noter(c.command))
	if err != nil {
		return nil, badInput(err)
	}
	if !c.command.Flags().Changed("congestion") {
		c.congestion = os.Getenv("TANDEM_CONGESTION")
	}
	return append(options, client.WithCongestion(c.congestion)), nil
}

// connect waits for the broker. Whenever the broker is unreachable, now or later,
// a line on stderr gives the cause.
func (c *connector) connect(options ...client.Option) (*client.Client, error) {
	login, err := c.login()
	if err != nil {
		return nil, err
	}
	will, err := c.will.options(c.command.Flags())
	if err != nil {
		return nil, err
	}
	record := client.WithRecording
	if c.recordLatest {
		record = client.WithRecordingOfLatest
	}
	ctx, cancel := c.bounded()
	defer cancel()
	connected, err := client.Connect(ctx, c.broker, append([]client.Option{
		client.WithName(c.command.CommandPath()),
		client.WithListen(c.listen),
		record(c.record, c.recordBytes),
		client.WithAdvertise(c.advertise),
		client.WithLogger(slog.New(slog.NewTextHandler(c.command.ErrOrStderr(), nil))),
		client.OnEvent(c.report),
	}, slices.Concat(login, will, options)...)...)
	return connected, c.explain(err)
}

// withClient connects, runs task within --timeout, and closes the client.
func (c *connector) withClient(task func(context.Context, *client.Client) error) error {
	connected, err := c.connect()
	if err != nil {
		return err
	}
	ctx, cancel := c.bounded()
	defer cancel()
	return errors.Join(c.explain(task(ctx, connected)), c.close(connected))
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
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.command.Context()), closeTimeout)
	defer cancel()
	return connected.Close(ctx)
}

func addCredentialFlags(flags *pflag.FlagSet, c *settings.Credentials) {
	flags.StringVar(&c.TokenFile, "token-file", "", "a `file` that holds the token to log in with; or set $"+settings.TokenVariable)
	flags.BoolVar(&c.UseTLS, "tls", false, "use TLS, trusting the system's authorities; any --tls-* flag implies it")
	flags.StringVar(&c.Authority, "tls-ca", "", "a PEM `file` of the authorities to trust instead")
	flags.StringVar(&c.Cert, "tls-cert", "", "a PEM `file` with this client's certificate, for mutual TLS")
	flags.StringVar(&c.Key, "tls-key", "", "a PEM `file` with that certificate's key")
	flags.StringVar(&c.ServerName, "tls-server-name", "", "the `name` in the broker's certificate (default: the host in --broker)")
}
