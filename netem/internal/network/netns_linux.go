package network

import (
	"context"
	"errors"
	"fmt"

	"github.com/vishvananda/netlink"
)

// namespaces is the back end that needs nothing but the kernel.
type namespaces struct{}

func (namespaces) start(_ context.Context, n *Network) (err error) {
	for _, host := range n.Hosts {
		host.space, err = newNamespace()
		if err != nil {
			return err
		}
		if err := n.spawnHost(host); err != nil {
			return err
		}
	}
	if err := n.awaitHosts(); err != nil {
		return err
	}
	return n.cable()
}

func (namespaces) close() error { return nil }

// cable makes the bridge, and joins each host's namespace to it by a veth pair.
func (n *Network) cable() error {
	snooping := false // or the bridge would send IGMP reports of its own
	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs(), MulticastSnooping: &snooping}
	bridge.Name = bridgeName
	if err := errors.Join(n.switchSpace.LinkAdd(bridge), n.switchSpace.LinkSetUp(bridge)); err != nil {
		return fmt.Errorf("make a bridge: %w; try `modprobe bridge`", err)
	}
	for _, host := range n.Hosts {
		pair := netlink.NewVeth(netlink.NewLinkAttrs())
		pair.Name, pair.MasterIndex = host.port(), bridge.Index
		pair.PeerName, pair.PeerNamespace = hostInterface, netlink.NsFd(host.space.file)
		if err := n.switchSpace.LinkAdd(pair); err != nil {
			return fmt.Errorf("make a veth pair for %s: %w; try `modprobe veth`", host.Name, err)
		}
	}
	return nil
}
