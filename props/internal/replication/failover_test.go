package replication

import (
	"flag"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/props/durability"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

var failovers = flag.Uint64("failovers", 60, "how many times to lose a leader in each way")

// lostLeader publishes steadily while the leader is struck. The links are slow
// enough that candidates often collide.
func lostLeader(how deploy.Action, seed uint32) Plan {
	workload := durability.Plan{Seed: seed, Delay: 5 * suite.Millisecond, Lag: suite.Millisecond, Sync: 10 * suite.Millisecond}
	for i := range uint8(16) {
		workload.Steps = append(workload.Steps, durability.Step{Wait: 100 * suite.Millisecond, Do: durability.Publish, Node: i % 2})
	}
	// The network is mended after the last step.
	workload.Steps = append(workload.Steps, durability.Step{Wait: 3 * suite.Second, Do: durability.Show})
	return Plan{Workload: workload, Cluster: Cluster{Faults: []Fault{{At: suite.Second + suite.Micros(seed)%(100*suite.Millisecond), Do: how, For: 4 * suite.Second}}}}
}

func TestConfirmationsResumeWithinTwoSeconds(t *testing.T) {
	for _, how := range []deploy.Action{Kill, deploy.PowerOff, deploy.Pause, deploy.Isolate} {
		var waits []time.Duration
		s := suite.New(suite.Definition[Plan]{
			Name: "failover", Check: Plan.Check,
			Draw: func(t *rapid.T) Plan {
				var seed uint32
				for _, part := range rapid.SliceOfN(rapid.Uint32(), 8, 8).Draw(t, "seed") {
					seed = seed*0x9e3779b1 + part
				}
				return lostLeader(how, seed)
			},
			Run: func(plan Plan, trial *suite.Trial) *guarantee.Violation {
				h := play(plan, trial)
				var longest time.Duration
				for _, m := range h.Messages {
					longest = max(longest, m.End-m.Begin)
					if m.Outcome != durability.Confirmed {
						t.Errorf("%s: message %d was not confirmed", how, m.Number)
					}
				}
				waits = append(waits, longest.Round(time.Millisecond))
				return durability.Check(h)
			},
		})
		for seed := range *failovers {
			if violation := s.Run(s.Plan(seed), nil).Violation; violation != nil {
				t.Fatalf("%s, seed %d: %v", how, seed, violation)
			}
		}
		slices.Sort(waits)
		count := len(waits)
		inTime, _ := slices.BinarySearch(waits, 2*time.Second)
		t.Logf("%s: median %v, 99th percentile %v, longest %v", how, waits[count/2], waits[count*99/100], waits[count-1])
		if inTime < count {
			t.Errorf("%s: in %d of %d failovers a publish waited for 2 s or more", how, count-inTime, count)
		}
	}
}
