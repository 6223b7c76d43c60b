package sockets

import (
	"slices"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/internal/raw"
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

// lacks counts the messages that a sink wants and has not had, from sources on other members than one.
func (r *run) lacks(k *sink, except *deploy.Broker) (count int) {
	got := map[int]bool{}
	for _, frames := range k.Received {
		got[r.sent.byFrames[string(raw.Encode(0, frames...))]] = true
	}
	for at, e := range r.sent.all {
		dialled := e.source < len(r.sources) && r.sources[e.source].broker != nil
		if dialled && r.sources[e.source].broker != except && k.wants(e) && !got[at] {
			count++
		}
	}
	return count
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

	// A shutdown costs the sockets of the other members nothing, if the grace lets them come back.
	lossless := outage.Do == deploy.Shutdown && outage.For.Duration() >= r.Config.Server.Live.Terms.Reach && r.plan.Grace && !r.plan.Tight
	for _, k := range r.sinks {
		r.missing(k.Process.Name(), k.Received, k.wants)
		if lacks := r.lacks(k, victim); lossless && k.broker != victim && lacks > 0 {
			r.trial.Failf(Counted, k.Process.Name(), "it lost %d messages to the shutdown of another member", lacks)
		}
	}
	r.missing("native", r.native.received, func(entry) bool { return true })
	for _, p := range r.peers() {
		if p.broker == nil || p.broker == victim && slices.Contains(memberFaults, outage.Do) {
			// The reset tells a socket that sends nothing of a member that lost power.
			r.Begin(deploy.Fault{Do: deploy.Reset, Node: p.Node, Peer: &victim.Node})
			p.LongestSilence = 0
		} else if p.Conn == 0 {
			r.trial.Failf(Heartbeats, p.Process.Name(), "it lost its connection to %s, which did not stop", p.broker.Host.Name())
		}
	}
	// A new leader counts from zero.
	r.published, r.everCut = int(r.askStatus().Totals.Published), false
}
