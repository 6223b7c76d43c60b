package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/supervise"
)

func newNodeCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "node",
		Short: "Join an overlay as a plain relay",
		Long: `Join the ring of a broker in overlay mode, and relay for others until SIGINT
or SIGTERM. The node then passes on what it holds and leaves, which costs
nobody a message. A line on stderr says when it has joined.`,
		Example: `  tandem node
  tandem node --broker tcp://10.0.0.1:5555 --listen tcp://0.0.0.0:7000`,
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	connector := newConnector(command)
	connector.addPeerFlags()
	supervised := command.Flags().Bool(supervise.UntilEndOfInputFlag, false, "leave when stdin ends")
	command.Flags().Lookup(supervise.UntilEndOfInputFlag).Hidden = true
	command.RunE = func(command *cobra.Command, _ []string) error {
		if *supervised {
			command.SetContext(supervise.UntilEndOfInput(command.Context(), command.InOrStdin()))
		}
		if err := runNode(command, connector); !errors.Is(err, context.Canceled) {
			return err
		}
		return nil
	}
	return command
}

func runNode(command *cobra.Command, connector *connector) error {
	connected, err := connector.connect()
	if err != nil {
		return err
	}
	ctx, cancel := connector.bounded()
	defer cancel()
	id, err := connected.JoinRing(ctx)
	if err != nil {
		return errors.Join(connector.explain(fmt.Errorf("join the ring: %w", err)), connector.close(connected))
	}
	notef(command, "ready: node %s", id)
	<-command.Context().Done()
	return connector.close(connected)
}
