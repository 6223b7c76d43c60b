package live

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/server"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/disk"
	"example.com/tandem/sim/world"
)

// With Hooks.Members, "the broker" of plans and histories is whichever member
// leads, and each change of leader goes down as one of its restarts.

// member is one broker of a cluster.
type member struct {
	host    *world.Host
	disk    disk.Disk
	process *world.Process
	model   *server.Server
	// leading is as of its last step, and stopping says that a restart is due.
	leading, stopping bool
	// silent says that it stopped with no word to those who dial it.
	silent bool
}

// MemberConfig returns the settings of one of count members, on hosts b0 and up.
func MemberConfig(index, count int) cluster.Config {
	config := cluster.DefaultConfig()
	for i := range count {
		config.Members = append(config.Members, cluster.Member{Name: fmt.Sprint("b", i), Address: fmt.Sprintf("tcp://b%d:%d", i, brokerPort)})
	}
	config.Name = config.Members[index].Name
	return config
}

func (r *run) startCluster() {
	b := &r.broker
	b.hosts = nil
	for i := range r.hooks.Members {
		b.hosts = append(b.hosts, r.world.AddHost(fmt.Sprint("b", i), r.link))
		b.members = append(b.members, &member{host: b.hosts[i]})
	}
	for i := range b.members {
		r.startMember(i, true)
	}
	b.process = b.members[0].process
	r.world.RunUntil(time.Minute, func() bool { return b.members[b.current].model.Serving() })
	r.history.Faults = nil
}

func (r *run) startMember(index int, first bool) {
	m, config := r.broker.members[index], MemberConfig(index, r.hooks.Members)
	m.stopping, config.Bootstrap = false, first
	m.model = r.newBroker(&config)
	var process *world.Process
	process = r.start(0, m.host, world.Program{Machine: m.model, Effect: func(effect machine.Effect) {
		if effect.Kind == machine.Disk {
			m.disk.Submit(effect.Disk)
			r.world.After(0, func() { process.Do(func() { process.Handle(m.disk.Step(r.world.Rand())) }) })
		}
	}})
	m.process = process
	listen(process)
}

// followLeader runs after every step.
func (r *run) followLeader() {
	b := &r.broker
	for i, m := range b.members {
		leading := m.process != nil && m.process.Alive() && m.model.Leading()
		if leading == m.leading {
			continue
		}
		if m.leading = leading; leading {
			b.current, b.process = i, m.process
		}
		// Clients are sure to be back within the grace only if nothing else is wrong.
		kind := history.Restart
		if r.history.Disturbed(history.Span{Begin: r.clock, End: history.Never}) && slices.ContainsFunc(r.history.Faults, hinders) {
			kind = history.Outage
		}
		r.record(kind, 0, history.BrokerHost)
		if leading {
			r.history.Faults[len(r.history.Faults)-1].Begin = min(b.leaderless, r.clock)
			b.leaderless = history.Never
		} else if !slices.ContainsFunc(b.members, func(m *member) bool { return m.leading }) {
			b.leaderless = r.clock
		}
	}
}

func hinders(f history.Fault) bool { return f.Kind != history.Restart && f.Kind != history.Kill }

// stopMember ends the leader's run, and starts its next when the step's time is up.
func (r *run) stopMember(step *Step) {
	index, lasts := r.broker.current, step.For.duration()
	m := r.broker.members[index]
	if m.stopping {
		return
	}
	process, kind := m.process, history.Restart
	m.silent = step.Do == PowerOff
	// With a majority down, a client may be waiting on a silent member when a leader is back.
	if slices.ContainsFunc(r.broker.members, func(other *member) bool { return other.stopping && (other.silent || m.silent) }) {
		kind = history.Outage
	}
	if m.stopping = true; step.Do == Shutdown {
		draining := r.history.Terms.Reach + time.Second
		process.Do(func() { m.model.Shutdown(process.Now()) })
		r.world.After(draining, process.Crash)
		lasts += draining
	} else {
		end(step.Do, process)
	}
	r.record(kind, lasts, history.BrokerHost)
	r.followLeader()
	r.world.After(lasts, func() {
		m.disk.PowerLoss(r.world.Rand())
		r.startMember(index, false)
	})
}
