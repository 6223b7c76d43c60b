package overlay

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/ring"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/world"
)

// RingSuite runs traffic tests while nodes join, leave and fail, and then
// examines the ring that is left.
var RingSuite = suite.New(suite.Definition[Plan]{Name: "ring", Draw: drawRing, Check: Plan.Check, Run: runRing})

// run is one plan in progress.
type run struct {
	site
	trial    *suite.Trial
	operator *actor
	// waiting counts the commands and departures that have yet to return.
	waiting int
	// faulty says that there has been a fault, and doubtful that there has been
	// one after which a node that is given up for lost may still be running.
	faulty, doubtful  bool
	calmAt, heldUntil time.Duration

	// ended is the number of traffic tests that have been declared over for good.
	ended, outcomes uint32
	// still, once set, is the ring as it is at the end.
	still *stillRing
}

func runRing(plan Plan, trial *suite.Trial) *guarantee.Violation {
	r, watcher := &run{site: site{plan: plan}, trial: trial}, newWatcher(trial)
	watcher.onHop, watcher.onOutcome = r.hop, r.outcome
	r.world = trial.World(world.Config{Seed: uint64(plan.Seed), Lag: micros(plan.Lag), Observe: watcher.observe})
	r.startBroker()
	for range plan.Nodes + 2 {
		r.startNode()
	}
	r.operator = r.startClient("operator", "")
	r.ask(ring.Setup, 0)
	for i := range plan.Steps {
		r.world.Run(micros(plan.Steps[i].Wait))
		r.perform(&plan.Steps[i])
	}
	r.world.Run(max(0, r.calmAt-r.world.Now()))
	r.await("a command or a departure")
	if r.faulty {
		r.world.Run(history.Bound(r.terms))
	}
	r.examine()
	return nil
}

// await runs until everything asked for has returned.
func (r *run) await(what string) {
	limit := 4 * history.Bound(r.terms)
	if !r.world.RunUntil(limit, func() bool { return r.waiting == 0 }) {
		r.trial.Failf(Termination, r.operator.Name(), "%s had not ended %v after the last fault", what, limit)
	}
}

func (r *run) returned(client.Result) { r.waiting-- }

// ask puts a command to the registry of a ring with no fault.
func (r *run) ask(verb ring.Verb, number int) (outcome *ring.Outcome) {
	r.waiting++
	r.operator.command(ring.Command{Verb: verb, Number: uint64(number)}, func(result client.Result) {
		if r.waiting--; result.Err != nil {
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
		r.waiting++
		r.operator.command(ring.Command{Verb: ring.Setup, Number: uint64(s.Number)}, r.returned)
	case Start:
		r.waiting++
		r.operator.command(ring.Command{Verb: ring.Start, Number: uint64(s.Number + 1), Window: r.plan.Window}, func(result client.Result) {
			// It is refused while another runs.
			if r.waiting--; result.Err == nil && !r.faulty {
				r.checkBalance(result.Outcome, s.Number+1)
			}
		})
	case Join:
		r.startNode()
	case Stray:
		r.stray()
	case Leave, Crash, PowerOff:
		r.end(s)
	default:
		r.disturb(s)
	}
}

func (r *run) stray() {
	r.started++
	r.waiting++
	a := r.startClient(fmt.Sprintf("stray%d", r.started), "tcp://127.0.0.1:0")
	a.call(client.Call{Op: client.OpJoin}, func(result client.Result) {
		if r.waiting--; result.Err == nil {
			r.trial.Failf(Tables, a.Name(), "a node was let in at an address that is not its own")
		}
	})
}

func (r *run) end(s *Step) {
	if len(r.nodes) <= 2 {
		return
	}
	a := r.take(s.Node % len(r.nodes))
	switch r.faulty = r.faulty || s.Do != Leave; s.Do {
	case Crash:
		a.Crash()
	case PowerOff:
		a.Host().PowerOff()
	default:
		r.waiting++
		a.call(client.Call{Op: client.OpClose}, func(client.Result) {
			r.waiting--
			a.Exit()
		})
	}
}

func (r *run) disturb(s *Step) {
	a, lasts := r.nodes[s.Node%len(r.nodes)], micros(s.For)
	peer := r.nodes[s.Peer%len(r.nodes)].Host()
	if peer == a.Host() {
		peer = nil
	}
	switch s.Do {
	case Hold:
		// TCP's back-off may double it, and so may a second that followed too soon.
		const longest = 400 * time.Millisecond
		if lasts = min(lasts, longest); peer != nil && r.world.Now() >= r.heldUntil {
			r.heldUntil = r.world.Now() + 4*longest
			r.calmAt = max(r.calmAt, r.world.Now()+3*lasts)
			r.world.After(lasts, r.world.Block(a.Host(), peer))
		}
		return
	case Reset:
		a.Host().Reset(peer)
	case Partition:
		r.world.After(lasts, r.world.Partition(a.Host(), peer))
	default:
		r.world.After(lasts, a.Pause())
	}
	r.faulty, r.doubtful, r.calmAt = true, true, max(r.calmAt, r.world.Now()+lasts)
}

func (r *run) checkBalance(outcome *ring.Outcome, count int) {
	if total := outcome.Total(); !total.Balanced() {
		r.trial.Failf(Balance, r.operator.Name(), "with no fault, a test's totals were %+v", total)
	}
	for _, row := range outcome.Rows {
		// One that joined in mid-run sends nothing, and one that left may stop short.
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
	if r.still != nil {
		r.still.hop(h)
	}
}
