package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/supervise"
	"example.com/tandem/impl/client"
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
		err := connector.withClient(func(ctx context.Context, connected *client.Client) error {
			id, err := connected.JoinRing(ctx)
			if err != nil {
				return fmt.Errorf("join the ring: %w", err)
			}
			notef(command, "ready: node %s", id)
			<-command.Context().Done()
			return nil
		})
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}
	return command
}
