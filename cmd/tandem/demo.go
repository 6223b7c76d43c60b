package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/demo"
	"example.com/tandem/impl/broker"
)

// demoLimit ends a demo that has lost messages, or whose machine is stuck.
const demoLimit = time.Minute

func newDemoCommand() *cobra.Command {
	var serve bool
	var listen, http string
	command := &cobra.Command{
		Use:   "demo",
		Short: "Run a broker and clients on loopback, beside the simulator",
		Long: `Run a real broker, a publisher and subscribers on loopback, in routing and in
direct mode, and the same protocol code in the simulator. It needs no set-up
and takes a few seconds.

With --serve, run a broker with sample traffic until SIGINT or SIGTERM, and
print the address of its console. Nothing is kept afterwards.`,
		Example:           "  tandem demo\n  tandem demo --serve\n  tandem demo --serve --http 127.0.0.1:9555 --listen 127.0.0.1:5555",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, _ []string) error {
			if serve {
				return serveDemo(command, listen, http)
			}
			if command.Flags().Changed("listen") || command.Flags().Changed("http") {
				return badInputf("--listen and --http need --serve")
			}
			return runDemo(command)
		},
	}
	command.Flags().BoolVar(&serve, "serve", false, "stay up with sample traffic, and print the console's address")
	command.Flags().StringVar(&http, "http", "127.0.0.1:0", "with --serve, the `address` of the console; port 0 is any free one")
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:0", "with --serve, the `address` for clients; port 0 is any free one")
	return command
}

func serveDemo(command *cobra.Command, listen, http string) error {
	logger := slog.New(slog.NewTextHandler(command.ErrOrStderr(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	err := demo.Serve(command.Context(), listen, http, logger, func(running *broker.Broker) {
		notef(command, "A broker is running with sample traffic, until Ctrl-C. To join in: tandem sub 'prices/#' --broker %s", running.Address())
		notef(command, "The console is ready at:")
		fmt.Fprintf(command.OutOrStdout(), "%s/\n", strings.Replace(running.HTTPAddress(), "tcp://", "http://", 1))
	})
	if errors.Is(err, broker.ErrInvalid) {
		return badInput(err)
	}
	return explainListening(err)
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
