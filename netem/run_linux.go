package netem

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"example.com/tandem/netem/forecast"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
)

// The lab gives up on messages after a silence of leastSilence, plus silenceFactor times the
// slowest predicted delivery. If the prediction itself has some missing, shortSilence and that delivery's time will do.
const (
	leastSilence  = 30 * time.Second
	shortSilence  = 3 * time.Second
	silenceFactor = 4
)

// controlPercent is how much too long the negative control's delays are.
const controlPercent = 25

// Run predicts a scenario, then measures it, and compares the two.
func (l *Lab) Run(ctx context.Context, s *scenario.Scenario) (*Result, error) {
	if err := Supports(s, l.options.Repeats); err != nil {
		return nil, err
	}
	s = s.Clone()
	s.Seed = l.options.Seed
	l.progress("%s: predicting", s.Name)
	prediction, err := l.predict(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("predict %s: %w", s.Name, err)
	}
	r := newResult(s, prediction)
	r.Backend, r.Shaper, r.Cores = l.options.Backend, l.site.Shaper(), runtime.NumCPU()
	r.NegativeControl, r.Calibrated = l.options.NegativeControl, l.options.Calibration.Source != ""
	priority := process.RealTime
	for seed := l.options.Seed; len(r.Runs) < l.options.Repeats; seed++ {
		l.progress("%s: run %d of %d", s.Name, len(r.Runs)+1, l.options.Repeats)
		runtime.GC() // Collect before the run, when the hosts do not need the cores.
		err := l.deploy(ctx, s, seed, func(d *deployment) error {
			if err := d.execute(patienceFor(prediction)); err != nil {
				return err
			}
			r.add(d, l.options.Repeats)
			priority = min(priority, d.network.Priority)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	r.Priority = priority.String()
	r.conclude()
	return r, nil
}

// predict sees the scenario and the calibration, and nothing that was measured.
func (l *Lab) predict(ctx context.Context, s *scenario.Scenario) (*forecast.Forecast, error) {
	if l.options.NegativeControl {
		s = s.Clone()
		for _, link := range s.Links() {
			link.Delay += link.Delay * controlPercent / 100
		}
	}
	options := predict.Options{Seed: l.options.Seed, Calibration: l.options.Calibration, Shared: true, Explain: true}
	return forecast.Make(ctx, s, forecast.Options{Options: options, ForLab: true})
}

func patienceFor(prediction *forecast.Forecast) patience {
	slowest := prediction.Runs[0].Quantile(1000)
	if slices.ContainsFunc(prediction.Runs, (*predict.Result).Complete) {
		return patience{slowest: slowest, silence: leastSilence + silenceFactor*slowest}
	}
	return patience{slowest: slowest, silence: shortSilence + slowest}
}
