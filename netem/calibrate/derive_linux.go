package calibrate

import (
	"context"
	"slices"
	"time"

	"example.com/tandem/netem"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/predict"
)

// derive reads off the constants that the probes show directly, and then solves
// for those that show only in sums.
func (p *probes) derive(ctx context.Context, c *calibration.Calibration) error {
	// A write and its packet cannot be told apart from outside the kernel, and
	// a read is the same kind of call.
	send := quantile(p.fan.seen.Publishing, 50) / fanOut
	c.Write, c.PacketOut, c.Read = send/2, send/2, send/2
	c.KiB = quantile(p.bulk.seen.Publishing, 50) / time.Duration(p.bulk.scenario.Publishers[0].SizeBytes>>10)
	p.deriveUnevenness(c)
	// What a subscriber uses beyond its read, its acknowledgement and the chills
	// is spent on the way in, on the way out, or afterwards.
	rest := p.cpuPerDelivery() - c.Read - c.PacketOut
	if c.ChillEvery > 0 {
		rest -= time.Duration(float64(c.Chill) / (pace * c.ChillEvery.Seconds()))
	}
	if rest <= 0 {
		rest = c.Resume + c.Suspend + c.Upkeep // The kernel does not report CPU time.
	}
	const most, slowestDisk = 2 * time.Millisecond, 100 * time.Millisecond
	wake := unknown{&p.lone, most, func(d time.Duration) { c.Wake = d }}
	for _, u := range []unknown{
		{&p.bulk, most, func(d time.Duration) { c.PacketIn = d }},
		{&p.tiny, most, func(d time.Duration) { c.Message = d }},
		wake,
		{&p.fan, rest, func(d time.Duration) { c.Resume, c.Suspend, c.Upkeep = d/2, d/2, rest-d }},
		wake, // Wake is solved again, since Resume has changed.
		{&p.wide, most, func(d time.Duration) { c.Segment = d }},
		{&p.disk, slowestDisk, func(d time.Duration) { c.Sync = d }},
	} {
		if err := u.solve(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

// cpuPerDelivery returns what it costs a subscriber to wake for one message.
func (p *probes) cpuPerDelivery() time.Duration {
	readings := p.fan.seen.SubscriberCPU
	var used []time.Duration
	for i := 1; i < len(readings); i++ {
		used = append(used, readings[i]-readings[i-1])
	}
	// The median ignores the intervals of joining and leaving.
	return time.Duration(float64(quantile(used, 50)) / (fanOut * pace * netem.CPUInterval.Seconds()))
}

// deriveUnevenness looks at how long each message of the fan-out took to reach
// everybody. The middle of that distribution is the variation, and the messages
// that took over twice the usual time are the chills.
func (p *probes) deriveUnevenness(c *calibration.Calibration) {
	s := p.fan.scenario
	took := make([]time.Duration, s.Publishers[0].Messages)
	for _, sample := range p.fan.seen.Samples {
		took[sample.Sequence-1] = max(took[sample.Sequence-1], sample.Latency()-2*s.Broker.Link.Delay)
	}
	usual := max(1, quantile(took, 50))
	const quartileGap = 1.1 // of an exponential distribution, in means
	ordinary := slices.DeleteFunc(slices.Clone(took), func(d time.Duration) bool { return d > 2*usual })
	variation := float64(quantile(ordinary, 75)-quantile(ordinary, 25)) / quartileGap / float64(usual)
	c.VariationPercent = min(int(100*variation), calibration.MaxVariationPercent)

	var chills []time.Duration
	for i := 1; i < len(took); i++ {
		switch excess := took[i] - usual; {
		case excess <= usual:
		case took[i-1] > 2*usual && len(chills) > 0:
			chills[len(chills)-1] = max(chills[len(chills)-1], excess)
		default:
			chills = append(chills, excess)
		}
	}
	c.Chill, c.ChillEvery = 0, 0
	if len(chills) > 0 {
		// The publisher pays first, and then the subscribers in turns.
		turns := 1 + (fanOut+c.Cores-1)/c.Cores
		c.Chill = min(quantile(chills, 50)/time.Duration(turns), calibration.MaxConstant)
		c.ChillEvery = (s.LastDue() / time.Duration(len(chills))).Round(time.Millisecond)
	}
}

// unknown is a constant, from zero to most, that a probe's latency rises with.
type unknown struct {
	probe *probe
	most  time.Duration
	set   func(time.Duration)
}

// solve finds, by bisection, the value with which the simulator gives the probe
// the median latency that it had.
func (u unknown) solve(ctx context.Context, c *calibration.Calibration) error {
	var latencies []time.Duration
	for _, sample := range u.probe.seen.Samples {
		latencies = append(latencies, sample.Latency())
	}
	measured := quantile(latencies, 50)
	const precision = 50
	low, high := time.Duration(0), u.most
	for high-low > 1+low/precision {
		guess := (low + high) / 2
		u.set(guess)
		result, err := predict.Run(ctx, u.probe.scenario, predict.Options{Calibration: *c, Shared: true})
		if err != nil {
			return err
		}
		if result.Quantile(500) < measured {
			low = guess
		} else {
			high = guess
		}
	}
	u.set(low)
	return nil
}

func quantile(values []time.Duration, percent int) time.Duration {
	if len(values) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(values))[len(values)*percent/100]
}
