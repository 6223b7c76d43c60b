package verdict

import (
	"slices"

	"example.com/tandem/netem/latency"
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

// Quantiles returns the quantiles that are judged, with their measured values and their tolerances.
func (t Tolerance) Quantiles(measured latency.Distribution) []Quantile {
	quantile := func(name string, share float64, bound Bound) Quantile {
		return Quantile{Name: name, Share: share, Measured: measured.Quantile(share), Tolerance: bound.at(measured.Quantile(share))}
	}
	return []Quantile{quantile("p50", 0.5, t.Body), quantile("p90", 0.9, t.Body), quantile("p99", 0.99, t.Tail)}
}

var (
	steady     = Tolerance{"no loss", Bound{0.05, 75}, Bound{0.15, 300}}
	lossy      = Tolerance{"loss", Bound{Share: 0.10}, Bound{Share: 0.30}}
	burst      = Tolerance{"burst", Bound{Share: 0.15}, Bound{Share: 0.25}}
	lossyBurst = Tolerance{"burst with loss", burst.Body, lossy.Tail}
)

// deliveriesShare is how far the number of deliveries may be outside the predicted range, as a share of those expected.
const deliveriesShare = 0.05

// ToleranceFor picks the tolerance from the scenario alone, never from a result.
func ToleranceFor(s *scenario.Scenario) Tolerance {
	flatOut := slices.ContainsFunc(s.Publishers, func(p scenario.Publisher) bool { return p.PerSecond == 0 && p.Messages > 1 })
	switch loses := s.WorstLoss() > 0; {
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
func WithinStatedLoss(s *scenario.Scenario) bool { return s.WorstLoss() <= maxStatedLoss }
