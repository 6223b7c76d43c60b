package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/queuefile"
	"example.com/tandem/impl/client"
)

func newQueueCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "queue",
		Short: "Manage durable subscriptions",
		Long: `A durable subscription is a named queue on the broker. It keeps the messages
that match its bindings until a consumer acknowledges them. The broker needs
--data DIR or --in-memory.`,
		Example: `  tandem queue create resize --bind 'images/#'
  tandem pub --confirm images/new cat.png
  tandem sub --queue resize`,
	}, newQueueCreateCommand(), newQueueApplyCommand(), newQueueListCommand(), newQueueShowCommand(),
		newQueuePeekCommand(), newQueueTakeCommand(), newQueueSeekCommand(), newQueueSnapshotCommand(),
		withQueueCount(&cobra.Command{
			Use: "purge NAME", Short: "Delete a queue's messages", Example: "  tandem queue purge resize",
		}, "purged", (*client.Client).PurgeQueue),
		withQueueCount(&cobra.Command{
			Use: "redrive NAME", Short: "Send dead letters back to their queues", Long: redriveHelp,
			Example: "  tandem queue redrive resize.dead\n  tandem queue redrive resize",
		}, "sent back", (*client.Client).RedriveQueue),
		withQueueCount(&cobra.Command{
			Use: "delete NAME", Short: "Delete a queue and its messages", Example: "  tandem queue delete resize",
		}, "deleted", (*client.Client).DeleteQueue))
}

// brokerTask is the work of a command that asks the broker one thing.
type brokerTask func(ctx context.Context, c *client.Client, args []string, out io.Writer) error

// withBrokerTask gives command its connection flags, and has it run task.
func withBrokerTask(command *cobra.Command, task brokerTask) *cobra.Command {
	c := newConnector(command)
	if command.ValidArgsFunction == nil {
		command.ValidArgsFunction = cobra.NoFileCompletions
	}
	command.RunE = func(_ *cobra.Command, args []string) error {
		return c.withClient(func(ctx context.Context, connected *client.Client) error {
			return task(ctx, connected, args, command.OutOrStdout())
		})
	}
	return command
}

func newQueueCreateCommand() *cobra.Command {
	var config client.QueueConfig
	var binding client.Binding
	var patterns []string
	command := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a durable subscription",
		Long: `Create a queue. If it exists with the same settings, nothing changes; to change
its settings, use tandem queue apply.`,
		Example: `  tandem queue create resize --bind 'images/#' --max-attempts 5
  tandem queue create eu-errors --dialect amqp --bind '*.error' --attribute region=eu
  tandem queue create urgent --bind 'orders/#' --where 'attributes.tier = "gold" OR attributes:rush'
  tandem queue create hook --bind 'orders/#' --push https://example.com/orders
  tandem queue create orders --bind 'orders/#' --keep-acked --key-batches
  tandem queue create unrouted --catch-all`,
		Args: arguments(1, 1),
		PreRunE: func(command *cobra.Command, args []string) error {
			config.Name = args[0]
			for _, binding.Filter.Pattern = range patterns {
				config.Bindings = append(config.Bindings, binding)
			}
			if len(patterns) == 0 && len(binding.Attributes) > 0 {
				return errors.New("--attribute narrows a --bind; for any topic, add --bind '#'")
			}
			if len(patterns) == 0 && !config.CatchAll && config.Where != "" {
				return errors.New("--where narrows a --bind; for any topic, add --bind '#'")
			}
			return queuefile.Check(config)
		},
	}
	flags := command.Flags()
	flags.StringArrayVar(&patterns, "bind", nil, "take the messages that match this `filter`; repeat for more")
	addDialectFlag(command, &binding.Filter.Dialect)
	flags.Var((*flagvalue.Attributes)(&binding.Attributes), "attribute", "take only messages with this attribute; repeat for more")
	addChoiceFlag(command, matchFlag(&binding), "match", "how many of the attributes must match", "all", "any")
	flags.AddFlagSet(queuefile.Flags(&config))
	return withBrokerTask(command, func(ctx context.Context, c *client.Client, _ []string, _ io.Writer) error {
		_, err := c.CreateQueue(ctx, config)
		if err == nil && len(patterns) == 0 && !config.CatchAll {
			notef(command, "queue %s has no --bind, so it gets only dead letters and what AMQP or STOMP clients send to it", config.Name)
		}
		return err
	})
}

const redriveHelp = `Send dead letters back to the queues that they came from, with their attempts
reset. NAME is a queue that holds dead letters, or else the queue whose dead
letters are wanted back.`

// withQueueCount has command apply an operation to the queue that it is given, and
// print how many messages that affected.
func withQueueCount(command *cobra.Command, label string, operation func(*client.Client, context.Context, string) (int64, error)) *cobra.Command {
	command.Args = arguments(1, 1)
	return withBrokerTask(command, func(ctx context.Context, c *client.Client, args []string, out io.Writer) error {
		count, err := operation(c, ctx, args[0])
		if err == nil || count > 0 {
			fmt.Fprintf(out, "messages %s: %d\n", label, count)
		}
		return err
	})
}
