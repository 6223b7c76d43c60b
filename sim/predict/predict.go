// Package predict runs a scenario on Tandem's own broker and clients, in a
// world with TCP and CPU time, and reports the latency of every delivery.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package predict

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/explain"
	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/tally"
	"example.com/tandem/sim/world"
)

// Options are what a prediction takes besides its scenario.
type Options struct {
	// Seed decides what the network and the CPUs do. The scenario's own decides the traffic.
	Seed        uint64
	Calibration calibration.Calibration
	// Shared puts every host on one machine's cores, as the lab does.
	Shared      bool
	KeepSamples bool
	// Explain finds out where each topic's time goes. It changes nothing in the run.
	Explain bool
	// Progress, if set, is called now and then with the deliveries so far.
	Progress func(delivered int)
}

const (
	// settle is the lab's pause between the last registration and time 0.
	settle = 300 * time.Millisecond
	// setUpLimit is how long each step before time 0 may take.
	setUpLimit = 2 * time.Minute
	// quietLimit ends a run in which deliveries are missing and nothing moves.
	quietLimit = 3 * time.Minute
	// eventsPerCheck is how often a run reports progress and checks its context.
	eventsPerCheck = 1 << 16
)

// run is one prediction in progress.
type run struct {
	*deploy.Deployment
	scenario *scenario.Scenario
	options  Options
	hosts    []*host
	tally    *tally.Run
	tracer   *explain.Tracer
	messages messages
	samples  []Sample

	start       time.Duration // the scenario's time 0, once it is known
	started     bool
	joining     int           // calls by which clients join, that have yet to return
	unconfirmed int           // confirmed publishes that have yet to return
	lastMove    time.Duration // when a message was last published or delivered
	err         error
}

// host is one of the scenario's hosts.
type host struct {
	scenario.Host
	index   int32
	node    *deploy.Node
	crashes int          // the crash faults in force
	streams []*stream    // which outlive its processes
	program *application // the latest process, on a client's host
}

// Run simulates the scenario. Equal scenarios and options give equal results.
func Run(ctx context.Context, s *scenario.Scenario, options Options) (*Result, error) {
	r := &run{scenario: s, options: options, tally: tally.New(s)}
	if err := r.build(); err != nil {
		return nil, err
	}
	if err := r.setUp(ctx); err != nil {
		return nil, err
	}
	if err := r.play(ctx); err != nil {
		return nil, err
	}
	r.tally.Finish()
	result := &Result{Run: r.tally, Times: r.tally.Latencies(), TraceHash: r.TraceHash(), Events: r.Events(), Samples: r.samples}
	if options.Explain {
		result.Explanation = r.tracer.Explain(r.tally)
	}
	return result, nil
}

func (r *run) play(ctx context.Context) error {
	busyUntil := r.scenario.LastDue()
	for _, fault := range r.scenario.Faults {
		r.At(r.start+fault.At, func() { r.inject(fault) })
		busyUntil = max(busyUntil, fault.At+fault.For)
	}
	for _, h := range r.clients() {
		h.program.Do(h.program.work)
	}
	complete := func() bool { return r.unconfirmed == 0 && r.tally.Complete() }
	for {
		left := max(r.start+busyUntil, r.lastMove) + quietLimit - r.Now()
		if left <= 0 || complete() {
			return nil
		}
		if err := r.advance(ctx, left, complete); err != nil {
			return err
		}
	}
}

// advance runs the world until done, an error or the limit.
func (r *run) advance(ctx context.Context, limit time.Duration, done func() bool) error {
	r.RunUntil(limit, func() bool {
		if r.Events()%eventsPerCheck == 0 {
			r.err = cmp.Or(r.err, ctx.Err())
			if r.options.Progress != nil {
				r.options.Progress(r.tally.Delivered)
			}
		}
		return r.err != nil || done()
	})
	return r.err
}

func (r *run) clients() []*host { return r.hosts[r.scenario.Brokers():] }

func (r *run) fail(h *host, err error) {
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%s: %w", h.Name, err)
	}
}

// physics returns the world's hardware, with the tracer listening if it is needed.
func (r *run) physics() *world.Physics {
	physics := &world.Physics{Calibration: r.options.Calibration, Shared: r.options.Shared}
	if r.options.Explain {
		physics.Transit = func(t world.Transit) { r.tracer.Transit(&t) }
	}
	return physics
}
