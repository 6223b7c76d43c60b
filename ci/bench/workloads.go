package main

import (
	"fmt"
	"time"

	"example.com/tandem/netem/bench"
)

// workloadRows is the work that is more like a real program's than one publisher on one topic.
func workloadRows(duration time.Duration) []*row {
	const typical = 100
	load := func(change func(*bench.Load)) bench.Load {
		l := bench.Load{Subscribers: 1, Size: typical, Duration: duration}
		change(&l)
		return l
	}
	topics := func(count int) bench.Load { return load(func(l *bench.Load) { l.Topics = count }) }
	routing := []system{tandemRouting, natsCore, asReference(libzmqProxy)}
	return []*row{
		rateRow("5,000 topics at random", topics(5_000), 3, routing),
		rateRow("50,000 topics at random", topics(50_000), 2, routing),
		rateRow("A new topic for every message", topics(bench.NewTopics), 1, routing),
		rateRow("32 publishers on 200 topics", load(func(l *bench.Load) { l.Topics, l.Publishers = 200, 32 }), 2, routing),
		rateRow("1,000 subscribers with different filters", load(func(l *bench.Load) { l.Topics, l.Split = 1_000, true }), 2, routing),
		rateRow("Mixed sizes with attributes, 200 topics", load(func(l *bench.Load) { l.Topics, l.Size, l.Mixed = 200, small, true }), 2, routing),
		rateRow("TLS, 200 topics", topics(200), 2, []system{tandemTLS, natsTLS}),
		rateRow("Direct, 5,000 topics at random", topics(5_000), 2, []system{tandemDirect, libzmqDirect}),
		rateRow("Direct, 64 B, 1→1, in calls of 64", load(func(l *bench.Load) { l.Size = small }), 5, []system{tandemBatching, libzmqDirect}),
		requestRow(duration),
		consumeRow("1 KiB confirmed, consumed and acked", 1, "tandem-confirmed", 2, duration),
		consumeRow("The same into 8 queues", 8, "tandem-confirmed", 2, duration),
		consumeRow("The same on one ordering key, with key batches", 1, "tandem-keyed", 1, duration),
	}
}

// consumeRow counts messages, and not their deliveries. JetStream is at its default, which does not sync.
func consumeRow(name string, queues int, worker string, target float64, duration time.Duration) *row {
	systems := []system{
		{name: "Tandem", rig: func(t *trial) bench.Rig { return bench.TandemRig([]string{t.driver, worker, t.startDurable(1)[0]}) }},
		{name: "JetStream by default", rig: func(t *trial) bench.Rig { return natsRig(t.driver, "jetstream", t.startJetStream(1, "")[0]) }},
	}
	load := bench.Load{Subscribers: queues, Size: medium, Duration: duration}
	return &row{
		name: name, figures: []figure{{unit: "thousand a second", target: target}},
		contenders: contend(systems, bench.Rig.Stream, load, func(s bench.Sample) []float64 { return []float64{s.PerSecond / 1e3 / float64(queues)} }),
	}
}

func requestRow(duration time.Duration) *row {
	contend := func(name string, start func(*trial) string) *contender {
		return &contender{name: name, run: func(t *trial) ([]float64, int64) {
			var perSecond float64
			t.await([]string{t.driver, "request", name, start(t), fmt.Sprint(duration)}, "done", &perSecond)
			return []float64{perSecond / 1e3}, 0
		}}
	}
	return &row{
		name: "Requests from 64 callers", figures: []figure{{unit: "thousand a second", target: 2}},
		contenders: []*contender{
			contend("Tandem", func(t *trial) string { return t.startTandem() }),
			contend("NATS", func(t *trial) string { return t.startNATS("") }),
		},
	}
}
