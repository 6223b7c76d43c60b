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
	maxFrameBytes  = 1514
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
	return addSegmentingNetem(space, "lo", shaper.Link{}) == nil, nil
}

// netemCarries says why netem cannot stand for a topology's links, or returns nil.
func netemCarries(topology Topology) error {
	var jitter time.Duration
	for _, host := range topology.Hosts {
		jitter = max(jitter, host.Link.Jitter)
	}
	for _, port := range topology.Switches {
		jitter = max(jitter, port.Link.Jitter)
	}
	if jitter > maxNetemJitter {
		return fmt.Errorf("netem's jitter is at most %v, not %v; use --shaper tap", maxNetemJitter.Truncate(time.Millisecond), jitter)
	}
	return nil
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
		err := addSegmentingNetem(host.space, hostInterface, host.Link)
		if err == nil {
			err = errors.Join(addNetem(n.switchSpace, host.port(), host.Link), n.plugIn(host))
		}
		if err != nil {
			return fmt.Errorf("shape the link of %s: %w", host.Name, err)
		}
	}
	return nil
}

// addNetem shapes what leaves a switch's port.
func addNetem(space *namespace, device string, link shaper.Link) error {
	return addQdisc(space, device, nl.TcMsg{Parent: netlink.HANDLE_ROOT}, "netem", netemOptions(link))
}

// addSegmentingNetem shapes what leaves a host. TCP hands over up to 64 KB at a
// time, which netem would delay and lose as one frame. A token bucket with no limit
// on its rate goes first, since it cuts apart whatever is larger than the bucket.
func addSegmentingNetem(space *namespace, device string, link shaper.Link) error {
	bucket := nl.TcTbfQopt{Rate: nl.TcRateSpec{Rate: math.MaxUint32, Linklayer: nl.LINKLAYER_ETHERNET}, Limit: maxFrameBytes}
	options := nl.NewRtAttr(nl.TCA_OPTIONS, nil)
	options.AddRtAttr(nl.TCA_TBF_PARMS, bucket.Serialize())
	options.AddRtAttr(nl.TCA_TBF_RATE64, nl.Uint64Attr(unlimitedBytesPerSecond))
	options.AddRtAttr(nl.TCA_TBF_BURST, nl.Uint32Attr(maxFrameBytes))
	if err := addQdisc(space, device, nl.TcMsg{Parent: netlink.HANDLE_ROOT, Handle: netlink.MakeHandle(1, 0)}, "tbf", options); err != nil {
		return err
	}
	return addQdisc(space, device, nl.TcMsg{Parent: netlink.MakeHandle(1, 1)}, "netem", netemOptions(link))
}

func addQdisc(space *namespace, name string, place nl.TcMsg, kind string, options *nl.RtAttr) error {
	device, err := space.LinkByName(name)
	if err != nil {
		return err
	}
	place.Ifindex = int32(device.Attrs().Index)
	request := nl.NewNetlinkRequest(unix.RTM_NEWQDISC, unix.NLM_F_CREATE|unix.NLM_F_REPLACE|unix.NLM_F_ACK)
	request.AddData(&place)
	request.AddData(nl.NewRtAttr(nl.TCA_KIND, nl.ZeroTerminated(kind)))
	request.AddData(options)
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
