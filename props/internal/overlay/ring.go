package overlay

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// RingSuite runs traffic tests while nodes join, leave and fail, and then
// examines the ring that is left.
var RingSuite = suite.New(suite.Definition[Plan]{Name: "ring", Draw: drawRing, Check: Plan.Check, Run: runRing})

// run is one plan in progress.
type run struct {
	*deploy.Deployment
	plan     Plan
	trial    *suite.Trial
	operator *actor
	// nodes are those that are running and have not been told to leave, and
	// started counts all that there have been.
	nodes   []*actor
	started int
	// waiting counts the commands and departures that have yet to return.
	waiting int
	// faulty says that there has been a fault, and doubtful that there has been
	// one after which a node that is given up for lost may still be running.
	faulty, doubtful  bool
	calmAt, heldUntil time.Duration

	// ended is the number of traffic tests that have been declared over for good.
	ended, outcomes uint32
	// stable, once set, is the ring as it is at the end.
	stable *stableRing
	// onHop, if set, judges each hop by what the run has come to.
	onHop func(hop)
}

// actor is a client and its host.
type actor struct {
	*deploy.Client
	node *deploy.Node
}

func runRing(plan Plan, trial *suite.Trial) *guarantee.Violation {
	r, watcher, config := &run{plan: plan, trial: trial}, newWatcher(trial), deploy.DefaultConfig()
	watcher.onHop, watcher.onOutcome, config.World.Observe = r.hop, r.outcome, watcher.observe
	r.start(config)
	for i := range plan.Steps {
		r.Run(plan.Steps[i].Wait.Duration())
		r.perform(&plan.Steps[i])
	}
	r.Run(max(0, r.calmAt-r.Now()))
	r.await("a command or a departure")
	if r.faulty {
		r.Run(history.Bound(r.terms()))
	}
	r.examine()
	return nil
}

// start starts the broker and the first nodes, and sets the ring up.
func (r *run) start(config deploy.Config) {
	p := r.plan
	config.World.Seed, config.World.Lag, config.Link.Delay = uint64(p.Seed), p.Lag.Duration(), p.Delay.Duration()
	config.Server.Live.Mode, config.Server.Live.Terms.Secured, config.Server.Disk = message.Overlay, p.Guarded, p.Disk
	config.Client.RelayBytes = cmp.Or(p.RelayBytes, config.Client.RelayBytes)
	config.Shrink(p.Shrink)
	r.Deployment = r.trial.Deploy(config)
	for range p.Nodes + 2 {
		r.startNode()
	}
	r.operator = r.startClient("operator", "")
	r.ask(ring.Setup, 0)
}

func (r *run) terms() wire.Terms { return r.Config.Server.Live.Terms }

func (r *run) startClient(name, listen string) *actor {
	node, config := r.AddNode(name), r.Config.Client
	config.Name, config.Listen = name, listen
	return &actor{r.NewClient(config).Start(node), node}
}

func (r *run) startNode() {
	r.started++
	a := r.startClient(fmt.Sprint("n", r.started), "")
	a.Do(func() { a.Call(client.Call{Op: client.OpJoin}, nil) })
	r.nodes = append(r.nodes, a)
}

// call makes a call that await waits for. Its result goes to done, unless that is nil.
func (r *run) call(a *actor, call client.Call, done func(client.Result)) {
	r.waiting++
	a.Do(func() {
		a.Call(call, func(result client.Result) {
			r.waiting--
			if done != nil {
				done(result)
			}
		})
	})
}

func (r *run) command(command ring.Command, done func(client.Result)) {
	r.call(r.operator, client.Call{Op: client.OpRing, Ring: command}, done)
}

// await runs until everything asked for has returned.
func (r *run) await(what string) {
	limit := 4 * history.Bound(r.terms())
	if !r.RunUntil(limit, func() bool { return r.waiting == 0 }) {
		r.trial.Failf(Termination, r.operator.Name(), "%s had not ended %v after the last fault", what, limit)
	}
}

// ask puts a command to the registry of a ring with no fault.
func (r *run) ask(verb ring.Verb, number int) (outcome *ring.Outcome) {
	r.command(ring.Command{Verb: verb, Number: uint64(number)}, func(result client.Result) {
		if result.Err != nil {
			r.trial.Failf(Termination, r.operator.Name(), "the registry refused a command: %v", result.Err)
		}
		outcome = result.Outcome
	})
	r.await("a command")
	return outcome
}

func (r *run) perform(s *Step) {
	switch s.Do {
	case Setup:
		r.command(ring.Command{Verb: ring.Setup, Number: uint64(s.Number)}, nil)
	case Start:
		r.command(ring.Command{Verb: ring.Start, Number: uint64(s.Number + 1), Window: r.plan.Window}, func(result client.Result) {
			// A test is refused while another runs.
			if result.Err == nil && !r.faulty {
				r.checkBalance(result.Outcome, s.Number+1)
			}
		})
	case Join:
		r.startNode()
	case Stray:
		r.stray()
	case Leave, deploy.Crash, deploy.PowerOff:
		r.end(s)
	default:
		r.disturb(s)
	}
}

func (r *run) stray() {
	r.started++
	a := r.startClient(fmt.Sprintf("stray%d", r.started), "tcp://127.0.0.1:0")
	r.call(a, client.Call{Op: client.OpJoin}, func(result client.Result) {
		if result.Err == nil {
			r.trial.Failf(Tables, a.Name(), "a node was let in at an address that is not its own")
		}
	})
}

func (r *run) end(s *Step) {
	if len(r.nodes) <= 2 {
		return
	}
	index := s.Node % len(r.nodes)
	a := r.nodes[index]
	r.nodes = slices.Delete(r.nodes, index, index+1)
	if s.Do == Leave {
		r.call(a, client.Call{Op: client.OpClose}, nil)
	} else {
		r.faulty = true
		a.node.Stop(s.Do)
	}
}

func (r *run) disturb(s *Step) {
	fault, lasts := deploy.Fault{Do: s.Do, Node: r.nodes[s.Node%len(r.nodes)].node}, s.For.Duration()
	if peer := r.nodes[s.Peer%len(r.nodes)].node; peer != fault.Node {
		fault.Peer = peer
	}
	// TCP's back-off may double a hold, and so may a second hold that follows too soon.
	const longestHold = 400 * time.Millisecond
	if s.Do != Hold {
		r.faulty, r.doubtful, r.calmAt = true, true, max(r.calmAt, r.Now()+lasts)
		r.Inject(fault, lasts)
	} else if fault.Peer != nil && r.Now() >= r.heldUntil {
		fault.Do, lasts = deploy.Block, min(lasts, longestHold)
		r.heldUntil, r.calmAt = r.Now()+4*longestHold, max(r.calmAt, r.Now()+3*lasts)
		r.Inject(fault, lasts)
	}
}

func (r *run) checkBalance(outcome *ring.Outcome, count int) {
	if total := outcome.Total(); !total.Balanced() || r.stable != nil && total.Acknowledged != total.Sent {
		r.trial.Failf(Balance, r.operator.Name(), "with no fault, a test's totals were %+v", total)
	}
	for _, row := range outcome.Rows {
		// A node that joined during the test sends nothing, and one that left may stop short.
		if sent := row.Counts.Sent; row.State == ring.Lost || sent != 0 && sent != uint64(count) && row.State != ring.Left {
			r.trial.Failf(Balance, r.operator.Name(), "with no fault, node %s was %s and had sent %d of %d", row.Node, row.State, sent, count)
		}
	}
}

// outcome sees the registry declare that a test is over.
func (r *run) outcome(outcome *ring.Outcome) {
	if outcome.Waves == 0 {
		return
	}
	r.outcomes++
	if r.doubtful && slices.ContainsFunc(outcome.Rows, func(row ring.Row) bool { return row.State == ring.Lost || row.State == ring.Left }) {
		r.ended = 0
	} else {
		r.ended = r.outcomes
	}
}

func (r *run) hop(h hop) {
	// A batch that was in flight shows when it is passed on or acknowledged.
	if h.Type.IsTraffic() && uint32(h.Targets[0].Number) == r.ended {
		r.trial.Failf(Termination, h.sender.Name(), "node %s sent a packet of a test that had been declared over", h.from)
	}
	if r.onHop != nil {
		r.onHop(h)
	}
}
