package netem

import (
	"context"
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
)

const (
	// controlPercent is how much too long the negative control's delays are.
	controlPercent = 25
	// The prediction pools seeds, since one seed's tail is as noisy as one real
	// run's. It stops at maxSeeds, or once it has enoughSamples.
	maxSeeds      = 20
	enoughSamples = 300_000
)

// predict sees the scenario and the calibration, and nothing that was measured.
func (l *Lab) predict(ctx context.Context, s *scenario.Scenario) (latency.Distribution, error) {
	if l.options.NegativeControl {
		s = withLongerDelays(s)
	}
	seeds := uint64(1)
	uneven := func(h scenario.Host) bool { return h.Link.Loss > 0 || h.Link.Jitter > 0 }
	if s.Mode == message.Overlay || slices.ContainsFunc(s.Hosts(), uneven) { // The order of a ring is random too.
		seeds = maxSeeds
	}
	var pooled latency.Distribution
	for i := uint64(0); i < seeds && len(pooled) < enoughSamples; i++ {
		result, err := predict.Run(ctx, s, predict.Options{Seed: l.options.Seed + i, Calibration: l.options.Calibration, Shared: true})
		if err != nil {
			return nil, err
		}
		for _, took := range result.Latencies {
			pooled = append(pooled, latency.Microseconds(took))
		}
	}
	slices.Sort(pooled)
	return pooled, nil
}

func withLongerDelays(s *scenario.Scenario) *scenario.Scenario {
	lengthen := func(delay *time.Duration) { *delay += *delay * controlPercent / 100 }
	s = s.Clone()
	lengthen(&s.Broker.Link.Delay)
	for i := range s.Publishers {
		lengthen(&s.Publishers[i].Link.Delay)
	}
	for i := range s.Subscribers {
		lengthen(&s.Subscribers[i].Link.Delay)
	}
	return s
}
