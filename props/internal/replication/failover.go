package replication

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/props/durability"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// FailoverSuite strikes a leader once, under a steady load, and holds the cluster to the
// times in its manual. The other suites allow far longer, since their faults overlap.
var FailoverSuite = suite.New(suite.Definition[failover]{Name: "failover", Draw: drawFailover, Check: failover.check, Run: runFailover})

// FailsOverInTime says that a lost leader stops serving, and is replaced, as soon as promised.
const FailsOverInTime = "fails-over-in-time"

type failover struct {
	Seed uint32        `json:"seed,omitempty"`
	Do   deploy.Action `json:"do"`
	Five bool          `json:"five,omitempty"`
	// Freeze, for a leader that is cut off, is how long it is paused too.
	Freeze suite.Micros `json:"freeze_us,omitempty"`
}

var leaderFaults = []deploy.Action{Kill, deploy.PowerOff, deploy.Pause, deploy.Isolate, deploy.Shutdown}

// The links are slow enough that candidates often collide.
const (
	failoverDelay, failoverSync = 5 * suite.Millisecond, 10 * suite.Millisecond
	// exchange is the longest that a request and its synced answer take.
	exchange = (8*failoverDelay + 2*failoverSync)
)

func (f failover) check() error {
	if f.Freeze != 0 && f.Do != deploy.Isolate {
		return errors.New("only a leader that is cut off can freeze as well")
	}
	return cmp.Or(suite.Known(f.Do, leaderFaults), suite.Within("freeze_us", f.Freeze, suite.Second))
}

func drawSeed(t *rapid.T) (seed uint32) {
	for _, part := range rapid.SliceOfN(rapid.Uint32(), 8, 8).Draw(t, "seed") {
		seed = seed*0x9e3779b1 + part
	}
	return seed
}

func drawFailover(t *rapid.T) failover {
	seed := drawSeed(t)
	d := suite.Dice(rand.New(rand.NewPCG(uint64(seed), 0)).IntN)
	f := failover{Seed: seed, Do: suite.Pick(d, leaderFaults...), Five: d.OneIn(5)}
	if f.Do == deploy.Isolate {
		f.Freeze = d.UpTo(0, suite.Second)
	}
	return f
}

// steadyWorkload publishes ten times a second.
func steadyWorkload(seed uint32) durability.Plan {
	workload := durability.Plan{Seed: seed, Delay: failoverDelay, Lag: suite.Millisecond, Sync: failoverSync}
	for i := range uint8(16) {
		workload.Steps = append(workload.Steps, durability.Step{Wait: 100 * suite.Millisecond, Do: durability.Publish, Node: i % 2})
	}
	return workload
}

// plan publishes steadily while the leader is struck.
func (f failover) plan() Plan {
	workload := steadyWorkload(f.Seed)
	// The network is mended after the last step.
	workload.Steps = append(workload.Steps, durability.Step{Wait: 3 * suite.Second, Do: durability.Show})
	at := suite.Second + suite.Micros(f.Seed)%(100*suite.Millisecond)
	faults := []Fault{{At: at, Do: f.Do, For: 4 * suite.Second}}
	if f.Freeze > 0 {
		faults = append(faults, Fault{At: at + 1, Do: deploy.Pause, For: f.Freeze})
	}
	return Plan{Workload: workload, Cluster: Cluster{Five: f.Five, Faults: faults}}
}

func runFailover(f failover, trial *suite.Trial) *guarantee.Violation {
	_, violation := f.measure(trial)
	return violation
}

// measure returns the longest that a publish waited.
func (f failover) measure(trial *suite.Trial) (longest time.Duration, _ *guarantee.Violation) {
	plan := f.plan()
	workload, r := start(plan, trial)
	first, election := r.Leader(), r.Config.Cluster.Election
	firstTerm := first.Member().Role().Term
	if f.Do == deploy.Isolate {
		r.After(plan.Faults[0].At.Duration()+max(5*election/3, f.Freeze.Duration())+election/6+exchange.Duration(), func() {
			if first.Server.Serving() {
				trial.Failf(FailsOverInTime, first.Host.Name(), "a leader that was cut off still serves")
			}
		})
	}
	workload.Play()
	r.finish()
	// Each split vote costs another ballot, which a candidate starts within one and a half timeouts.
	splitVotes := int64(r.Leader().Member().Role().Term-firstTerm) - 1
	limit := r.Config.Server.Live.Grace + 5*exchange.Duration() + time.Duration(splitVotes)*3*election/2
	if f.Do != deploy.Shutdown {
		limit += election*8/5 + election/6
	}
	h := workload.History()
	for _, m := range h.Messages {
		longest = max(longest, m.End-m.Begin)
		if m.Outcome != durability.Confirmed || longest > limit {
			trial.Failf(FailsOverInTime, m.Publisher, "%v was not confirmed within %v, but ended after %v", m, limit, m.End-m.Begin)
		}
	}
	return longest, durability.Check(h)
}
