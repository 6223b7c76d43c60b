package netem

import (
	"embed"
	"fmt"
	"io"
	"io/fs"
	"path/filepath"
	"slices"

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

// Markdown returns a table with a row for each topic of each scenario.
func (b Benchmark) Markdown() string {
	table := report.Table{Labels: 2, Header: []string{
		"scenario", "topic", "kind", "delivered", "p50 ms", "error", "p90 ms", "error", "p99 ms", "error", "KS", "verdict",
	}}
	for _, r := range b.Results {
		for _, t := range r.judged() {
			row := []string{r.Scenario, t.Topic, t.Kind, fmt.Sprintf("%d/%d%s", t.Delivered, t.Expected, marks[t.Deliveries.Verdict])}
			for _, q := range t.Quantiles {
				mark := marks[q.Verdict]
				if q.Excuse == verdict.InRange {
					mark = " ~"
				}
				row = append(row, report.Milliseconds(q.Measured), report.Error(q)+mark)
			}
			outcome := string(t.Verdict)
			if !r.ChecksPassed() {
				outcome = "failed a check"
			}
			table.Add(append(row, fmt.Sprintf("%.2f", t.Distance.KolmogorovSmirnov), outcome)...)
		}
	}
	return fmt.Sprintf("%s\nTimes are measured; errors are the prediction's (! beyond the tolerance, ~ beyond it but within the seeds' range, ? inconclusive).\n"+
		"Scenarios: %d match, %d mismatch, %d inconclusive. Runs of each: %d. Lab: %s.\n", table.Markdown(),
		b.Count(verdict.Match), b.Count(verdict.Mismatch), b.Count(verdict.Inconclusive), len(b.Results[0].Runs), b.Results[0].Conditions())
}

// judged returns the topics that have a subscriber, and so a verdict.
func (r *Result) judged() []report.Topic {
	return slices.DeleteFunc(slices.Clone(r.Topics), func(t report.Topic) bool { return t.Judgement == nil })
}

var marks = map[verdict.Verdict]string{verdict.Mismatch: " !", verdict.Inconclusive: " ?"}

// Save writes bench.md, bench.json and bench.svg.
func (b Benchmark) Save(directory string) error {
	var judgements []verdict.Judgement
	for _, r := range b.Results {
		for _, t := range r.judged() {
			judgements = append(judgements, *t.Judgement)
		}
	}
	return b.save(filepath.Join(directory, "bench"), b.Markdown(), func(to io.Writer) error {
		return report.WriteAgreement(to, judgements)
	})
}
