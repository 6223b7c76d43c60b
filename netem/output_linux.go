package netem

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/tandem/netem/internal/network"
	"example.com/tandem/netem/internal/report"
	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/scenario"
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
	return &report.Page{
		Title: r.Scenario, Warnings: r.Warnings, Judgement: &r.Judgement, Predicted: r.prediction, Runs: r.samples(),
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
func (r *Result) Save(directory string) error {
	if err := os.MkdirAll(directory, 0o755); err != nil {
		return err
	}
	samplesFile := func(run int) string { return filepath.Join(directory, fmt.Sprintf("samples-%d.csv", run+1)) }
	err := errors.Join(
		writeFile(filepath.Join(directory, "report.html"), r.Page().WriteHTML),
		writeJSON(filepath.Join(directory, "result.json"), r))
	for i, run := range r.Runs {
		err = errors.Join(err, latency.Save(samplesFile(i), slices.Values(run.samples)))
	}
	// An earlier result with more runs must not leave samples that could be taken for these.
	for stale := len(r.Runs); os.Remove(samplesFile(stale)) == nil; stale++ {
		continue
	}
	return err
}

func writeJSON(path string, value any) error {
	return writeFile(path, func(to io.Writer) error {
		encoder := json.NewEncoder(to)
		encoder.SetIndent("", "  ")
		return encoder.Encode(value)
	})
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	return errors.Join(write(buffered), buffered.Flush(), file.Close())
}

// warn adds a warning for each condition that makes the figures less reliable.
func (r *Result) warn(s *scenario.Scenario) {
	for _, check := range r.Checks {
		r.warnIf(!check.Passed, "The check %s failed in %s.", check.Name, check.Detail)
	}
	r.warnIf(r.NegativeControl, "Negative control: the prediction was given delays %d%% too long.", controlPercent)
	r.warnIf(!verdict.WithinStatedLoss(s), "The tolerances are stated for loss of up to 2%%.")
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

// warnOfShaper warns when the lab's own error comes near the tolerance.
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
