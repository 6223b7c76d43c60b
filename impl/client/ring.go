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
	// RingNode describes one node: who and where it is, its table and, after a
	// traffic test, its counts.
	RingNode = ring.Row
	// TrafficCounts is what a node, or all of them, did in a traffic test.
	TrafficCounts = ring.Counts
)

// Ring describes the ring of a broker in overlay mode.
type Ring struct {
	TableSize int
	// Nodes are in ring order.
	Nodes []RingNode
	// Total and Elapsed are set by TestRing.
	Total   TrafficCounts
	Elapsed time.Duration
}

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
	return Ring{TableSize: outcome.TableSize, Nodes: outcome.Rows, Total: outcome.Total(), Elapsed: outcome.Elapsed}, nil
}
