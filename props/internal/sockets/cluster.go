package sockets

import (
	"slices"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/deploy"
)

const (
	members = 3
	// trunkBytes is the window of one socket's session between a follower and the leader.
	trunkBytes = 512 << 10
)

var (
	// memberFaults may cost a member its sockets. The other outages cut it off from other members.
	memberFaults = []deploy.Action{deploy.Crash, deploy.PowerOff, deploy.Shutdown, deploy.Pause}
	outages      = slices.Concat(memberFaults, []deploy.Action{deploy.Isolate, deploy.Partition, deploy.Block, deploy.Reset, deploy.HalfOpen})
)

// leader returns the broker that serves: the only one, or the leader of the cluster.
func (r *run) leader() *deploy.Broker {
	if !r.plan.Cluster {
		return r.Brokers[0]
	}
	if r.Leader() == nil {
		r.trial.Failf(guarantee.Recovers, "", "the cluster has no leader, and there is no fault")
	}
	return r.Leader()
}

// dial starts a stock socket that connects to a port of the next broker in the plan's placement.
func (r *run) dial(name string, port machine.Port) *peer {
	p := r.startPeer(name)
	p.broker = r.Brokers[(r.leader().Index+r.placement)%len(r.Brokers)]
	p.address, r.placement = p.broker.Address(port), r.placement/members
	return p
}

// playOutage publishes while a member fails. Messages may be lost then, but those
// that arrive must be whole and in order, and other members must keep their sockets.
func (r *run) playOutage(outage *Outage) {
	victim := r.Brokers[(r.leader().Index+int(outage.Member))%members]
	fault := deploy.Fault{Do: outage.Do, Node: &victim.Node, Delay: outage.For.Duration()}
	fault.Peer = &r.Brokers[(victim.Index+1+int(outage.Peer)%(members-1))%members].Node
	r.After(outage.After.Duration(), func() { r.Inject(fault, outage.For.Duration()) })
	// The bursts come just before the fault, and in the middle of it.
	for _, pause := range []time.Duration{outage.After.Duration() + outage.For.Duration()/2, outage.For.Duration() / 2} {
		for _, burst := range outage.Bursts {
			r.publish(burst)
		}
		r.Run(pause)
	}
	r.Run(history.Bound(r.Config.Server.Live.Terms))
	r.settle()

	for _, k := range r.sinks {
		r.missing(k.process.Name(), k.received, k.wants)
	}
	r.missing("native", r.native.received, func(entry) bool { return true })
	for _, p := range r.peers() {
		if p.broker == nil || p.broker == victim && slices.Contains(memberFaults, outage.Do) {
			// The reset tells a socket that sends nothing of a member that lost power.
			r.Begin(deploy.Fault{Do: deploy.Reset, Node: p.node, Peer: &victim.Node})
			p.longestSilence = 0
		} else if p.conn == 0 {
			r.trial.Failf(Heartbeats, p.process.Name(), "it lost its connection to %s, which did not stop", p.broker.Host.Name())
		}
	}
	// A new leader counts from zero.
	r.published, r.everCut = int(r.askStatus().Totals.Published), false
}
