package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/text/transform"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/localfile"
	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/impl/defaults"
	"example.com/tandem/model/durable"
)

func newSchemaCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "schema",
		Short: "Manage the schemas that topics can have",
		Example: `  tandem schema create order order.json
  tandem topic create orders/new --schema order`,
	}, newSchemaCreateCommand(), newSchemaListCommand(), newSchemaShowCommand(), newSchemaDeleteCommand())
}

var schemaTypeByExtension = map[string]client.SchemaType{".json": client.JSONSchema, ".avsc": client.Avro, ".proto": client.Protobuf}

func newSchemaCreateCommand() *cobra.Command {
	var schema client.Schema
	command := &cobra.Command{
		Use:   "create NAME FILE",
		Short: "Store a JSON Schema, Avro or Protocol Buffers schema",
		Long: `Store the schema in FILE, or stdin if that is -. The files that it imports or
refers to are gathered and stored with it, since the broker loads nothing from
the network or the disk.

Avro and Protocol Buffers payloads are binary, unless a message's content type
is application/json.`,
		Example: `  tandem schema create order order.json
  tandem schema create reading reading.avsc
  tandem schema create trade market.proto --message Trade --include protos`,
		Args:              arguments(2, 2),
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
	}
	kind := command.Flags().String("type", "", "the `language`: json, avro or protobuf (default: by .json, .avsc or .proto)")
	command.Flags().StringVar(&schema.Message, "message", "", "the `name` of the message in a .proto file (default: the first)")
	include := command.Flags().StringArrayP("include", "I", nil, "a further `directory` in which to look for the files that FILE needs; can be repeated")
	withBrokerTask(command, func(ctx context.Context, c *client.Client, _ []string, _ io.Writer) error {
		return c.CreateSchema(ctx, schema)
	})
	return readingFirst(command, func(args []string) error {
		data, err := readInput(command, args[1], durable.MaxSchemaBytes)
		if err != nil {
			return err
		}
		if len(data) <= durable.MaxSchemaBytes {
			data, _, err = transform.Bytes(localfile.TextDecoder(), data)
			if err != nil {
				return err
			}
		}
		schema.Name, schema.Definition = args[0], string(data)
		schema.Type = cmp.Or(client.SchemaType(strings.ToLower(*kind)), schemaTypeByExtension[strings.ToLower(filepath.Ext(args[1]))])
		if schema.Type == "" {
			return fmt.Errorf("the name %q does not show the schema's language; add --type json, avro or protobuf", args[1])
		}
		if err := durable.CheckSchema(&schema); err != nil {
			return err
		}
		if err := gatherSchema(&schema, args[1], *include, command.ErrOrStderr()); err != nil {
			return err
		}
		return durable.CheckSchema(&schema)
	})
}

type schemaJSON struct {
	Name       string            `json:"name"`
	Type       client.SchemaType `json:"type"`
	Definition string            `json:"definition"`
	Message    string            `json:"message,omitempty"`
}

func newSchemaListCommand() *cobra.Command {
	command := &cobra.Command{Use: "list", Short: "List the schemas", Example: `  tandem schema list`, Args: arguments(0, 0)}
	asJSON := command.Flags().Bool("json", false, "print one JSON object, with the definitions")
	return withBrokerTask(command, func(ctx context.Context, c *client.Client, _ []string, out io.Writer) error {
		schemas, err := c.Schemas(ctx)
		if err != nil {
			return err
		}
		objects, rows := []schemaJSON{}, [][]any{{"SCHEMA", "TYPE", "MESSAGE"}}
		for _, schema := range schemas {
			objects, rows = append(objects, schemaJSON(schema)), append(rows, []any{schema.Name, schema.Type, schema.Message})
		}
		return printList(out, *asJSON, "schemas", objects, rows)
	})
}

func newSchemaShowCommand() *cobra.Command {
	return withBrokerTask(&cobra.Command{
		Use:     "show NAME",
		Short:   "Print a schema's definition",
		Example: `  tandem schema show order > order.json`,
		Args:    arguments(1, 1),
	}, func(ctx context.Context, c *client.Client, args []string, out io.Writer) error {
		schema, err := c.Schema(ctx, args[0])
		if err != nil {
			return err
		}
		if isTerminal(out) {
			schema.Definition = escapeLines(strings.ReplaceAll(schema.Definition, "\r\n", "\n"))
		}
		_, err = io.WriteString(out, schema.Definition)
		return err
	})
}

func newSchemaDeleteCommand() *cobra.Command {
	return withBrokerTask(&cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a schema that no topic has",
		Example: `  tandem schema delete order`,
		Args:    arguments(1, 1),
	}, func(ctx context.Context, c *client.Client, args []string, _ io.Writer) error {
		return c.DeleteSchema(ctx, args[0])
	})
}

func addSchemaLimitFlags(flags *pflag.FlagSet, limits *broker.Limits) {
	flags.Var(flagvalue.Duration(&limits.SchemaTime, defaults.SchemaTime).Positive(), "max-schema-time",
		"the processor time for checking a message against its schema, and as much again for every 2 MiB")
	flags.Var(flagvalue.Size(&limits.SchemaMemory, defaults.SchemaMemory).Positive(), "max-schema-memory",
		"the memory for checking a message against its schema, and as much again for every 4 MiB")
}
