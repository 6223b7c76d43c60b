package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/supervise"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/ring"
)

func newOverlayCommand() *cobra.Command {
	return group(&cobra.Command{
		Use:   "overlay",
		Short: "Inspect, arrange and test the ring of overlay mode",
		Example: `  tandem overlay nodes
  tandem overlay start 100000
  tandem overlay run --nodes 25 --messages 250000`,
	},
		newOverlayViewCommand("nodes", "List the nodes in ring order", printOverlayNodes),
		newOverlayViewCommand("routes", "Print each node's table", printOverlayRoutes),
		newOverlaySetupCommand(), newOverlayStartCommand(), newOverlayRunCommand())
}

// overlayCall is what the commands that drive a registry share.
type overlayCall struct {
	*connector
	json bool
}

func newOverlayCall(command *cobra.Command) *overlayCall {
	call := &overlayCall{connector: newConnector(command)}
	command.Flags().BoolVar(&call.json, "json", false, "print one JSON object")
	command.ValidArgsFunction = cobra.NoFileCompletions
	return call
}

// ask puts one question to the registry.
func (call *overlayCall) ask(question func(*client.Client, context.Context) (client.Ring, error)) (answer client.Ring, err error) {
	err = call.withClient(func(ctx context.Context, c *client.Client) (err error) {
		answer, err = question(c, ctx)
		return err
	})
	return answer, err
}

// newOverlayViewCommand returns a command that prints the ring in one way.
func newOverlayViewCommand(name, summary string, printAs func(*cobra.Command, client.Ring) error) *cobra.Command {
	command := &cobra.Command{Use: name, Short: summary, Example: "  tandem overlay " + name, Args: arguments(0, 0)}
	call := newOverlayCall(command)
	command.RunE = func(*cobra.Command, []string) error {
		answer, err := call.ask((*client.Client).Ring)
		switch {
		case err != nil:
			return err
		case call.json:
			return printJSON(command.OutOrStdout(), overlayRingOf(answer))
		case len(answer.Nodes) == 0:
			notef(command, "the ring is empty; `tandem node` joins it")
			return nil
		}
		return printAs(command, answer)
	}
	return command
}

func addTableSizeFlag(command *cobra.Command, size *int) {
	command.Flags().Var(flagvalue.Count(size, 0).Positive(), "table-size",
		"tables hold the nodes 1, 2, 4 ... 2^(N-1) places ahead (default: log2 of the ring's size)")
}

func newOverlaySetupCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "setup",
		Short: "Set the table size, and have each node connect and report",
		Long: `Set the size of the nodes' tables, and wait until each node has connected to
its entries or has failed to. The exit status is 1 if any has failed.

The ring needs no setup: by default its tables grow and shrink with it.`,
		Example: `  tandem overlay setup
  tandem overlay setup --table-size 3`,
		Args: arguments(0, 0),
	}
	call, size := newOverlayCall(command), 0
	addTableSizeFlag(command, &size)
	command.RunE = func(*cobra.Command, []string) error {
		answer, err := call.ask(func(c *client.Client, ctx context.Context) (client.Ring, error) { return c.SetupRing(ctx, size) })
		if err != nil {
			return err
		}
		if call.json {
			err = printJSON(command.OutOrStdout(), overlayRingOf(answer))
		} else {
			err = printOverlaySetup(command, answer)
		}
		return errors.Join(err, checkOverlaySetup(command, answer))
	}
	return command
}

func newOverlayStartCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "start COUNT",
		Short: "Run the traffic test on the ring",
		Long: `Have each node send COUNT packets, each with a random signed 32-bit payload, to
random other nodes. Once none is in flight, print what each node sent, received
and relayed. The exit status is 1 if the totals differ or a node was lost.`,
		Example: "  tandem overlay start 250000",
		Args:    arguments(1, 1),
	}
	call := newOverlayCall(command)
	command.RunE = func(_ *cobra.Command, args []string) error {
		var count int
		if err := flagvalue.Count(&count, 0).Set(args[0]); err != nil {
			return badInputf("COUNT: %w", err)
		}
		if err := checkOverlayCount(count); err != nil {
			return err
		}
		answer, err := call.ask(func(c *client.Client, _ context.Context) (client.Ring, error) {
			return runOverlayTest(command, c, count)
		})
		if err != nil {
			return err
		}
		return reportOverlayTraffic(command, overlayTrafficOf(answer), call.json)
	}
	return command
}

func checkOverlayCount(count int) error {
	if count < 1 || count > ring.MaxCount {
		return badInputf("the count is %d; each node may send from 1 to %d packets", count, ring.MaxCount)
	}
	return nil
}

// runOverlayTest has no time limit: the registry ends a test whatever fails.
func runOverlayTest(command *cobra.Command, connected *client.Client, count int) (client.Ring, error) {
	progress := newProgress(command)
	defer progress.clear()
	progress.showf("each node is sending %d packets", count)
	answer, err := connected.TestRing(command.Context(), count)
	if err != nil {
		return answer, fmt.Errorf("traffic test: %w", err)
	}
	return answer, nil
}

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
