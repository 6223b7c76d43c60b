package netem

import (
	"embed"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"

	"example.com/tandem/netem/internal/report"
	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/sim/scenario"
)

//go:embed scenarios/*.yaml
var shipped embed.FS

// Shipped returns the scenarios of the benchmark.
func Shipped() (scenarios []*scenario.Scenario, err error) {
	names, _ := fs.Glob(shipped, "scenarios/*.yaml") // The pattern is valid, and embedded files can always be read.
	for _, name := range names {
		text, _ := shipped.ReadFile(name)
		s, err := scenario.Parse(name, text)
		if err != nil {
			return nil, err
		}
		scenarios = append(scenarios, s)
	}
	return scenarios, nil
}

// Benchmark shows a series as a test of the prediction. It must have a result.
type Benchmark struct{ *Series }

// Markdown returns a table with a row for each scenario.
func (b Benchmark) Markdown() string {
	table := report.Table{Header: []string{
		"scenario", "kind", "delivered", "p50 ms", "error", "p90 ms", "error", "p99 ms", "error", "KS", "verdict",
	}}
	for _, r := range b.Results {
		row := []string{r.Scenario, r.Kind, fmt.Sprintf("%d/%d", r.Delivered, r.Expected)}
		for _, q := range r.Quantiles {
			row = append(row, report.Milliseconds(q.Measured), report.Error(q)+marks[q.Verdict])
		}
		table.Add(append(row, fmt.Sprintf("%.2f", r.Distance.KolmogorovSmirnov), string(r.Verdict))...)
	}
	return fmt.Sprintf("%s\nTimes are measured; errors are the prediction's (! beyond the tolerance, ? too noisy to tell).\n"+
		"%d match, %d mismatch, %d inconclusive. Runs of each: %d. Lab: %s.\n", table.Markdown(),
		b.Count(verdict.Match), b.Count(verdict.Mismatch), b.Count(verdict.Inconclusive), len(b.Results[0].Runs), b.Results[0].Conditions())
}

var marks = map[verdict.Verdict]string{verdict.Mismatch: " !", verdict.Inconclusive: " ?"}

// Save writes bench.md, bench.json and bench.svg.
func (b Benchmark) Save(directory string) error {
	var judgements []verdict.Judgement
	for _, r := range b.Results {
		judgements = append(judgements, r.Judgement)
	}
	return b.save(filepath.Join(directory, "bench"), b.Markdown(), func(to io.Writer) error {
		return report.WriteAgreement(to, judgements)
	})
}
