package main

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/gateway/rabbit/definitions"
)

func newVirtualHostCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "vhost",
		Short: "Manage the virtual hosts of AMQP and STOMP",
		Long: `A virtual host has exchanges and queues of its own. Every broker has the one
named /, whose queues are the native ones. A client that asks for any other is
refused until that host has been created.`,
		Example: "  tandem vhost create shop\n  tandem vhost list",
	}, newVirtualHostListCommand(),
		withVirtualHostChange(&cobra.Command{
			Use: "create NAME", Short: "Create a virtual host, unless it exists", Example: "  tandem vhost create shop",
		}, definitions.Create),
		withVirtualHostChange(&cobra.Command{
			Use: "delete NAME", Short: "Delete a virtual host, with its exchanges, queues and messages", Example: "  tandem vhost delete shop",
		}, definitions.Delete))
}

func newVirtualHostListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the virtual hosts",
		Example: "  tandem vhost list\n  tandem vhost list --json",
		Args:    arguments(0, 0),
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	return withBrokerTask(command, func(ctx context.Context, c *client.Client, _ []string, out io.Writer) error {
		answer, err := callAMQP(ctx, c, definitions.Request{Operation: definitions.ListVirtualHosts})
		if err != nil {
			return err
		}
		rows := [][]any{{"VHOST"}}
		for _, host := range answer.VirtualHosts {
			rows = append(rows, []any{host.Name})
		}
		return printList(out, *asJSON, "vhosts", answer.VirtualHosts, rows)
	})
}

// withVirtualHostChange has command apply an operation to the virtual host that it is given.
func withVirtualHostChange(command *cobra.Command, operation definitions.Operation) *cobra.Command {
	command.Args = arguments(1, 1)
	request := definitions.Request{Operation: operation}
	withBrokerTask(command, func(ctx context.Context, c *client.Client, _ []string, _ io.Writer) error {
		_, err := callAMQP(ctx, c, request)
		return err
	})
	return readingFirst(command, func(args []string) error {
		if args[0] == "" {
			return errors.New("a virtual host needs a name")
		}
		request.VirtualHosts = []definitions.VirtualHost{{Name: args[0]}}
		return nil
	})
}
