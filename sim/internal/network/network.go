// Package network is the simulated wiring: hosts on a tree of switches, the
// links between them, and the partitions that cut them.
//
// Times are whole nanoseconds, and floating point is only ever compared, so a
// run is the same on every architecture.
package network

import (
	"math/rand/v2"
	"slices"
	"time"

	"example.com/tandem/sim/internal/agenda"
	"example.com/tandem/sim/scenario"
)

// Network holds what all nodes share.
type Network struct {
	Agenda *agenda.Agenda
	Rand   *rand.Rand
	Root   Node

	blocks map[[2]*Node]int // by source and destination; nil is any
}

// Node is a host or a switch, with its link to the switch above it.
type Node struct {
	Link scenario.Link
	Off  bool // it neither sends nor receives

	parent   *Node
	depth    int
	up, down Wire
}

// NewNode plugs a node into parent. Its wires get the ID, each with its own direction.
func NewNode(parent *Node, id WireID, link scenario.Link) *Node {
	node := &Node{Link: link, parent: parent, depth: parent.depth + 1}
	node.up.link, node.down.link = &node.Link, &node.Link
	node.up.WireID, node.down.WireID = id, id
	node.up.Up, node.down.Up = true, false
	return node
}

// Loads returns the totals of both directions of the node's link.
func (n *Node) Loads() []WireLoad { return []WireLoad{n.up.WireLoad, n.down.WireLoad} }

// Route is the way from one host to another.
type Route struct {
	Network  *Network
	From, To *Node
	Wires    []*Wire // none from a host to itself
}

// Route finds the way from one host to another.
func (n *Network) Route(from, to *Node) Route {
	wires := make([]*Wire, 0, from.depth+to.depth)
	turn := 0
	for a, b := from, to; a != b; {
		if a.depth >= b.depth {
			wires, a = slices.Insert(wires, turn, &a.up), a.parent
			turn++
		} else {
			wires, b = slices.Insert(wires, turn, &b.down), b.parent
		}
	}
	return Route{Network: n, From: from, To: to, Wires: wires}
}

// Block adds count to the faults that stop packets from one host to another.
// A nil host stands for all others.
func (n *Network) Block(from, to *Node, count int) {
	if n.blocks == nil {
		n.blocks = map[[2]*Node]int{}
	}
	key := [2]*Node{from, to}
	n.blocks[key] += count
	if n.blocks[key] == 0 {
		delete(n.blocks, key)
	}
}

// Open reports whether packets pass at present.
func (r *Route) Open() bool {
	if r.From.Off || r.To.Off {
		return false
	}
	blocks := r.Network.blocks
	if len(blocks) == 0 || r.From == r.To {
		return true
	}
	return blocks[[2]*Node{r.From, r.To}]+blocks[[2]*Node{r.From, nil}]+blocks[[2]*Node{nil, r.To}]+blocks[[2]*Node{}] == 0
}

// Delay draws the time that the route takes when nothing queues.
func (r *Route) Delay() time.Duration {
	var delay time.Duration
	for _, wire := range r.Wires {
		delay += wire.delay(r.Network.Rand)
	}
	return delay
}

// Endpoint is told what happens to a Socket.
type Endpoint interface {
	// Arrived says that n more bytes can be read.
	Arrived(n int)
	// Writable says that there may be Room again.
	Writable()
}

// Socket is one end of a reliable stream. It decides when bytes arrive, and
// deals only in their number; its user keeps the bytes themselves.
type Socket interface {
	// Room returns how many bytes the send buffer can take.
	Room() int
	// Write sends n bytes, even beyond Room.
	Write(n int)
	// Read says that n bytes have left the receive buffer.
	Read(n int)
	// Sever loses all that this end has yet to deliver, or writes later.
	Sever()
}
