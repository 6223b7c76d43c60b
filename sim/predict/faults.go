package predict

import (
	"math"

	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/world"
)

func (r *run) inflict(fault scenario.Fault) {
	peers := []*world.Host{nil}
	if fault.Peers != nil {
		peers = nil
		for _, i := range fault.Peers {
			peers = append(peers, r.hosts[i].computer)
		}
	}
	for _, i := range fault.Hosts {
		for _, peer := range peers {
			if mend := r.strike(fault, r.hosts[i], peer); mend != nil && fault.For > 0 {
				r.world.After(fault.For, mend)
			}
		}
	}
}

// strike begins a fault on one host, and returns what ends it, if anything does.
func (r *run) strike(fault scenario.Fault, h *host, peer *world.Host) (mend func()) {
	switch fault.Kind {
	case scenario.Reset:
		h.computer.Reset(peer)
	case scenario.HalfOpen:
		h.computer.HalfOpen(peer)
	case scenario.Partition:
		return r.world.Partition(h.computer, peer)
	case scenario.OneWay:
		return r.world.Block(h.computer, peer)
	case scenario.Refuse:
		return h.computer.Refuse()
	case scenario.SlowConnect:
		return h.computer.SlowConnect(fault.Delay)
	case scenario.Pause:
		return h.process.Pause()
	case scenario.Drift:
		return h.process.Drift(int(math.Round(fault.Drift * 1e6)))
	case scenario.Crash:
		h.crashes++
		h.process.Crash()
		return func() {
			if h.crashes--; h.crashes == 0 {
				r.launch(h)
			}
		}
	}
	return nil
}
