package live

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"example.com/tandem/props/diagram"
	"example.com/tandem/sim/deploy"
)

func TestGuaranteesHold(t *testing.T) { rapid.Check(t, Suite.Property) }

func TestSeedDecidesTheTrace(t *testing.T) {
	seen := map[string]bool{}
	for seed := range uint64(20) {
		plain, drawn := Suite.Run(Suite.Plan(seed), nil), Suite.Run(Suite.Plan(seed), &diagram.Diagram{})
		if plain.TraceHash != drawn.TraceHash || seen[plain.TraceHash] {
			t.Errorf("seed %d gave %s and %s, after %v", seed, plain.TraceHash, drawn.TraceHash, seen)
		}
		seen[plain.TraceHash] = true
	}
}

func TestPlansAreWithinBoundsAndUseEveryStep(t *testing.T) {
	used := map[deploy.Action]bool{}
	for seed := range uint64(300) {
		plan := Suite.Plan(seed).(Plan)
		if err := plan.Check(); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
		for _, step := range plan.Steps {
			used[step.Do] = true
		}
	}
	if len(used) != len(calls)+len(faults) {
		t.Errorf("only these were drawn: %v", used)
	}
	if err := (Plan{Steps: []Step{{Do: Publish, Bytes: -1}}}).Check(); err == nil || !strings.Contains(err.Error(), "bytes is -1") {
		t.Errorf("got %v", err)
	}
}

// BenchmarkSeed is all that a sweep does for a seed: drawing, running and checking.
func BenchmarkSeed(b *testing.B) {
	var seed, events uint64
	for b.Loop() {
		seed++
		events += Suite.Run(Suite.Plan(seed), nil).Events
	}
	b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
}
