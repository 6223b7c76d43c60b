package durability

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/server"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/world"
)

// Suite runs plans against a single broker.
var Suite = suite.New(suite.Definition[Plan]{
	Name: "durable", Draw: Draw, Check: Plan.Check,
	Run: func(plan Plan, trial *suite.Trial) *guarantee.Violation { return Check(Run(plan, trial, Hooks{})) },
})

// Hooks let another suite put other brokers under these workloads and checkers.
type Hooks struct {
	// Brokers is how many there are. Zero is one.
	Brokers int
	// Configure adjusts the settings of a broker that is about to start.
	Configure func(*Server, *server.Config)
	// Started is called once the queues exist, and Drained once they are empty.
	Started, Drained func(*world.World, []*Server)
}

const (
	clients     = 3
	ackDeadline = time.Second
	// patience is how long the system gets, with no faults, to finish a stage.
	patience = 2 * time.Minute
)

// run is one plan in progress.
type run struct {
	plan    Plan
	hooks   Hooks
	trial   *suite.Trial
	world   *world.World
	history *History
	clock   history.Time

	servers []*Server
	hosts   []*world.Host
	apps    []*app // by host; the last is the admin's, which no fault touches
	started int
	// named numbers the clients, since the checkers tell them apart by name.
	named int
	// calmAt is when the last fault ends.
	calmAt time.Duration
	calm   bool
	// heldUntil is when TCP, whose waits double, has sent all that a cut held up.
	// Until then even a dead client's publish may still arrive.
	heldUntil time.Duration
}

// Run runs a plan, drains the queues, and returns the history.
func Run(plan Plan, trial *suite.Trial, hooks Hooks) *History {
	if len(plan.Queues) == 0 {
		plan.Queues = []Queue{{}}
	}
	r := &run{plan: plan, hooks: hooks, trial: trial, history: &History{Queues: plan.Queues, NoAck: map[int]bool{}}}
	r.build()
	r.createQueues()
	if hooks.Started != nil {
		hooks.Started(r.world, r.servers)
	}
	for i := range plan.Steps {
		step := &plan.Steps[i]
		r.world.Run(step.Wait.duration())
		if slices.Contains(faults, step.Do) {
			r.inject(step)
			continue
		}
		a := r.running(int(step.Node) % clients)
		a.process.Do(func() { a.perform(step) })
	}
	r.endFaults()
	r.drain()
	if hooks.Drained != nil {
		hooks.Drained(r.world, r.servers)
	} else {
		r.awaitEmptyDisk()
	}
	r.history.End = r.now()
	return r.history
}

// awaitEmptyDisk lets the last deletion land: nobody waits for that of a
// transient message.
func (r *run) awaitEmptyDisk() {
	left := func() machine.Changes {
		return r.servers[0].Disk.Contents([]byte(ledger.CatalogEnd), []byte(ledger.End))
	}
	if !r.world.RunUntil(time.Second, func() bool { return len(left()) == 0 }) {
		pair, _ := new(left()).Next()
		r.trial.Failf(SpaceReturned, "", "every queue is empty, and the disk still has the key %q", pair.Key)
	}
}

func (r *run) build() {
	r.world = r.trial.World(world.Config{Seed: uint64(r.plan.Seed), Split: float64(r.plan.SplitPercent) / 100, Lag: r.plan.Lag.duration()})
	link := world.Link{Delay: r.plan.Delay.duration(), Jitter: r.plan.Delay.duration() / 2}
	for i := range max(r.hooks.Brokers, 1) {
		r.servers = append(r.servers, &Server{run: r, Index: i, Host: r.world.AddHost(fmt.Sprint("b", i), link)})
	}
	for _, server := range r.servers {
		server.Start()
	}
	for i := range clients {
		r.hosts = append(r.hosts, r.world.AddHost(fmt.Sprint("c", i), link))
	}
	r.hosts = append(r.hosts, r.world.AddHost("admin", link))
	r.apps = make([]*app, len(r.hosts))
}

// now returns the true time, but never the same twice.
func (r *run) now() history.Time {
	r.clock = max(r.clock+1, r.world.Now())
	return r.clock
}

func (r *run) upTo(limit Micros) time.Duration {
	return time.Duration(r.world.Rand().Int64N(int64(limit.duration()) + 1))
}

// running returns a host's client, which it starts if there is none.
func (r *run) running(node int) *app {
	if a := r.apps[node]; a == nil || !a.process.Alive() || a.closing {
		r.apps[node] = r.startApp(r.hosts[node])
	}
	return r.apps[node]
}

func (r *run) await(what string, done func() bool) {
	if !r.world.RunUntil(patience, done) {
		r.trial.Failf(guarantee.Recovers, "", "with no fault for %v, %s", patience, what)
	}
}

// ask makes a call as the admin, again and again until it is confirmed.
func (r *run) ask(request durable.Manage) (answer *durable.Managed) {
	admin := r.running(clients)
	var try func()
	try = func() {
		admin.manage(request, func(managed *durable.Managed, err error) {
			if err == nil {
				answer = managed
			} else {
				admin.process.After(100*time.Millisecond, try)
			}
		})
	}
	admin.process.Do(try)
	r.await("the broker has not answered the admin", func() bool { return answer != nil })
	return answer
}

func (r *run) createQueues() {
	for i, q := range r.plan.Queues {
		config := durable.QueueConfig{
			Name: queueName(i), Bindings: []durable.Binding{{Filter: topic.Filter{Pattern: queueName(i)}}, {Filter: topic.Filter{Pattern: "all"}}},
			AckDeadline: ackDeadline, MinBackoff: 5 * time.Millisecond, MaxBackoff: 200 * time.Millisecond,
			ExactlyOnce: q.ExactlyOnce, MaxAttempts: int(q.MaxAttempts), MaxMessages: int64(q.MaxMessages),
			DropOldest: q.DropOldest, Retention: q.Retention.duration(),
		}
		if q.Push {
			config.PushEndpoint = "http://endpoint/"
		}
		r.ask(durable.Manage{Operation: durable.CreateQueue, Queue: config})
	}
}

// endFaults lets the faults run their course, and then has every client finish
// its calls and give back what it holds.
func (r *run) endFaults() {
	const lastSteps = 50 * time.Millisecond
	r.world.Run(max(r.calmAt-r.world.Now(), 0) + lastSteps)
	r.world.Calm()
	r.calm = true
	r.trial.Notef("", "the faults have stopped")
	for _, a := range r.apps[:clients] {
		if a != nil && a.process.Alive() {
			a.process.Do(a.close)
		}
	}
	r.await("a client's calls have not all returned", func() bool { return r.started == 1 })
}

// drain acks everything in every queue, dead letters included.
func (r *run) drain() {
	admin, attached := r.running(clients), map[string]bool{}
	for began := max(r.world.Now(), r.heldUntil); ; r.world.Run(200 * time.Millisecond) {
		var left int64
		for _, info := range r.ask(durable.Manage{Operation: durable.ListQueues}).Queues {
			name := info.Config.Name
			if left += info.Messages; info.Messages > 0 && !attached[name] && info.Config.PushEndpoint == "" {
				attached[name] = true
				admin.process.Do(func() { admin.consume(name, &Step{More: 3, Hands: 3}, func() { delete(attached, name) }) })
			}
		}
		if left == 0 && r.world.Now() > r.heldUntil {
			break
		}
		if r.world.Now()-began > patience {
			r.trial.Failf(guarantee.Recovers, "", "with no fault for %v, %d messages are counted and not delivered", patience, left)
		}
	}
	admin.process.Do(admin.close)
	r.await("the admin's acks have not returned", func() bool { return r.started == 0 })
}
