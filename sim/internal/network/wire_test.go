package network

import (
	"math"
	"math/rand/v2"
	"testing"

	"example.com/tandem/sim/scenario"
)

func TestBurstsKeepTheShareOfLossAndHaveTheirMeanLength(t *testing.T) {
	const frames = 400_000
	for burst, wantLength := range map[int]float64{0: 1 / 0.9, 1: 1 / 0.9, 2: 2, 8: 8} {
		wire, random := Wire{link: &scenario.Link{Loss: 0.1, LossBurst: burst}}, rand.New(rand.NewPCG(1, 1))
		var lost, runs float64
		previous := false
		for range frames {
			loses := wire.loses(random)
			if loses {
				lost++
			}
			if loses && !previous {
				runs++
			}
			previous = loses
		}
		if math.Abs(lost/frames-0.1) > 0.005 || math.Abs(lost/runs/wantLength-1) > 0.05 {
			t.Errorf("bursts of %d: lost %.3f of the frames, %.2f in a row", burst, lost/frames, lost/runs)
		}
	}
}
