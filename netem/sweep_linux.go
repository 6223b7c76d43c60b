package netem

import (
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"

	"example.com/tandem/model/message"
	"example.com/tandem/netem/internal/report"
	"example.com/tandem/sim/scenario"
)

// All hosts share one machine's cores, so a paced sweep slows down as it grows.
// Otherwise its large sizes would measure nothing but their backlog.
const (
	sweepMessagesPerSecond   = 1000
	sweepDeliveriesPerSecond = 20_000
)

const sweepScenario = `
name: %s
mode: %s
link: {delay: 1ms, rate: 1Gbit}
publishers: [{topic: sweep, messages: %d, size: 64B}]
subscribers: [{filter: sweep, count: %d}]
`

// SweepPlan says what a sweep covers.
type SweepPlan struct {
	Modes           []message.Mode
	MostSubscribers int
	Messages        int
	PerSecond       float64 // 0 picks a rate for each size
}

// Scenarios returns the sweep's scenarios: paced and as a burst, in each mode,
// with 1, 2, 4 and so on up to the most subscribers.
func (p SweepPlan) Scenarios() ([]*scenario.Scenario, error) {
	var sizes []int
	for size := 1; size < p.MostSubscribers; size *= 2 {
		sizes = append(sizes, size)
	}
	var scenarios []*scenario.Scenario
	for _, pattern := range []string{paced, burst} {
		for _, mode := range p.Modes {
			for _, size := range append(sizes, p.MostSubscribers) {
				name := fmt.Sprintf("%s-%s-%d", pattern, mode, size)
				s, err := scenario.Parse(name, fmt.Appendf(nil, sweepScenario, name, mode, p.Messages, size))
				if err != nil {
					return nil, err
				}
				if pattern == paced {
					s.Publishers[0].PerSecond = p.rateAt(size)
				}
				scenarios = append(scenarios, s)
			}
		}
	}
	return scenarios, nil
}

func (p SweepPlan) rateAt(size int) float64 {
	if p.PerSecond > 0 {
		return p.PerSecond
	}
	return float64(min(sweepMessagesPerSecond, sweepDeliveriesPerSecond/size))
}

const (
	paced = "paced"
	burst = "burst"
)

// Sweep shows a series as a study of scaling. It must have a result, and
// Scenarios must be what was run.
type Sweep struct {
	*Series
	Scenarios []*scenario.Scenario
}

func patternOf(s *scenario.Scenario) string {
	if s.Publishers[0].PerSecond > 0 {
		return paced
	}
	return burst
}

// Markdown returns one table for paced runs and one for bursts.
func (s Sweep) Markdown() string {
	var out strings.Builder
	for _, pattern := range []string{paced, burst} {
		table := report.Table{Header: []string{
			pattern + ", ms", "subscribers", "rate", "delivered", "min", "p50", "p99", "std dev", "first message", "predicted p50",
		}}
		for i, r := range s.Results {
			if run := s.Scenarios[i]; patternOf(run) == pattern {
				table.Add(sweepRow(run, r)...)
			}
		}
		if len(table.Rows) > 0 {
			fmt.Fprintln(&out, table.Markdown())
		}
	}
	fmt.Fprintf(&out, "Runs of each: %d. Lab: %s.\n", len(s.Results[0].Runs), s.Results[0].Conditions())
	return out.String()
}

func sweepRow(s *scenario.Scenario, r *Result) []string {
	rate := "flat out"
	if patternOf(s) == paced {
		rate = fmt.Sprintf("%g/s", s.Publishers[0].PerSecond)
	}
	row := []string{s.Mode.String(), strconv.Itoa(s.Subscribers[0].Count), rate, fmt.Sprintf("%d/%d", r.Delivered, r.Expected)}
	for _, value := range []float64{
		r.Measured.Min, r.Measured.P50, r.Measured.P99, r.Measured.StandardDeviation, r.FirstMessage.P50, r.Predicted.P50,
	} {
		row = append(row, report.Milliseconds(value))
	}
	return row
}

// Save writes sweep.md, sweep.json and sweep.svg.
func (s Sweep) Save(directory string) error {
	var points []report.Growth
	for i, r := range s.Results {
		points = append(points, report.Growth{
			Panel: patternOf(s.Scenarios[i]), Series: r.Mode.String(),
			Subscribers: s.Scenarios[i].Subscribers[0].Count, Quantile: r.Quantiles[0],
		})
	}
	return s.save(filepath.Join(directory, "sweep"), s.Markdown(), func(to io.Writer) error {
		return report.WriteGrowth(to, points)
	})
}
