package suite

import (
	"context"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tandem/props/guarantee"
)

// Deterministic is what a seed violates when its two runs differ.
const Deterministic = "deterministic"

// repeatEvery picks the seeds that run twice, to have their traces compared.
const repeatEvery = 64

// stragglerWait is how long the runs in progress may go on once another has failed.
// One with a lower seed may fail too, but a broken model can make it take minutes.
const stragglerWait = 5 * time.Second

// Sweep is a range of seeds to run, on every core.
type Sweep struct {
	// Suites take turns: each runs every seed.
	Suites       []*Suite
	First, Seeds uint64
	// Progress, if set, is given the totals after each run, one call at a time.
	Progress func(*Report)
}

// Report is what a sweep did and found.
type Report struct {
	// Runs counts the seeds that each suite ran.
	Runs map[string]uint64
	// Repeated is how many runs were made twice.
	Repeated uint64
	Events   uint64
	Covered  map[string]int
	Exempted guarantee.Tally
	// Failure is that of the lowest seed, not yet shrunk, or nil.
	Failure *Failure
}

// Run sweeps until the seeds run out, one fails or ctx ends.
func (s Sweep) Run(ctx context.Context) *Report {
	report := &Report{Runs: map[string]uint64{}, Covered: map[string]int{}, Exempted: guarantee.NewTally()}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stragglers, abandon := context.WithCancel(context.Background())
	defer abandon()
	var (
		workers  sync.WaitGroup
		mutex    sync.Mutex
		turns    atomic.Uint64
		failedAt uint64
	)
	suites := uint64(len(s.Suites))
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for ctx.Err() == nil {
				turn := turns.Add(1) - 1
				if turn/suites >= s.Seeds {
					return
				}
				suite, seed := s.Suites[turn%suites], s.First+turn/suites
				plan, outcome := suite.runSeed(seed, stragglers.Done())
				if stragglers.Err() != nil {
					return
				}
				mutex.Lock()
				report.add(suite, seed, outcome)
				if outcome.Violation != nil && (report.Failure == nil || turn < failedAt) {
					report.Failure, failedAt = suite.Failure(seed, plan, outcome), turn
					stop()
					time.AfterFunc(stragglerWait, abandon)
				}
				if s.Progress != nil {
					s.Progress(report)
				}
				mutex.Unlock()
			}
		})
	}
	workers.Wait()
	return report
}

func (s *Suite) runSeed(seed uint64, abandon <-chan struct{}) (any, Outcome) {
	plan := s.Plan(seed)
	outcome := s.try(plan, &Trial{abandon: abandon})
	if outcome.Violation == nil && seed%repeatEvery == 0 {
		if again := s.Run(s.Plan(seed), nil); again.TraceHash != outcome.TraceHash {
			outcome.Violation = guarantee.Violated(Deterministic, 0, "", "two runs of one plan had the trace hashes %s and %s", outcome.TraceHash, again.TraceHash)
		}
	}
	return plan, outcome
}

func (r *Report) add(suite *Suite, seed uint64, outcome Outcome) {
	r.Runs[suite.Name]++
	r.Events += outcome.Events
	if seed%repeatEvery == 0 {
		r.Repeated++
	}
	for name, count := range outcome.Covered {
		r.Covered[name] += count
	}
	for exemption, count := range outcome.Exempted {
		r.Exempted[exemption] += count
	}
}
