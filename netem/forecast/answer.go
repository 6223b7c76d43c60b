package forecast

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"example.com/tandem/model/message"
	"example.com/tandem/netem/internal/report"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/tally"
)

// Answer is what `tandem sim` prints. Its figures are the first seed's, but for the ranges and the objectives.
type Answer struct {
	Scenario      string       `json:"scenario"`
	Mode          message.Mode `json:"mode"`
	Seed          uint64       `json:"seed"`
	Seeds         int          `json:"seeds"`
	Calibration   string       `json:"calibration"`
	Expected      int          `json:"expected"`
	Delivered     int          `json:"delivered"`
	Lost          int          `json:"lost"`
	Interruptions int          `json:"interruptions"`
	TraceHash     string       `json:"trace_hash"`
	Predicted     Latency      `json:"predicted"`

	Topics        []report.Topic    `json:"topics"`
	Objectives    report.Objectives `json:"objectives"`
	ObjectivesMet bool              `json:"objectives_met"`
	Headroom      *Headroom         `json:"headroom,omitempty"`
	Warnings      []string          `json:"warnings"`

	forecast *Forecast
}

// Latency is in microseconds, and all zero if nothing was delivered.
type Latency struct {
	Min  float64 `json:"min_us"`
	P50  float64 `json:"p50_us"`
	P90  float64 `json:"p90_us"`
	P99  float64 `json:"p99_us"`
	Max  float64 `json:"max_us"`
	Mean float64 `json:"mean_us"`
}

func latencyOf(times tally.Times) Latency {
	at := func(thousandths int) float64 { return latency.Microseconds(times.Quantile(thousandths)) }
	return Latency{Min: at(0), P50: at(500), P90: at(900), P99: at(990), Max: at(1000), Mean: latency.Microseconds(times.Mean())}
}

// Answer sums the forecast up.
func (f *Forecast) Answer() *Answer {
	first, outcomes := f.Runs[0], f.Outcomes()
	a := &Answer{
		Scenario: f.Scenario.Name, Mode: f.Scenario.Mode, Seed: f.Options.Seed, Seeds: len(f.Runs),
		Calibration: cmp.Or(f.Options.Calibration.Source, calibration.None), TraceHash: first.TraceHash,
		Expected: first.Expected, Delivered: first.Delivered, Lost: first.Reported, Interruptions: first.Interruptions, Predicted: latencyOf(first.Times),
		Topics: f.Topics(), Objectives: report.ObjectivesOf(outcomes), ObjectivesMet: tally.AllMet(outcomes), Warnings: []string{}, forecast: f,
	}
	for i := range a.Topics {
		a.Warnings = append(a.Warnings, a.Topics[i].Warnings()...)
	}
	a.Warnings = append(a.Warnings, a.Objectives.Missed()...)
	return a
}

// Topics describes each topic. For the lab the seeds are pooled, and otherwise the first stands for them.
func (f *Forecast) Topics() (topics []report.Topic) {
	for i, first := range f.Runs[0].Topics {
		seeds, distributions := f.Seeds(i), f.Distributions(i)
		shown := 1
		if f.Options.ForLab {
			shown = len(seeds)
		}
		t := report.Topic{Topic: first.Name, RoundTrip: first.Requests, Prediction: latency.Pool(distributions[:shown])}
		t.Count(seeds[:shown]...)
		t.Predicted, t.PredictedConfirmation = new(t.Prediction.Summary()), report.Confirmations(seeds[:shown]...)
		if len(seeds) > 1 {
			t.Range = rangeOf(distributions)
			t.Range.Growing = len(slices.DeleteFunc(seeds, func(seed *tally.Topic) bool { return seed.Backlog == nil }))
		}
		if explanation := f.Runs[0].Explanation; explanation != nil {
			found := explanation.Topics[i]
			t.Bottleneck, t.TailBottleneck = found.Bottleneck.String(), found.TailBottleneck.String()
			for _, part := range found.Parts {
				t.Time = append(t.Time, report.Part{Cause: part.Cause, Where: part.Where, Mean: latency.Microseconds(part.Mean), Tail: latency.Microseconds(part.Tail)})
			}
		}
		topics = append(topics, t)
	}
	return topics
}

// Distributions returns one topic's latencies from each seed.
func (f *Forecast) Distributions(topic int) (all []latency.Distribution) {
	for _, seed := range f.Seeds(topic) {
		all = append(all, latency.OfTimes(seed.Latencies))
	}
	return all
}

func rangeOf(seeds []latency.Distribution) *report.Range {
	var counts []int
	for _, seed := range seeds {
		counts = append(counts, len(seed))
	}
	return &report.Range{
		Seeds: len(seeds), Delivered: [2]int{slices.Min(counts), slices.Max(counts)},
		P50: latency.Range(seeds, 0.5), P90: latency.Range(seeds, 0.9), P99: latency.Range(seeds, 0.99),
	}
}

// Samples returns the first seed's deliveries, if they were kept.
func (f *Forecast) Samples() iter.Seq[latency.Sample] {
	var names []string
	for _, host := range f.Scenario.Hosts() {
		names = append(names, latency.SimulatedName(host.Name))
	}
	return func(yield func(latency.Sample) bool) {
		for _, s := range f.Runs[0].Samples {
			if !yield(latency.Sample{
				Publisher: names[s.Publisher], Subscriber: names[s.Subscriber], Topic: f.Runs[0].Topics[s.Topic].Name,
				Sequence: uint64(s.Sequence), Due: int64(s.Due), Sent: int64(s.Sent), Received: int64(s.Received),
			}) {
				return
			}
		}
	}
}

// Costs says where the CPU costs came from.
func (a *Answer) Costs() string {
	if a.Calibration == calibration.None {
		return "built-in CPU costs"
	}
	return "CPU costs from " + a.Calibration
}

// Text returns the tables of the topics and of the objectives, for a terminal.
func (a *Answer) Text() string {
	return (&report.Page{Topics: a.Topics, Objectives: a.Objectives, Simulated: true}).Text()
}

// Page returns the lab's page, with nothing measured. The first seed must have been explained, and have kept its samples.
func (a *Answer) Page() *report.Page {
	f := a.forecast
	page := &report.Page{
		Title: a.Scenario, Warnings: a.Warnings, Topics: a.Topics, Objectives: a.Objectives, Topology: report.TopologyOf(f.Scenario, f.Runs[0].Explanation),
		Runs: [][]latency.Sample{slices.Collect(f.Samples())}, Simulated: true,
		Facts: []report.Fact{
			{Name: "scenario", Value: fmt.Sprintf("%s mode, %d hosts", a.Mode, len(f.Scenario.Hosts()))},
			{Name: "prediction", Value: fmt.Sprintf("seed %d, %s; no message crossed a real network", a.Seed, a.Costs())},
			{Name: "delivered", Value: fmt.Sprintf("%d of %d", a.Delivered, a.Expected)},
		},
	}
	if a.Headroom != nil {
		page.Facts = append(page.Facts, report.Fact{Name: "headroom", Value: a.Headroom.String()})
	}
	return page
}
