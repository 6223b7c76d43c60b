package predict_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
)

const ms = time.Millisecond

// instant has work take no time, so that the network alone decides.
var instant = predict.Options{Seed: 1, KeepSamples: true}

func parse(t testing.TB, lines ...string) *scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("test", []byte(strings.Join(lines, "\n")))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func run(t testing.TB, options predict.Options, lines ...string) *predict.Result {
	t.Helper()
	result, err := predict.Run(t.Context(), parse(t, lines...), options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

func within[T int | time.Duration](t *testing.T, what string, got, low, high T) {
	t.Helper()
	if got < low || got > high {
		t.Errorf("%s is %v, want from %v to %v", what, got, low, high)
	}
}

const (
	paced = "publishers: {topic: t, messages: 200, rate: 20/s, size: 1000B}"
	four  = "subscribers: {filter: t, count: 4}"
)

func TestLatencyIsThePathsDelay(t *testing.T) {
	for mode, want := range map[string]time.Duration{"direct": 40 * ms, "routing": 80 * ms} {
		r := run(t, instant, "mode: "+mode, "link: {delay: 5ms}", "broker: {link: {delay: 20ms}}",
			"switches: {name: far, link: {delay: 30ms}}", paced, "subscribers: {filter: t, count: 3, switch: far}")
		within(t, mode+" deliveries", r.Delivered, 600, 600)
		within(t, mode+" least", r.Quantile(0), want, want)
		within(t, mode+" most", r.Quantile(1000), want, want)
		within(t, mode+" mean", r.Mean(), want, want)
	}
}

func TestCopiesQueueOnANarrowLink(t *testing.T) {
	// A copy is 1,000 bytes and about 100 of headers, at one byte a microsecond.
	r := run(t, instant, "switches: {name: far, link: {rate: 8Mbit}}", paced, "subscribers: {filter: t, count: 10, switch: far}")
	within(t, "the first copy", r.Quantile(50), 1066*time.Microsecond, 1150*time.Microsecond)
	within(t, "the last copy", r.Quantile(950), 10660*time.Microsecond, 11500*time.Microsecond)
}

func TestABurstCountsFromWhenItWasDue(t *testing.T) {
	r := run(t, instant, "mode: direct", "link: {delay: 1ms, rate: 8Mbit}", "publishers: {topic: t, messages: 1000, size: 1000B}", "subscribers: {filter: t}")
	within(t, "p50", r.Quantile(500), 520*ms, 560*ms)
	within(t, "the last", r.Quantile(1000), 1045*ms, 1090*ms)
}

func TestLossLengthensOnlyTheTail(t *testing.T) {
	r := run(t, instant, "mode: direct", "link: {delay: 10ms, loss: 2%}", paced, four)
	within(t, "deliveries", r.Delivered, 800, 800)
	within(t, "p50", r.Quantile(500), 20*ms, 20*ms)
	// The next message shows the hole: 50 ms, a round trip, and the way there.
	within(t, "p99", r.Quantile(990), 110*ms, time.Second)
}

func TestHostsThatShareCoresWaitForEachOther(t *testing.T) {
	options := predict.Options{Calibration: calibration.Calibration{Cores: 2, Read: 100 * time.Microsecond}}
	lines := []string{"mode: direct", "link: {delay: 1ms}", paced, "subscribers: {filter: t, count: 20}"}
	within(t, "p90 on their own cores", run(t, options, lines...).Quantile(900), 2100*time.Microsecond, 2100*time.Microsecond)
	options.Shared = true
	within(t, "p90 on two", run(t, options, lines...).Quantile(900), 2900*time.Microsecond, 3000*time.Microsecond)
}

func TestASlowSubscriberLosesOnlyWhatItAgreedTo(t *testing.T) {
	slow := func(overflow string) *predict.Result {
		return run(t, instant, "publishers: {topic: t, messages: 600, rate: 1000/s, size: 16KiB}",
			"subscribers: {filter: t, work: 10ms, overflow: "+overflow+"}")
	}
	within(t, "blocked deliveries", slow("block").Delivered, 600, 600)
	for _, overflow := range []string{"drop", "latest"} {
		r := slow(overflow)
		within(t, overflow+" gaps", r.Reported, 1, 599)
		within(t, overflow+" deliveries and gaps", r.Delivered+r.Reported, 600, 600)
	}
}

func TestTimedFaults(t *testing.T) {
	for _, c := range []struct {
		mode, faults string
		delivered    int
		low, high    time.Duration // of the worst latency
	}{
		{"direct", "{kind: crash, host: broker, at: 1s, for: 2s}", 800, 2 * ms, 2 * ms},
		{"direct", "{kind: crash, host: subscriber-1, at: 1s}", 620, 2 * ms, 2 * ms},
		{"direct", "{kind: drift, host: publisher, at: 1s, by: 10%}", 800, 2 * ms, 2 * ms},
		{"direct", "{kind: reset, host: publisher, peer: subscriber-2, at: 1001ms}", 800, 5 * ms, time.Second},
		{"direct", "{kind: one-way, host: publisher, peer: subscriber, at: 1s, for: 1s}", 800, time.Second, 3 * time.Second},
		{"routing", "{kind: pause, host: broker, at: 1s, for: 2s}", 800, 2000 * ms, 2100 * ms},
		{"routing", "{kind: partition, host: subscriber-1, at: 1s, for: 1s}", 800, time.Second, 3 * time.Second},
		{"routing", "{kind: half-open, host: publisher, at: 1s}", 800, 4 * time.Second, 7 * time.Second},
		{"routing", "[{kind: refuse, host: broker, at: 0, for: 3s}, {kind: reset, host: subscriber-1, at: 1s}]", 800, 2 * time.Second, 3 * time.Second},
		{"routing", "[{kind: slow-connect, host: broker, at: 0, by: 2s}, {kind: reset, host: subscriber-1, at: 1s}]", 800, 2 * time.Second, 3 * time.Second},
	} {
		r := run(t, instant, "mode: "+c.mode, "link: {delay: 1ms}", paced, four, "faults: "+c.faults)
		within(t, c.faults+": deliveries", r.Delivered, c.delivered, c.delivered)
		within(t, c.faults+": worst latency", r.Quantile(1000), c.low, c.high)
	}
}

func TestARestartedPublisherSkipsWhatItMissed(t *testing.T) {
	r := run(t, instant, "link: {delay: 1ms}", paced, "subscribers: {filter: t}", "faults: {kind: crash, host: publisher, at: 1010ms, for: 1s}")
	within(t, "deliveries", r.Delivered, 180, 180)
	within(t, "the first after the restart", int(r.Samples[21].Sequence), 42, 42)
	within(t, "its due time", r.Samples[21].Due, 2050*ms, 2050*ms)
}

func TestTheSeedDecidesTheRun(t *testing.T) {
	seeded := func(seed uint64) *predict.Result {
		options := predict.Options{Seed: seed, Calibration: calibration.Default(), KeepSamples: true}
		return run(t, options, "link: {delay: 2ms, jitter: 1ms, loss: 1%}", paced, four)
	}
	first, again, other := seeded(1), seeded(1), seeded(2)
	if first.TraceHash != again.TraceHash || !slices.Equal(first.Samples, again.Samples) || first.TraceHash == other.TraceHash {
		t.Errorf("seeds 1, 1 and 2 gave %s, %s and %s", first.TraceHash, again.TraceHash, other.TraceHash)
	}
}

func TestRunsThatCannotFinish(t *testing.T) {
	_, err := predict.Run(t.Context(), parse(t, "link: {delay: 10s}", paced, four), instant)
	if err == nil || !strings.Contains(err.Error(), "too slow") {
		t.Errorf("on links that are too slow: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := predict.Run(ctx, parse(t, paced, four), instant); !errors.Is(err, context.Canceled) {
		t.Errorf("after a cancel: %v", err)
	}
}

func BenchmarkFanOut(b *testing.B) {
	for _, count := range []int{10, 10_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			var events uint64
			for b.Loop() {
				events += run(b, predict.Options{Calibration: calibration.Default()}, "link: {delay: 1ms, jitter: 100us, rate: 1Gbit}",
					fmt.Sprintf("publishers: {topic: t, messages: %d, rate: 10/s}", 200_000/count),
					fmt.Sprintf("subscribers: {filter: t, count: %d}", count)).Events
			}
			b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
		})
	}
}
