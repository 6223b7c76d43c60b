// Package forecast turns runs of the simulator into an answer: each topic's figures and their
// range over seeds, where its time goes, whether the objectives are met, and with how much to spare.
// `tandem sim` prints that, and the lab judges it.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package forecast

import (
	"context"
	"runtime"

	"golang.org/x/sync/errgroup"

	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/tally"
)

// Unless it is told how many, a forecast runs up to mostSeeds seeds, as many as fit in
// about eventBudget events.
const (
	mostSeeds   = 20
	eventBudget = 40_000_000
)

const (
	// LeastRangeSeeds is how many seeds a range has, however large the scenario is.
	LeastRangeSeeds = 3
	// MaxSeeds is the most seeds that a forecast can be asked for.
	MaxSeeds = 1000
)

// Options say how to make a forecast.
type Options struct {
	// Options are for the first seed. The later ones keep no samples, and explain nothing.
	predict.Options
	// Seeds is how many to run, from Seed on. Zero is one, or several if the prediction is a range.
	Seeds int
	// ForLab gives every seed the traffic of the first, which the lab will send, and runs
	// several whatever the scenario, since the lab compares their pooled figures with its own.
	ForLab bool
}

// Forecast is some runs of a scenario.
type Forecast struct {
	Scenario *scenario.Scenario
	Options  Options
	// Runs has one for each seed.
	Runs []*predict.Result
}

// IsRange reports whether chance decides so much in a scenario that one run says little of the next.
func IsRange(s *scenario.Scenario) bool { return s.WorstLoss() > 0 || len(s.Faults) > 0 }

// Make simulates a scenario. Equal scenarios and options give equal forecasts.
func Make(ctx context.Context, s *scenario.Scenario, options Options) (*Forecast, error) {
	f := &Forecast{Scenario: s.Clone(), Options: options}
	f.Scenario.Seed = options.Seed
	first, err := predict.Run(ctx, f.Scenario, options.Options)
	if err != nil {
		return nil, err
	}
	f.Runs = []*predict.Result{first}
	return f, f.addSeeds(ctx)
}

// seeds returns how many runs the forecast is to have, once it has its first.
func (f *Forecast) seeds() int {
	affordable := int(min(mostSeeds, eventBudget/max(1, f.Runs[0].Events)))
	switch {
	case f.Options.Seeds > 0:
		return f.Options.Seeds
	case IsRange(f.Scenario):
		return max(LeastRangeSeeds, affordable)
	case f.Options.ForLab:
		return max(1, affordable/2)
	default:
		return 1
	}
}

// addSeeds makes the runs after the first, on all cores.
func (f *Forecast) addSeeds(ctx context.Context) error {
	f.Runs = append(f.Runs, make([]*predict.Result, f.seeds()-1)...)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := 1; i < len(f.Runs); i++ {
		group.Go(func() (err error) {
			s, options := f.Scenario.Clone(), f.Options.Options
			options.Seed, options.KeepSamples, options.Explain = options.Seed+uint64(i), false, false
			if !f.Options.ForLab {
				s.Seed = options.Seed
			}
			f.Runs[i], err = predict.Run(ctx, s, options)
			return err
		})
	}
	return group.Wait()
}

// Outcomes returns how each objective fared in the seed that was worst for it.
func (f *Forecast) Outcomes() []tally.Outcome {
	var runs []*tally.Run
	for _, run := range f.Runs {
		runs = append(runs, run.Run)
	}
	return tally.Judge(f.Scenario.Objectives, runs...)
}

// Seeds returns one topic's part of each run.
func (f *Forecast) Seeds(topic int) (seeds []*tally.Topic) {
	for _, run := range f.Runs {
		seeds = append(seeds, run.Topics[topic])
	}
	return seeds
}
