package main

import (
	"context"
	"fmt"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/demo"
	"example.com/tandem/impl/broker"
)

// demoLimit ends a demo that has lost messages, or whose machine is stuck.
const demoLimit = time.Minute

func newDemoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Run a broker and clients on loopback, beside the simulator",
		Long: `Run a real broker, a publisher and subscribers on loopback, in routing and in
direct mode, and the same protocol code in the simulator. It needs no set-up
and takes a few seconds.`,
		Example:           "  tandem demo",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return runDemo(command) },
	}
}

func runDemo(command *cobra.Command) error {
	notef(command, "One publisher sends %d messages of %d bytes, %d a second, to %d subscribers.",
		demo.Messages, demo.Size, demo.Rate, demo.Subscribers)
	ctx, cancel := context.WithTimeout(command.Context(), demoLimit)
	defer cancel()
	progress := newProgress(command)
	defer progress.clear()
	table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "mode\trun on\tdelivered\tp50\tp90\tp99")
	for _, mode := range []broker.Mode{broker.Routing, broker.Direct} {
		measured, err := demo.Measure(ctx, mode, func(n int) { progress.showf("%s mode: published %d of %d", mode, n, demo.Messages) })
		if err != nil {
			return fmt.Errorf("%s mode, on real sockets: %w", mode, err)
		}
		predicted, err := demo.Simulate(ctx, mode)
		if err != nil {
			return fmt.Errorf("%s mode, in the simulator: %w", mode, err)
		}
		fmt.Fprintf(table, "%s\treal sockets\t%s\n", mode, demoCells(measured))
		fmt.Fprintf(table, "%s\tsimulator\t%s\n", mode, demoCells(predicted.Latencies))
	}
	progress.clear()
	if err := table.Flush(); err != nil {
		return err
	}
	notef(command, "The real run is one process; the simulator has a host for each part, which must wake for each message.")
	notef(command, "Run 'tandem --help' to see how to do this by hand.")
	return nil
}

func demoCells(sorted []time.Duration) string {
	cells := fmt.Sprintf("%d of %d", len(sorted), demo.Deliveries)
	for _, percent := range []int{50, 90, 99} {
		if rank := (len(sorted)*percent + 99) / 100; rank > 0 {
			cells += fmt.Sprintf("\t%d µs", sorted[rank-1].Microseconds())
		}
	}
	return cells
}
