package netem

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/netem/forecast"
	"example.com/tandem/netem/internal/report"
	"example.com/tandem/netem/internal/shaper"
	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/tally"
)

// maxStall is how long the machine may stall before a run is repeated.
const maxStall = 10 * time.Millisecond

// Result is the outcome of all runs of one scenario.
type Result struct {
	Version         int          `json:"version"`
	Scenario        string       `json:"scenario"`
	Mode            message.Mode `json:"mode"`
	Backend         string       `json:"backend"`
	Shaper          string       `json:"shaper"`
	Priority        string       `json:"priority"`
	Cores           int          `json:"cores"`
	Hosts           int          `json:"hosts"`
	Calibrated      bool         `json:"calibrated"`
	NegativeControl bool         `json:"negative_control"`

	// Expected counts the deliveries of one run, and Delivered those of the
	// run that had the fewest.
	Expected  int `json:"expected"`
	Delivered int `json:"delivered"`

	// Topics has each topic apart. The figures that follow are of all together.
	Topics    []report.Topic  `json:"topics"`
	Predicted latency.Summary `json:"predicted"`
	Measured  latency.Summary `json:"measured"`
	// FirstMessage covers each publisher's first message alone.
	FirstMessage latency.Summary `json:"first_message"`
	// Judgement's verdict is the worst of the topics', or a mismatch if a check failed.
	verdict.Judgement
	// Objectives are held to the measurements, in the run that was worst for each.
	Objectives    report.Objectives `json:"objectives"`
	ObjectivesMet bool              `json:"objectives_met"`

	Checks []Check `json:"checks"`
	Runs   []Run   `json:"runs"`
	// SetAside holds the runs in which the machine stalled or the shaper was starved.
	// They count for Checks and Delivered, and in no figure of latency.
	SetAside []Run    `json:"runs_set_aside,omitempty"`
	Warnings []string `json:"warnings"`

	scenario   *scenario.Scenario
	prediction *forecast.Forecast
}

// Run is one run of a scenario.
type Run struct {
	Delivered     int             `json:"delivered"`
	Gaps          int             `json:"gaps"`
	Interruptions int             `json:"interruptions"`
	Measured      latency.Summary `json:"measured"`
	LongestStall  float64         `json:"longest_stall_us"`
	Frames        *Frames         `json:"frames,omitempty"`
	Topics        []report.Topic  `json:"topics"`
	// Starved lists the topics for which the shaper's own lateness was beyond the tolerance.
	Starved []string `json:"starved,omitempty"`

	samples []latency.Sample
	tally   *tally.Run
}

func (r Run) stalled() bool { return r.LongestStall >= latency.Microseconds(maxStall) }

// Frames is the TAP shaper's account of a run.
type Frames struct {
	Delivered     int     `json:"delivered"`
	Lost          int     `json:"lost"`
	Overflowed    int     `json:"overflowed"`
	Missed        int     `json:"missed"`
	MeanLateness  float64 `json:"mean_lateness_us"`
	P50Lateness   float64 `json:"p50_lateness_us"`
	P99Lateness   float64 `json:"p99_lateness_us"`
	WorstLateness float64 `json:"worst_lateness_us"`
}

func framesOf(counts *shaper.Counts) *Frames {
	if counts.Delivered == 0 {
		return nil
	}
	return &Frames{
		Delivered: counts.Delivered, Lost: counts.Lost, Overflowed: counts.Overflowed, Missed: counts.Missed,
		MeanLateness: latency.Microseconds(counts.TotalLateness / time.Duration(counts.Delivered)),
		P50Lateness:  latency.Microseconds(counts.Lateness(0.5)), P99Lateness: latency.Microseconds(counts.Lateness(0.99)),
		WorstLateness: latency.Microseconds(counts.WorstLateness),
	}
}

func newResult(s *scenario.Scenario, prediction *forecast.Forecast) *Result {
	return &Result{
		Version: resultVersion, Scenario: s.Name, Mode: s.Mode, Hosts: len(s.Hosts()), Expected: s.Expected(), Warnings: []string{},
		scenario: s, prediction: prediction,
	}
}

// add records a run. Up to mostSetAside spoiled runs are set aside, and later ones count.
func (r *Result) add(d *deployment, mostSetAside int) {
	a := d.account()
	run := Run{
		Delivered: a.tally.Delivered, Gaps: a.tally.Reported, Interruptions: a.tally.Interruptions, tally: a.tally,
		Measured: latency.Of(a.samples).Summary(), LongestStall: latency.Microseconds(d.stall), Frames: framesOf(&d.frames),
	}
	for _, counted := range a.tally.Topics {
		measured := latency.OfTimes(counted.Latencies)
		topic := report.Topic{Topic: counted.Name, Measured: new(measured.Summary())}
		topic.Count(counted)
		run.Topics = append(run.Topics, topic)
		if len(measured) > 0 && slices.ContainsFunc(verdict.ToleranceFor(r.scenario).Quantiles(measured), func(q verdict.Quantile) bool {
			return d.frames.Starved(q.Share, time.Duration(q.Tolerance*float64(time.Microsecond)))
		}) {
			run.Starved = append(run.Starved, counted.Name)
		}
	}
	name := fmt.Sprintf("run %d", len(r.Runs)+1)
	if (run.stalled() || run.Starved != nil) && len(r.SetAside) < mostSetAside {
		r.SetAside, name = append(r.SetAside, run), "a run that was set aside"
	} else {
		run.samples = a.samples
		r.Runs = append(r.Runs, run)
	}
	for i, check := range a.checks() {
		if i == len(r.Checks) {
			r.Checks = append(r.Checks, Check{Name: check.Name, Passed: true})
		}
		if !check.Passed {
			r.Checks[i].fail("%s: %s", name, check.Detail)
		}
	}
}

func (r *Result) conclude() {
	r.concludeTogether()
	r.Verdict = verdict.Match
	r.Topics = r.prediction.Topics()
	for i := range r.Topics {
		r.concludeTopic(i)
	}
	if !r.ChecksPassed() {
		r.Verdict = verdict.Mismatch
	}
	var tallies []*tally.Run
	for _, run := range r.Runs {
		tallies = append(tallies, run.tally)
	}
	outcomes := tally.Judge(r.scenario.Objectives, tallies...)
	r.Objectives, r.ObjectivesMet = report.ObjectivesOf(outcomes), tally.AllMet(outcomes)
	r.warn()
}

// concludeTogether works out the figures of all topics as one.
func (r *Result) concludeTogether() {
	var seeds, runs []latency.Distribution
	var first []latency.Sample
	r.Delivered = r.Runs[0].Delivered
	for _, run := range slices.Concat(r.Runs, r.SetAside) {
		r.Delivered = min(r.Delivered, run.Delivered)
	}
	for _, seed := range r.prediction.Runs {
		seeds = append(seeds, latency.OfTimes(seed.Times))
	}
	for _, run := range r.Runs {
		runs = append(runs, latency.Of(run.samples))
		for _, sample := range run.samples {
			if sample.Sequence == 1 {
				first = append(first, sample)
			}
		}
	}
	r.Predicted, r.Measured, r.FirstMessage = latency.Pool(seeds).Summary(), latency.Pool(runs).Summary(), latency.Of(first).Summary()
	r.Judgement = r.judge(seeds, runs, r.Expected, func(run Run) bool { return run.Starved != nil })
}

// concludeTopic adds the measurements to a topic's prediction, and its verdict to the result's.
func (r *Result) concludeTopic(i int) {
	var counted []*tally.Topic
	var runs []latency.Distribution
	for _, run := range r.Runs {
		counted, runs = append(counted, run.tally.Topics[i]), append(runs, latency.OfTimes(run.tally.Topics[i].Latencies))
	}
	t := &r.Topics[i]
	t.PredictedBacklog, t.Measured, t.MeasuredConfirmation = t.Backlog, new(latency.Pool(runs).Summary()), report.Confirmations(counted...)
	t.Count(counted...)
	if t.Expected > 0 {
		t.Judgement = new(r.judge(r.prediction.Distributions(i), runs, t.Expected, func(run Run) bool { return slices.Contains(run.Starved, t.Topic) }))
		r.Verdict = verdict.Worse(r.Verdict, t.Verdict)
	}
}

// judge allows for the spoiled runs that had to count.
func (r *Result) judge(seeds, runs []latency.Distribution, expected int, starved func(Run) bool) verdict.Judgement {
	prediction := verdict.Prediction{Seeds: seeds, IsRange: forecast.IsRange(r.scenario), Expected: expected}
	j := verdict.Judge(prediction, runs, verdict.ToleranceFor(r.scenario))
	if slices.ContainsFunc(r.Runs, starved) {
		j.AllowForStarvation()
	} else if slices.ContainsFunc(r.Runs, Run.stalled) {
		j.AllowForStall()
	}
	return j
}

// ChecksPassed reports whether every check passed in every run.
func (r *Result) ChecksPassed() bool {
	return !slices.ContainsFunc(r.Checks, func(c Check) bool { return !c.Passed })
}

// dropSamples frees all that only the page and the CSV files need.
func (r *Result) dropSamples() {
	r.prediction = nil
	for i := range r.Topics {
		r.Topics[i].Prediction = nil
	}
	for _, runs := range [][]Run{r.Runs, r.SetAside} {
		for i := range runs {
			runs[i].samples, runs[i].tally = nil, nil
		}
	}
}
