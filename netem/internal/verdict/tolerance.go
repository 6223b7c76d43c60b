package verdict

import (
	"slices"

	"example.com/tandem/sim/scenario"
)

// maxStatedLoss is the most loss on a link for which the prediction is promised.
const maxStatedLoss = 0.02

// Bound allows an error of a share of the measured value or a fixed time,
// whichever is more.
type Bound struct {
	Share        float64
	Microseconds float64
}

func (b Bound) at(measured float64) float64 { return max(b.Share*measured, b.Microseconds) }

// Tolerance is how far a prediction may be off for one kind of scenario.
type Tolerance struct {
	Kind string
	Body Bound // of p50 and p90
	Tail Bound // of p99
}

var (
	steady     = Tolerance{"no loss", Bound{0.05, 150}, Bound{0.15, 500}}
	lossy      = Tolerance{"loss", Bound{Share: 0.10}, Bound{Share: 0.30}}
	burst      = Tolerance{"burst", Bound{Share: 0.15}, Bound{Share: 0.25}}
	lossyBurst = Tolerance{"burst with loss", burst.Body, lossy.Tail}
)

// ToleranceFor picks the tolerance from the scenario alone, never from a result.
func ToleranceFor(s *scenario.Scenario) Tolerance {
	flatOut := slices.ContainsFunc(s.Publishers, func(p scenario.Publisher) bool { return p.PerSecond == 0 && p.Messages > 1 })
	switch loses := worstLoss(s) > 0; {
	case loses && flatOut:
		return lossyBurst
	case loses:
		return lossy
	case flatOut:
		return burst
	default:
		return steady
	}
}

// WithinStatedLoss reports whether the scenario's loss is within what tolerances are stated for.
func WithinStatedLoss(s *scenario.Scenario) bool { return worstLoss(s) <= maxStatedLoss }

func worstLoss(s *scenario.Scenario) float64 {
	var worst float64
	for _, host := range s.Hosts() {
		worst = max(worst, host.Link.Loss)
	}
	return worst
}
