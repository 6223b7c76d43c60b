package main

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/queuefile"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/queuejson"
)

func newQueueListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the queues and their backlogs",
		Example: "  tandem queue list\n  tandem queue list --json",
		Args:    arguments(0, 0),
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	return withBrokerTask(command, func(ctx context.Context, c *client.Client, _ []string, out io.Writer) error {
		queues, err := c.Queues(ctx)
		if err != nil {
			return err
		}
		objects, rows := []queuejson.Queue{}, [][]any{{"QUEUE", "MESSAGES", "BYTES", "IN FLIGHT", "CONSUMERS", "BINDINGS"}}
		for _, q := range queues {
			objects = append(objects, queuejson.Of(q))
			rows = append(rows, []any{q.Config.Name, q.Messages, q.Bytes, q.InFlight, q.Consumers, summarizeBindings(q.Config)})
		}
		return printList(out, *asJSON, "queues", objects, rows)
	})
}

func summarizeBindings(config client.QueueConfig) string {
	var parts []string
	for _, binding := range config.Bindings {
		parts = append(parts, binding.String())
	}
	if config.CatchAll {
		parts = append(parts, "(catch-all)")
	}
	if len(parts) == 0 {
		return "(none)"
	}
	if config.Where != "" {
		return strings.Join(parts, ", ") + " where " + config.Where
	}
	return strings.Join(parts, ", ")
}

func newQueueShowCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "show NAME",
		Short:   "Show a queue's backlog, totals and settings",
		Example: "  tandem queue show resize\n  tandem queue show resize --json",
		Args:    arguments(1, 1),
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	return withBrokerTask(command, func(ctx context.Context, c *client.Client, args []string, out io.Writer) error {
		q, err := c.Queue(ctx, args[0])
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(out, queuejson.Of(q))
		}
		rows := [][]any{
			{"name", q.Config.Name}, {"messages", q.Messages}, {"bytes", q.Bytes}, {"in flight", q.InFlight}, {"consumers", q.Consumers},
			{"delayed", q.Delayed}, {"retained", q.Retained},
			{"queued", q.Totals.Queued}, {"acked", q.Totals.Acked}, {"retried", q.Totals.Retried},
			{"dead-lettered", q.Totals.DeadLettered}, {"dropped", q.Totals.Dropped}, {"refused", q.Totals.Refused},
			{"exclusive", q.Config.Exclusive},
		}
		for _, setting := range queuefile.Describe(q.Config) {
			if setting.Value != "" {
				rows = append(rows, []any{setting.Name, setting.Value})
			}
		}
		return printRows(out, rows)
	})
}

func matchFlag(binding *client.Binding) flagvalue.Either {
	return flagvalue.Either{Value: &binding.MatchAny, Off: "all", On: "any"}
}
