package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/impl/client"
)

const defaultPeekCount = 10

// peekCommand holds the flags of tandem queue peek.
type peekCommand struct {
	*connector
	count int
	json  bool
}

func newQueuePeekCommand() *cobra.Command {
	var p peekCommand
	command := &cobra.Command{
		Use:   "peek NAME",
		Short: "Print a queue's messages without taking them",
		Long: `Print a queue's unacknowledged messages, oldest first, as tandem sub would. Those
that consumers hold are among them, and those that wait for their delay are not.

A dead letter's reason goes to stderr or, with --json, into its object. Only the
first 256 KiB of a payload are shown.`,
		Example:           "  tandem queue peek resize\n  tandem queue peek resize.dead --count 100 --json",
		Args:              arguments(1, 1),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(_ *cobra.Command, args []string) error {
			signal.Ignore(syscall.SIGPIPE)
			connected, err := p.connect()
			if err != nil {
				return err
			}
			return errors.Join(p.explain(p.printEach(connected, args[0])), p.close(connected))
		},
	}
	p.connector = newConnector(command)
	command.Flags().Var(flagvalue.Count(&p.count, defaultPeekCount), "count", "the most messages to print; 0 is no limit")
	command.Flags().BoolVar(&p.json, "json", false, "print one JSON object a line")
	return command
}

// printEach applies --timeout to each wait for the broker, and not to the wait for a
// slow reader such as a pager.
func (p *peekCommand) printEach(connected *client.Client, queue string) error {
	ctx, cancel := context.WithCancelCause(p.command.Context())
	defer cancel(nil)
	limit := cmp.Or(p.timeout, client.Forever)
	timer := time.AfterFunc(limit, func() { cancel(context.DeadlineExceeded) })
	defer timer.Stop()
	printer, printed := newMessagePrinter(p.command.OutOrStdout(), p.json), 0
	for m, err := range connected.PeekQueue(ctx, queue) {
		if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		timer.Stop()
		if err := errors.Join(printer.printPeeked(&m), printer.flush()); errors.Is(err, syscall.EPIPE) {
			return nil // A reader such as head has seen enough.
		} else if err != nil {
			return err
		}
		p.annotate(&m)
		printed++
		if printed == p.count {
			break
		}
		timer.Reset(limit)
	}
	if printed == 0 {
		notef(p.command, "queue %s has no message to show", queue)
	}
	return nil
}

// annotate says what a line of text has no field for.
func (p *peekCommand) annotate(m *client.PeekedMessage) {
	if dead := m.DeadLetter; dead != nil && !p.json {
		notef(p.command, "%s is a dead letter from queue %s: %s, after %s", m.ID, dead.Queue, dead.Reason, plural(dead.Attempts, "attempt"))
	}
	if len(m.Payload) < m.PayloadBytes {
		notef(p.command, "%s is cut short: %d of its %d bytes are shown", m.ID, len(m.Payload), m.PayloadBytes)
	}
}

func newQueueTakeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "take NAME",
		Short: "Print and acknowledge one message, if one is ready",
		Long: `Print a queue's next message as tandem sub would, and acknowledge it. If no
message is ready, exit at once with status 1.`,
		Example: "  tandem queue take resize\n  tandem queue take resize --json",
		Args:    arguments(1, 1),
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	return withBrokerTask(command, func(ctx context.Context, c *client.Client, args []string, out io.Writer) error {
		delivery, err := c.Take(ctx, args[0])
		if err != nil {
			return err
		}
		printer := newMessagePrinter(out, *asJSON)
		if err := errors.Join(printer.printDelivery(delivery), printer.flush()); err != nil {
			return err
		}
		return delivery.Ack(ctx)
	})
}
