// Package predict runs a scenario on Tandem's own broker and clients, in a
// world with TCP and CPU time, and reports the latency of every delivery.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package predict

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/deploy"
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
	// settle is the lab's pause between the last registration and time 0.
	settle = 300 * time.Millisecond
	// setUpLimit is how long subscribers, and then publishers, have to register.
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
	senders  map[message.PeerID]*publisher
	payload  []byte // zeros, shared by all publishers

	start    time.Duration // the scenario's time 0, once it is known
	started  bool
	joining  int           // clients that have yet to register
	lastMove time.Duration // when a message was last published or delivered
	result   Result
	err      error
}

// host is one of the scenario's hosts.
type host struct {
	scenario.Host
	index   int32
	node    *deploy.Node
	work    func() // what its application does next
	crashes int    // the crash faults in force
	next    int    // a publisher's next message, which outlives its processes
}

// Run simulates the scenario. Equal scenarios and options give equal results.
func Run(ctx context.Context, s *scenario.Scenario, options Options) (*Result, error) {
	// The lab's broker has no data directory.
	config := deploy.DefaultConfig()
	config.Server.Disk = false
	config.World = world.Config{Seed: options.Seed, Physics: &world.Physics{Calibration: options.Calibration, Shared: options.Shared}}
	config.Server.Live.Mode = s.Mode
	for _, h := range s.Hosts()[1:] {
		if trip, lease := s.RoundTrip(h.Place), config.Server.Live.Terms.Lease; trip >= lease {
			return nil, fmt.Errorf("the links of %s are too slow: its round trip to the broker is %v, and must be less than the broker's lease of %v", h.Name, trip, lease)
		}
	}
	r := &run{Deployment: deploy.New(config), scenario: s, options: options, senders: map[message.PeerID]*publisher{}, result: Result{Expected: s.Expected()}}
	r.build()
	if err := r.setUp(ctx); err != nil {
		return nil, err
	}
	if err := r.play(ctx); err != nil {
		return nil, err
	}
	slices.Sort(r.result.Latencies)
	r.result.TraceHash, r.result.Events = r.TraceHash(), r.Events()
	return &r.result, nil
}

func (r *run) build() {
	switches := []world.Switch{r.Root()}
	for _, sw := range r.scenario.Switches[1:] {
		switches = append(switches, switches[sw.Parent].AddSwitch(sw.Name, sw.Link))
	}
	for i, described := range r.scenario.Hosts() {
		h := &host{Host: described, index: int32(i), node: &deploy.Node{Host: switches[described.Switch].AddHost(described.Name, described.Link)}}
		h.node.Host.SetCongestion(described.Congestion)
		switch {
		case h.Publisher != nil:
			h.node.Launch = func() { r.launchPublisher(h) }
		case h.Subscriber != nil:
			h.node.Launch = func() { r.launchSubscriber(h) }
		default:
			h.node = &r.AddBroker(h.node.Host).Node
		}
		r.hosts = append(r.hosts, h)
	}
}

// setUp starts the broker, the subscribers and the publishers, in the lab's order.
func (r *run) setUp(ctx context.Context) error {
	r.hosts[0].node.Launch()
	for _, publishers := range []bool{false, true} {
		for _, h := range r.hosts[1:] {
			if (h.Publisher != nil) == publishers {
				h.node.Launch()
			}
		}
		if err := r.advance(ctx, setUpLimit, func() bool { return r.joining == 0 }); err != nil {
			return err
		}
		if r.joining > 0 {
			return fmt.Errorf("%d of the hosts had not registered after %v of simulated time: their links, or the broker's, are too slow or lose too much", r.joining, setUpLimit)
		}
	}
	r.start, r.started = r.Now()+settle, true
	return nil
}

func (r *run) play(ctx context.Context) error {
	busyUntil := r.scenario.LastDue()
	for _, fault := range r.scenario.Faults {
		r.At(r.start+fault.At, func() { r.inject(fault) })
		busyUntil = max(busyUntil, fault.At+fault.For)
	}
	for _, h := range r.hosts[1:] {
		h.node.Process.Do(h.work)
	}
	complete := func() bool { return r.result.Delivered+r.result.Lost >= r.result.Expected }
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

// join starts a client on a host, and makes the call that registers it. Once the
// scenario has begun, it calls work whenever there may be something to do.
func (r *run) join(h *host, call client.Call, work func()) (*deploy.Client, client.CallID) {
	c, joined := r.NewClient(r.Config.Client).Start(h.node), false
	c.OnEvent = func(message.Event) {}
	c.OnNotify = func() {
		if joined && r.started {
			work()
		}
	}
	h.work = work
	r.joining++
	return c, c.Call(call, func(result client.Result) {
		r.fail(h, result.Err)
		joined = true
		r.joining--
	})
}

// proceed reports whether a step on the hot path succeeded.
func (r *run) proceed(h *host, err error) bool {
	if !errors.Is(err, client.ErrWait) {
		r.fail(h, err)
	}
	return err == nil
}
