package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/sim"
)

// The demo's workload, the same on real sockets and in the simulator.
const (
	demoTopic       = "prices/eur"
	demoFilter      = "prices/#"
	demoSubscribers = 3
	demoMessages    = 1000
	demoRate        = 1000 // a second
	demoSize        = 256
	demoDeliveries  = demoSubscribers * demoMessages

	// demoLimit ends a run that has lost messages, or a machine that is stuck.
	demoLimit = time.Minute
)

func init() { addCommand(newDemoCommand) }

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
		demoMessages, demoSize, demoRate, demoSubscribers)
	ctx, cancel := context.WithTimeout(command.Context(), demoLimit)
	defer cancel()
	progress := newProgress(command)
	defer progress.clear()
	table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "mode\trun on\tdelivered\tp50\tp90\tp99")
	for _, mode := range []broker.Mode{broker.Routing, broker.Direct} {
		measured, err := demoOnSockets(ctx, mode, progress)
		if err != nil {
			return fmt.Errorf("%s mode, on real sockets: %w", mode, err)
		}
		predicted, err := sim.Predict(ctx, demoScenario(mode), sim.PredictOptions{Seed: 1})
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

func demoScenario(mode broker.Mode) []byte {
	return fmt.Appendf(nil, `
mode: %s
publishers: [{topic: %q, messages: %d, rate: %d/s, size: %dB}]
subscribers: [{filter: %q, count: %d}]
`, mode, demoTopic, demoMessages, demoRate, demoSize, demoFilter, demoSubscribers)
}

func demoCells(sorted []time.Duration) string {
	cells := fmt.Sprintf("%d of %d", len(sorted), demoDeliveries)
	for _, percent := range []int{50, 90, 99} {
		if rank := (len(sorted)*percent + 99) / 100; rank > 0 {
			cells += fmt.Sprintf("\t%d µs", sorted[rank-1].Microseconds())
		}
	}
	return cells
}

// demoOnSockets returns the time from Publish to the handler for every
// delivery, in rising order.
func demoOnSockets(ctx context.Context, mode broker.Mode, progress *progress) (latencies []time.Duration, err error) {
	running, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Mode: mode, Grace: -1})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, running.Close(ctx)) }()
	clients := make([]*client.Client, 1+demoSubscribers)
	for i := range clients {
		if clients[i], err = client.Connect(ctx, running.Address()); err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, clients[i].Close(ctx)) }()
	}
	start, arrivals := time.Now(), make(chan time.Duration, demoDeliveries)
	for _, subscriber := range clients[1:] {
		_, err := subscriber.SubscribeFunc(ctx, demoFilter, func(m client.Message) {
			arrivals <- time.Since(start) - time.Duration(binary.BigEndian.Uint64(m.Payload))
		})
		if err != nil {
			return nil, err
		}
	}
	if err := demoPublish(ctx, clients[0], start, progress); err != nil {
		return nil, err
	}
	for len(latencies) < demoDeliveries {
		select {
		case latency := <-arrivals:
			latencies = append(latencies, latency)
		case <-ctx.Done():
			return nil, fmt.Errorf("%d of %d delivered: %w", len(latencies), demoDeliveries, ctx.Err())
		}
	}
	slices.Sort(latencies)
	return latencies, nil
}

// demoPublish stamps each payload with the time since start.
func demoPublish(ctx context.Context, publisher *client.Client, start time.Time, progress *progress) error {
	if err := publisher.Register(ctx, demoTopic); err != nil {
		return err
	}
	pace, payload, mode := newPacer(demoRate), make([]byte, demoSize), publisher.Mode()
	for n := range demoMessages {
		pace.wait(ctx)
		progress.showf("%s mode: published %d of %d", mode, n, demoMessages)
		binary.BigEndian.PutUint64(payload, uint64(time.Since(start)))
		if err := publisher.Publish(ctx, demoTopic, payload); err != nil {
			return err
		}
	}
	return nil
}
