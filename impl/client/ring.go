package client

import (
	"context"
	"fmt"
	"time"

	core "example.com/tandem/model/client"
	"example.com/tandem/model/ring"
)

// The types of overlay mode.
type (
	// NodeID is a client's place in the ring.
	NodeID = ring.ID
	// TrafficCounts is what a node, or all of them, did in a traffic test: see
	// [ring.Counts].
	TrafficCounts = ring.Counts
)

// Ring describes the ring of a broker in overlay mode.
type Ring struct {
	// TableSize is N, where a table has the nodes 1, 2, 4 ... 2^(N-1) places ahead.
	TableSize int
	// Nodes are in ring order.
	Nodes []RingNode
	// Total and Elapsed are set by TestRing.
	Total   TrafficCounts
	Elapsed time.Duration
}

// RingNode describes one node of the ring.
type RingNode struct {
	ID NodeID
	// Client and Name are the node's Client.ID and its WithName.
	Client PeerID
	Name   string
	// Address is where other nodes dial it.
	Address string
	State   NodeState
	// Table is the nodes that it sends to. TableVersion rises when that changes.
	Table        []NodeID
	TableVersion uint64
	// Failures is the entries of Table that it cannot connect to.
	Failures []NodeFailure
	// Counts is set by TestRing.
	Counts TrafficCounts
}

// NodeFailure is a node that another cannot connect to, and why.
type NodeFailure struct {
	ID    NodeID
	Cause string
}

// NodeState is how a node stands with the broker, or stood in a traffic test.
type NodeState string

// The states of a node.
const (
	// NodeConnected is connected to its whole table.
	NodeConnected NodeState = "connected"
	// NodeConnecting has yet to report on its table.
	NodeConnecting NodeState = "connecting"
	// NodeFailing cannot reach some of its table.
	NodeFailing NodeState = "failing"
	// NodeAbsent has lost its connection to the broker.
	NodeAbsent NodeState = "absent"
	// NodeLeft closed during a traffic test, with its counts complete.
	NodeLeft NodeState = "left"
	// NodeLost died during a traffic test. Its counts are the last that it reported.
	NodeLost NodeState = "lost"
)

// JoinRing makes the client a relay until Close. A client that publishes or
// subscribes joins by itself, and needs this only to learn its ID, or why it
// was refused one.
func (c *Client) JoinRing(ctx context.Context) (NodeID, error) {
	result, err := c.call(ctx, core.Call{Op: core.OpJoin})
	return result.Node, err
}

// Ring describes the ring as it is. Like SetupRing and TestRing, it takes
// permission to administer every topic.
func (c *Client) Ring(ctx context.Context) (Ring, error) { return c.askRegistry(ctx, ring.List, 0) }

// SetupRing sets the size of the nodes' tables, or with zero lets it follow the
// size of the ring. It returns once each node has reported on its connections.
func (c *Client) SetupRing(ctx context.Context, tableSize int) (Ring, error) {
	return c.askRegistry(ctx, ring.Setup, tableSize)
}

// TestRing has each node send count packets to random others, and returns once
// none is in flight. If ctx ends first, the test goes on until Close.
func (c *Client) TestRing(ctx context.Context, count int) (Ring, error) {
	return c.askRegistry(ctx, ring.Start, count)
}

func (c *Client) askRegistry(ctx context.Context, verb ring.Verb, number int) (Ring, error) {
	if number < 0 {
		return Ring{}, fmt.Errorf("%w: %d is negative", ErrInvalid, number)
	}
	result, err := c.call(ctx, core.Call{Op: core.OpRing, Ring: ring.Command{Verb: verb, Number: uint64(number)}})
	if err != nil {
		return Ring{}, err
	}
	outcome := result.Outcome
	answer := Ring{TableSize: outcome.TableSize, Total: outcome.Total(), Elapsed: outcome.Elapsed}
	for _, row := range outcome.Rows {
		answer.Nodes = append(answer.Nodes, ringNodeOf(row))
	}
	return answer, nil
}

func ringNodeOf(row ring.Row) RingNode {
	node := RingNode{
		ID: row.Node, Client: row.Client, Name: row.Name, Address: row.Address, State: NodeState(row.State.String()),
		Table: row.Table, TableVersion: row.Version, Counts: row.Counts,
	}
	for _, failure := range row.Failures {
		node.Failures = append(node.Failures, NodeFailure{ID: failure.Node, Cause: failure.Cause})
	}
	return node
}
