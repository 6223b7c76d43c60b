package network

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/shaper"
)

// MaxHosts is the number of ports on a Linux bridge, less the shaper's. Each
// switch other than the root counts as a host.
const MaxHosts = 1022

// The shaper must run when a frame is due, even if hosts are busy.
const (
	hostRank   = 1
	shaperRank = 2
	watchRank  = 3
)

// Topology describes a network.
type Topology struct {
	Hosts []Spec
	// Switches has the root, whose port means nothing, and then each other switch
	// after its parent. It may be empty if the root is the only one.
	Switches []shaper.Port
}

// Network is a set of running hosts on a tree of switches.
type Network struct {
	Hosts []*Host
	// Priority is the weakest that any host or the shaper got.
	Priority process.Priority

	site        *Site
	owner       process.Owner
	switchSpace *namespace // where the switches are
	switches    []shaper.Port
	shaper      *process.Child
	watch       *process.Child
	mininet     *mininetScript
	undo        []func() error
	stopKilling func() bool

	faults sync.RWMutex // read-locked while a fault begins or ends
	closed bool

	mutex    sync.Mutex
	children []*process.Child
	killed   bool
	serial   atomic.Int64 // numbers faults and processes
}

// Build makes a network. The seed drives the TAP shaper's jitter and loss. When
// ctx ends, all processes are killed; the network must still be closed.
func (s *Site) Build(ctx context.Context, topology Topology, seed uint64) (*Network, error) {
	if ports := len(topology.Hosts) + max(0, len(topology.Switches)-1); ports > MaxHosts {
		return nil, fmt.Errorf("the lab has room for %d hosts and further switches, not %d; `tandem sim` has no such limit", MaxHosts, ports)
	}
	if err := netemCarries(topology); err != nil && s.Shaper() == Netem {
		return nil, err
	}
	n := &Network{site: s, owner: process.NewOwner(), switches: topology.Switches}
	for number, spec := range topology.Hosts {
		n.Hosts = append(n.Hosts, &Host{Spec: spec, Address: addressOf(number), number: number, connectDelay: new(atomic.Int64)})
	}
	n.stopKilling = context.AfterFunc(ctx, n.kill)
	if err := n.build(ctx, seed); err != nil {
		if ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		return nil, errors.Join(err, n.Close())
	}
	return n, nil
}

func (n *Network) build(ctx context.Context, seed uint64) (err error) {
	n.switchSpace, err = newNamespace()
	if err != nil {
		return err
	}
	if err := n.switchSpace.apply(switchSettings); err != nil {
		return err
	}
	if err := n.site.backend.start(ctx, n); err != nil {
		return err
	}
	if err := n.configureAll(ctx); err != nil {
		return err
	}
	if n.site.Shaper() == TAP {
		err = n.startShaper(seed)
	} else {
		err = n.shapeWithNetem()
	}
	if err != nil {
		return err
	}
	n.raisePriority()
	return nil
}

func (n *Network) raisePriority() {
	if n.site.options.KeepPriority {
		return
	}
	n.Priority = process.RealTime
	if n.shaper != nil {
		n.Priority = process.Raise(n.shaper.ID(), shaperRank)
	}
	for _, host := range n.Hosts {
		n.Priority = min(n.Priority, process.Raise(host.processID, hostRank))
	}
}

// spawn starts a child that ends with the network.
func (n *Network) spawn(name string, command *exec.Cmd) (*process.Child, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	if n.killed {
		return nil, context.Canceled
	}
	child, err := process.Start(name, n.owner, command)
	if err == nil {
		n.children = append(n.children, child)
	}
	return child, err
}

// spawnIn starts the site's program in a namespace.
func (n *Network) spawnIn(space *namespace, name, as string) (child *process.Child, err error) {
	err = space.enter(func() (err error) {
		child, err = n.spawn(name, n.site.command(as))
		return err
	})
	return child, err
}

// StopShaper ends all traffic through the TAP shaper, and returns its counts.
// Under netem it does nothing.
func (n *Network) StopShaper() (counts shaper.Counts, err error) {
	if n.shaper != nil {
		n.shaper.EndInput()
		err = n.shaper.Receive(&counts)
	}
	return counts, err
}

func (n *Network) kill() {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.killed = true
	for _, child := range n.children {
		child.Kill()
	}
}

// Close ends every process and lets go of every namespace.
func (n *Network) Close() error {
	n.faults.Lock()
	defer n.faults.Unlock()
	n.closed = true
	n.stopKilling()
	n.kill()
	for _, child := range n.children {
		child.Wait()
	}
	var failures []error
	for _, undo := range slices.Backward(n.undo) {
		failures = append(failures, undo())
	}
	_, err := process.KillMarked(func(owner process.Owner) bool { return owner == n.owner })
	for _, host := range n.Hosts {
		host.space.close()
	}
	n.switchSpace.close()
	return errors.Join(append(failures, err)...)
}

// StartWatch starts a process that detects stalls of the machine. Without real-time
// priority it could not tell a stall from busy hosts, so none is started.
func (n *Network) StartWatch() (err error) {
	if n.Priority != process.RealTime {
		return nil
	}
	n.watch, err = n.spawnIn(n.switchSpace, "the watch for stalls", AsWatch)
	if err != nil {
		return err
	}
	if err := n.watch.Receive(&process.Ready{}); err != nil {
		return err
	}
	process.Raise(n.watch.ID(), watchRank)
	return nil
}

// LongestStall returns the longest stall since the last call, or 0 if none is watched for.
func (n *Network) LongestStall() (longest time.Duration, err error) {
	if n.watch != nil {
		err = n.watch.Ask(process.Ready{}, &longest)
	}
	return longest, err
}
