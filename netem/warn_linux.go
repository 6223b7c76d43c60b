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
	r.warnIf(len(r.SetAside) > 0, "Runs set aside and made again because the machine stalled: %d.", len(r.SetAside))
	for i, run := range r.Runs {
		r.warnIf(run.stalled(), "The machine stalled for %s ms or more in run %d.", report.Milliseconds(run.LongestStall), i+1)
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
	r.warnIf(frames.Missed > 0, "In run %d the shaper fell behind and lost %d frames that the scenario would not have.", run, frames.Missed)
	r.warnIf(frames.MeanLateness > r.Quantiles[0].Tolerance/2,
		"In run %d frames left the shaper %s ms late on average: the machine has too few free cores for the traffic.",
		run, report.Milliseconds(frames.MeanLateness))
}

func (r *Result) warnIf(condition bool, format string, arguments ...any) {
	if condition {
		r.Warnings = append(r.Warnings, fmt.Sprintf(format, arguments...))
	}
}
