package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/supervise"
	"example.com/tandem/impl/client"
	core "example.com/tandem/model/client"
	"example.com/tandem/netem/latency"
)

// drainTime is how long, after a signal, sub goes on printing what is queued.
const drainTime = time.Second

// subCommand holds the flags of tandem sub.
type subCommand struct {
	*connector
	dialect      client.Dialect
	overflow     client.Overflow
	count, queue int
	stall        time.Duration
	json         bool
	noRetained   bool
	latencyPath  string
	group        string
	durable      subQueue

	printer *messagePrinter
	latency *latency.Log
}

func newSubCommand() *cobra.Command {
	var s subCommand
	command := &cobra.Command{
		Use:   "sub [flags] FILTER... | --queue NAME",
		Short: "Print the messages that match some filters",
		Long: `Print each message that matches a filter, once, as TOPIC<tab>PAYLOAD.

A line on stderr says when the subscription is in effect. Whatever is published
after it is printed, or is covered by a gap or an interruption on stderr.

With --queue it reads a durable subscription instead, sharing it with any other
consumers, and acknowledges each message after printing it.

On a terminal, control characters are escaped. Elsewhere the bytes are written
as they are, so use --json for payloads that may hold a line break.`,
		Example: `  tandem sub 'prices/#'
  tandem sub 'prices/+/bid' 'news/#' --count 10 --json
  tandem sub --dialect amqp 'logs.#.error'
  tandem sub --overflow latest 'sensors/#'
  tandem sub --group workers 'jobs/#'
  tandem sub --queue resize`,
		Args:                  arguments(0, -1),
		DisableFlagsInUseLine: true,
		RunE:                  func(_ *cobra.Command, args []string) error { return unlessStopped(s.run(args)) },
	}
	s.connector = newConnector(command)
	s.addPeerFlags()
	s.completeTopics(-1)
	addDialectFlag(command, &s.dialect)
	addChoiceFlag(command, &s.overflow, "overflow", "what happens when the queue is full", "block", "drop", "latest")
	flags := command.Flags()
	flags.Var(flagvalue.Count(&s.count, 0), "count", "exit after this many messages; 0 is no limit")
	addGroupFlag(flags, &s.group)
	flags.BoolVar(&s.noRetained, "no-retained", false, "print only live messages, and not the topics' retained values first")
	s.addWillFlags()
	flags.BoolVar(&s.json, "json", false, "print one JSON object a line")
	flags.StringVar(&s.latencyPath, "latency-log", "", "add each message's latency to this CSV `file`, for tandem lab report")
	flags.Var(flagvalue.Size(&s.queue, 0).Positive(), "queue-size",
		fmt.Sprintf("the size of the subscription's queue (default %s)", flagvalue.FormatSize(core.DefaultQueueBytes)))
	flags.Var(flagvalue.Duration(&s.stall, core.DefaultStall).Positive(), "stall",
		"how long publishers wait for a reader that has stopped, with --overflow block")
	s.durable.addFlags(flags)
	return command
}

// unlessStopped returns err, unless it comes from a signal or from a reader such as head that
// has exited. Those are the normal ends of a command that prints what comes.
func unlessStopped(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, syscall.EPIPE) {
		return nil
	}
	return err
}

func addGroupFlag(flags *pflag.FlagSet, group *string) {
	flags.StringVar(group, "group", "", "share the messages with the other members of the group of this `name`")
}

func (s *subCommand) run(patterns []string) error {
	if err := s.durable.check(s.command.Flags(), len(patterns)); err != nil {
		return err
	}
	filters := make([]client.Filter, len(patterns))
	for i, pattern := range patterns {
		filters[i] = client.Filter{Dialect: s.dialect, Pattern: pattern}
		if err := widestLimits.CheckFilter(filters[i]); err != nil {
			return badInput(err)
		}
	}
	// If a closed pipe killed the process, publishers would wait out its lease.
	signal.Ignore(syscall.SIGPIPE)
	s.printer = newMessagePrinter(s.command.OutOrStdout(), s.json)
	var err error
	s.latency, err = latency.OpenLog(s.latencyPath)
	if err != nil {
		return badInputf("--latency-log: %w", err)
	}
	connected, err := s.connect()
	if err != nil {
		return errors.Join(err, s.latency.Close())
	}
	s.latency.Name(connected.ID())
	if s.durable.wanted() {
		return errors.Join(s.consume(connected, filters), s.close(connected), s.latency.Close())
	}
	return errors.Join(s.follow(connected, filters), s.close(connected), s.latency.Close())
}

func (s *subCommand) follow(connected *client.Client, filters []client.Filter) error {
	subscribing, cancel := s.bounded()
	defer cancel()
	options := []client.SubscribeOption{
		client.WithDialect(s.dialect), client.WithFilters(filters[1:]...), client.WithOverflow(s.overflow),
		client.WithQueueBytes(s.queue), client.WithStall(s.stall), client.WithGroup(s.group), client.OnEvent(s.printEvent),
	}
	if s.noRetained {
		options = append(options, client.WithoutRetained())
	}
	subscription, err := connected.Subscribe(subscribing, filters[0].Pattern, options...)
	if err != nil {
		return s.explain(err)
	}
	notef(s.command, "ready: subscribed in %s mode", connected.Mode())
	return supervise.Abandonable(s.command.Context(), 2*drainTime, func() error {
		err := s.printEach(s.command.Context(), subscription)
		return cmp.Or(s.latency.Flush(), s.printer.flush(), err)
	})
}

// printEach writes in large pieces while messages are queued, and everything
// before it waits for more.
func (s *subCommand) printEach(ctx context.Context, subscription *client.Subscription) (err error) {
	var stopping time.Time
	for n := 0; s.count == 0 || n < s.count; n++ {
		message, queued := subscription.TryReceive()
		if !queued {
			if err := cmp.Or(s.latency.Flush(), s.printer.flush()); err != nil {
				return err
			}
			message, err = subscription.Receive(ctx)
			if err != nil {
				return err
			}
		}
		if err := cmp.Or(s.latency.Record(&message), s.printer.print(&message)); err != nil {
			return err
		}
		// A queue of latest values must not be emptied into a buffer, to age there.
		if s.overflow == client.Latest {
			_ = s.printer.flush() // The next write repeats an error.
		}
		if ctx.Err() != nil {
			stopping = cmp.Or(stopping, time.Now())
			if time.Since(stopping) > drainTime {
				break
			}
		}
	}
	return nil
}

// printEvent keeps an event in its place among the messages.
func (s *subCommand) printEvent(event client.Event) {
	_ = s.printer.flush() // The next write repeats an error.
	notef(s.command, "%s", event)
}
