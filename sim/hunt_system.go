package sim

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"time"

	"example.com/tandem/impl/schema"
	"example.com/tandem/model/machine"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/internal/bubble"
	"example.com/tandem/sim/world"
)

const (
	defaultTrouble = 10 * time.Second
	longestFault   = 8 * time.Second
	// huntCalm exceeds the time that Tandem has to recover.
	huntCalm = 30 * time.Second
	// exitTime lets goroutines that are asleep at the end of a run wake up and exit.
	exitTime = time.Minute
)

// epoch is what time.Now returns as a run begins. The broker's clock agrees.
var epoch = time.Unix(0, int64(deploy.Epoch))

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
	scheduler     *bubble.Scheduler
	incarnations  []*incarnation

	mutex    sync.Mutex // guards the rest, which the programs' goroutines reach
	launches []func()   // of the programs that Run has been given since the last event
	checks   []func() error
	failure  Failure
	over     bool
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
func (s *System) Now() time.Duration {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.over {
		return s.deployment.Now()
	}
	return time.Since(epoch)
}

// Rand returns random numbers that follow from the seed. It is for one goroutine at a time.
func (s *System) Rand() *rand.Rand { return s.random }

// Finally adds a check, to be made once the faults are over and all is calm.
func (s *System) Finally(check func() error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.checks = append(s.checks, check)
}

// Fail ends the run as a failure, unless err is nil. Any goroutine may call it.
func (s *System) Fail(err error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !s.over {
		s.failure.Err = cmp.Or(s.failure.Err, err)
	}
}

func (s *System) failed() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.failure.Err != nil
}

// failAtPanic takes what recover has returned.
func (s *System) failAtPanic(cause any) {
	if cause != nil {
		s.Fail(fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
	}
}

// addNode adds a host, and calls launch for each of its incarnations.
func (s *System) addNode(name string, launch func(*deploy.Node)) {
	if slices.ContainsFunc(s.nodes, func(n *deploy.Node) bool { return n.Host.Name() == name }) {
		s.Fail(fmt.Errorf("the name %q is taken", name))
		return
	}
	node := s.deployment.AddNode(name)
	node.Launch = func() { launch(node) }
	s.nodes = append(s.nodes, node)
	node.Launch()
}

// replay makes the run, and returns its failure or nil.
func (s *System) replay(t *testing.T, setup func(*System)) *Failure {
	stuck := bubble.Run(t, s.failure.Seed, func(scheduler *bubble.Scheduler) {
		s.scheduler = scheduler
		defer s.endPrograms()
		s.run(setup)
	})
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.failure.Err = cmp.Or(s.failure.Err, stuck)
	if s.failure.Err == nil {
		return nil
	}
	return &s.failure
}

func (s *System) run(setup func(*System)) {
	defer func() { s.failAtPanic(recover()) }()
	time.Sleep(time.Until(epoch))
	s.startBroker()
	setup(s)
	trouble := cmp.Or(max(s.options.Trouble, 0), defaultTrouble)
	for range s.chaos.IntN(8) {
		s.deployment.At(time.Duration(s.chaos.Int64N(int64(trouble))), s.injectFault)
	}
	s.runUntil(trouble + longestFault + huntCalm)
	for _, check := range s.checks {
		if !s.failed() {
			s.Fail(check())
		}
	}
}

// runUntil alternates between the programs' goroutines and the world's events, and keeps
// the world's clock at the time that the goroutines see.
func (s *System) runUntil(end time.Duration) {
	d := s.deployment
	for s.servePrograms(); d.Now() < end && !s.failed(); s.servePrograms() {
		s.scheduler.Sleep(min(d.Next(), end) - s.Now())
		before := d.Events()
		d.RunUntil(s.Now()-d.Now(), func() bool { return d.Events() > before })
	}
}

// servePrograms lets the programs do all that they can without time passing.
func (s *System) servePrograms() {
	for _, in := range s.incarnations {
		in.dieIfCrashed()
	}
	s.Fail(s.scheduler.Serve())
	s.mutex.Lock()
	launches := s.launches
	s.launches = nil
	s.mutex.Unlock()
	for _, launch := range launches {
		launch()
	}
}

// endPrograms makes the programs' goroutines exit. Nothing that they do from now on counts.
func (s *System) endPrograms() {
	s.mutex.Lock()
	s.over = true
	s.mutex.Unlock()
	for _, in := range s.incarnations {
		in.cancel()
	}
	_ = s.scheduler.Serve() // The run's result is settled.
	time.Sleep(exitTime)
	for _, in := range s.incarnations {
		in.unregister()
	}
}

func (s *System) startBroker() {
	config := deploy.DefaultConfig()
	config.Seeds, config.Server.Live.Mode = s.chaos, s.failure.Mode
	config.Link = world.Link{Delay: time.Millisecond, Jitter: 500 * time.Microsecond}
	config.World = world.Config{Seed: s.failure.Seed, Lag: time.Millisecond, Observe: func(record world.Record) {
		if record.Kind == world.Fault {
			s.mutex.Lock()
			defer s.mutex.Unlock()
			s.failure.Faults = append(s.failure.Faults, fmt.Sprintf("%9.3fs  %s", record.At.Seconds(), record.Text))
		}
	}}
	config.Check = new(schema.Checker).Answer
	s.deployment = deploy.Start(config)
	s.deployment.OnPost = func(*world.Process, machine.Effect) {
		s.Fail(errors.New("a push queue has a message to post, and the simulation has no HTTP endpoints"))
	}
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
		if len(s.incarnations) > 0 {
			// All programs share time.Now, by which deadlines hold only within the drift that they allow for.
			fault.PartsPerMillion /= 100
		}
	}
	if (fault.Do == deploy.Crash || fault.Do == deploy.PowerOff) && !s.options.CrashClients {
		fault.Node = s.nodes[0]
	}
	if fault.Node.Running() {
		s.deployment.Inject(fault, lasts)
	}
}
