package live

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// record adds to the history a fault that begins now.
func (r *run) record(kind history.FaultKind, lasts time.Duration, hosts ...string) *history.Fault {
	now := r.trial.Now()
	r.history.Faults = append(r.history.Faults, history.Fault{Span: history.Span{Begin: now, End: now + lasts}, Kind: kind, Hosts: hosts})
	return &r.history.Faults[len(r.history.Faults)-1]
}

// locate returns the node that a step's number stands for, its name in the
// history, and whether it is running.
func (r *run) locate(number int) (n *deploy.Node, name string, running bool) {
	if number == 0 {
		return &r.broker.Node, history.BrokerHost, r.broker.Running()
	}
	client := r.node(number)
	return client.Node, client.Host.Name(), client.running()
}

func (r *run) inject(step *Step) {
	node, name, running := r.locate(step.Node)
	fault, lasts := deploy.Fault{Do: step.Do, Node: node}, step.For.Duration()
	switch step.Do {
	case deploy.Reset, deploy.HalfOpen, deploy.Partition, deploy.Block:
		r.cut(step, fault, name)
		return
	case deploy.Crash, deploy.PowerOff, deploy.Shutdown:
		if step.Node == 0 || step.Do == deploy.Shutdown {
			r.stopBroker(step)
		} else if running {
			r.killClient(step)
		}
		return
	case deploy.Pause, deploy.Drift:
		if !running {
			return
		}
		fault.PartsPerMillion = (step.Amount - 500) * 100
	case deploy.SlowConnect:
		fault.Delay = time.Duration(step.Amount) * 8 * time.Millisecond
	case deploy.BadLink:
		fault.Link = world.Link{Delay: time.Duration(step.Amount) * time.Millisecond / 2, Loss: float64(step.Amount%4) / 10}
	}
	r.Inject(fault, lasts)
	kind := history.Slowdown
	if step.Do == deploy.Refuse || step.Do == deploy.SlowConnect {
		kind = history.Disturbance
	}
	r.record(kind, lasts+fault.Delay, name).Drifts = step.Do == deploy.Drift
}

// cut injects a fault between two hosts, or between one and all others.
func (r *run) cut(step *Step, fault deploy.Fault, name string) {
	kind, lasts, hosts := history.Partition, step.For.Duration(), []string{name}
	peer, peerName, _ := r.locate(step.Peer)
	if peer != fault.Node {
		fault.Peer, hosts = peer, append(hosts, peerName)
	}
	switch {
	case step.Do == deploy.Reset:
		kind, lasts = history.Reset, 0
	case step.Do == deploy.HalfOpen:
		kind, lasts = history.HalfOpen, 0
	case step.Do == deploy.Block && step.Amount%2 == 1:
		fault.Node, fault.Peer = fault.Peer, fault.Node
	}
	if kind != history.Reset && len(r.Config.Client.Brokers) > 1 && slices.Contains(hosts, history.BrokerHost) {
		kind = history.Disturbance // The broker may be, or move to, another host.
	}
	r.Inject(fault, lasts)
	r.record(kind, lasts, hosts...)
}

func (r *run) killClient(step *Step) {
	n := r.node(step.Node)
	n.Stop(step.Do)
	n.app.ended(r.record(history.Kill, 0, n.Host.Name()).Begin)
	if step.Move {
		n.moves++
		n.Node = r.AddNode(fmt.Sprintf("c%d-%d", step.Node, n.moves))
	}
}

// stopBroker ends the broker's incarnation, and starts the next when the step's time is up.
func (r *run) stopBroker(step *Step) {
	b := r.broker
	if r.stopped[b] != "" {
		return
	}
	fault, kind := deploy.Fault{Do: step.Do, Node: &b.Node}, r.kindOfStop(step.Do)
	if step.Do == deploy.Shutdown {
		fault.Delay = r.history.Terms.Reach + time.Second
	}
	r.stopped[b] = step.Do
	restart, lasts := r.Begin(fault), step.For.Duration()+fault.Delay
	r.record(kind, lasts, history.BrokerHost).Orderly = step.Do == deploy.Shutdown && kind == history.Restart && !step.Switch
	r.followLeader()
	r.After(lasts, func() {
		delete(r.stopped, b)
		if step.Move && r.standby != nil {
			b.Host, r.standby = r.standby, b.Host
		}
		if mode := &r.Config.Server.Live.Mode; step.Switch && b.Role == deploy.Single && *mode <= message.Direct {
			*mode, r.history.Mode = message.Direct-*mode, history.Mixed
		}
		restart()
	})
}

// kindOfStop returns Restart if the clients are sure to be back within the next broker's grace.
func (r *run) kindOfStop(how deploy.Action) history.FaultKind {
	// Of fewer than three brokers, none can take over and tell the clients so.
	late := len(r.Brokers) < 3 && how == deploy.PowerOff || r.standby != nil
	for _, other := range r.stopped {
		// With a majority down, a client may be waiting on a silent member when a leader is back.
		late = late || how == deploy.PowerOff || other == deploy.PowerOff
	}
	if late {
		return history.Outage
	}
	return history.Restart
}

// followLeader records each change in who leads a cluster.
func (r *run) followLeader() {
	for i, led := range r.leading {
		b := r.Brokers[i]
		r.leading[i] = b.Running() && b.Server.Leading()
		if r.leading[i] == led {
			continue
		}
		// Clients are sure to be back within the grace only if nothing else is wrong.
		kind := history.Restart
		if r.history.Disturbed(history.Span{Begin: r.trial.Latest(), End: history.Never}) && slices.ContainsFunc(r.history.Faults, hinders) {
			kind = history.Outage
		}
		fault := r.record(kind, 0, history.BrokerHost)
		if r.leading[i] {
			r.broker, fault.Begin, r.leaderlessSince = b, min(r.leaderlessSince, fault.Begin), history.Never
		} else if !slices.Contains(r.leading, true) {
			r.leaderlessSince = fault.Begin
		}
	}
}

func hinders(f history.Fault) bool { return f.Kind != history.Restart && f.Kind != history.Kill }
