package live

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/world"
)

// Suite runs plans in routing and direct mode.
var Suite = suite.New(suite.Definition[Plan]{
	Name:  "live",
	Draw:  func(t *rapid.T) Plan { return Draw(t, message.Routing, message.Direct) },
	Check: Plan.Check,
	Run: func(plan Plan, trial *suite.Trial) *guarantee.Violation {
		return guarantee.Check(Run(plan, trial, Hooks{}))
	},
})

// Hooks let another suite run these workloads its own way. All are optional.
type Hooks struct {
	// Members, if set, is the size of a cluster that takes the broker's place.
	Members int
	// BrokerConfig and ClientConfig may change each new process's settings.
	BrokerConfig func(*broker.Config)
	ClientConfig func(node int, config *client.Config)
	// Program may change what a process is about to run: give it an identity,
	// add a service to its machine, take its effects. Node 0 is the broker.
	Program func(node int, program *world.Program)
	// Started is given each process once it runs.
	Started func(node int, process *world.Process)
	// Observe and AfterStep are as in world.Config.
	Observe   func(world.Record)
	AfterStep func(*world.Process)
	// Recovered is called T after the faults have stopped.
	Recovered func(*world.World)
}

// run is one plan in progress.
type run struct {
	plan    Plan
	hooks   Hooks
	trial   *suite.Trial
	world   *world.World
	history *history.History
	clock   history.Time

	link    world.Link
	nodes   map[int]*node
	broker  brokerNode
	apps    []*app
	calm    bool
	largest int // of all payloads so far
}

// node is a client's place, where one process runs after another.
type node struct {
	host        *world.Host
	app         *app
	runs, moves int
}

// awaitLimit is how long a step waits for the one before it to return.
const awaitLimit = 3 * time.Second

// Run runs a plan and its calm phase, checks invariants, and returns the history.
func Run(plan Plan, trial *suite.Trial, hooks Hooks) *history.History {
	r := &run{plan: plan, hooks: hooks, trial: trial, nodes: map[int]*node{}}
	r.history = &history.History{Mode: plan.Mode, Terms: plan.Settings.terms(), FewMarks: plan.Settings.Marks > 0}
	r.broker.mode = plan.Mode
	r.buildWorld()
	r.startBroker()
	returned := new(true)
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if step.Await {
			r.world.RunUntil(awaitLimit, func() bool { return *returned })
		}
		r.world.Run(step.Wait.duration())
		returned = r.perform(step)
	}
	r.endFaults()
	r.probe()
	r.history.End = r.now()
	r.checkNothingIsLeft()
	return r.history
}

func (s Settings) terms() wire.Terms {
	terms := wire.DefaultTerms()
	terms.Lease = max(s.Lease.or(terms.Lease), 3*terms.Heartbeat)
	// Far beyond the length of a run, unless the plan says otherwise.
	terms.Resume = max(s.Resume.or(time.Hour), time.Millisecond)
	terms.Topics = cmp.Or(s.Topics, terms.Topics)
	return terms
}

func (r *run) buildWorld() {
	n := r.plan.Network
	if n.BufferBytes > 0 && n.BufferBytes < narrowBuffer {
		// A window so small moves little in a round trip, so that has to be short.
		const share = 20
		n.BufferBytes, n.Delay, n.Jitter, n.Lag = max(n.BufferBytes, leastBuffer), n.Delay/share, n.Jitter/share, n.Lag/share
	}
	r.link = world.Link{Delay: n.Delay.duration(), Jitter: min(n.Jitter, n.Delay).duration()}
	r.world = r.trial.World(world.Config{
		Seed: uint64(r.plan.Seed), BufferBytes: n.BufferBytes, Split: float64(n.SplitPercent) / 100, Lag: n.Lag.duration(),
		Observe: r.hooks.Observe, AfterStep: r.checkInvariants,
	})
	r.broker.hosts = []*world.Host{r.world.AddHost(history.BrokerHost, r.link)}
	if slices.ContainsFunc(r.plan.Steps, func(s Step) bool { return s.Move && s.Node == 0 }) {
		r.broker.hosts = append(r.broker.hosts, r.world.AddHost("standby", r.link))
	}
}

// now returns the true time, but never the same twice, so that the history
// keeps the order of things that happen in one instant.
func (r *run) now() history.Time {
	r.clock = max(r.clock+1, r.world.Now())
	return r.clock
}

// perform starts a step, and returns a flag that is set when it has returned.
func (r *run) perform(step *Step) (returned *bool) {
	if slices.Contains(faults, step.Do) {
		r.inject(step)
		return new(true)
	}
	returned = new(false)
	a := r.running(max(step.Node, 1))
	a.process.Do(func() { a.perform(step, func() { *returned = true }) })
	return returned
}

func (r *run) node(number int) *node {
	if r.nodes[number] == nil {
		r.nodes[number] = &node{host: r.world.AddHost(fmt.Sprintf("c%d", number), r.link)}
	}
	return r.nodes[number]
}

// running returns the node's client, which it starts if there is none.
func (r *run) running(number int) *app {
	n := r.node(number)
	if n.app == nil || !n.app.alive() {
		n.runs++
		n.app = r.startApp(number, n)
		r.apps = append(r.apps, n.app)
	}
	return n.app
}

// endFaults lets the faults run their course and gives the system T to recover.
func (r *run) endFaults() {
	last := r.world.Now()
	for _, f := range r.history.Faults {
		last = max(last, f.End)
	}
	r.world.Run(last - r.world.Now() + time.Microsecond)
	r.calm = true
	r.world.Calm()
	r.history.Calm = r.now()
	r.trial.Notef("", "the faults have stopped")
	for _, a := range r.apps {
		a.process.Do(a.hurry)
	}
	r.world.Run(history.Bound(r.history.Terms) + time.Millisecond)
	if r.hooks.Recovered != nil {
		r.hooks.Recovered(r.world)
	}
}

// probe has every live client use all that it used before, and lets the last
// messages arrive.
func (r *run) probe() {
	r.trial.Notef("", "the time for recovery is up")
	waiting := 0
	for _, a := range r.apps {
		if !a.alive() || a.closing {
			continue
		}
		steps := []Step{{Do: Lookup, Filters: filters[:1]}}
		for _, name := range a.topics {
			steps = append(steps, Step{Do: Publish, Topic: name})
		}
		waiting++
		a.process.Do(func() { a.performInTurn(append(steps, Step{Do: Flush}), func() { waiting-- }) })
	}
	r.world.RunUntil(2*history.Bound(r.history.Terms), func() bool { return waiting == 0 })
	const quiet = 300 * time.Millisecond
	// A system that never settles is left to the checkers, which will say why.
	limit := r.world.Now() + history.Bound(r.history.Terms)
	for before := history.Time(-1); before != r.clock && r.world.Now() < limit; {
		before = r.clock
		r.world.Run(quiet)
	}
}
