package deploy

import (
	"time"

	"example.com/tandem/sim/world"
)

// Node is a host on which one incarnation of a program runs after another.
type Node struct {
	Host *world.Host
	// Process is the latest incarnation, or nil before the first.
	Process *world.Process
	// Launch, if set, starts the next incarnation when a fault that stopped the
	// node ends. A broker's node has one from the start.
	Launch func()

	broker *Broker // It is nil unless the node is a broker's.
}

// AddNode adds a host, whose name must be new, with the deployment's link.
func (d *Deployment) AddNode(name string) *Node { return &Node{Host: d.AddHost(name, d.Config.Link)} }

// StartProcess runs a program on a node, with a clock of its own.
func (d *Deployment) StartProcess(n *Node, program world.Program) *world.Process {
	if skew := d.Config.ClockSkew; skew > 0 {
		program.ClockOffset = time.Duration(d.Rand().Int64N(int64(skew)))
	}
	n.Process = n.Host.Start(program)
	return n.Process
}

// Running reports whether the node has a live process.
func (n *Node) Running() bool { return n.Process != nil && n.Process.Alive() }

// Restart launches the next incarnation, unless one is running.
func (n *Node) Restart() {
	if !n.Running() && n.Launch != nil {
		n.Launch()
	}
}

// Stop ends the running process, if there is one, by Crash or PowerOff.
func (n *Node) Stop(how Action) {
	if !n.Running() {
		return
	}
	if how == PowerOff {
		n.Host.PowerOff()
	} else {
		n.Process.Crash()
	}
	if n.broker != nil {
		n.broker.stopped(how)
	}
}

func (n *Node) hostOrAll() *world.Host {
	if n == nil {
		return nil
	}
	return n.Host
}
