package durability

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/impl/schema"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// Suite runs plans against a single broker.
var Suite = suite.New(suite.Definition[Plan]{
	Name: "durable", Draw: Draw, Check: Plan.Check,
	Run: func(plan Plan, trial *suite.Trial) *guarantee.Violation {
		r := Start(plan, trial, deploy.DefaultConfig())
		r.Play()
		r.awaitEmptyDisk()
		return Check(r.History())
	},
})

const (
	clients = 3
	// recoveryLimit is how long the system gets, with no faults, to finish a stage.
	recoveryLimit = 2 * time.Minute
	// collectionLimit is how long a broker may take to give back the space of empty queues.
	collectionLimit = 30 * time.Second
)

// Workload is one plan in progress.
type Workload struct {
	*deploy.Deployment
	plan  Plan
	trial *suite.Trial

	referee *reference.Referee
	// witnesses follow the latest incarnations of the brokers.
	witnesses []witness
	sent      []*sent
	taken     map[*reference.Handout]*taken
	// leases has the last delivery of each message that was under an exactly-once lease.
	leases       map[reference.Lease]*taken
	refusals     []refusal
	subscribers  []*subscriber
	disturbances []disturbance

	// nodes are the clients' hosts. The last is the admin's, which no fault touches.
	nodes []*deploy.Node
	// apps holds every incarnation of a client, and latest the last on each node.
	apps   []*app
	latest [clients + 1]*app
	// calmAt is when the last fault ends, and calm says that it has.
	calmAt time.Duration
	calm   bool
	// heldUntil is when TCP, whose waits double, has sent all that a cut held up.
	// Until then even a dead client's publish may still arrive.
	heldUntil time.Duration
}

type witness struct {
	*reference.Witness
	process *world.Process
}

// Start starts a deployment and creates the plan's queues in it. The plan's own
// settings override those in config.
func Start(plan Plan, trial *suite.Trial, config deploy.Config) *Workload {
	if len(plan.Queues) == 0 {
		plan.Queues = []Queue{{}}
	}
	config.World.Seed, config.World.Split, config.World.Lag = uint64(plan.Seed), float64(plan.SplitPercent)/100, plan.Lag.Duration()
	config.Link = world.Link{Delay: plan.Delay.Duration(), Jitter: plan.Delay.Duration() / 2}
	config.Server.Live.Mode, config.SyncTime, config.ClockSkew = plan.Mode, plan.Sync.Duration(), maxSpan.Duration()+1
	config.Shrink(plan.Shrink)
	config.Check = new(schema.Checker).Answer
	terms := &config.Server.Live.Terms
	if plan.MaxPayload > 0 {
		terms.PayloadBytes = max(int(plan.MaxPayload), leastPayloadLimit)
	}
	if policy := plan.policy(); policy != nil {
		config.Server.Live.Access = policy
	}
	r := &Workload{plan: plan, trial: trial, referee: reference.New(trial), taken: map[*reference.Handout]*taken{}, leases: map[reference.Lease]*taken{}}
	r.referee.Policy = config.Server.Live.Access
	others := config.World.AfterStep
	config.World.AfterStep = func(p *world.Process) {
		r.afterStep(p)
		if others != nil {
			others(p)
		}
	}
	r.Deployment = trial.Deploy(config)
	r.witnesses = make([]witness, len(r.Brokers))
	r.OnPost, r.OnOutage = r.takePush, r.noteDeaths
	for i := range clients {
		r.nodes = append(r.nodes, r.AddNode(fmt.Sprint("c", i)))
	}
	r.nodes = append(r.nodes, r.AddNode("admin"))
	r.createQueues()
	return r
}

// afterStep gives each incarnation of a broker a witness, and tells it of every step.
func (r *Workload) afterStep(p *world.Process) {
	for i := range r.witnesses {
		b, w := r.Brokers[i], &r.witnesses[i]
		if b.Process != p {
			continue
		}
		if w.process != p {
			*w = witness{r.referee.Watch(p.Name(), b.Server.Queues()), p}
		}
		w.AfterStep(b.Server.Deadline() > b.Server.Queues().Now)
	}
}

func (r *Workload) noteDeaths() {
	for _, w := range r.witnesses {
		if w.process != nil && !w.process.Alive() {
			w.Stopped()
		}
	}
}

// Play runs the plan's steps, and then drains the queues.
func (r *Workload) Play() {
	for i := range r.plan.Steps {
		step := &r.plan.Steps[i]
		r.Run(step.Wait.Duration())
		switch node := int(step.Node) % clients; {
		case slices.Contains(faults, step.Do):
			r.inject(step)
		case step.Do == Idle:
			r.Run(step.For.Duration())
		case step.Do == Status:
			r.checkStatus(node, int(step.More))
		case step.Do == Subscribe:
			admin := r.running(clients)
			admin.Do(func() { admin.subscribe(step) })
		default:
			a := r.running(node)
			a.Do(func() { a.perform(step) })
		}
	}
	r.endFaults()
	r.drain()
}

func (r *Workload) checkStatus(node, rows int) {
	for _, w := range r.witnesses {
		if w.process != nil && w.process.Alive() {
			w.CheckStatus(r.Config.Server.Live.Access.User(userOf(node)), rows+1)
		}
	}
}

// History ends the run, and returns its messages, for Check.
func (r *Workload) History() *History {
	h := &History{End: r.trial.Now(), simulated: r}
	for _, m := range r.sent {
		h.Messages = append(h.Messages, &m.Message)
	}
	return h
}

// awaitEmptyDisk gives the leader time to collect the bodies that have no reference left.
func (r *Workload) awaitEmptyDisk() {
	left := func() machine.Changes {
		return r.Brokers[0].Disk.Contents([]byte(ledger.CatalogEnd), []byte(ledger.End))
	}
	if !r.RunUntil(collectionLimit, func() bool { return len(left()) == 0 }) {
		pair, _ := new(left()).Next()
		r.trial.Failf(reference.SpaceReturned, "", "every queue is empty, and the disk still has the key %q", pair.Key)
	}
}

// running returns a node's client, which it starts if there is none.
func (r *Workload) running(node int) *app {
	if a := r.latest[node]; a == nil || !a.Running() || a.closing {
		r.latest[node] = r.startApp(node)
	}
	return r.latest[node]
}

func (r *Workload) await(what string, done func() bool) {
	if !r.RunUntil(recoveryLimit, done) {
		r.trial.Failf(guarantee.Recovers, "", "with no fault for %v, %s", recoveryLimit, what)
	}
}

// ask makes a call as the admin, again and again until it is confirmed.
func (r *Workload) ask(request durable.Manage) (answer *durable.Managed) {
	admin := r.running(clients)
	var try func()
	try = func() {
		admin.manage(request, &Step{}, func(managed *durable.Managed, err error) {
			switch {
			case err == nil:
				answer = managed
			case errors.Is(err, durable.ErrNotFound): // The queue has deleted itself.
				answer = &durable.Managed{}
			default:
				admin.After(100*time.Millisecond, try)
			}
		})
	}
	admin.Do(try)
	r.await("the broker has not answered the admin", func() bool { return answer != nil })
	return answer
}

func (r *Workload) createQueues() {
	for i, q := range r.plan.Queues {
		q.Exclusive, q.Unnamed = false, false
		r.ask(durable.Manage{Operation: durable.CreateQueue, Queue: q.config(queueName(i), i)})
	}
}

// endFaults waits for the last fault to end, and then has every client finish
// its calls and give back what it holds.
func (r *Workload) endFaults() {
	const lastSteps = 50 * time.Millisecond
	r.Run(max(r.calmAt-r.Now(), 0) + lastSteps)
	r.HealAll()
	r.calm = true
	r.trial.Notef("", "the faults have stopped")
	for _, a := range r.latest[:clients] {
		if a != nil && a.Alive() {
			a.Do(func() { a.close(&Step{}) })
		}
	}
	r.await("a client's calls have not all returned", func() bool {
		return !slices.ContainsFunc(r.apps, func(a *app) bool { return a.Running() && a != r.latest[clients] })
	})
}

// drain acks everything in every queue, dead letters included, and purges what is kept.
func (r *Workload) drain() {
	admin, attached := r.running(clients), map[string]bool{}
	for began := max(r.Now(), r.heldUntil); ; r.Run(200 * time.Millisecond) {
		var left int64
		for _, info := range r.ask(durable.Manage{Operation: durable.ListQueues}).Queues {
			name := info.Config.Name
			left += info.Messages
			if info.Messages > 0 && !attached[name] && info.Config.PushEndpoint == "" {
				attached[name] = true
				admin.Do(func() { admin.consume(name, &Step{More: 3, Concurrency: 3}, func() { delete(attached, name) }) })
			}
		}
		if left == 0 && r.Now() > r.heldUntil {
			break
		}
		if r.Now()-began > recoveryLimit {
			r.trial.Failf(guarantee.Recovers, "", "with no fault for %v, %d messages are counted and not delivered", recoveryLimit, left)
		}
	}
	for _, info := range r.ask(durable.Manage{Operation: durable.ListQueues}).Queues {
		if info.Config.KeepAcked {
			r.ask(durable.Manage{Operation: durable.PurgeQueue, Name: info.Config.Name})
		}
	}
	r.checkStatus(clients, maxQueues)
	r.awaitSubscribers()
	admin.Do(func() { admin.close(&Step{}) })
	r.await("the admin's acks have not returned", func() bool { return !admin.Running() })
}
