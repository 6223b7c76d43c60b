package main

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/gateway/rabbit/definitions"
)

func newExchangeCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "exchange",
		Short: "List AMQP's exchanges and bindings",
		Long: `An exchange routes the messages of AMQP and STOMP clients to queues. Clients
declare their own, and tandem queue apply makes those in RabbitMQ's exported
definitions.`,
		Example: "  tandem exchange list",
	}, newExchangeListCommand())
}

func newExchangeListCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "list",
		Short:   "List the exchanges, with a line for each binding",
		Example: "  tandem exchange list\n  tandem exchange list --vhost shop --json",
		Args:    arguments(0, 0),
	}
	asJSON := command.Flags().Bool("json", false, "print one JSON object")
	virtualHost := command.Flags().String("vhost", "", "list only the virtual host with this `name`")
	return withBrokerTask(command, func(ctx context.Context, c *client.Client, _ []string, out io.Writer) error {
		request := definitions.Request{Operation: definitions.List}
		if *virtualHost != "" {
			request.VirtualHosts = []definitions.VirtualHost{{Name: *virtualHost}}
		}
		answer, err := callAMQP(ctx, c, request)
		if err != nil {
			return err
		}
		objects := withBindings(answer.Definitions)
		rows := [][]any{{"VHOST", "EXCHANGE", "TYPE", "FEATURES", "DESTINATION", "KEY"}}
		for _, exchange := range objects {
			rows = append(rows, exchange.rows()...)
		}
		return printList(out, *asJSON, "exchanges", objects, rows)
	})
}

type exchangeJSON struct {
	definitions.Exchange
	Bindings []definitions.Binding `json:"bindings"`
}

// withBindings gives each exchange the bindings that lead from it.
func withBindings(listed definitions.Definitions) []exchangeJSON {
	bindings := map[[2]string][]definitions.Binding{}
	for _, binding := range listed.Bindings {
		source := [2]string{binding.VirtualHost, binding.Source}
		bindings[source] = append(bindings[source], binding)
	}
	exchanges := []exchangeJSON{}
	for _, exchange := range listed.Exchanges {
		own := bindings[[2]string{exchange.VirtualHost, exchange.Name}]
		exchanges = append(exchanges, exchangeJSON{exchange, append([]definitions.Binding{}, own...)})
	}
	return exchanges
}

func (e exchangeJSON) rows() (rows [][]any) {
	features := []string{"transient"}
	if e.Durable {
		features[0] = "durable"
	}
	if e.AutoDelete {
		features = append(features, "auto-delete")
	}
	if e.Internal {
		features = append(features, "internal")
	}
	row := func(destination, key string) []any {
		return []any{e.VirtualHost, cmp.Or(e.Name, "(default)"), e.Type, withArguments(strings.Join(features, ","), e.Arguments), destination, cmp.Or(key, "-")}
	}
	for _, binding := range e.Bindings {
		rows = append(rows, row(binding.DestinationType+" "+binding.Destination, withArguments(binding.RoutingKey, binding.Arguments)))
	}
	switch {
	case e.Name == "":
		return append(rows, row("(any queue)", "(its name)"))
	case len(rows) == 0:
		return append(rows, row("-", ""))
	}
	return rows
}

func withArguments(text string, arguments definitions.Arguments) string {
	switch {
	case len(arguments) == 0:
		return text
	case text == "":
		return arguments.String()
	}
	return text + " " + arguments.String()
}
