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

// unlimitedBytesPerSecond stands in for no rate, because netem without a rate
// lets jitter reorder frames.
const unlimitedBytesPerSecond = 1 << 42

// probeNetem tries netem in a namespace made for the purpose, which also loads
// its module. It fails if the lab lacks the privilege to make one.
func probeNetem() (bool, error) {
	space, err := newNamespace()
	if err != nil {
		return false, err
	}
	defer space.close()
	loopback, err := space.LinkByName("lo")
	if err != nil {
		return false, err
	}
	return addNetem(space, loopback, shaper.Link{}) == nil, nil
}

// addNetem shapes what leaves a device.
func addNetem(space *namespace, device netlink.Link, link shaper.Link) error {
	bytesPerSecond := uint64(unlimitedBytesPerSecond)
	if link.BitsPerSecond > 0 {
		bytesPerSecond = max(1, uint64(link.BitsPerSecond/8))
	}
	return space.QdiscAdd(netlink.NewNetem(
		netlink.QdiscAttrs{LinkIndex: device.Attrs().Index, Parent: netlink.HANDLE_ROOT},
		netlink.NetemQdiscAttrs{
			Latency: uint32(link.Delay.Microseconds()),
			Jitter:  uint32(link.Jitter.Microseconds()),
			Loss:    float32(100 * link.Loss),
			Rate64:  bytesPerSecond,
			Limit:   uint32(link.Queue),
		}))
}

// startShaper starts the TAP shaper, and has the bridge send it every frame
// that is addressed to an alias.
func (n *Network) startShaper(seed uint64) (err error) {
	order := shaper.Order{Seed: seed}
	for _, host := range n.Hosts {
		order.Links = append(order.Links, host.Link)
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
