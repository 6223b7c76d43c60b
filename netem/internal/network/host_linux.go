package network

import (
	"fmt"
	"net/netip"
	"os/exec"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/shaper"
	"example.com/tandem/sim/scenario"
)

// Spec describes a host. Mininet uses the name, so keep it to a few letters and digits.
type Spec struct {
	Name       string
	Link       shaper.Link
	Switch     int // an index into Topology.Switches
	Congestion scenario.Congestion
	// Restarts says that the host must outlive its first process.
	Restarts bool
}

// Host is a running host. Its Child is the process on it.
type Host struct {
	Spec
	*process.Child
	Address netip.Addr

	number       int
	processID    int    // not Child.ID in a container
	container    string // empty outside one
	tag          string // the variable by which its process is found in a container
	space        *namespace
	connectDelay *atomic.Int64 // the sum of the slow-connect faults in force
}

// port is the name of the bridge's end of the host's cable. Mininet attaches
// only ports that are named after their switch.
func (h *Host) port() string { return fmt.Sprintf("%s-eth%d", bridgeName, h.number+1) }

// Start starts a command in the host's network. The caller must end it.
func (h *Host) Start(command *exec.Cmd) error { return h.space.enter(command.Start) }

// Signal sends a signal to the host's process, wherever that runs.
func (h *Host) Signal(signal unix.Signal) error { return unix.Kill(h.processID, signal) }

// AddProcess starts one more process on a host, and returns the host with that
// process as its own.
func (n *Network) AddProcess(host *Host) (*Host, error) {
	added := *host
	if err := n.spawnHost(&added); err != nil {
		return nil, err
	}
	if err := n.awaitHost(&added); err != nil {
		return nil, err
	}
	if !n.site.options.KeepPriority {
		process.Raise(added.processID, hostRank)
	}
	return &added, nil
}

// spawnHost starts a process on a host that has its namespace or its container.
func (n *Network) spawnHost(host *Host) (err error) {
	if host.container != "" {
		host.Child, err = n.spawnInContainer(host, "exec", host.container)
		return err
	}
	host.Child, err = n.spawnIn(host.space, host.Name, AsHost)
	if err == nil {
		host.processID = host.ID()
	}
	return err
}

// awaitHost waits until a host's process has started.
func (n *Network) awaitHost(host *Host) (err error) {
	if err := host.Receive(&process.Ready{}); err != nil {
		return err
	}
	if host.container != "" {
		host.processID, err = findInContainer(host.tag)
	}
	return err
}

func (n *Network) awaitHosts() error {
	for _, host := range n.Hosts {
		if err := n.awaitHost(host); err != nil {
			return err
		}
	}
	return nil
}
