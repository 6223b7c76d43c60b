package netem

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
)

// A subscriber gives up on a message after a silence of leastSilence, plus
// silenceFactor times the slowest predicted delivery.
const (
	leastSilence  = 30 * time.Second
	silenceFactor = 4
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

	Predicted latency.Summary `json:"predicted"`
	Measured  latency.Summary `json:"measured"`
	// FirstMessage covers each publisher's first message alone.
	FirstMessage latency.Summary `json:"first_message"`
	// Judgement's verdict also allows for failed checks and for stalls.
	verdict.Judgement
	Checks []Check `json:"checks"`
	Runs   []Run   `json:"runs"`
	// SetAside holds the runs during which the machine stalled. They count for
	// Checks and Delivered, and in no figure of latency.
	SetAside []Run    `json:"runs_set_aside,omitempty"`
	Warnings []string `json:"warnings"`

	prediction latency.Distribution
}

// Run is one run of a scenario.
type Run struct {
	Delivered     int             `json:"delivered"`
	Gaps          int             `json:"gaps"`
	Interruptions int             `json:"interruptions"`
	Measured      latency.Summary `json:"measured"`
	LongestStall  float64         `json:"longest_stall_us"`
	Frames        *Frames         `json:"frames,omitempty"`

	samples []latency.Sample
}

func (r Run) stalled() bool { return r.LongestStall >= latency.Microseconds(maxStall) }

// Frames is the TAP shaper's account of a run.
type Frames struct {
	Delivered     int     `json:"delivered"`
	Lost          int     `json:"lost"`
	Overflowed    int     `json:"overflowed"`
	Missed        int     `json:"missed"`
	MeanLateness  float64 `json:"mean_lateness_us"`
	WorstLateness float64 `json:"worst_lateness_us"`
}

// Run predicts a scenario, then measures it, and compares the two.
func (l *Lab) Run(ctx context.Context, s *scenario.Scenario) (*Result, error) {
	if err := Supports(s, l.options.Repeats); err != nil {
		return nil, err
	}
	r := &Result{
		Version: resultVersion, Scenario: s.Name, Mode: s.Mode, Backend: l.options.Backend, Shaper: l.site.Shaper(), Cores: runtime.NumCPU(),
		Hosts: len(s.Hosts()), NegativeControl: l.options.NegativeControl, Expected: s.Expected(), Warnings: []string{},
		Calibrated: l.options.Calibration.Source != "",
	}
	l.progress("%s: predicting", s.Name)
	var err error
	r.prediction, err = l.predict(ctx, s)
	if err != nil {
		return nil, fmt.Errorf("predict %s: %w", s.Name, err)
	}
	silence := leastSilence + silenceFactor*time.Duration(r.prediction.Quantile(1))*time.Microsecond
	priority := process.RealTime
	for seed := l.options.Seed; len(r.Runs) < l.options.Repeats; seed++ {
		l.progress("%s: run %d of %d", s.Name, len(r.Runs)+1, l.options.Repeats)
		runtime.GC() // Collect before the run, when the hosts do not need the cores.
		err := l.deploy(ctx, s, seed, func(d *deployment) error {
			if err := d.execute(silence); err != nil {
				return err
			}
			r.add(d, l.options.Repeats)
			priority = min(priority, d.network.Priority)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	r.Priority = priority.String()
	r.conclude(s)
	return r, nil
}

// add records a run. Up to mostSetAside stalled runs are set aside, and later ones count.
func (r *Result) add(d *deployment, mostSetAside int) {
	a := d.account()
	run := Run{
		Delivered: len(a.samples), Gaps: a.gaps, Interruptions: a.interruptions,
		Measured: latency.Of(a.samples).Summary(), LongestStall: latency.Microseconds(d.stall),
	}
	if counts := d.frames; counts.Delivered > 0 {
		run.Frames = &Frames{
			Delivered: counts.Delivered, Lost: counts.Lost, Overflowed: counts.Overflowed, Missed: counts.Missed,
			MeanLateness:  latency.Microseconds(counts.TotalLateness / time.Duration(counts.Delivered)),
			WorstLateness: latency.Microseconds(counts.WorstLateness),
		}
	}
	name := fmt.Sprintf("run %d", len(r.Runs)+1)
	if run.stalled() && len(r.SetAside) < mostSetAside {
		r.SetAside, name = append(r.SetAside, run), "a run that was set aside"
	} else {
		run.samples = a.samples
		r.Runs = append(r.Runs, run)
	}
	for i, check := range a.checks {
		if i == len(r.Checks) {
			r.Checks = append(r.Checks, Check{Name: check.Name, Passed: true})
		}
		if !check.Passed {
			r.Checks[i].fail("%s: %s", name, check.Detail)
		}
	}
}

func (r *Result) conclude(s *scenario.Scenario) {
	var runs []latency.Distribution
	var first []latency.Sample
	r.Delivered = r.Runs[0].Delivered
	for _, run := range slices.Concat(r.Runs, r.SetAside) {
		r.Delivered = min(r.Delivered, run.Delivered)
	}
	for _, run := range r.Runs {
		runs = append(runs, latency.Of(run.samples))
		for _, sample := range run.samples {
			if sample.Sequence == 1 {
				first = append(first, sample)
			}
		}
	}
	r.Predicted, r.Measured = r.prediction.Summary(), latency.Of(r.samples()...).Summary()
	r.FirstMessage = latency.Of(first).Summary()
	r.Judgement = verdict.Judge(r.prediction, runs, verdict.ToleranceFor(s))
	if !r.ChecksPassed() {
		r.Verdict = verdict.Mismatch
	} else if r.Verdict == verdict.Mismatch && slices.ContainsFunc(r.Runs, Run.stalled) && r.Quantiles[0].Verdict != verdict.Mismatch {
		// Stalls lengthen the tail of every run alike, which the noise does not show.
		r.Verdict = verdict.Inconclusive
	}
	r.warn(s)
}

// ChecksPassed reports whether every check passed in every run.
func (r *Result) ChecksPassed() bool {
	return !slices.ContainsFunc(r.Checks, func(c Check) bool { return !c.Passed })
}

func (r *Result) samples() [][]latency.Sample {
	var all [][]latency.Sample
	for _, run := range r.Runs {
		all = append(all, run.samples)
	}
	return all
}

const (
	// controlPercent is how much too long the negative control's delays are.
	controlPercent = 25
	// The prediction pools seeds, since one seed's tail is as noisy as one real
	// run's. It stops at maxSeeds, or once it has enoughSamples.
	maxSeeds      = 20
	enoughSamples = 300_000
)

// predict sees the scenario and the calibration, and nothing that was measured.
func (l *Lab) predict(ctx context.Context, s *scenario.Scenario) (latency.Distribution, error) {
	if l.options.NegativeControl {
		s = withLongerDelays(s)
	}
	seeds := uint64(1)
	uneven := func(h scenario.Host) bool { return h.Link.Loss > 0 || h.Link.Jitter > 0 }
	if s.Mode == message.Overlay || slices.ContainsFunc(s.Hosts(), uneven) { // The order of a ring is random too.
		seeds = maxSeeds
	}
	var pooled latency.Distribution
	for i := uint64(0); i < seeds && len(pooled) < enoughSamples; i++ {
		result, err := predict.Run(ctx, s, predict.Options{Seed: l.options.Seed + i, Calibration: l.options.Calibration, Shared: true})
		if err != nil {
			return nil, err
		}
		for _, took := range result.Latencies {
			pooled = append(pooled, latency.Microseconds(took))
		}
	}
	slices.Sort(pooled)
	return pooled, nil
}

func withLongerDelays(s *scenario.Scenario) *scenario.Scenario {
	lengthen := func(delay *time.Duration) { *delay += *delay * controlPercent / 100 }
	s = s.Clone()
	lengthen(&s.Broker.Link.Delay)
	for i := range s.Publishers {
		lengthen(&s.Publishers[i].Link.Delay)
	}
	for i := range s.Subscribers {
		lengthen(&s.Subscribers[i].Link.Delay)
	}
	return s
}
