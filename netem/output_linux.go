package netem

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"example.com/tandem/netem/internal/network"
	"example.com/tandem/netem/latency"
	"example.com/tandem/netem/report"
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
		err = errors.Join(err, writeFile(samplesFile(i), func(to io.Writer) error { return latency.WriteAll(to, run.samples) }))
	}
	// An earlier result with more runs must not leave samples that pass for these.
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
