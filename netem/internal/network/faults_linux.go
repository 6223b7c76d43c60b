package network

import (
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"

	"github.com/vishvananda/netlink"
)

// Start starts a command in the host's network. The caller must see to its end.
func (h *Host) Start(command *exec.Cmd) error { return h.space.enter(command.Start) }

// nobody is a hardware address that no host has.
var nobody = net.HardwareAddr{0x02, 0xff, 0xff, 0xff, 0xff, 0xff}

// Block loses all that the host sends to a peer, and neither is told.
func (h *Host) Block(peer *Host) (mend func() error, err error) {
	neighbours, err := h.space.NeighList(0, netlink.FAMILY_V4)
	i := slices.IndexFunc(neighbours, func(n netlink.Neigh) bool { return n.IP.Equal(peer.Address.AsSlice()) })
	if i < 0 {
		return nil, errors.Join(fmt.Errorf("%s does not know %s", h.Name, peer.Name), err)
	}
	wrong := neighbours[i]
	wrong.HardwareAddr = nobody
	return func() error { return h.space.NeighSet(&neighbours[i]) }, h.space.NeighSet(&wrong)
}
