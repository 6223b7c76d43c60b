package network

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netlink/nl"
	"golang.org/x/sys/unix"

	"example.com/tandem/netem/internal/shaper"
)

const (
	// unlimitedBytesPerSecond stands in for no rate, because netem without a rate
	// lets jitter reorder frames.
	unlimitedBytesPerSecond = 1 << 42
	// maxNetemJitter is where the kernel silently cuts a larger jitter.
	maxNetemJitter = time.Duration(math.MaxInt32)
)

// These are from linux/pkt_sched.h. The netlink package lacks them, and its own
// encoding of netem gets jitter wrong on a link with no delay.
const (
	netemLatency64      = 10
	netemJitter64       = 11
	netemGilbertElliott = 2
)

// probeNetem tries netem in a namespace made for the purpose, which also loads
// its module. It fails if the lab lacks the privilege to make one.
func probeNetem() (bool, error) {
	space, err := newNamespace()
	if err != nil {
		return false, err
	}
	defer space.close()
	return addNetem(space, "lo", shaper.Link{}) == nil, nil
}

// shapeWithNetem makes a bridge for each further switch, moves the hosts' ports
// there from the root's bridge, and shapes both ends of every cable.
func (n *Network) shapeWithNetem() error {
	for number := 1; number < len(n.switches); number++ {
		if err := n.addSwitch(number); err != nil {
			return fmt.Errorf("make switch %d: %w", number+1, err)
		}
	}
	for _, host := range n.Hosts {
		err := addNetem(host.space, hostInterface, host.Link)
		if err == nil {
			err = errors.Join(addNetem(n.switchSpace, host.port(), host.Link), n.plugIn(host))
		}
		if err != nil {
			return fmt.Errorf("shape the link of %s: %w", host.Name, err)
		}
	}
	return nil
}

// addNetem shapes what leaves a device.
func addNetem(space *namespace, name string, link shaper.Link) error {
	if link.Jitter > maxNetemJitter {
		return fmt.Errorf("netem's jitter is at most %v, not %v; use --shaper tap", maxNetemJitter.Truncate(time.Millisecond), link.Jitter)
	}
	device, err := space.LinkByName(name)
	if err != nil {
		return err
	}
	request := nl.NewNetlinkRequest(unix.RTM_NEWQDISC, unix.NLM_F_CREATE|unix.NLM_F_EXCL|unix.NLM_F_ACK)
	request.AddData(&nl.TcMsg{Ifindex: int32(device.Attrs().Index), Parent: netlink.HANDLE_ROOT})
	request.AddData(nl.NewRtAttr(nl.TCA_KIND, nl.ZeroTerminated("netem")))
	request.AddData(netemOptions(link))
	return space.enter(func() error {
		_, err := request.Execute(unix.NETLINK_ROUTE, 0)
		return err
	})
}

func netemOptions(link shaper.Link) *nl.RtAttr {
	chance := func(share float64) uint32 { return uint32(share * math.MaxUint32) }
	basics := nl.TcNetemQopt{Limit: uint32(link.Queue), Loss: chance(link.Loss)}
	options := nl.NewRtAttr(nl.TCA_OPTIONS, basics.Serialize())
	options.AddRtAttr(netemLatency64, nl.Uint64Attr(uint64(link.Delay)))
	options.AddRtAttr(netemJitter64, nl.Uint64Attr(uint64(link.Jitter)))

	bytesPerSecond := uint64(unlimitedBytesPerSecond)
	if link.BitsPerSecond > 0 {
		bytesPerSecond = max(1, uint64(link.BitsPerSecond/8))
	}
	rate := nl.TcNetemRate{Rate: uint32(min(bytesPerSecond, math.MaxUint32))}
	options.AddRtAttr(nl.TCA_NETEM_RATE, rate.Serialize())
	options.AddRtAttr(nl.TCA_NETEM_RATE64, nl.Uint64Attr(bytesPerSecond))

	if begin, end := link.BurstChances(); end > 0 {
		// The last two are the chances of a frame passing in a burst, and of its loss outside one.
		var model []byte
		for _, share := range []float64{begin, end, 0, 0} {
			model = binary.NativeEndian.AppendUint32(model, chance(share))
		}
		options.AddRtAttr(nl.TCA_NETEM_LOSS, nil).AddRtAttr(netemGilbertElliott, model)
	}
	return options
}
