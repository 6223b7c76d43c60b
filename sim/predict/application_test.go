package predict_test

import (
	"slices"
	"testing"
	"time"

	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/predict"
)

func TestTopicsOfOneHostShareItsConnectionUnlessOneIsUrgent(t *testing.T) {
	pose := func(keys string) time.Duration {
		r := run(t, instant, "link: {delay: 1ms, rate: 100Mbit}", "broker: {link: {rate: 10Gbit}}", "publishers:",
			"- {host: robot, topic: camera, messages: 20, rate: 10/s, size: 500kB}",
			"- {topic: pose, messages: 400, rate: 200/s, "+keys+"}",
			"subscribers: [{filter: camera}, {filter: pose}]")
		within(t, keys+": deliveries", r.Delivered, 420, 420)
		return r.Topic("pose").Latencies.Quantile(900)
	}
	within(t, "on a host of its own", pose("name: other"), 4*ms, 5*ms)
	within(t, "behind a frame of 42 ms", pose("host: robot"), 30*ms, 50*ms)
	within(t, "urgent", pose("host: robot, urgency: 1"), 4*ms, 10*ms)
}

func TestAHostThatIsHeldBackOnOneTopicGoesOnWithAnother(t *testing.T) {
	r := run(t, instant, "mode: direct", "link: {delay: 1ms}", "publishers:",
		"- {host: h, topic: bulk, messages: 100, size: 10kB}", "- {host: h, topic: tick, messages: 50, rate: 50/s}",
		"subscribers: [{filter: bulk, work: 10ms, queue-size: 50kB}, {filter: tick}]")
	within(t, "the last of the bulk", r.Topic("bulk").Latencies.Quantile(1000), 990*ms, 1100*ms)
	within(t, "the ticks' p90", r.Topic("tick").Latencies.Quantile(900), 2*ms, 2*ms)
}

func TestTheFirstThreeOfABurstTravelAloneAndTheRestTogether(t *testing.T) {
	r := run(t, instant, "mode: direct", "link: {rate: 8Mbit}", "publishers: {topic: t, messages: 6, size: 200B}", "subscribers: {filter: t}")
	if got := r.Times; len(slices.Compact(slices.Clone(got))) != 4 || got[3] != got[5] {
		t.Errorf("got %v", got)
	}
}

func TestARequestsLatencyIsItsRoundTrip(t *testing.T) {
	for mode, want := range map[string]time.Duration{"routing": 43 * ms, "direct": 23 * ms} {
		r := run(t, instant, "mode: "+mode, "link: {delay: 5ms}", "publishers: {topic: ask, request: true, messages: 100, rate: 20/s}",
			"subscribers: [{filter: ask, reply: 1kB, work: 3ms, count: 2}, {filter: '#'}]")
		within(t, mode+" replies", r.Delivered, 100, 100)
		within(t, mode+" p50", r.Quantile(500), want, want)
	}
	r := run(t, instant, "link: {delay: 5ms}", "publishers: {topic: ask, request: true, timeout: 30ms, messages: 10, rate: 20/s}", "subscribers: {filter: ask, reply: 0}")
	within(t, "requests that timed out", r.Reported, 10, 10)
}

func TestAGroupGetsEachMessageOnce(t *testing.T) {
	r := run(t, instant, "link: {delay: 1ms}", "publishers: {topic: t, messages: 300, rate: 100/s}",
		"subscribers: [{filter: t, group: workers, count: 3, work: 20ms}, {filter: t}]")
	within(t, "expected", r.Expected, 600, 600)
	within(t, "deliveries", r.Delivered, 600, 600)
	within(t, "p99, though one worker alone would fall behind", r.Quantile(990), 4*ms, 60*ms)
}

func TestQueueSizeExpiryAndNeverWaitBoundHowStaleAMessageGets(t *testing.T) {
	for _, c := range []struct {
		publisher, subscriber string
		low, high             time.Duration
	}{
		{"", "", 2 * time.Second, 3 * time.Second},
		{"expiry: 100ms", "", 50 * ms, 100 * ms},
		{"", "overflow: drop, queue-size: 10kB", 50 * ms, 400 * ms},
		{"never-wait: true", "queue-size: 10kB", 50 * ms, 400 * ms},
	} {
		r := run(t, instant, "link: {delay: 1ms}", "publishers: {topic: t, messages: 500, rate: 200/s, size: 1kB, "+c.publisher+"}",
			"subscribers: {filter: t, work: 10ms, "+c.subscriber+"}")
		within(t, c.publisher+c.subscriber+": the worst", r.Quantile(1000), c.low, c.high)
		within(t, c.publisher+c.subscriber+": deliveries and gaps", r.Delivered+r.Reported, 500, 500)
	}
}

func TestAConfirmedMessageWaitsForTheDiskAndForAMajority(t *testing.T) {
	options := predict.Options{Calibration: calibration.Calibration{Sync: 3 * ms}}
	for brokers, want := range map[string]time.Duration{
		"{}":         (2 + 3 + 2) * ms,
		"{count: 3}": (2 + 2 + 3 + 2 + 2) * ms,
		// The first member leads, however far it is from the others.
		"[{}, {count: 2, link: {delay: 10ms}}]": (2 + 11 + 3 + 11 + 2) * ms,
	} {
		for options.Seed = range uint64(4) {
			r := run(t, options, "link: {delay: 1ms}", "broker: "+brokers, "publishers: {topic: t, confirm: true, messages: 20, rate: 10/s}", "subscribers: {filter: t}")
			within(t, brokers+": deliveries", r.Delivered, 20, 20)
			within(t, brokers+": confirmations", len(r.Topics[0].Confirmations), 20, 20)
			within(t, brokers+": p50", r.Quantile(500), want, want)
			within(t, brokers+": p50 of confirmations", r.Topics[0].Confirmations.Quantile(500), want, want)
		}
	}
}

func TestAClusterConfirmsEverythingThroughTheCrashOfItsLeader(t *testing.T) {
	r := run(t, instant, "link: {delay: 1ms}", "broker: {count: 3}", "publishers: {topic: t, confirm: true, messages: 200, rate: 50/s}",
		"subscribers: {filter: t}", "faults: {kind: crash, host: broker-1, at: 1s}")
	within(t, "confirmations", len(r.Topics[0].Confirmations), 200, 200)
	within(t, "the failover", r.Topics[0].Confirmations.Quantile(1000), 100*ms, 3*time.Second)
}

func TestExplainingChangesNothing(t *testing.T) {
	lines := []string{"link: {delay: 2ms, jitter: 1ms, loss: 1%}", paced, four}
	options := predict.Options{Seed: 1, Calibration: calibration.Default()}
	plain := run(t, options, lines...)
	options.Explain = true
	if explained := run(t, options, lines...); explained.TraceHash != plain.TraceHash || !slices.Equal(explained.Times, plain.Times) {
		t.Errorf("the hashes are %s and %s", plain.TraceHash, explained.TraceHash)
	}
}
