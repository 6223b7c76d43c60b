package amqp

import (
	"slices"
	"time"

	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// nap has a client stop reading.
const nap deploy.Action = "nap"

var (
	clientFaults  = []deploy.Action{drop, nap, deploy.Reset, deploy.HalfOpen, deploy.Partition, deploy.Block, deploy.BadLink, deploy.Pause, deploy.Drift}
	processFaults = []deploy.Action{deploy.Crash, deploy.PowerOff, deploy.Shutdown, deploy.Pause, deploy.Drift}
	networkFaults = []deploy.Action{deploy.Reset, deploy.HalfOpen, deploy.Partition, deploy.Block, deploy.Isolate, deploy.Refuse, deploy.SlowConnect, deploy.BadLink}
	diskFaults    = []deploy.Action{deploy.FailSync, deploy.TightDisk, deploy.LowDisk, deploy.FullDisk, deploy.HungDisk, deploy.SlowDisk, deploy.OSError}
	checkFaults   = []deploy.Action{deploy.SlowCheck, deploy.FailCheck, deploy.CostlyCheck}
	// diskLosses strike a cluster, and only once, since none survives the loss of a majority.
	diskLosses = []deploy.Action{deploy.Damage, deploy.Wipe}
)

// weather injects faults at any moment, and remembers which kinds there have been.
type weather struct {
	*run
	clients []*peer

	// faulty says that there has been a fault, and brokerFaulty that there has been one at a broker.
	faulty, brokerFaulty bool
	// cutting says that a fault may have ended one worker's connection and spared another's.
	cutting, diskLost bool
	calmAt            time.Duration
}

func (w *weather) strike(g gust) {
	lasts := g.For.Duration()
	f := deploy.Fault{Do: g.Do, Delay: lasts / 2, PartsPerMillion: 30_000, Link: world.Link{Delay: lasts / 8, Loss: 0.05}}
	w.faulty, w.calmAt = true, max(w.calmAt, w.Now()+2*lasts)
	w.cutting = w.cutting || !slices.Contains(diskFaults, g.Do) && !slices.Contains(checkFaults, g.Do)
	if !g.AtBroker {
		p := suite.At(w.clients, g.Node)
		f.Node = p.Node
		switch g.Do {
		case drop:
			p.giveUp("a fault")
		case nap:
			p.SetReading(false)
			w.After(lasts, func() { p.SetReading(true) })
		default:
			w.Inject(f, lasts)
		}
		return
	}
	w.brokerFaulty = true
	b := suite.At(w.Brokers, uint(w.leader().Index)+g.Node)
	f.Node = &b.Node
	if peer := suite.At(w.Brokers, g.Peer-1); g.Peer > 0 && peer != b {
		f.Peer = &peer.Node
	}
	if slices.Contains(diskLosses, g.Do) {
		if !w.plan.Cluster || w.diskLost {
			return
		}
		w.diskLost = true
	}
	w.Inject(f, lasts)
}

// awaitCalm waits until the faults are over, and both ends have given up each connection that went silent.
func (w *weather) awaitCalm() {
	if w.faulty {
		w.Run(max(w.calmAt-w.Now(), 0) + longestSilence + heartbeat)
	}
}
