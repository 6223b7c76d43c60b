package live

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/model/access"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// Suite runs plans against a single broker, in routing and direct mode.
var Suite = suite.New(suite.Definition[Plan]{
	Name: "live", Check: Plan.Check,
	Draw: func(t *rapid.T) Plan { return Draw(t, message.Routing, message.Direct) },
	Run: func(plan Plan, trial *suite.Trial) *guarantee.Violation {
		return Run(plan, trial, deploy.DefaultConfig())
	},
})

// run is one plan in progress.
type run struct {
	*deploy.Deployment
	plan    Plan
	trial   *suite.Trial
	history *history.History

	// broker is the one that plans and histories call "the broker". In a cluster
	// it is the latest leader, and each change of leader is recorded as a restart.
	broker *deploy.Broker
	// standby is the host that a single broker can move to, if the plan moves it.
	standby *world.Host
	// stopped holds the fault that stopped each broker whose restart is still to come.
	stopped map[*deploy.Broker]deploy.Action
	// leading says which members led at their last step, and leaderlessSince
	// since when none has.
	leading         []bool
	leaderlessSince history.Time

	nodes map[int]*node
	apps  []*app
	// calm says that the faults have stopped.
	calm           bool
	largestPayload int
}

// node is a client's host and its latest incarnation.
type node struct {
	*deploy.Node
	app                 *app
	incarnations, moves int
}

// awaitLimit is how long a step waits for the one before it to return.
const awaitLimit = 3 * time.Second

// Run runs a plan and its calm phase on a deployment, and returns the first
// violation or nil. The plan's own settings override those in config.
func Run(plan Plan, trial *suite.Trial, config deploy.Config) *guarantee.Violation {
	r := &run{plan: plan, trial: trial, nodes: map[int]*node{}, stopped: map[*deploy.Broker]deploy.Action{}}
	r.start(config)
	returned := new(true)
	for i := range plan.Steps {
		step := &plan.Steps[i]
		if step.Await {
			r.RunUntil(awaitLimit, func() bool { return *returned })
		}
		r.Run(step.Wait.Duration())
		returned = r.perform(step)
	}
	r.endFaults()
	r.probe()
	r.history.End = trial.Now()
	r.checkNothingIsLeft()
	return guarantee.Check(r.history, trial.Tally)
}

func (r *run) start(config deploy.Config) {
	r.plan.Network.apply(&config)
	r.plan.Settings.apply(&config)
	r.plan.Security.Apply(&config)
	r.plan.Marks.apply(&config)
	config.Members = r.plan.Brokers
	config.World.Seed, config.Server.Live.Mode, config.Server.Disk = uint64(r.plan.Seed), r.plan.Mode, r.plan.Disk
	config.ClockSkew, config.World.AfterStep = time.Hour, r.checkInvariants
	r.history = &history.History{Mode: r.plan.Mode, Terms: config.Server.Live.Terms, FewMarks: r.plan.Settings.Marks > 0}
	r.history.Terms.Secured, r.history.CatchUpBytes = config.Server.Live.Access != nil, config.Client.UplinkBytes
	r.Deployment = r.trial.Deploy(config)
	r.broker = r.Brokers[0]
	if config.Members > 0 {
		r.leading = make([]bool, len(r.Brokers))
		r.RunUntil(time.Minute, func() bool { return r.broker.Server.Serving() })
		r.history.Faults = nil // The first election is no fault.
	} else if slices.ContainsFunc(r.plan.Steps, func(s Step) bool { return s.Move && s.Node == 0 }) {
		r.standby = r.AddHost("standby", config.Link)
		r.Config.Client.Brokers = append(r.Config.Client.Brokers, r.standby.Address(deploy.PortNumber(machine.Native)))
	}
}

// Apply gives a deployment the rules.
func (s Security) Apply(config *deploy.Config) {
	if s == Open {
		return
	}
	scope := access.Scope{Allow: []topic.Filter{access.Everything}}
	if s == Restricted {
		scope.Deny = []topic.Filter{{Pattern: "never/used"}}
	}
	// The members of a cluster must be admins.
	grant := access.Grant{Publish: scope, Subscribe: scope, Admin: access.Scope{Allow: []topic.Filter{access.Everything}}}
	config.User, config.Server.Live.Access = "user", &access.Policy{Others: grant}
}

func (n Network) apply(config *deploy.Config) {
	if n.BufferBytes > 0 && n.BufferBytes < narrowBuffer {
		// A window so small moves little in a round trip, so round trips have to be short.
		const share = 20
		n.BufferBytes, n.Delay, n.Jitter, n.Lag = max(n.BufferBytes, leastBuffer), n.Delay/share, n.Jitter/share, n.Lag/share
	}
	config.Link = world.Link{Delay: n.Delay.Duration(), Jitter: min(n.Jitter, n.Delay).Duration()}
	config.World.BufferBytes, config.World.Split, config.World.Lag = n.BufferBytes, float64(n.SplitPercent)/100, n.Lag.Duration()
}

func (s Settings) apply(config *deploy.Config) {
	b, c := &config.Server.Live, &config.Client
	b.Terms.Lease = max(cmp.Or(s.Lease.Duration(), b.Terms.Lease), 3*b.Terms.Heartbeat)
	// The resume time is far beyond the length of a run, unless the plan says otherwise.
	b.Terms.Resume = max(cmp.Or(s.Resume.Duration(), time.Hour), time.Millisecond)
	b.Terms.Topics, b.MembersPerFilter = cmp.Or(s.Topics, b.Terms.Topics), cmp.Or(s.Members, b.MembersPerFilter)
	b.Terms.PayloadBytes = cmp.Or(s.PayloadBytes, b.Terms.PayloadBytes)
	b.Terms.Subscriptions, b.Terms.Filters = cmp.Or(s.Subscriptions, b.Terms.Subscriptions), cmp.Or(s.Filters, b.Terms.Filters)
	b.UplinkBytes, c.UplinkBytes = cmp.Or(s.UplinkBytes, b.UplinkBytes), max(2, cmp.Or(s.UplinkBytes, c.UplinkBytes))
	b.Marks, c.Marks = cmp.Or(s.Marks, b.Marks), cmp.Or(s.Marks, c.Marks)
	// This pause between dials leaves time for a handshake within the broker's grace.
	c.Redial, c.BatchBytes = 250*time.Millisecond, cmp.Or(s.BatchBytes, c.BatchBytes)
	config.Shrink(s.Shrink)
	if s.FixedPort {
		c.Listen = "tcp://0.0.0.0:7000"
	}
}

// perform starts a step, and returns a flag that is set when it has returned.
// A client that is not running is started first.
func (r *run) perform(step *Step) (returned *bool) {
	if slices.Contains(faults, step.Do) {
		r.inject(step)
		return new(true)
	}
	n := r.node(max(step.Node, 1))
	if !n.running() {
		r.startApp(max(step.Node, 1))
	}
	a, returned := n.app, new(false)
	a.Do(func() { a.perform(step, func() { *returned = true }) })
	return returned
}

func (r *run) node(number int) *node {
	if r.nodes[number] == nil {
		r.nodes[number] = &node{Node: r.AddNode(fmt.Sprint("c", number))}
	}
	return r.nodes[number]
}

func (n *node) running() bool { return n.app != nil && n.app.Running() }

// endFaults waits for the last fault to end, and gives the system T to recover.
func (r *run) endFaults() {
	last := r.Now()
	for _, f := range r.history.Faults {
		last = max(last, f.End)
	}
	r.Run(last - r.Now() + time.Microsecond)
	r.calm = true
	r.HealAll()
	r.history.Calm = r.trial.Now()
	r.trial.Notef("", "the faults have stopped")
	for _, a := range r.apps {
		a.Do(a.wakeReaders)
	}
	r.Run(history.Bound(r.history.Terms) + time.Millisecond)
}

// probe has every live client use all that it used before, and lets the last
// messages arrive.
func (r *run) probe() {
	r.trial.Notef("", "the time for recovery is up")
	waiting := 0
	for _, a := range r.apps {
		if !a.Running() || a.closing {
			continue
		}
		steps := []Step{{Do: Lookup, Filters: filters[:1]}}
		for _, name := range a.topics {
			steps = append(steps, Step{Do: Publish, Topic: name})
		}
		waiting++
		a.Do(func() { a.performInTurn(append(steps, Step{Do: Flush}), func() { waiting-- }) })
	}
	r.RunUntil(2*history.Bound(r.history.Terms), func() bool { return waiting == 0 })
	const quiet = 300 * time.Millisecond
	// A system that never settles is left to the checkers, which will say why.
	limit := r.Now() + history.Bound(r.history.Terms)
	for before := history.Time(-1); before != r.trial.Latest() && r.Now() < limit; {
		before = r.trial.Latest()
		r.Run(quiet)
	}
}
