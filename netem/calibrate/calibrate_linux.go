package calibrate

import (
	"context"
	"fmt"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"example.com/tandem/netem"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/scenario"
)

// probe is a scenario that lets one or two costs decide its outcome.
type probe struct {
	scenario *scenario.Scenario
	seen     *netem.Observation
}

const (
	// fanOut is few enough that a publisher makes all the writes within its call.
	fanOut = 24
	// pace leaves the machine idle between messages, as most traffic does.
	pace = 97
)

// probes run in direct mode, on links with a delay and no loss.
type probes struct {
	lone probe // one small message at a time, to one subscriber
	fan  probe // the same, to many
	bulk probe // large messages, flat out
	wide probe // one message of many packets at a time, slowly enough that the receiver keeps up
	tiny probe // small messages, flat out
	disk probe // one confirmed message at a time
}

func newProbe(name string, delay time.Duration, publisher string, subscribers int) probe {
	text := fmt.Sprintf("{mode: direct, link: {delay: %v}, publishers: {topic: p, %s}, subscribers: {filter: p, count: %d}}",
		delay, publisher, subscribers)
	s, err := scenario.Parse(name, []byte(text))
	if err != nil {
		panic(err)
	}
	return probe{scenario: s}
}

func newProbes() *probes {
	const far, near = 1300 * time.Microsecond, 100 * time.Microsecond
	return &probes{
		lone: newProbe("lone messages", far, fmt.Sprintf("messages: 400, rate: %d/s, size: 40B", pace), 1),
		fan:  newProbe("fan-out", far, fmt.Sprintf("messages: 900, rate: %d/s, size: 40B", pace), fanOut),
		bulk: newProbe("bulk", near, "messages: 1000, size: 32KiB", 1),
		wide: newProbe("large messages", near, fmt.Sprintf("messages: 200, rate: %d/s, size: 40KiB, link: {rate: 400Mbit}", pace), 1),
		tiny: newProbe("tiny messages", near, "messages: 200000, size: 8B", 1),
		disk: newProbe("confirmed messages", far, fmt.Sprintf("messages: 150, rate: %d/s, size: 40B, confirm: true", pace), 1),
	}
}

// Measure runs the probes with observe, and works out this
// machine's constants. Progress is told of each step.
func Measure(ctx context.Context, observe func(context.Context, *scenario.Scenario) (*netem.Observation, error), progress func(string)) (calibration.Calibration, error) {
	p := newProbes()
	for _, probe := range []*probe{&p.lone, &p.fan, &p.bulk, &p.wide, &p.tiny, &p.disk} {
		progress("probing: " + probe.scenario.Name)
		var err error
		probe.seen, err = observe(ctx, probe.scenario)
		if err != nil {
			return calibration.Calibration{}, fmt.Errorf("probe with %s: %w", probe.scenario.Name, err)
		}
	}
	progress("working out the constants")
	c := calibration.Default()
	c.Cores = runtime.NumCPU()
	// The coarse clock advances once a tick.
	var tick unix.Timespec
	if err := unix.ClockGetres(unix.CLOCK_MONOTONIC_COARSE, &tick); err != nil {
		return c, fmt.Errorf("read the kernel's tick: %w", err)
	}
	c.Tick = time.Duration(tick.Nano())
	err := p.derive(ctx, &c)
	return c, err
}
