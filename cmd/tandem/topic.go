package main

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/client"
)

func newTopicCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "topic",
		Short: "List and manage topics",
		Example: `  tandem topic list
  tandem topic list prices/`,
	}, newTopicListCommand(), newTopicCreateCommand(), newTopicShowCommand(), newTopicDeleteCommand())
}

func newTopicCreateCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "create TOPIC",
		Short: "Declare a topic, and give it a schema",
		Long: `Declare a topic. Any topic can be used without this; a declared one is listed
while nobody publishes on it, and can have a schema.`,
		Example: `  tandem topic create orders/new --schema order`,
		Args:    arguments(1, 1),
	}
	schema := command.Flags().String("schema", "", "refuse payloads that do not fit the schema with this `name`")
	return withBrokerTask(command, func(ctx context.Context, c *client.Client, args []string, _ io.Writer) error {
		return c.CreateTopic(ctx, client.TopicConfig{Name: args[0], Schema: *schema})
	})
}

type declaredTopicJSON struct {
	Name   string `json:"name"`
	Schema string `json:"schema,omitempty"`
}

func newTopicShowCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "show [TOPIC]",
		Short:   "Show a declared topic and its schema, or all of them",
		Example: "  tandem topic show\n  tandem topic show orders/new --json",
		Args:    arguments(0, 1),
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	return withBrokerTask(command, func(ctx context.Context, c *client.Client, args []string, out io.Writer) (err error) {
		topics := make([]client.TopicConfig, 1)
		if len(args) == 0 {
			topics, err = c.DeclaredTopics(ctx)
		} else {
			topics[0], err = c.DeclaredTopic(ctx, args[0])
		}
		if err != nil {
			return err
		}
		objects, rows := []declaredTopicJSON{}, [][]any{{"TOPIC", "SCHEMA"}}
		for _, declared := range topics {
			objects, rows = append(objects, declaredTopicJSON(declared)), append(rows, []any{declared.Name, declared.Schema})
		}
		if *asJSON && len(args) > 0 {
			return printJSON(out, objects[0])
		}
		return printList(out, *asJSON, "topics", objects, rows)
	})
}

func newTopicDeleteCommand() *cobra.Command {
	return withBrokerTask(&cobra.Command{
		Use:     "delete TOPIC",
		Short:   "Remove a topic's declaration; queues keep its messages",
		Example: `  tandem topic delete orders/new`,
		Args:    arguments(1, 1),
	}, func(ctx context.Context, c *client.Client, args []string, _ io.Writer) error {
		return c.DeleteTopic(ctx, args[0])
	})
}
