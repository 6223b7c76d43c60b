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

	"example.com/tandem/cmd/tandem/internal/flagvalue"
	"example.com/tandem/cmd/tandem/internal/supervise"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/ring"
)

// overlayTraffic is the JSON of start and run.
type overlayTraffic struct {
	Balanced  bool                 `json:"balanced"`
	Total     client.TrafficCounts `json:"total"`
	Nodes     []overlayTrafficNode `json:"nodes"`
	TableSize int                  `json:"table_size"`
	Seconds   float64              `json:"seconds"`
	// LostNodes crashed or were cut off. Unacknowledged counts the packets of
	// the nodes that stayed to the end for which no receipt came back.
	LostNodes      []client.NodeID `json:"lost_nodes"`
	Unacknowledged uint64          `json:"unacknowledged"`
	// Only `tandem overlay run` sets these, for the processes that it starts.
	CPUSeconds    float64 `json:"cpu_seconds,omitempty"`
	PeakNodeBytes int     `json:"peak_node_bytes,omitempty"`
}

type overlayTrafficNode struct {
	ID    client.NodeID    `json:"id"`
	State client.NodeState `json:"state"`
	client.TrafficCounts
}

func overlayTrafficOf(answer client.Ring) overlayTraffic {
	result := overlayTraffic{Total: answer.Total, TableSize: answer.TableSize, Seconds: answer.Elapsed.Seconds(), LostNodes: []client.NodeID{}}
	for _, n := range answer.Nodes {
		result.Nodes = append(result.Nodes, overlayTrafficNode{n.ID, n.State, n.Counts})
		if n.State == client.NodeLost {
			result.LostNodes = append(result.LostNodes, n.ID)
		} else if n.State != client.NodeLeft {
			result.Unacknowledged += n.Counts.Sent - min(n.Counts.Sent, n.Counts.Acknowledged)
		}
	}
	result.Balanced = answer.Total.Balanced() && len(result.LostNodes) == 0
	return result
}

func reportOverlayTraffic(command *cobra.Command, traffic overlayTraffic, asJSON bool) error {
	var err error
	if asJSON {
		err = printJSON(command.OutOrStdout(), traffic)
	} else {
		err = printOverlayTraffic(command, traffic)
	}
	if err != nil {
		return err
	}
	if !traffic.Balanced {
		return fmt.Errorf("the test does not balance: %s", traffic.losses())
	}
	elapsed := time.Duration(traffic.Seconds * float64(time.Second)).Round(time.Millisecond)
	notef(command, "balanced: %d packets in %v, over %s at most", traffic.Total.Sent, elapsed, plural(traffic.Total.MaxHops, "hop"))
	return nil
}

func (t overlayTraffic) losses() string {
	text := fmt.Sprintf("%d packets were counted as sent and %d as received, and their sums differ by %d; "+
		"%d packets from the nodes that stayed were never acknowledged",
		t.Total.Sent, t.Total.Received, t.Total.SumSent-t.Total.SumReceived, t.Unacknowledged)
	if len(t.LostNodes) > 0 {
		text += fmt.Sprintf("; lost, with what they held and all that they did after their last report: nodes %s", strings.Trim(fmt.Sprint(t.LostNodes), "[]"))
	}
	return text
}

func printOverlayTraffic(command *cobra.Command, traffic overlayTraffic) error {
	table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', tabwriter.AlignRight)
	row := func(name any, c client.TrafficCounts, note string) {
		fmt.Fprintf(table, "%v\t%d\t%d\t%d\t%d\t%d\t%s\n", name, c.Sent, c.Received, c.Relayed, c.SumSent, c.SumReceived, note)
	}
	fmt.Fprintln(table, "NODE\tSENT\tRECEIVED\tRELAYED\tSUM SENT\tSUM RECEIVED\t")
	for _, n := range traffic.Nodes {
		note := ""
		if n.State == client.NodeLeft || n.State == client.NodeLost {
			note = "  " + string(n.State)
		}
		row(n.ID, n.TrafficCounts, note)
	}
	row("total", traffic.Total, "")
	return table.Flush()
}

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
