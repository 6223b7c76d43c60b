package main

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/queuefile"
	"example.com/tandem/impl/client"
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
		objects, rows := []queueJSON{}, [][]any{{"QUEUE", "MESSAGES", "BYTES", "IN FLIGHT", "CONSUMERS", "BINDINGS"}}
		for _, q := range queues {
			objects = append(objects, newQueueJSON(q))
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
			return printJSON(out, newQueueJSON(q))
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

type queueJSON struct {
	Name      string          `json:"name"`
	Messages  int64           `json:"messages"`
	Bytes     int64           `json:"bytes"`
	InFlight  int64           `json:"in_flight"`
	Consumers int64           `json:"consumers"`
	Delayed   int64           `json:"delayed"`
	Retained  int64           `json:"retained"`
	Totals    queueTotalsJSON `json:"totals"`

	Bindings    []bindingJSON `json:"bindings"`
	CatchAll    bool          `json:"catch_all"`
	Where       string        `json:"where,omitempty"`
	AckDeadline float64       `json:"ack_deadline_seconds"`
	MaxAttempts int           `json:"max_attempts"`
	MinBackoff  float64       `json:"min_backoff_seconds"`
	MaxBackoff  float64       `json:"max_backoff_seconds"`
	DeadLetter  string        `json:"dead_letter"`
	ExactlyOnce bool          `json:"exactly_once"`
	Retention   *float64      `json:"retention_seconds"` // null is forever
	MaxMessages int64         `json:"max_messages"`
	MaxBytes    int64         `json:"max_bytes"`
	Overflow    string        `json:"overflow"`
	Push        string        `json:"push,omitempty"`
	Exclusive   bool          `json:"exclusive"`

	KeepAcked    bool    `json:"keep_acked"`
	KeyBatches   bool    `json:"key_batches"`
	AutoDelete   bool    `json:"auto_delete"`
	DeleteUnused float64 `json:"delete_unused_seconds"` // 0 is never
}

type queueTotalsJSON struct {
	Queued       int64 `json:"queued"`
	Acked        int64 `json:"acked"`
	Retried      int64 `json:"retried"`
	DeadLettered int64 `json:"dead_lettered"`
	Dropped      int64 `json:"dropped"`
	Refused      int64 `json:"refused"`
}

type bindingJSON struct {
	Filter     string            `json:"filter"`
	Dialect    client.Dialect    `json:"dialect"`
	Attributes map[string]string `json:"attributes,omitempty"`
	Match      string            `json:"match"`
}

func newQueueJSON(q client.QueueInfo) queueJSON {
	c := &q.Config
	j := queueJSON{
		Name: c.Name, Messages: q.Messages, Bytes: q.Bytes, InFlight: q.InFlight, Consumers: q.Consumers, Totals: queueTotalsJSON(q.Totals),
		Bindings: []bindingJSON{}, CatchAll: c.CatchAll, Where: c.Where, AckDeadline: c.AckDeadline.Seconds(), MaxAttempts: c.MaxAttempts,
		MinBackoff: c.MinBackoff.Seconds(), MaxBackoff: c.MaxBackoff.Seconds(), DeadLetter: c.DeadLetter, ExactlyOnce: c.ExactlyOnce,
		MaxMessages: c.MaxMessages, MaxBytes: c.MaxBytes, Overflow: queuefile.Flags(c).Lookup("overflow").Value.String(),
		Push: c.PushEndpoint, Exclusive: c.Exclusive, Delayed: q.Delayed, Retained: q.Retained,
		KeepAcked: c.KeepAcked, KeyBatches: c.KeyBatches, AutoDelete: c.AutoDelete, DeleteUnused: c.DeleteUnused.Seconds(),
	}
	if c.Retention != client.Forever {
		j.Retention = new(c.Retention.Seconds())
	}
	for _, b := range c.Bindings {
		j.Bindings = append(j.Bindings, bindingJSON{b.Filter.Pattern, b.Filter.Dialect, b.Attributes, matchFlag(&b).String()})
	}
	return j
}

func matchFlag(binding *client.Binding) flagvalue.Either {
	return flagvalue.Either{Value: &binding.MatchAny, Off: "all", On: "any"}
}
