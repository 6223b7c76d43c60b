package transcript

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// Program is one incarnation of a node: a machine, and the caller that uses it.
type Program interface {
	machine.Machine
	// Do carries out a line that begins with the node's name.
	Do(*Line)
	// Poll prints whatever the machine has for its caller.
	Poll()
}

// Node is a host that runs a Program. It is that program's driver.
type Node struct {
	Name string
	// ID is the client ID that is printed as Name.
	ID message.PeerID

	world       *World
	start       func(*Node) Program
	isBroker    bool
	incarnation uint64
	clockAhead  machine.Time
	disk        disk
	process
}

// process is the part of a node that a crash destroys.
type process struct {
	program      Program
	sockets      []*socket
	lastAccepted machine.ConnID
	dials        []machine.Effect
	// posts is the HTTP requests that the script has yet to answer.
	posts []machine.Effect
	// checks is the same for schema checks.
	checks []machine.Effect
}

// Now returns the time on the node's clock.
func (n *Node) Now() machine.Time { return n.world.now + n.clockAhead }

// Seed returns a seed that no other node or incarnation has.
func (n *Node) Seed() uint64 { return uint64(n.ID)<<32 + n.incarnation }

// Printf adds a line about the node to the output.
func (n *Node) Printf(format string, args ...any) {
	n.world.print(n.Name + ": " + fmt.Sprintf(format, args...))
}

func (n *Node) crash() {
	for _, s := range n.sockets {
		s.far.reset("connection reset")
	}
	n.process = process{}
	n.disk.crash()
}

func (n *Node) restart() {
	n.crash()
	n.incarnation++
	n.program = n.start(n)
	n.handle(machine.Event{Kind: machine.Tick})
}

func (n *Node) takeTurn() {
	if n.program == nil {
		return
	}
	n.runUntilIdle()
	n.program.Poll()
	n.runUntilIdle()
	dials := n.dials
	n.dials = nil
	for _, dial := range dials {
		n.connect(dial)
	}
	byPeer := func(a, b *socket) int { return cmp.Compare(a.far.node.ID, b.far.node.ID) }
	for _, s := range slices.SortedStableFunc(slices.Values(n.sockets), byPeer) {
		s.serve()
	}
}

func (n *Node) handle(event machine.Event) {
	n.world.busy = true
	n.program.Handle(n.Now(), event)
	n.runUntilIdle()
}

// runUntilIdle does all that the machine asks for, short of using the network.
func (n *Node) runUntilIdle() {
	for range maxSteps {
		if effect, ok := n.program.PollEffect(); ok {
			n.carryOut(effect)
			continue
		}
		if result := n.disk.next(); result != nil {
			n.program.Handle(n.Now(), machine.Event{Kind: machine.DiskDone, Disk: result})
		} else if n.program.Deadline() <= n.Now() {
			n.program.Handle(n.Now(), machine.Event{Kind: machine.Tick})
		} else {
			return
		}
		n.world.busy = true
	}
	n.world.Fatalf("%s never becomes idle", n.Name)
}

func (n *Node) carryOut(effect machine.Effect) {
	switch s := n.socket(effect.Conn); effect.Kind {
	case machine.Dial:
		n.dials = append(n.dials, effect)
	case machine.Listen:
		n.program.Handle(n.Now(), machine.Event{Kind: machine.Listening, Local: Address(n.Name)})
	case machine.Wake:
		if s != nil {
			s.awake = true
		}
	case machine.Close:
		n.dials = slices.DeleteFunc(n.dials, func(dial machine.Effect) bool { return dial.Conn == effect.Conn })
		if s != nil {
			s.closing, s.lastBytes = true, effect.Data
		}
	case machine.Log:
		text := n.Name + " logs: " + effect.Text
		for attr := range slices.Chunk(effect.Attrs, 2) {
			text += " " + attr[0] + "=" + quote(attr[1])
		}
		n.world.print(text, "logs")
	case machine.Disk:
		n.disk.requests = append(n.disk.requests, effect.Disk)
	case machine.Post:
		n.posts = append(n.posts, effect)
		n.Printf("POST %s %s", effect.Address, effect.Data)
	case machine.Check:
		n.askCheck(effect)
	case machine.Pause, machine.Resume:
		if s != nil {
			s.paused = effect.Kind == machine.Pause
		}
	}
}
