package netem

import (
	"fmt"
	"strings"

	"example.com/tandem/netem/internal/network"
	"example.com/tandem/netem/internal/report"
	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
)

// resultVersion is the version of the JSON that the lab prints and saves.
const resultVersion = 1

// Page returns all that there is to show of the result.
func (r *Result) Page() *report.Page {
	var checks []string
	for _, check := range r.Checks {
		if check.Passed {
			checks = append(checks, check.Name)
		} else {
			checks = append(checks, "FAILED "+check.Name)
		}
	}
	var samples [][]latency.Sample
	for _, run := range r.Runs {
		samples = append(samples, run.samples)
	}
	return &report.Page{
		Title: r.Scenario, Verdict: r.Verdict, Warnings: r.Warnings, Topics: r.Topics, Objectives: r.Objectives, Runs: samples,
		Topology: report.TopologyOf(r.scenario, r.prediction.Runs[0].Explanation),
		Facts: []report.Fact{
			{Name: "scenario", Value: fmt.Sprintf("%s mode, %d hosts, judged as %s", r.Mode, r.Hosts, r.Kind)},
			{Name: "lab", Value: r.Conditions()},
			{Name: "delivered", Value: fmt.Sprintf("%d of %d at worst, in %s", r.Delivered, r.Expected, counted(len(r.Runs), "run"))},
			{Name: "checks", Value: strings.Join(checks, ", ")},
		},
	}
}

// Conditions says in one line how the result was obtained.
func (r *Result) Conditions() string {
	shaper, constants := "kernel netem", "default CPU costs"
	if r.Shaper == network.TAP {
		shaper = "TAP shaper"
	}
	if r.Calibrated {
		constants = "calibrated"
	}
	return fmt.Sprintf("%s, %s, %s, %s priority, %s", r.Backend, shaper, counted(r.Cores, "core"), r.Priority, constants)
}

func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", count, noun)
}

// Save writes report.html, result.json and one CSV file for each run.
func (r *Result) Save(directory string) error { return r.Page().SaveAll(directory, r) }

// warn adds a warning for each condition that makes the figures less reliable, and for each finding that a reader must not miss.
func (r *Result) warn() {
	for _, check := range r.Checks {
		r.warnIf(!check.Passed, "The check %s failed in %s.", check.Name, check.Detail)
	}
	r.warnIf(r.NegativeControl, "Negative control: the prediction was given delays %d%% too long.", controlPercent)
	r.warnIf(!verdict.WithinStatedLoss(r.scenario), "The tolerances are stated for loss of up to 2%%.")
	r.warnIf(len(r.SetAside) > 0, "Runs set aside and made again because the machine stalled or the shaper was starved: %d.", len(r.SetAside))
	for i, run := range r.Runs {
		r.warnIf(run.stalled(), "The machine stalled for %s ms or more in run %d.", report.Milliseconds(run.LongestStall), i+1)
		r.warnIf(run.Gaps+run.Interruptions > 0,
			"Run %d had %d interruptions, and gaps of %d messages. A lost message has no latency, and is in no figure.",
			i+1, run.Interruptions, run.Gaps)
		if frames := run.Frames; run.Starved != nil {
			r.Warnings = append(r.Warnings, fmt.Sprintf("The shaper was starved in run %d, which makes %q inconclusive: it missed %d frames, and was %s ms late with half of the rest "+
				"and %s ms with a hundredth. The machine has too few free cores for the traffic.",
				i+1, run.Starved, frames.Missed, report.Milliseconds(frames.P50Lateness), report.Milliseconds(frames.P99Lateness)))
		}
	}
	for i := range r.Topics {
		r.Warnings = append(r.Warnings, r.Topics[i].Warnings()...)
	}
	r.Warnings = append(r.Warnings, r.Objectives.Missed()...)
}

func (r *Result) warnIf(condition bool, format string, arguments ...any) {
	if condition {
		r.Warnings = append(r.Warnings, fmt.Sprintf(format, arguments...))
	}
}
