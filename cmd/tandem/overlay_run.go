package main

import (
	"context"
	"errors"
	"log/slog"

	"github.com/spf13/cobra"

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/supervise"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/ring"
)

// maxLocalNodes bounds the processes that the command starts.
const maxLocalNodes = 512

type overlayRunOptions struct {
	nodes, messages, tableSize int
	json                       bool
}

func newOverlayRunCommand() *cobra.Command {
	var options overlayRunOptions
	command := &cobra.Command{
		Use:   "run",
		Short: "Run the traffic test on a ring of local processes",
		Long: `Start a broker on loopback and a process for each node, set the ring up, run
the traffic test of "tandem overlay start", and stop them all.`,
		Example:           "  tandem overlay run --nodes 25 --messages 250000",
		Args:              arguments(0, 0),
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(command *cobra.Command, _ []string) error { return runOverlay(command, options) },
	}
	flags := command.Flags()
	flags.Var(flagvalue.Count(&options.nodes, 10), "nodes", "how many nodes")
	flags.Var(flagvalue.Count(&options.messages, 25_000), "messages", "how many packets each node sends")
	addTableSizeFlag(command, &options.tableSize)
	flags.BoolVar(&options.json, "json", false, "print one JSON object")
	return command
}

func (o overlayRunOptions) check() error {
	switch {
	case o.nodes < 2 || o.nodes > maxLocalNodes:
		return badInputf("--nodes is %d; it must be from 2 to %d", o.nodes, maxLocalNodes)
	case o.tableSize > ring.MaxTableSize:
		return badInputf("--table-size is %d; it must be from 1 to %d", o.tableSize, ring.MaxTableSize)
	}
	return checkOverlayCount(o.messages)
}

func runOverlay(command *cobra.Command, options overlayRunOptions) error {
	if err := options.check(); err != nil {
		return err
	}
	ctx, quiet := command.Context(), slog.New(slog.DiscardHandler)
	progress := newProgress(command)
	local, err := supervise.StartRing(ctx, options.nodes, func(joined int) { progress.showf("%d of %d nodes have joined", joined, options.nodes) })
	progress.clear()
	if err != nil {
		return err
	}
	defer local.Close()
	operator, err := client.Connect(ctx, local.Broker.Address(), client.WithLogger(quiet))
	if err != nil {
		return err
	}
	answer, err := operator.SetupRing(ctx, options.tableSize)
	if err == nil {
		err = checkOverlaySetup(command, answer)
	}
	if err == nil {
		answer, err = runOverlayTest(command, operator, options.messages)
	}
	if err := errors.Join(err, operator.Close(context.WithoutCancel(ctx))); err != nil {
		return err
	}
	traffic := overlayTrafficOf(answer)
	traffic.PeakNodeBytes = local.PeakBytes()
	traffic.CPUSeconds = local.StopNodes().Seconds()
	return reportOverlayTraffic(command, traffic, options.json)
}
