package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"example.com/tandem/sim/scenario"
)

// Begin starts a fault of the network at once, whatever its At and For, and returns
// the function that ends it, which is to be called at most once. Faults may overlap,
// and may begin and end on any goroutine. Close ends those that are left.
func (n *Network) Begin(fault scenario.Fault) (end func() error, err error) {
	var undo func() error
	err = n.whileOpen(func() (err error) {
		undo, err = n.begin(fault)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("begin the fault %s: %w", fault.Kind, err)
	}
	return func() error { return n.whileOpen(undo) }, nil
}

// whileOpen keeps the namespaces from being closed while work uses them.
func (n *Network) whileOpen(work func() error) error {
	n.faults.RLock()
	defer n.faults.RUnlock()
	if n.closed {
		return context.Canceled
	}
	return work()
}

func (n *Network) begin(fault scenario.Fault) (end func() error, err error) {
	hosts, peers := n.hostsAt(fault.Hosts), n.hostsAt(fault.Peers)
	forGood := func() error { return nil }
	switch fault.Kind {
	case scenario.Reset:
		return forGood, eachConnection(hosts, peers, reset)
	case scenario.HalfOpen:
		return forGood, n.silence(hosts, peers)
	case scenario.Partition:
		return n.addFilter(n.switchSpace, atSwitch, between(hosts, peers), between(peers, hosts))
	case scenario.OneWay:
		return n.addFilter(n.switchSpace, atSwitch, between(hosts, peers))
	case scenario.Refuse:
		return onEach(hosts, func(host *Host) (func() error, error) { return n.addFilter(host.space, atHost, refusal()) })
	case scenario.SlowConnect:
		return onEach(hosts, func(host *Host) (func() error, error) { return n.slowConnects(host, fault.Delay) })
	default:
		return nil, errors.New("it is not a fault of the network")
	}
}

// onEach begins a fault on all the hosts at once, since each takes the kernel some
// milliseconds of waiting. The function that it returns ends them in the same way.
func onEach(hosts []*Host, begin func(*Host) (end func() error, err error)) (end func() error, err error) {
	ends := make([]func() error, len(hosts))
	var group errgroup.Group
	for i, host := range hosts {
		group.Go(func() (err error) {
			ends[i], err = begin(host)
			return err
		})
	}
	return func() error {
		var group errgroup.Group
		for _, end := range ends {
			group.Go(end)
		}
		return group.Wait()
	}, group.Wait()
}

// hostsAt returns the hosts with some numbers, or all for nil.
func (n *Network) hostsAt(numbers []int) []*Host {
	if numbers == nil {
		return n.Hosts
	}
	var hosts []*Host
	for _, number := range numbers {
		hosts = append(hosts, n.Hosts[number])
	}
	return hosts
}

// eachConnection calls visit, inside a host's namespace, for each of its TCP
// connections to a peer.
func eachConnection(hosts, peers []*Host, visit func(local, remote *net.TCPAddr) error) error {
	for _, host := range hosts {
		err := host.space.enter(func() error {
			sockets, err := netlink.SocketDiagTCP(unix.AF_INET)
			// Go listens on IPv6 sockets where it can, and those take IPv4 connections too.
			mapped, _ := netlink.SocketDiagTCP(unix.AF_INET6) // A kernel without IPv6 has none.
			for _, socket := range slices.Concat(sockets, mapped) {
				id := socket.ID
				if slices.ContainsFunc(peers, func(peer *Host) bool { return id.Destination.Equal(peer.Address.AsSlice()) }) {
					local, remote := &net.TCPAddr{IP: id.Source, Port: int(id.SourcePort)}, &net.TCPAddr{IP: id.Destination, Port: int(id.DestinationPort)}
					err = errors.Join(err, visit(local, remote))
				}
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("%s: %w", host.Name, err)
		}
	}
	return nil
}

// reset fails a socket, which sends its peer a reset, as `ss --kill` does.
func reset(local, remote *net.TCPAddr) error {
	err := netlink.SocketDestroy(local, remote)
	switch {
	case errors.Is(err, unix.ENOENT): // The connection has ended by itself.
		return nil
	case errors.Is(err, unix.EOPNOTSUPP):
		return fmt.Errorf("%w; the kernel needs CONFIG_INET_DIAG_DESTROY", err)
	default:
		return err
	}
}

// silence has the switches drop, for good, all packets of the present connections.
func (n *Network) silence(hosts, peers []*Host) error {
	var connections [][]byte
	err := eachConnection(hosts, peers, func(local, remote *net.TCPAddr) error {
		connections = append(connections, connectionKey(local, remote), connectionKey(remote, local))
		return nil
	})
	if err != nil || len(connections) == 0 {
		return err
	}
	_, err = n.addFilter(n.switchSpace, atSwitch, ofConnections(connections))
	return err
}
