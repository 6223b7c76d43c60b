package sim

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"example.com/tandem/impl/driver"
	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// Run runs a program that is written for the real client, on a host of its own, whose
// name must be new. The program gives address to client.Connect, and may then use all of that
// package. It may start goroutines, and its contexts, timers and sleeps keep the simulated time.
// Run returns at once, and may be called by a program.
//
// An error from the program fails the run. Clients that it leaves open go on working.
//
// When the host crashes or the run is over, ctx ends, and each goroutine exits where it next
// uses the client, running only its deferred calls. After a crash, program is called again.
//
// A goroutine must not hold a sync.Mutex that another wants while it calls the client or sleeps,
// since time cannot pass meanwhile. That fails the run. A channel can be such a lock.
func (s *System) Run(name string, program func(ctx context.Context, address string) error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.launches = append(s.launches, func() {
		s.deployment.Config.SyncTime = programSyncTime
		s.addNode(name, func(node *deploy.Node) { s.launch(node, program) })
	})
	s.scheduler.Wake()
}

// programSyncTime gives faults the time to strike between a write and its sync.
const programSyncTime = 5 * time.Millisecond

// incarnation is one life of a program that Run was given. It is the driver.Simulator
// at the program's address.
type incarnation struct {
	system *System
	node   *deploy.Node
	// ctx ends when the incarnation dies.
	ctx        context.Context
	cancel     context.CancelFunc
	unregister func()
	// open has a process for each client that has not closed. Faults strike the last.
	open []*world.Process
}

func (s *System) launch(node *deploy.Node, program func(context.Context, string) error) {
	in := &incarnation{system: s, node: node}
	in.ctx, in.cancel = context.WithCancel(context.Background())
	address, unregister := driver.Register(in)
	in.unregister = unregister
	s.incarnations = append(s.incarnations, in)
	in.Go(func() {
		if err := program(in.ctx, address); err != nil && !in.dead() {
			s.Fail(fmt.Errorf("%s: %w", node.Host.Name(), err))
		}
	})
	s.Fail(s.scheduler.Serve())
}

func (in *incarnation) dead() bool { return in.ctx.Err() != nil }

// dieIfCrashed ends the whole program if a fault has killed one of its clients.
func (in *incarnation) dieIfCrashed() {
	if slices.ContainsFunc(in.open, func(p *world.Process) bool { return !p.Alive() }) {
		for _, p := range in.open {
			p.Crash()
		}
		in.open = nil
		in.cancel()
	}
}

// enter returns when the calling goroutine may use the simulation, which is not while p, if
// there is one, is paused. If the program has died, the goroutine exits.
func (in *incarnation) enter(p *world.Process) {
	if !in.dead() {
		in.system.scheduler.Enter(func() bool { return in.dead() || p == nil || !p.Paused() })
	}
	if in.dead() {
		runtime.Goexit()
	}
}

// Go runs work on a goroutine whose panic fails the run.
func (in *incarnation) Go(work func()) {
	go func() {
		defer func() {
			if cause := recover(); !in.dead() {
				in.system.failAtPanic(cause)
			}
		}()
		work()
	}()
}

// Configure implements driver.Simulator.
func (in *incarnation) Configure(config *client.Config) {
	in.enter(nil)
	d := in.system.deployment
	config.Seed, config.Brokers = d.Rand().Uint64(), slices.Clone(d.Config.Client.Brokers)
	config.Listen, config.Advertise = "", ""
}

// Start implements driver.Simulator.
func (in *incarnation) Start(m machine.Machine, notify func(uint64)) driver.Driver {
	in.enter(nil)
	p := in.system.deployment.StartProcess(in.node, world.Program{Machine: notifying{m, notify}})
	in.open = append(in.open, p)
	return &processDriver{in, p}
}

// notifying carries out a machine's Notify effects at once, as a driver must. The world would do so later.
type notifying struct {
	machine.Machine
	notify func(token uint64)
}

func (n notifying) PollEffect() (machine.Effect, bool) {
	for {
		effect, ok := n.Machine.PollEffect()
		if !ok || effect.Kind != machine.Notify {
			return effect, ok
		}
		n.notify(effect.Token)
	}
}

// processDriver is the driver.Driver of one client. Having the scheduler's turn is holding its lock.
type processDriver struct {
	*incarnation
	process *world.Process
}

func (d *processDriver) Lock() machine.Time {
	d.enter(d.process)
	return d.Now()
}

func (d *processDriver) LockStale() machine.Time { return d.Lock() }

func (d *processDriver) Now() machine.Time { return d.process.Now() }

func (d *processDriver) Wall(machine.Time) int64 { return time.Now().UnixNano() }

func (d *processDriver) Unlock() {
	d.process.Drain()
	// The process of a client that has closed drains nothing, but its calls must still return.
	for more := !d.process.Alive(); more; {
		_, more = d.process.Machine().PollEffect()
	}
}

func (d *processDriver) Wait(ready, stop <-chan struct{}) {
	select {
	case <-ready:
	case <-stop:
	case <-d.ctx.Done():
	}
	d.enter(d.process)
}

func (d *processDriver) Close() {
	d.enter(d.process)
	d.process.Exit()
	d.open = slices.DeleteFunc(d.open, func(p *world.Process) bool { return p == d.process })
	d.node.Process = nil
	if len(d.open) > 0 {
		d.node.Process = d.open[len(d.open)-1]
	}
}
