package transcript

import (
	"slices"
	"strings"
	"testing"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// maxSteps bounds every loop that waits for machines to become idle, so that a
// machine which never does fails its script and does not hang it.
const maxSteps = 10000

// World is the nodes of one script, the network between them, and the clock.
type World struct {
	t        *testing.T
	position string
	commands map[string]Command

	now   machine.Time
	nodes []*Node
	// busy says that something has happened in this round of settle.
	busy             bool
	dropped, clogged map[route]bool

	output  strings.Builder
	inSetup bool
	hidden  map[string]bool
	// randoms is the random numbers that have been printed, in that order.
	randoms []uint64
	// ackIDs holds the latest queue delivery of each payload, to whichever client.
	ackIDs map[string]durable.AckID
}

func newWorld(commands map[string]Command) *World {
	return &World{
		commands: commands, ackIDs: map[string]durable.AckID{},
		dropped: map[route]bool{}, clogged: map[route]bool{},
		hidden: map[string]bool{"Heartbeat": true, "logs": true, "raft-idle": true},
	}
}

// Add adds a node and starts it. Each restart calls start again.
func (w *World) Add(name string, start func(*Node) Program) {
	if w.find(name) != nil || w.commands[name] != nil {
		w.Fatalf("the name %q is taken", name)
	}
	n := &Node{Name: name, ID: message.PeerID(len(w.nodes) + 1), world: w, start: start}
	w.nodes = append(w.nodes, n)
	n.restart()
}

// Node returns the named node.
func (w *World) Node(name string) *Node {
	n := w.find(name)
	if n == nil {
		w.Fatalf("there is no node or command named %q", name)
	}
	return n
}

func (w *World) find(name string) *Node {
	if i := slices.IndexFunc(w.nodes, func(n *Node) bool { return n.Name == name }); i >= 0 {
		return w.nodes[i]
	}
	return nil
}

// Address returns where the named node listens.
func Address(name string) string { return "tcp://" + name + ":1" }

// settle runs rounds until one passes in which nothing happens. In a round the
// nodes take turns in the order of their creation. A node finishes its disk
// requests and due timers before it sends, and then serves its connections in
// the order of their peers. The output therefore does not depend on the order
// of a machine's effects, or on how many inputs it spreads its work over.
func (w *World) settle() {
	for range maxSteps {
		w.busy = false
		for _, n := range w.nodes {
			n.takeTurn()
		}
		if !w.busy {
			return
		}
	}
	w.Fatalf("the machines never become idle")
}

func (w *World) advance(l *Line) {
	for end := w.now.Add(l.duration()); w.now < end; {
		next := end
		for _, n := range w.nodes {
			if n.program != nil {
				next = min(next, n.program.Deadline()-n.clockAhead)
			}
		}
		w.now = next
		w.settle()
	}
}

func (w *World) jump(l *Line) {
	n := w.Node(l.Word())
	n.clockAhead = n.clockAhead.Add(l.duration())
}
