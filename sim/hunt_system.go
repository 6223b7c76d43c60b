package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/server"
	"example.com/tandem/sim/world"
)

const (
	defaultTrouble = 10 * time.Second
	longestFault   = 8 * time.Second
	// huntCalm exceeds the time that Tandem has to recover.
	huntCalm   = 30 * time.Second
	huntBroker = "tcp://broker:5555"
)

var huntLink = world.Link{Delay: time.Millisecond, Jitter: 500 * time.Microsecond}

// System is one run: a broker, the user's clients, and the network between them.
type System struct {
	options HuntOptions
	world   *world.World
	// chaos is apart from the user's random numbers, so that a change to their
	// code leaves a seed's faults as they were.
	chaos   *rand.Rand
	nodes   []*node // the broker's first
	checks  []func() error
	failure Failure
}

// node is a host, and how to start its program.
type node struct {
	host    *world.Host
	process *world.Process
	start   func() *world.Process
}

func newSystem(seed uint64, options HuntOptions) *System {
	s := &System{options: options, chaos: rand.New(rand.NewPCG(seed, 0)), failure: Failure{Seed: seed}}
	s.world = world.New(world.Config{Seed: seed, Lag: time.Millisecond, Observe: func(record world.Record) {
		if record.Kind == world.Fault {
			s.failure.Faults = append(s.failure.Faults, fmt.Sprintf("%9.3fs  %s", record.At.Seconds(), record.Text))
		}
	}})
	modes := options.Modes
	for mode := Mode(0); len(options.Modes) == 0 && mode.Valid(); mode++ {
		modes = append(modes, mode)
	}
	s.failure.Mode = modes[s.chaos.IntN(len(modes))]
	return s
}

// Now returns the time since the run began.
func (s *System) Now() time.Duration { return s.world.Now() }

// Rand returns random numbers that follow from the seed.
func (s *System) Rand() *rand.Rand { return s.world.Rand() }

// Finally adds a check, to be made once the faults are over and all is calm.
func (s *System) Finally(check func() error) { s.checks = append(s.checks, check) }

// Fail ends the run as a failure, unless err is nil.
func (s *System) Fail(err error) { s.failure.Err = cmp.Or(s.failure.Err, err) }

func (s *System) failed() bool { return s.failure.Err != nil }

func (s *System) run(setup func(*System)) {
	defer func() {
		if cause := recover(); cause != nil {
			s.Fail(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	s.add("broker", s.startBroker)
	setup(s)
	trouble := cmp.Or(max(s.options.Trouble, 0), defaultTrouble)
	for range s.chaos.IntN(8) {
		s.world.At(time.Duration(s.chaos.Int64N(int64(trouble))), s.strike)
	}
	s.world.RunUntil(trouble+longestFault+huntCalm, s.failed)
	for _, check := range s.checks {
		if !s.failed() {
			s.Fail(check())
		}
	}
}

func (s *System) add(name string, start func(*world.Host) *world.Process) {
	if slices.ContainsFunc(s.nodes, func(n *node) bool { return n.host.Name() == name }) {
		s.Fail(fmt.Errorf("the name %q is taken", name))
		return
	}
	n := &node{host: s.world.AddHost(name, huntLink)}
	n.start = func() *world.Process { return start(n.host) }
	s.nodes, n.process = append(s.nodes, n), n.start()
}

func (s *System) startBroker(host *world.Host) *world.Process {
	config := server.DefaultConfig()
	config.Seed, config.Live.Mode = s.chaos.Uint64(), s.failure.Mode
	model, err := server.New(config)
	if err != nil {
		panic(err)
	}
	process := host.Start(world.Program{Machine: model})
	if _, err := process.Listen(huntBroker, machine.Native); err != nil {
		panic(err)
	}
	return process
}

// strike draws one fault and begins it.
func (s *System) strike() {
	victim, w := s.nodes[s.chaos.IntN(len(s.nodes))], s.world
	lasts := time.Duration(s.chaos.Int64N(int64(longestFault))) >> s.chaos.IntN(6)
	if !victim.process.Alive() {
		return
	}
	faults := []func(){
		func() { victim.host.Reset(nil) },
		func() { victim.host.HalfOpen(nil) },
		func() { w.After(lasts, w.Partition(victim.host, nil)) },
		func() { w.After(lasts, w.Block(victim.host, nil)) },
		func() { w.After(lasts, victim.host.Refuse()) },
		func() { w.After(lasts, victim.host.SlowConnect(lasts/2)) },
		func() { w.After(lasts, victim.process.Pause()) },
		func() { w.After(lasts, victim.process.Drift(s.chaos.IntN(100_000)-50_000)) },
		func() { s.restart(victim, lasts, false) },
		func() { s.restart(victim, lasts, true) },
	}
	faults[s.chaos.IntN(len(faults))]()
}

func (s *System) restart(victim *node, after time.Duration, silently bool) {
	if !s.options.CrashClients {
		victim = s.nodes[0]
	}
	switch {
	case !victim.process.Alive():
		return
	case silently:
		victim.host.PowerOff()
	default:
		victim.process.Crash()
	}
	s.world.After(after, func() { victim.process = victim.start() })
}
