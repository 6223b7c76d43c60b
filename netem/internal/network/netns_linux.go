package network

import (
	"context"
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

// cable makes the root's bridge, and joins each host's namespace to it by a veth pair.
func (n *Network) cable() error {
	bridge, err := n.addBridge(bridgeName)
	if err != nil {
		return err
	}
	for _, host := range n.Hosts {
		pair := netlink.NewVeth(netlink.NewLinkAttrs())
		pair.Name, pair.MasterIndex = host.port(), bridge
		pair.PeerName, pair.PeerNamespace = hostInterface, netlink.NsFd(host.space.file)
		if err := n.switchSpace.LinkAdd(pair); err != nil {
			return fmt.Errorf("make a veth pair for %s: %w; try `modprobe veth`", host.Name, err)
		}
	}
	return nil
}
