// Package check runs the searches and the seeds of `tandem check`, and keeps the first failure.
package check

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"example.com/tandem/props"
	"example.com/tandem/props/diagram"
	"example.com/tandem/props/explore"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
)

const (
	shrinkTime = 15 * time.Second
	// sweepGCPercent trades some megabytes for speed: a run's heap is tiny and all garbage.
	sweepGCPercent = 1600
	// sweepMemoryBytes keeps the few runs that have a large heap from multiplying it by that.
	sweepMemoryBytes = 1 << 30
	// searchGCPercent is Go's default, because a search keeps most of what it allocates.
	searchGCPercent = 100
)

// Plan says what to check. The searches come first.
type Plan struct {
	Protocol string
	Targets  []*explore.Target
	// Sweep is nil if no seeds are to run.
	Sweep *suite.Sweep
	// Duration bounds the check, apart from shrinking. Zero is no limit.
	Duration time.Duration
	// Progress is given a line to show, and Shrinking a failure before it is shrunk.
	Progress  func(format string, args ...any)
	Shrinking func(*suite.Failure)
}

// Run carries out the plan. If parent ends first, the result is inconclusive.
func (p *Plan) Run(parent context.Context) *Result {
	ctx, cancel := context.WithTimeout(parent, cmp.Or(p.Duration, math.MaxInt64))
	defer cancel()
	began, r := time.Now(), &Result{Protocol: p.Protocol, Verdict: "pass"}
	p.search(ctx, r)
	if p.Sweep != nil && r.failure == nil {
		p.sweep(parent, ctx, r)
	}
	r.Seconds = time.Since(began).Seconds()
	if r.Unfinished != "" || r.failure != nil {
		r.Verdict = "inconclusive"
	}
	if f := r.failure; f != nil {
		r.Failure = &Failure{Guarantee: f.Violation.Guarantee, Text: f.Violation.Text, Suite: f.Suite, Seed: f.Seed}
		if !f.Violation.Inconclusive {
			r.Verdict = "fail"
		}
	}
	return r
}

func (p *Plan) search(ctx context.Context, r *Result) {
	defer debug.SetGCPercent(debug.SetGCPercent(searchGCPercent))
	for i, found := range explore.SearchAll(ctx, p.Targets, func(states int) { p.Progress("%d states", states) }) {
		target := p.Targets[i]
		r.Searches = append(r.Searches, Search{target.Name, target.Bounds, found})
		r.States += found.States
		switch {
		case found.Violation != nil && r.failure == nil:
			shortest := explore.Path{Target: target.Name, Choices: found.Choices}
			r.Diagram = &diagram.Diagram{}
			outcome := props.Explorer.Run(shortest, r.Diagram)
			outcome.Violation = cmp.Or(outcome.Violation, found.Violation)
			r.failure, r.label = props.Explorer.Failure(0, shortest, outcome), target.Name
		case found.Violation == nil && !found.Complete:
			r.Unfinished = "the search of " + target.Name + " did not finish"
		}
	}
}

// sweep runs seeds until timed ends, and shrinks a failure unless parent has ended.
func (p *Plan) sweep(parent, timed context.Context, r *Result) {
	defer debug.SetGCPercent(debug.SetGCPercent(sweepGCPercent))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(min(sweepMemoryBytes, debug.SetMemoryLimit(-1))))
	sweep := *p.Sweep
	sweep.Progress = func(report *suite.Report) {
		p.Progress("%d seeds, %d events, nothing found", report.Runs[sweep.Suites[0].Name], report.Events)
	}
	report := sweep.Run(timed)
	r.Sweep = &Sweep{
		FirstSeed: sweep.First, Seeds: math.MaxUint64, Suites: report.Runs,
		Repeated: report.Repeated, Events: report.Events, Reached: report.Covered, Exemptions: report.Exempted,
	}
	for _, each := range sweep.Suites {
		r.Seeds = min(r.Seeds, report.Runs[each.Name])
	}
	if parent.Err() != nil {
		r.Unfinished = "interrupted"
	} else if r.Seeds == 0 {
		r.Unfinished = "the time was up before every suite had run a seed"
	}
	if failure := report.Failure; failure != nil {
		p.Shrinking(failure)
		ctx, cancel := context.WithTimeout(parent, shrinkTime)
		defer cancel()
		failed := sweep.Suites[slices.IndexFunc(sweep.Suites, func(s *suite.Suite) bool { return s.Name == failure.Suite })]
		r.failure, r.label = failed.Shrink(ctx, failure), fmt.Sprintf("%s-%d", failure.Suite, failure.Seed)
	}
}

// Result is what `tandem check --json` prints.
type Result struct {
	// Verdict is pass, fail or inconclusive.
	Verdict  string  `json:"verdict"`
	Seconds  float64 `json:"seconds"`
	Protocol string  `json:"protocol"`
	*Sweep
	// States is the sum over Searches.
	States   int      `json:"states,omitempty"`
	Searches []Search `json:"searches,omitempty"`
	Failure  *Failure `json:"failure,omitempty"`

	// Diagram draws a shortest failure that a search found.
	Diagram *diagram.Diagram `json:"-"`
	// Unfinished says why the check stopped early, if it did.
	Unfinished string `json:"-"`

	failure *suite.Failure
	label   string // for the failure's file name
}

// Sweep is the totals of the seeds that ran.
type Sweep struct {
	FirstSeed uint64 `json:"first_seed"`
	// Seeds is how many every suite ran.
	Seeds    uint64            `json:"seeds"`
	Suites   map[string]uint64 `json:"suites"`
	Repeated uint64            `json:"repeated"`
	Events   uint64            `json:"events"`
	Reached  map[string]int    `json:"reached"`
	// Exemptions counts how often each excused something.
	Exemptions guarantee.Tally `json:"exemptions"`
}

// Failure is a violation, and the files that Save wrote about it.
type Failure struct {
	Guarantee     string `json:"guarantee"`
	Text          string `json:"text"`
	Suite         string `json:"suite"`
	Seed          uint64 `json:"seed"`
	File          string `json:"file,omitempty"`
	Visualization string `json:"visualization,omitempty"`
	Replay        string `json:"replay,omitempty"`
}

// Search is one exhaustive search in the result.
type Search struct {
	Name   string `json:"name"`
	Bounds string `json:"bounds"`
	explore.Result
}

// Save writes the files of the failure, if there is one, and marks them with the build.
func (r *Result) Save(directory, build string) error {
	c, f := r.Failure, r.failure
	if f == nil {
		return nil
	}
	f.Build = build
	data, err := f.Encode()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(directory, 0o777); err != nil {
		return err
	}
	stem := filepath.Join(directory, "tandem-failure-"+r.label)
	if err := os.WriteFile(stem+".json", data, 0o666); err != nil {
		return err
	}
	c.File, c.Replay = stem+".json", "tandem replay "+shellWord(stem+".json")
	if f.Violation.Page == nil {
		return nil
	}
	c.Visualization = stem + ".html"
	return os.WriteFile(c.Visualization, f.Violation.Page, 0o666)
}

func shellWord(word string) string {
	if regexp.MustCompile(`^[\w./][\w./-]*$`).MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
