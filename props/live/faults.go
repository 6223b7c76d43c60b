package live

import (
	"cmp"
	"fmt"
	"time"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/server"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/world"
)

const brokerPort = 5555

// brokerNode is the broker's place. It has a second host if it is to move.
type brokerNode struct {
	hosts    []*world.Host
	current  int
	mode     message.Mode
	process  *world.Process
	stopping bool

	// members is nil for a single broker, and leaderless is since when none has led.
	members    []*member
	leaderless history.Time
}

func (r *run) newBroker(member *cluster.Config) *server.Server {
	s, config := r.plan.Settings, server.DefaultConfig()
	config.Seed, config.Live.Mode, config.Live.Terms = r.world.Rand().Uint64(), r.broker.mode, r.history.Terms
	config.Live.UplinkBytes, config.Live.Marks = cmp.Or(s.UplinkBytes, config.Live.UplinkBytes), cmp.Or(s.Marks, config.Live.Marks)
	config.Live.MembersPerFilter = cmp.Or(s.Members, config.Live.MembersPerFilter)
	if r.hooks.BrokerConfig != nil {
		r.hooks.BrokerConfig(&config.Live)
	}
	config.Cluster, config.Disk = member, member != nil
	model, err := server.New(config)
	if err != nil {
		panic(err)
	}
	return model
}

func (r *run) startBroker() {
	if r.hooks.Members > 0 {
		r.startCluster()
		return
	}
	b := &r.broker
	b.process, b.stopping = r.start(0, b.hosts[b.current], world.Program{Machine: r.newBroker(nil), Name: history.BrokerHost}), false
	listen(b.process)
}

func listen(process *world.Process) {
	if _, err := process.Listen(fmt.Sprintf("tcp://0.0.0.0:%d", brokerPort), machine.Native); err != nil {
		panic(err)
	}
}

func (r *run) start(node int, host *world.Host, program world.Program) *world.Process {
	program.ClockOffset = time.Duration(r.world.Rand().Int64N(int64(time.Hour)))
	if r.hooks.Program != nil {
		r.hooks.Program(node, &program)
	}
	process := host.Start(program)
	if r.hooks.Started != nil {
		r.hooks.Started(node, process)
	}
	return process
}

// locate returns a node's host, its name in the history, and its live process.
func (r *run) locate(number int) (*world.Host, string, *world.Process) {
	if b := &r.broker; number == 0 && b.process.Alive() {
		return b.hosts[b.current], history.BrokerHost, b.process
	} else if number == 0 {
		return b.hosts[b.current], history.BrokerHost, nil
	}
	n := r.node(number)
	if n.app == nil || !n.app.alive() {
		return n.host, n.host.Name(), nil
	}
	return n.host, n.host.Name(), n.app.process
}

func (r *run) record(kind history.FaultKind, lasts time.Duration, hosts ...string) {
	now := r.now()
	r.history.Faults = append(r.history.Faults, history.Fault{Span: history.Span{Begin: now, End: now + lasts}, Kind: kind, Hosts: hosts})
}

func (r *run) inject(step *Step) {
	host, name, process := r.locate(step.Node)
	lasts := step.For.duration()
	var mend func()
	switch step.Do {
	case Reset, HalfOpen, Partition, Block:
		r.cut(step, host, name)
	case Refuse:
		mend = host.Refuse()
	case SlowConnect:
		delay := time.Duration(step.Amount) * 8 * time.Millisecond
		r.world.After(lasts, host.SlowConnect(delay))
		r.record(history.Disturbance, lasts+delay, name)
	case BadLink:
		r.trial.Notef("", "the link of %s turns slow and lossy", name)
		host.SetLink(world.Link{Delay: time.Duration(step.Amount) * time.Millisecond / 2, Loss: float64(step.Amount%4) / 10})
		mend = func() { host.SetLink(r.link) }
	case Pause:
		if process != nil {
			mend = process.Pause()
		}
	case Drift:
		if process != nil {
			mend = process.Drift((step.Amount - 500) * 100)
		}
	case Shutdown:
		r.stopBroker(step)
	default:
		r.kill(step, process)
	}
	if mend != nil {
		r.world.After(lasts, mend)
		r.record(history.Disturbance, lasts, name)
	}
}

// cut is for the faults between two hosts, or between one and all others.
func (r *run) cut(step *Step, host *world.Host, name string) {
	peer, peerName, _ := r.locate(step.Peer)
	hosts, lasts := []string{name, peerName}, step.For.duration()
	if peer == host {
		peer, hosts = nil, hosts[:1]
	}
	switch step.Do {
	case Reset:
		host.Reset(peer)
		r.record(history.Reset, 0, hosts...)
	case HalfOpen:
		host.HalfOpen(peer)
		r.record(history.Disturbance, 0, hosts...)
	case Partition:
		r.world.After(lasts, r.world.Partition(host, peer))
		kind := history.Partition
		if len(r.broker.hosts) > 1 {
			kind = history.Disturbance // the broker may move out of it
		}
		r.record(kind, lasts, hosts...)
	default:
		if step.Amount%2 == 1 {
			host, peer = peer, host
		}
		r.world.After(lasts, r.world.Block(host, peer))
		r.record(history.Disturbance, lasts, hosts...)
	}
}

func (r *run) kill(step *Step, process *world.Process) {
	if step.Node == 0 {
		r.stopBroker(step)
		return
	}
	if process == nil {
		return
	}
	n := r.node(step.Node)
	end(step.Do, process)
	r.record(history.Kill, 0, n.host.Name())
	n.app.ended(r.clock)
	if step.Move {
		n.moves++
		n.host = r.world.AddHost(fmt.Sprintf("c%d-%d", step.Node, n.moves), r.link)
	}
}

func end(how Action, process *world.Process) {
	if how == PowerOff {
		process.Host().PowerOff()
	} else {
		process.Crash()
	}
}

// stopBroker ends the broker's run, and starts the next when the step's time is up.
func (r *run) stopBroker(step *Step) {
	b, lasts := &r.broker, step.For.duration()
	if b.members != nil {
		r.stopMember(step)
		return
	}
	if b.stopping {
		return
	}
	process, kind := b.process, history.Restart
	if b.stopping = true; step.Do == Shutdown {
		draining := r.history.Terms.Reach + time.Second
		process.Do(func() { process.Machine().(*server.Server).Shutdown(process.Now()) })
		r.world.After(draining, process.Crash)
		lasts += draining
	} else {
		end(step.Do, process)
	}
	if step.Do == PowerOff || len(b.hosts) > 1 {
		kind = history.Outage
	}
	r.record(kind, lasts, history.BrokerHost)
	r.world.After(lasts, func() {
		if step.Move {
			b.current = (b.current + 1) % len(b.hosts)
		}
		if step.Switch && b.mode <= message.Direct {
			b.mode, r.history.Mode = message.Direct-b.mode, history.Mixed
		}
		r.startBroker()
	})
}
