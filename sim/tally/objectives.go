package tally

import (
	"slices"
	"time"

	"example.com/tandem/sim/scenario"
)

// Outcome is how an objective fared.
type Outcome struct {
	scenario.Objective
	// Got is a quantile's value, and Lost the topic's losses.
	Got  time.Duration
	Lost int
	// Silent says that the topic had no delivery, so it has no latency and meets no limit on one.
	Silent bool
	Met    bool
}

// Judge holds finished runs to the objectives, and returns each one's outcome in the run where it fared worst.
func Judge(objectives []scenario.Objective, runs ...*Run) []Outcome {
	outcomes := make([]Outcome, len(objectives))
	for i, objective := range objectives {
		o := Outcome{Objective: objective}
		for _, run := range runs {
			t := run.Topic(o.Topic)
			o.Got, o.Lost = max(o.Got, t.Latencies.Quantile(o.Thousandths)), max(o.Lost, t.Lost())
			o.Silent = o.Silent || t.Delivered() == 0
		}
		o.Met = !o.Silent && o.Got <= o.Latency
		if o.Figure == scenario.Lost {
			o.Met = o.Lost <= o.Messages
		}
		outcomes[i] = o
	}
	return outcomes
}

// AllMet reports whether no objective was missed.
func AllMet(outcomes []Outcome) bool {
	return !slices.ContainsFunc(outcomes, func(o Outcome) bool { return !o.Met })
}
