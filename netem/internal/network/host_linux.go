package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os/exec"
	"slices"

	"github.com/vishvananda/netlink"

	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/shaper"
)

// Spec describes a host. Mininet uses the name, so keep it to a few letters and digits.
type Spec struct {
	Name string
	Link shaper.Link
}

// Host is a running host. Its Child is the process on it.
type Host struct {
	Spec
	*process.Child
	Address netip.Addr

	number    int
	processID int // not Child.ID in a container, and 0 where it is not known
	space     *namespace
}

// port is the name of the bridge's end of the host's cable. Mininet attaches
// only ports that are named after their switch.
func (h *Host) port() string { return fmt.Sprintf("%s-eth%d", bridgeName, h.number+1) }

// Start starts a command in the host's network. The caller must end it.
func (h *Host) Start(command *exec.Cmd) error { return h.space.enter(command.Start) }

// unusedAddress is a hardware address that no host has.
var unusedAddress = net.HardwareAddr{0x02, 0xff, 0xff, 0xff, 0xff, 0xff}

// Block drops all that the host sends to a peer, with no error at either end.
func (h *Host) Block(peer *Host) (unblock func() error, err error) {
	neighbours, err := h.space.NeighList(0, netlink.FAMILY_V4)
	i := slices.IndexFunc(neighbours, func(n netlink.Neigh) bool { return n.IP.Equal(peer.Address.AsSlice()) })
	if i < 0 {
		return nil, errors.Join(fmt.Errorf("%s does not know %s", h.Name, peer.Name), err)
	}
	wrong := neighbours[i]
	wrong.HardwareAddr = unusedAddress
	return func() error { return h.space.NeighSet(&neighbours[i]) }, h.space.NeighSet(&wrong)
}
