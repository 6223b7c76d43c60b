package role

import (
	"testing"
	"time"

	"example.com/tandem/sim/scenario"
)

func TestDriftsAddUpWhileTheyLastAndTheirGainStays(t *testing.T) {
	const s = time.Second
	faults := []scenario.Fault{{At: s, For: 2 * s, Drift: 0.5}, {At: 2 * s, Drift: -0.25}}
	for now, want := range map[time.Duration]time.Duration{-s: 0, s: 0, 2 * s: s / 2, 3 * s: 3 * s / 4, 10 * s: -s} {
		if got := gainedBy(now, faults); got != want {
			t.Errorf("by %v the clock has gained %v, want %v", now, got, want)
		}
	}
}
