package main

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/inspect"
)

// statusScreenRows is how many rows of each list are worth reading.
const statusScreenRows = 20

// statusCommand holds the flags of tandem status.
type statusCommand struct {
	*connector
	json, watch bool
	limit       int
	interval    time.Duration
}

func newStatusCommand() *cobra.Command {
	var s statusCommand
	command := &cobra.Command{
		Use:   "status",
		Short: "Show peers, topics, queues and who is holding publishers back",
		Long: `Show the broker's mode, peers, topics, subscriptions and direct links, with
their rates, queue depths and drops. The broker asks every client, which takes
a second or two. Each list puts trouble first.`,
		Example: `  tandem status
  tandem status --watch
  tandem status --json | jq '.subscriptions[] | select(.dropped > 0)'`,
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(*cobra.Command, []string) error {
			err := s.run()
			if s.watch && errors.Is(err, context.Canceled) || errors.Is(err, syscall.EPIPE) {
				return nil
			}
			return err
		},
	}
	s.connector = newConnector(command)
	flags := command.Flags()
	flags.BoolVar(&s.json, "json", false, "print one JSON object; with --watch, one a line")
	flags.BoolVar(&s.watch, "watch", false, "show it again and again, until a signal")
	flags.Var(flagvalue.Duration(&s.interval, time.Second).Positive(), "interval", "the pause between looks under --watch")
	flags.Var(flagvalue.Count(&s.limit, 0), "limit", "the most rows in each list; 0 is all, up to 10000 (default: 20, or all with --json)")
	return command
}

func (s *statusCommand) run() error {
	if !s.json && !s.command.Flags().Changed("limit") {
		s.limit = statusScreenRows
	}
	s.limit = cmp.Or(s.limit, inspect.MaxLimit)
	connected, err := s.connect()
	if err != nil {
		return err
	}
	defer s.close(connected) // Nothing was published, so it cannot fail.
	for {
		if err := s.show(connected); err != nil || !s.watch {
			return err
		}
		select {
		case <-s.command.Context().Done():
			return nil
		case <-time.After(s.interval):
		}
	}
}

func (s *statusCommand) show(connected *client.Client) error {
	ctx, cancel := s.bounded()
	defer cancel()
	found, err := connected.Status(ctx, s.limit)
	if err != nil {
		return s.explain(err)
	}
	out := s.command.OutOrStdout()
	switch {
	case s.json && s.watch:
		return newJSONEncoder(out, isTerminal(out)).Encode(found)
	case s.json:
		return printJSON(out, found)
	}
	const clearScreen = "\x1b[H\x1b[2J"
	var page bytes.Buffer
	if s.watch && isTerminal(out) {
		page.WriteString(clearScreen)
	}
	writeStatus(&page, &found)
	if s.watch {
		page.WriteString("\n")
	}
	_, err = page.WriteTo(out)
	return err
}
