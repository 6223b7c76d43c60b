package network

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/shaper"
)

// MaxHosts is the number of ports on a Linux bridge, less the shaper's.
const MaxHosts = 1022

// The shaper must run when a frame is due, even if hosts are busy.
const (
	hostRank   = 1
	shaperRank = 2
	watchRank  = 3
)

// Network is a set of running hosts on one switch.
type Network struct {
	Hosts []*Host
	// Priority is the weakest that any host or the shaper got.
	Priority process.Priority

	site        *Site
	owner       process.Owner
	switchSpace *namespace // where the switch is
	shaper      *process.Child
	watch       *process.Child
	mininet     *mininetScript
	undo        []func() error
	stopKilling func() bool

	mutex    sync.Mutex
	children []*process.Child
	killed   bool
}

// Build makes a network. The seed drives the TAP shaper's jitter and loss. When
// ctx ends, all processes are killed; the network must still be closed.
func (s *Site) Build(ctx context.Context, specs []Spec, seed uint64) (*Network, error) {
	if len(specs) > MaxHosts {
		return nil, fmt.Errorf("the lab's switch has room for %d hosts, not %d; `tandem sim` has no such limit", MaxHosts, len(specs))
	}
	n := &Network{site: s, owner: process.NewOwner()}
	for number, spec := range specs {
		n.Hosts = append(n.Hosts, &Host{Spec: spec, Address: addressOf(number), number: number})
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
		if err := n.startShaper(seed); err != nil {
			return err
		}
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

// spawnHost starts the process of a host that is not in a container.
func (n *Network) spawnHost(host *Host) (err error) {
	host.Child, err = n.spawnIn(host.space, host.Name, AsHost)
	if err == nil {
		host.processID = host.ID()
	}
	return err
}

func (n *Network) awaitHosts() error {
	for _, host := range n.Hosts {
		if err := host.Receive(&process.Ready{}); err != nil {
			return err
		}
	}
	return nil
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
