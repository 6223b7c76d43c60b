package netem

import (
	"fmt"

	"example.com/tandem/netem/report"
	"example.com/tandem/netem/verdict"
	"example.com/tandem/sim/scenario"
)

// warn notes whatever makes the figures mean less than they seem to.
func (r *Result) warn(s *scenario.Scenario) {
	for _, check := range r.Checks {
		r.warnIf(!check.Passed, "The check %s failed in %s.", check.Name, check.Detail)
	}
	r.warnIf(r.NegativeControl, "Negative control: the prediction was given delays %d%% too long.", controlPercent)
	r.warnIf(!verdict.Promised(s), "The tolerances are stated for loss of up to 2%%.")
	for i, run := range r.Runs {
		r.warnIf(run.Gaps+run.Interruptions > 0,
			"Run %d had %d interruptions, and gaps of %d messages. A lost message has no latency, and is in no figure.",
			i+1, run.Interruptions, run.Gaps)
		if run.Frames != nil {
			r.warnOfShaper(i+1, run.Frames)
		}
	}
}

// warnOfShaper speaks up when the lab's own error comes near the tolerance.
func (r *Result) warnOfShaper(run int, frames *Frames) {
	const stallMicroseconds = 20_000
	body, tail := r.Quantiles[0], r.Quantiles[len(r.Quantiles)-1]
	r.warnIf(frames.Missed > 0, "In run %d the shaper fell behind and lost %d frames that the scenario would not have.", run, frames.Missed)
	r.warnIf(frames.MeanLateness > body.Tolerance/2 || frames.WorstLateness > max(stallMicroseconds, tail.Tolerance),
		"In run %d the shaper was late by %s ms on average and %s ms at worst: the machine stalled, or has too few cores for the traffic.",
		run, report.Milliseconds(frames.MeanLateness), report.Milliseconds(frames.WorstLateness))
}

func (r *Result) warnIf(condition bool, format string, arguments ...any) {
	if condition {
		r.Warnings = append(r.Warnings, fmt.Sprintf(format, arguments...))
	}
}
