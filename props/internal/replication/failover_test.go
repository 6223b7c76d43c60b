package replication

import (
	"flag"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

var failovers = flag.Uint64("failovers", 60, "how many times to lose a leader in each way")

func TestConfirmationsResumeWithinTwoSeconds(t *testing.T) {
	for _, how := range []deploy.Action{Kill, deploy.PowerOff, deploy.Pause, deploy.Isolate} {
		var waits []time.Duration
		s := suite.New(suite.Definition[failover]{
			Name: "timed", Check: failover.check,
			Draw: func(t *rapid.T) failover { return failover{Seed: drawFailover(t).Seed, Do: how} },
			Run: func(f failover, trial *suite.Trial) *guarantee.Violation {
				longest, violation := f.measure(trial)
				waits = append(waits, longest.Round(time.Millisecond))
				return violation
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
