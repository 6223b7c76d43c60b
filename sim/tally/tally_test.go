package tally

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"example.com/tandem/sim/scenario"
)

// runWith delivers a stream's messages to two hosts: promptly to one, and with the given latencies to "far".
func runWith(t *testing.T, publisher, expect string, latency func(i int, due time.Duration) time.Duration) (*scenario.Scenario, *Run) {
	t.Helper()
	s, err := scenario.Parse("test", []byte("{publishers: {topic: t, "+publisher+"}, subscribers: {filter: t, count: 2}, expect: ["+expect+"]}"))
	if err != nil {
		t.Fatal(err)
	}
	run, stream := New(s), s.Streams()[0]
	for schedule := stream.Schedule(); !schedule.Over(); schedule.Advance() {
		for i := schedule.First; i < schedule.End; i++ {
			run.Deliver(Delivery{Stream: stream, Index: i, Receiver: "near", Due: schedule.Due, Latency: time.Millisecond})
			if took := latency(i, schedule.Due); took > 0 {
				run.Deliver(Delivery{Stream: stream, Index: i, Receiver: "far", Due: schedule.Due, Latency: took})
			}
		}
	}
	run.Finish()
	return s, run
}

func TestOnlyABacklogThatStillGrowsIsCalledThat(t *testing.T) {
	const steady, base = "messages: 1000, rate: 100/s", 50 * time.Millisecond
	random := rand.New(rand.NewPCG(1, 2))
	noise := func() time.Duration { return time.Duration(random.Int64N(int64(base))) }
	for name, c := range map[string]struct {
		publisher string
		latency   func(int, time.Duration) time.Duration
		growth    float64
	}{
		"twice too much":       {steady, func(_ int, due time.Duration) time.Duration { return base + due }, 1},
		"a hundredth too much": {steady, func(_ int, due time.Duration) time.Duration { return base + due/100 }, 0.01},
		"from half way":        {steady, func(_ int, due time.Duration) time.Duration { return max(base, due-5*time.Second) }, 1},
		"with few messages":    {"messages: 8, rate: 1/s", func(_ int, due time.Duration) time.Duration { return base + due }, 1},
		"level at the end":     {steady, func(_ int, due time.Duration) time.Duration { return base + min(due, 7*time.Second) }, 0},
		"noisy":                {steady, func(int, time.Duration) time.Duration { return base + noise() }, 0},
		"drained each burst":   {steady + ", burst: 250", func(i int, _ time.Duration) time.Duration { return time.Duration(1+i%250) * time.Millisecond }, 0},
		"flat out":             {"messages: 1000", func(i int, _ time.Duration) time.Duration { return time.Duration(1+i) * time.Millisecond }, 0},
	} {
		_, run := runWith(t, c.publisher, "", c.latency)
		if got := run.Topics[0].Backlog; (got != nil) != (c.growth > 0) || got != nil && (got.Receiver != "far" || math.Abs(got.Growth-c.growth) > 1e-6) {
			t.Errorf("%s: got %+v, want a growth of %v", name, got, c.growth)
		}
	}
}

func TestAnObjectiveIsJudgedInItsWorstRun(t *testing.T) {
	const publisher = "messages: 100, rate: 100/s"
	_, good := runWith(t, publisher, "", func(int, time.Duration) time.Duration { return time.Millisecond })
	for objective, met := range map[string]bool{
		"p50: 1ms": true, "p90: 20ms": true, "p90: 19.9ms": false, "max: 20ms": true,
		"lost: 10": true, "lost: 9": false, "lost: 5%": true, "lost: 4.9%": false,
	} {
		s, bad := runWith(t, publisher, "{"+objective+"}", func(i int, _ time.Duration) time.Duration { return time.Duration(min(1, i%10)) * 20 * time.Millisecond })
		if outcomes := Judge(s.Objectives, good, bad, good); len(outcomes) != 1 || AllMet(outcomes) != met {
			t.Errorf("%s: got %+v", objective, outcomes)
		}
		if objective == "max: 20ms" && AllMet(Judge(s.Objectives, New(s))) {
			t.Error("a topic with no delivery met a limit on its latency")
		}
	}
}
