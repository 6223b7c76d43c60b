package main

import (
	"fmt"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/status"
)

// overlayRing is the JSON of nodes, routes and setup.
type overlayRing struct {
	TableSize int           `json:"table_size"`
	Nodes     []overlayNode `json:"nodes"`
}

type overlayNode struct {
	ID       client.NodeID    `json:"id"`
	Client   string           `json:"client"`
	Name     status.Text      `json:"name"`
	Address  status.Text      `json:"address"`
	State    string           `json:"state"`
	Version  uint64           `json:"table_version"`
	Table    []client.NodeID  `json:"table"`
	Failures []overlayFailure `json:"failures,omitempty"`
}

type overlayFailure struct {
	ID    client.NodeID `json:"id"`
	Cause status.Text   `json:"cause"`
}

func overlayRingOf(answer client.Ring) overlayRing {
	result := overlayRing{TableSize: answer.TableSize, Nodes: []overlayNode{}}
	for _, n := range answer.Nodes {
		node := overlayNode{
			ID: n.Node, Client: n.Client.String(), Name: status.Text(n.Name), Address: status.Text(n.Address),
			State: n.State.String(), Version: n.Version, Table: append([]client.NodeID{}, n.Table...),
		}
		for _, failure := range n.Failures {
			node.Failures = append(node.Failures, overlayFailure{failure.Node, status.Text(failure.Cause)})
		}
		result.Nodes = append(result.Nodes, node)
	}
	return result
}

func printOverlayNodes(command *cobra.Command, answer client.Ring) error {
	table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tADDRESS\tSTATE\tCLIENT\tNAME")
	for _, n := range answer.Nodes {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", n.Node, escape(n.Address), n.State, n.Client, escape(n.Name))
	}
	return table.Flush()
}

func printOverlayRoutes(command *cobra.Command, answer client.Ring) error {
	position := map[client.NodeID]int{}
	for i, n := range answer.Nodes {
		position[n.Node] = i
	}
	table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NODE\tVERSION\tPLACES AHEAD\tENTRY\tADDRESS\tLINK")
	for i, n := range answer.Nodes {
		for _, entry := range n.Table {
			places, address := "-", "-" // it has just left
			if at, ok := position[entry]; ok {
				places, address = fmt.Sprint((at-i+len(answer.Nodes))%len(answer.Nodes)), escape(answer.Nodes[at].Address)
			}
			fmt.Fprintf(table, "%s\t%d\t%s\t%s\t%s\t%s\n", n.Node, n.Version, places, entry, address, overlayLinkState(n, entry))
		}
	}
	return table.Flush()
}

func overlayLinkState(n client.RingNode, entry client.NodeID) string {
	for _, failure := range n.Failures {
		if failure.Node == entry {
			return "failed: " + escape(failure.Cause)
		}
	}
	if n.State == ring.Connected || n.State == ring.Failing {
		return "connected"
	}
	return "unreported"
}

func printOverlaySetup(command *cobra.Command, answer client.Ring) error {
	connected := 0
	for _, n := range answer.Nodes {
		if n.State == ring.Connected {
			connected++
		}
	}
	_, err := fmt.Fprintf(command.OutOrStdout(), "%d of %d nodes are connected to their tables; table size %d, at most %d hops\n",
		connected, len(answer.Nodes), answer.TableSize, ring.HopBound(len(answer.Nodes), answer.TableSize))
	return err
}

// judgeOverlaySetup names each node that is not connected to its whole table.
func judgeOverlaySetup(command *cobra.Command, answer client.Ring) (err error) {
	for _, n := range answer.Nodes {
		if n.State == ring.Connected {
			continue
		}
		err = exitWith(statusFailed)
		if len(n.Failures) == 0 {
			notef(command, "node %s at %s has not reported", n.Node, n.Address)
		}
		for _, failure := range n.Failures {
			notef(command, "node %s cannot connect to node %s: %s", n.Node, failure.Node, failure.Cause)
		}
	}
	return err
}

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
	// These are of the local processes of run.
	CPUSeconds    float64 `json:"cpu_seconds,omitempty"`
	PeakNodeBytes int     `json:"peak_node_bytes,omitempty"`
}

type overlayTrafficNode struct {
	ID    client.NodeID `json:"id"`
	State string        `json:"state"`
	client.TrafficCounts
}

func overlayTrafficOf(answer client.Ring) overlayTraffic {
	result := overlayTraffic{Total: answer.Total, TableSize: answer.TableSize, Seconds: answer.Elapsed.Seconds(), LostNodes: []client.NodeID{}}
	for _, n := range answer.Nodes {
		result.Nodes = append(result.Nodes, overlayTrafficNode{n.Node, n.State.String(), n.Counts})
		if n.State == ring.Lost {
			result.LostNodes = append(result.LostNodes, n.Node)
		} else if n.State != ring.Left {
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
	notef(command, "balanced: %d packets in %v, over %d hops at most", traffic.Total.Sent, elapsed, traffic.Total.MaxHops)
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
		if n.State == ring.Left.String() || n.State == ring.Lost.String() {
			note = "  " + n.State
		}
		row(n.ID, n.TrafficCounts, note)
	}
	row("total", traffic.Total, "")
	return table.Flush()
}
