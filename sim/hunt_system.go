package sim

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"time"

	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

const (
	defaultTrouble = 10 * time.Second
	longestFault   = 8 * time.Second
	// huntCalm exceeds the time that Tandem has to recover.
	huntCalm = 30 * time.Second
)

var huntFaults = []deploy.Action{
	deploy.Reset, deploy.HalfOpen, deploy.Partition, deploy.Block, deploy.Refuse,
	deploy.SlowConnect, deploy.Pause, deploy.Drift, deploy.Crash, deploy.PowerOff,
}

// System is one run: a broker, the user's clients, and the network between them.
type System struct {
	options    HuntOptions
	deployment *deploy.Deployment
	// chaos draws the faults, and random the user's numbers. They are apart so that
	// a change to the user's code leaves a seed's faults as they were.
	chaos, random *rand.Rand
	nodes         []*deploy.Node // The first is the broker's.
	checks        []func() error
	failure       Failure
}

func newSystem(seed uint64, options HuntOptions) *System {
	s := &System{options: options, chaos: rand.New(rand.NewPCG(seed, 0)), random: rand.New(rand.NewPCG(seed, 1)), failure: Failure{Seed: seed}}
	modes := options.Modes
	for mode := Mode(0); len(options.Modes) == 0 && mode.Valid(); mode++ {
		modes = append(modes, mode)
	}
	s.failure.Mode = modes[s.chaos.IntN(len(modes))]
	return s
}

// Now returns the time since the run began.
func (s *System) Now() time.Duration { return s.deployment.Now() }

// Rand returns random numbers that follow from the seed.
func (s *System) Rand() *rand.Rand { return s.random }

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
	s.startBroker()
	setup(s)
	trouble := cmp.Or(max(s.options.Trouble, 0), defaultTrouble)
	for range s.chaos.IntN(8) {
		s.deployment.At(time.Duration(s.chaos.Int64N(int64(trouble))), s.injectFault)
	}
	s.deployment.RunUntil(trouble+longestFault+huntCalm, s.failed)
	for _, check := range s.checks {
		if !s.failed() {
			s.Fail(check())
		}
	}
}

func (s *System) startBroker() {
	config := deploy.DefaultConfig()
	config.Seeds, config.Server.Live.Mode = s.chaos, s.failure.Mode
	config.Link = world.Link{Delay: time.Millisecond, Jitter: 500 * time.Microsecond}
	config.World = world.Config{Seed: s.failure.Seed, Lag: time.Millisecond, Observe: func(record world.Record) {
		if record.Kind == world.Fault {
			s.failure.Faults = append(s.failure.Faults, fmt.Sprintf("%9.3fs  %s", record.At.Seconds(), record.Text))
		}
	}}
	s.deployment = deploy.Start(config)
	s.nodes = []*deploy.Node{&s.deployment.Brokers[0].Node}
}

// injectFault draws one fault and begins it.
func (s *System) injectFault() {
	fault := deploy.Fault{Node: s.nodes[s.chaos.IntN(len(s.nodes))]}
	lasts := time.Duration(s.chaos.Int64N(int64(longestFault))) >> s.chaos.IntN(6)
	if !fault.Node.Running() {
		return
	}
	fault.Do, fault.Delay = huntFaults[s.chaos.IntN(len(huntFaults))], lasts/2
	if fault.Do == deploy.Drift {
		fault.PartsPerMillion = s.chaos.IntN(100_000) - 50_000
	}
	if (fault.Do == deploy.Crash || fault.Do == deploy.PowerOff) && !s.options.CrashClients {
		fault.Node = s.nodes[0]
	}
	if fault.Node.Running() {
		s.deployment.Inject(fault, lasts)
	}
}
