// Package predict runs a scenario on Tandem's own broker and clients, in a
// world with TCP and CPU time, and reports the latency of every delivery.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package predict

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/server"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/world"
)

// Options are what a prediction takes besides its scenario.
type Options struct {
	Seed        uint64
	Calibration calibration.Calibration
	// Shared puts every host on one machine's cores, as the lab does.
	Shared      bool
	KeepSamples bool
	// Progress, if set, is called now and then with the deliveries so far.
	Progress func(delivered int)
}

const (
	brokerPort = 5555
	// settle is the lab's pause between the last registration and time 0.
	settle = 300 * time.Millisecond
	// setUpLimit is how long subscribers, and then publishers, have to register.
	setUpLimit = 2 * time.Minute
	// quietLimit ends a run in which deliveries are missing and nothing moves.
	quietLimit = 3 * time.Minute
	// eventsPerCheck is how often a run looks up from its work.
	eventsPerCheck = 1 << 16
)

// run is one prediction in progress.
type run struct {
	scenario *scenario.Scenario
	options  Options
	world    *world.World
	broker   server.Config
	hosts    []*host
	senders  map[message.PeerID]*publisher
	payload  []byte // zeros, shared by all publishers

	start    time.Duration // the scenario's time 0, once it is known
	started  bool
	joining  int           // clients that have yet to register
	lastMove time.Duration // when a message was last published or delivered
	result   Result
	err      error
}

// host is one of the scenario's hosts, and its latest process.
type host struct {
	scenario.Host
	index    int32
	computer *world.Host
	process  *world.Process
	work     func() // what its application does next
	crashes  int    // the crash faults in force
	next     int    // a publisher's next message, which outlives its processes
}

// Run simulates the scenario. Equal scenarios and options give equal results.
func Run(ctx context.Context, s *scenario.Scenario, options Options) (*Result, error) {
	r := &run{
		scenario: s, options: options, broker: server.DefaultConfig(),
		senders: map[message.PeerID]*publisher{}, result: Result{Expected: s.Expected()},
		world: world.New(world.Config{
			Seed: options.Seed, Physics: &world.Physics{Calibration: options.Calibration, Shared: options.Shared},
		}),
	}
	if err := r.broker.Live.Mode.UnmarshalText([]byte(s.Mode)); err != nil {
		return nil, err
	}
	r.build()
	if err := r.setUp(ctx); err != nil {
		return nil, err
	}
	if err := r.play(ctx); err != nil {
		return nil, err
	}
	slices.Sort(r.result.Latencies)
	r.result.TraceHash, r.result.Events = r.world.TraceHash(), r.world.Events()
	return &r.result, nil
}

func (r *run) build() {
	switches := []world.Switch{r.world.Root()}
	for _, sw := range r.scenario.Switches[1:] {
		switches = append(switches, switches[sw.Parent].AddSwitch(sw.Link))
	}
	for i, h := range r.scenario.Hosts() {
		r.hosts = append(r.hosts, &host{Host: h, index: int32(i), computer: switches[h.Switch].AddHost(h.Name, h.Link)})
	}
}

// setUp starts the broker, the subscribers and the publishers, in the lab's order.
func (r *run) setUp(ctx context.Context) error {
	r.launch(r.hosts[0])
	for _, publishers := range []bool{false, true} {
		for _, h := range r.hosts[1:] {
			if (h.Publisher != nil) == publishers {
				r.launch(h)
			}
		}
		if err := r.advance(ctx, setUpLimit, func() bool { return r.joining == 0 }); err != nil {
			return err
		}
		if r.joining > 0 {
			return fmt.Errorf("%d of the hosts had not registered after %v of simulated time: their links, or the broker's, are too slow or lose too much", r.joining, setUpLimit)
		}
	}
	r.start, r.started = r.world.Now()+settle, true
	return nil
}

func (r *run) play(ctx context.Context) error {
	busyUntil := r.scenario.LastDue()
	for _, fault := range r.scenario.Faults {
		r.world.At(r.start+fault.At, func() { r.inflict(fault) })
		busyUntil = max(busyUntil, fault.At+fault.For)
	}
	for _, h := range r.hosts[1:] {
		h.process.Do(h.work)
	}
	complete := func() bool { return r.result.Delivered+r.result.Lost >= r.result.Expected }
	for {
		left := max(r.start+busyUntil, r.lastMove) + quietLimit - r.world.Now()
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
	r.world.RunUntil(limit, func() bool {
		if r.world.Events()%eventsPerCheck == 0 {
			r.err = cmp.Or(r.err, ctx.Err())
			if r.options.Progress != nil {
				r.options.Progress(r.result.Delivered)
			}
		}
		return r.err != nil || done()
	})
	return r.err
}

func (r *run) fail(h *host, err error) {
	if err != nil && r.err == nil {
		r.err = fmt.Errorf("%s: %w", h.Name, err)
	}
}

// launch starts a host's process.
func (r *run) launch(h *host) {
	switch {
	case h.Publisher != nil:
		r.fail(h, r.launchPublisher(h))
	case h.Subscriber != nil:
		r.fail(h, r.launchSubscriber(h))
	default:
		r.fail(h, r.launchBroker(h))
	}
}

func (r *run) launchBroker(h *host) error {
	r.broker.Seed = r.world.Rand().Uint64()
	b, err := server.New(r.broker)
	if err != nil {
		return err
	}
	h.process = h.computer.Start(world.Program{Machine: b})
	_, err = h.process.Listen(h.computer.Address(brokerPort), machine.Native)
	return err
}
