package network

import (
	"errors"
	"fmt"
	"net"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/shaper"
)

// startShaper starts the TAP shaper, and has the bridge send it every frame
// that is addressed to an alias. The further switches exist only in the shaper.
func (n *Network) startShaper(seed uint64) (err error) {
	order := shaper.Order{Switches: n.switches, Seed: seed}
	for _, host := range n.Hosts {
		order.Hosts = append(order.Hosts, shaper.Port{Switch: host.Switch, Link: host.Link})
	}
	n.shaper, err = n.spawnIn(n.switchSpace, "the shaper", AsShaper)
	if err != nil {
		return err
	}
	if err := n.shaper.Ask(order, &process.Ready{}); err != nil {
		return err
	}
	tap, tapErr := n.switchSpace.LinkByName(shaper.Device)
	bridge, bridgeErr := n.switchSpace.LinkByName(bridgeName)
	if err := errors.Join(tapErr, bridgeErr); err != nil {
		return err
	}
	err = errors.Join(
		// Frames are taken from a packet ring, so the device's own queue is idle.
		n.switchSpace.LinkSetTxQLen(tap, 1),
		n.switchSpace.QdiscAdd(&netlink.GenericQdisc{
			QdiscType:  "noqueue",
			QdiscAttrs: netlink.QdiscAttrs{LinkIndex: tap.Attrs().Index, Parent: netlink.HANDLE_ROOT},
		}),
		n.switchSpace.LinkSetMaster(tap, bridge),
		// Frames come back with their senders' addresses, which have not moved.
		n.switchSpace.LinkSetLearning(tap, false),
		n.switchSpace.LinkSetUp(tap))
	for number := 0; err == nil && number < len(n.Hosts); number++ {
		err = n.forward(shaper.Alias(number), tap)
	}
	if err != nil {
		return fmt.Errorf("connect the shaper to the switch: %w", err)
	}
	return nil
}

// forward has the bridge send frames for an address to one port.
func (n *Network) forward(address net.HardwareAddr, port netlink.Link) error {
	return n.switchSpace.NeighSet(&netlink.Neigh{
		LinkIndex: port.Attrs().Index, HardwareAddr: address,
		Family: unix.AF_BRIDGE, Flags: netlink.NTF_MASTER, State: netlink.NUD_NOARP,
	})
}
