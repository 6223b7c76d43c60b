package predict

import (
	"math"

	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/scenario"
)

// inject begins one of the scenario's faults at each of its hosts.
func (r *run) inject(f scenario.Fault) {
	fault := deploy.Fault{Do: deploy.Action(f.Kind), Delay: f.Delay, PartsPerMillion: int(math.Round(f.Drift * 1e6))}
	if f.Kind == scenario.OneWay {
		fault.Do = deploy.Block
	}
	peers := make([]*deploy.Node, max(len(f.Peers), 1)) // One nil peer stands for all hosts.
	for i, peer := range f.Peers {
		peers[i] = r.hosts[peer].node
	}
	for _, i := range f.Hosts {
		for _, peer := range peers {
			fault.Node, fault.Peer = r.hosts[i].node, peer
			end := r.Begin(fault)
			if fault.Do == deploy.Crash {
				end = r.hosts[i].afterLastCrash(end)
			}
			if f.For > 0 {
				r.After(f.For, end)
			}
		}
	}
}

// afterLastCrash holds a restart back until all the crashes that overlap have ended.
func (h *host) afterLastCrash(restart func()) (end func()) {
	h.crashes++
	return func() {
		h.crashes--
		if h.crashes == 0 {
			restart()
		}
	}
}
