package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"runtime"

	"github.com/vishvananda/netlink"
	"golang.org/x/sync/errgroup"

	"example.com/tandem/netem/internal/shaper"
)

const (
	hostInterface = "eth0"
	bridgeName    = "s1" // as Mininet would have it
	prefixBits    = 16
)

// switchSettings keep the switch silent, and any firewall out of its way.
var switchSettings = []setting{
	{"ipv6/conf/all/disable_ipv6", "1"},
	{"bridge/bridge-nf-call-iptables", "0"},
	{"bridge/bridge-nf-call-ip6tables", "0"},
	{"bridge/bridge-nf-call-arptables", "0"},
}

// hostSettings pin what a new namespace would inherit from the machine, so that
// a scenario means the same everywhere. Reno is the one congestion control that
// every kernel allows as a namespace's default; the host's route overrides it.
var hostSettings = []setting{
	{"ipv6/conf/all/disable_ipv6", "1"},
	{"ipv4/tcp_congestion_control", "reno"},
	{"ipv4/tcp_autocorking", "0"},
	{"ipv4/tcp_no_metrics_save", "1"},
	{"ipv4/tcp_slow_start_after_idle", "1"},
	{"ipv4/tcp_rmem", "4096 131072 6291456"},
	{"ipv4/tcp_wmem", "4096 16384 4194304"},
}

// addressOf numbers hosts from 10.0.0.1. Nothing routes between them and the
// machine's own networks, so the range cannot clash.
func addressOf(number int) netip.Addr {
	return netip.AddrFrom4([4]byte{10, 0, byte((number + 1) >> 8), byte(number + 1)})
}

// configureAll uses every core, since ARP entries grow with the square of the hosts.
func (n *Network) configureAll(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.NumCPU())
	for _, host := range n.Hosts {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := n.configure(host); err != nil {
				return fmt.Errorf("configure %s: %w", host.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// configure gives a cabled host its settings, addresses and neighbours.
func (n *Network) configure(host *Host) error {
	if err := host.space.apply(hostSettings); err != nil {
		return err
	}
	loopback, loopbackErr := host.space.LinkByName("lo")
	device, deviceErr := host.space.LinkByName(hostInterface)
	port, portErr := n.switchSpace.LinkByName(host.port())
	if err := errors.Join(loopbackErr, deviceErr, portErr); err != nil {
		return err
	}
	address := &net.IPNet{IP: host.Address.AsSlice(), Mask: net.CIDRMask(prefixBits, 32)}
	err := errors.Join(
		host.space.LinkSetHardwareAddr(device, shaper.HardwareAddress(host.number)),
		host.space.AddrReplace(device, &netlink.Addr{IPNet: address}),
		host.space.LinkSetUp(loopback),
		host.space.LinkSetUp(device),
		n.switchSpace.LinkSetUp(port),
		n.forward(shaper.HardwareAddress(host.number), port))
	if err != nil {
		return err
	}
	if err := chooseCongestion(host, device); err != nil {
		return err
	}
	if n.site.Shaper() == TAP {
		return n.addARPEntries(host, device, shaper.Alias)
	}
	return n.addARPEntries(host, device, shaper.HardwareAddress)
}

// chooseCongestion puts the congestion control on the route to the other hosts.
// A route may name any that the kernel has, and a socket can still choose its own.
func chooseCongestion(host *Host, device netlink.Link) error {
	subnet := netip.PrefixFrom(host.Address, prefixBits).Masked()
	err := host.space.RouteReplace(&netlink.Route{
		LinkIndex: device.Attrs().Index, Scope: netlink.SCOPE_LINK, Congctl: host.Congestion.String(),
		Dst: &net.IPNet{IP: subnet.Addr().AsSlice(), Mask: net.CIDRMask(prefixBits, 32)},
	})
	if err != nil {
		return fmt.Errorf("choose the congestion control %[1]v: %[2]w; try `modprobe tcp_%[1]v`", host.Congestion, err)
	}
	return nil
}

// addARPEntries adds static ARP entries. All namespaces share one table, which
// on a stock kernel has room to learn only 1,024.
func (n *Network) addARPEntries(host *Host, device netlink.Link, hardwareAddress func(int) net.HardwareAddr) error {
	for _, peer := range n.Hosts {
		if peer == host {
			continue
		}
		err := host.space.NeighSet(&netlink.Neigh{
			LinkIndex: device.Attrs().Index, State: netlink.NUD_PERMANENT,
			IP: peer.Address.AsSlice(), HardwareAddr: hardwareAddress(peer.number),
		})
		if err != nil {
			return err
		}
	}
	return nil
}
