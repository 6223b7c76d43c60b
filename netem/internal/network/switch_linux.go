package network

import (
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"

	"example.com/tandem/netem/internal/shaper"
)

// A bridge has a fixed entry for each host below it, and floods any other frame
// to its uplink alone. No frame therefore crosses a link that is not on its way.

// bridgeOf names a switch's bridge as Mininet would.
func bridgeOf(number int) string { return fmt.Sprintf("s%d", number+1) }

// uplinkOf names a switch's end of the cable to its parent, and downlinkTo the parent's end.
func uplinkOf(number int) string   { return bridgeOf(number) + "-up" }
func downlinkTo(number int) string { return bridgeOf(number) + "-down" }

// addBridge returns the index of a new bridge.
func (n *Network) addBridge(name string) (int, error) {
	snooping := false // or the bridge would send IGMP reports of its own
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs(), MulticastSnooping: &snooping}
	bridge.Name = name
	if err := errors.Join(n.switchSpace.LinkAdd(bridge), n.switchSpace.LinkSetUp(bridge)); err != nil {
		return 0, fmt.Errorf("make a bridge: %w; try `modprobe bridge`", err)
	}
	return bridge.Index, nil
}

// addSwitch makes a bridge, and a cable with netem to its parent's.
func (n *Network) addSwitch(number int) error {
	if _, err := n.addBridge(bridgeOf(number)); err != nil {
		return err
	}
	cable := netlink.NewVeth(netlink.NewLinkAttrs())
	cable.Name, cable.PeerName = uplinkOf(number), downlinkTo(number)
	if err := n.switchSpace.LinkAdd(cable); err != nil {
		return err
	}
	port := n.switches[number]
	return errors.Join(
		n.attach(cable.Name, number, true), addNetem(n.switchSpace, cable.Name, port.Link),
		n.attach(cable.PeerName, port.Switch, false), addNetem(n.switchSpace, cable.PeerName, port.Link))
}

// attach makes a device a port of a switch.
func (n *Network) attach(name string, number int, floods bool) error {
	port, portErr := n.switchSpace.LinkByName(name)
	bridge, bridgeErr := n.switchSpace.LinkByName(bridgeOf(number))
	if err := errors.Join(portErr, bridgeErr); err != nil {
		return err
	}
	return errors.Join(n.switchSpace.LinkSetMaster(port, bridge), n.switchSpace.LinkSetFlood(port, floods), n.switchSpace.LinkSetUp(port))
}

// plugIn moves a host's port to its switch, and shows each switch above it the way down.
func (n *Network) plugIn(host *Host) error {
	if err := n.attach(host.port(), host.Switch, false); err != nil {
		return err
	}
	for name, number := host.port(), host.Switch; ; name, number = downlinkTo(number), n.switches[number].Switch {
		port, err := n.switchSpace.LinkByName(name)
		if err == nil {
			err = n.forward(shaper.HardwareAddress(host.number), port)
		}
		if err != nil || number == 0 {
			return err
		}
	}
}
