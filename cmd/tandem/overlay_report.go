package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/ring"
)

// overlayRing is the JSON of nodes, routes and setup.
type overlayRing struct {
	TableSize int           `json:"table_size"`
	Nodes     []overlayNode `json:"nodes"`
}

type overlayNode struct {
	ID       client.NodeID     `json:"id"`
	Client   string            `json:"client"`
	Name     client.StatusText `json:"name"`
	Address  client.StatusText `json:"address"`
	State    client.NodeState  `json:"state"`
	Version  uint64            `json:"table_version"`
	Table    []client.NodeID   `json:"table"`
	Failures []overlayFailure  `json:"failures,omitempty"`
}

type overlayFailure struct {
	ID    client.NodeID     `json:"id"`
	Cause client.StatusText `json:"cause"`
}

func overlayRingOf(answer client.Ring) overlayRing {
	result := overlayRing{TableSize: answer.TableSize, Nodes: []overlayNode{}}
	for _, n := range answer.Nodes {
		node := overlayNode{
			ID: n.ID, Client: n.Client.String(), Name: client.StatusText(n.Name), Address: client.StatusText(n.Address),
			State: n.State, Version: n.TableVersion, Table: append([]client.NodeID{}, n.Table...),
		}
		for _, failure := range n.Failures {
			node.Failures = append(node.Failures, overlayFailure{failure.ID, client.StatusText(failure.Cause)})
		}
		result.Nodes = append(result.Nodes, node)
	}
	return result
}

func printOverlayNodes(command *cobra.Command, answer client.Ring) error {
	rows := [][]any{{"NODE", "ADDRESS", "STATE", "CLIENT", "NAME"}}
	for _, n := range answer.Nodes {
		rows = append(rows, []any{n.ID, n.Address, n.State, n.Client, n.Name})
	}
	return printRows(command.OutOrStdout(), rows)
}

func printOverlayRoutes(command *cobra.Command, answer client.Ring) error {
	position := map[client.NodeID]int{}
	for i, n := range answer.Nodes {
		position[n.ID] = i
	}
	rows := [][]any{{"NODE", "VERSION", "PLACES AHEAD", "ENTRY", "ADDRESS", "LINK"}}
	for i, n := range answer.Nodes {
		for _, entry := range n.Table {
			places, address := "-", "-" // They stay so if the entry's node has just left.
			if at, ok := position[entry]; ok {
				places, address = fmt.Sprint((at-i+len(answer.Nodes))%len(answer.Nodes)), answer.Nodes[at].Address
			}
			rows = append(rows, []any{n.ID, n.TableVersion, places, entry, address, overlayLinkState(n, entry)})
		}
	}
	return printRows(command.OutOrStdout(), rows)
}

func overlayLinkState(n client.RingNode, entry client.NodeID) string {
	for _, failure := range n.Failures {
		if failure.ID == entry {
			return "failed: " + failure.Cause
		}
	}
	if n.State == client.NodeConnected || n.State == client.NodeFailing {
		return "connected"
	}
	return "unreported"
}

func printOverlaySetup(command *cobra.Command, answer client.Ring) error {
	connected := 0
	for _, n := range answer.Nodes {
		if n.State == client.NodeConnected {
			connected++
		}
	}
	_, err := fmt.Fprintf(command.OutOrStdout(), "%d of %d nodes are connected to their tables; table size %d, at most %s\n",
		connected, len(answer.Nodes), answer.TableSize, plural(ring.HopBound(len(answer.Nodes), answer.TableSize), "hop"))
	return err
}

// checkOverlaySetup names each node that is not connected to its whole table.
func checkOverlaySetup(command *cobra.Command, answer client.Ring) (err error) {
	for _, n := range answer.Nodes {
		if n.State == client.NodeConnected {
			continue
		}
		err = exitWith(statusFailed)
		if len(n.Failures) == 0 {
			notef(command, "node %s at %s has not reported", n.ID, n.Address)
		}
		for _, failure := range n.Failures {
			notef(command, "node %s cannot connect to node %s: %s", n.ID, failure.ID, failure.Cause)
		}
	}
	return err
}
