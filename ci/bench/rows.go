package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/netem/bench"
)

// row is one piece of work, done by Tandem, which comes first, and by others.
type row struct {
	name       string
	workspace  *workspace
	figures    []figure
	contenders []*contender
}

// figure is one number that a row's measurement gives.
type figure struct {
	unit string
	// target is Tandem's median over the best peer's: the least that it may be,
	// or the most if lower is better. Zero is no target.
	target        float64
	lowerIsBetter bool
}

type contender struct {
	name string
	// A reference is shown in the table, but the target is not set against it.
	reference bool
	// run returns a value for each figure, and the deliveries that were lost.
	run    func(t *trial) (values []float64, lost int64)
	values [][]float64 // by figure, then by round
	lost   int64
}

// measure runs each contender once. They take turns to go first.
func (r *row) measure(ctx context.Context, round int) error {
	for i := range r.contenders {
		c := r.contenders[(i+round)%len(r.contenders)]
		t := &trial{workspace: r.workspace, ctx: ctx}
		values, lost := c.run(t)
		t.end()
		if t.err != nil {
			return fmt.Errorf("%s: %s: %w", r.name, c.name, t.err)
		}
		c.lost += lost
		if c.values == nil {
			c.values = make([][]float64, len(values))
		}
		for figure, value := range values {
			c.values[figure] = append(c.values[figure], value)
		}
	}
	return nil
}

const (
	small, medium, large = 64, 1 << 10, 64 << 10
	pacedRate            = 10_000
)

// higherTargets replaces the targets that go by size.
var higherTargets = map[string]float64{"Direct, 64 B, 1→1": 3}

func (s *workspace) rows(duration time.Duration) (rows []*row) {
	modes := []struct {
		name    string
		systems []system
	}{
		{"Direct", []system{tandemDirect, libzmqDirect, asReference(rawTCP)}},
		{"Routing", []system{tandemRouting, libzmqProxy, natsCore}},
	}
	for _, mode := range modes {
		for _, size := range []struct {
			name   string
			bytes  int
			target float64
		}{{"64 B", small, 2}, {"1 KiB", medium, 1.5}, {"64 KiB", large, 1}} {
			for _, subscribers := range []int{1, 16} {
				load := bench.Load{Subscribers: subscribers, Size: size.bytes, Duration: duration}
				systems := mode.systems
				if size.bytes > small {
					systems = append(slices.Clone(systems), asReference(tandem("Tandem borrowing", "tandem-borrowing", strings.ToLower(mode.name))))
				}
				name := fmt.Sprintf("%s, %s, 1→%d", mode.name, size.name, subscribers)
				rows = append(rows, rateRow(name, load, cmp.Or(higherTargets[name], size.target), systems))
			}
		}
	}
	for _, subscribers := range []int{1, 16} {
		load := bench.Load{Subscribers: subscribers, Size: small, Duration: duration}
		rows = append(rows, rateRow(fmt.Sprintf("Stock sockets, 64 B, 1→%d", subscribers), load, 1, []system{tandemStock, libzmqProxy}))
	}
	for _, curve := range []struct {
		name              string
		size, subscribers int
	}{{"64 B, 1→1", small, 1}, {"64 B, 1→16", small, 16}, {"1 KiB, 1→1", 1 << 10, 1}, {"64 KiB, 1→1", 64 << 10, 1}} {
		load := bench.Load{Subscribers: curve.subscribers, Size: curve.size, Duration: duration}
		rows = append(rows, rateRow("Stock sockets with CURVE, "+curve.name, load, 1, []system{tandemCurve, libzmqCurveProxy}))
	}
	for _, mode := range modes {
		load := bench.Load{Subscribers: 1, Size: small, Duration: duration}
		rows = append(rows, latencyRow(mode.name+", round trip", bench.Rig.RoundTrip, load, mode.systems))
		load.Rate = pacedRate
		rows = append(rows, latencyRow(mode.name+", 10,000 a second", bench.Rig.Stream, load, mode.systems))
	}
	rows = append(rows, &row{
		name: "Direct, round trip, against raw TCP", figures: []figure{{"p50 µs", 1.75, true}},
		contenders: contend([]system{tandemDirect, rawTCP}, bench.Rig.RoundTrip, bench.Load{Size: small, Duration: duration},
			func(s bench.Sample) []float64 { return []float64{s.P50.Seconds() * 1e6} }),
	})
	rows = append(rows, workloadRows(duration)...)
	rows = append(rows, confirmRow(1, duration), confirmRow(3, duration), matchRow(), idleRow())
	for _, r := range rows {
		r.workspace = s
	}
	return rows
}

type measurement func(bench.Rig, context.Context, bench.Load) (bench.Sample, error)

func rateRow(name string, load bench.Load, target float64, systems []system) *row {
	return &row{
		name: name, figures: []figure{{unit: "thousand a second", target: target}},
		contenders: contend(systems, bench.Rig.Stream, load, func(s bench.Sample) []float64 { return []float64{s.PerSecond / 1e3} }),
	}
}

func latencyRow(name string, measure measurement, load bench.Load, systems []system) *row {
	return &row{
		name: name, figures: []figure{{"p50 µs", 1, true}, {"p99 µs", 1, true}},
		contenders: contend(systems, measure, load, func(s bench.Sample) []float64 { return []float64{s.P50.Seconds() * 1e6, s.P99.Seconds() * 1e6} }),
	}
}

func contend(systems []system, measure measurement, load bench.Load, values func(bench.Sample) []float64) (contenders []*contender) {
	for _, system := range systems {
		contenders = append(contenders, &contender{
			name: system.name, reference: system.reference,
			run: func(t *trial) ([]float64, int64) {
				var sample bench.Sample
				rig := system.rig(t)
				if t.err == nil {
					sample, t.err = measure(rig, t.ctx, load)
				}
				return values(sample), sample.Lost
			},
		})
	}
	return contenders
}

// idleTime lets a few heartbeats pass before memory is read.
const idleTime = 3 * time.Second

// idleRow reads a server's resident memory while each client has one
// subscription of its own and sends nothing.
func idleRow() *row {
	contend := func(name string, start func(*trial) string) *contender {
		return &contender{name: name, run: func(t *trial) ([]float64, int64) {
			t.await([]string{t.driver, "idle", name, start(t)}, "ready")
			if t.err != nil {
				return nil, 0
			}
			time.Sleep(idleTime)
			resident, err := bench.MemoryBytes(t.servers[0].Process.Pid, "VmRSS")
			t.err = err
			return []float64{float64(resident) / (1 << 20)}, 0
		}}
	}
	return &row{
		name: "10,000 idle clients", figures: []figure{{"MiB resident", 1, true}},
		contenders: []*contender{
			contend("Tandem", func(t *trial) string { return t.startTandem() }),
			contend("NATS", func(t *trial) string { return t.startNATS("") }),
		},
	}
}
