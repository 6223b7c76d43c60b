package report

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"example.com/tandem/netem/internal/verdict"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/explain"
	"example.com/tandem/sim/tally"
)

// Topic is all that is known of one topic, in the form that JSON gives it.
type Topic struct {
	Topic string `json:"topic"`
	// RoundTrip says that its latency runs from a request to the reply.
	RoundTrip bool `json:"round_trip,omitempty"`
	// Delivered counts the measured deliveries or, if nothing was measured, the predicted ones.
	Delivered int `json:"delivered"`
	// Losses is nil for samples from a log, which does not say what was published.
	*Losses

	Predicted *latency.Summary `json:"predicted,omitempty"`
	Measured  *latency.Summary `json:"measured,omitempty"`
	Range     *Range           `json:"range,omitempty"`
	// The confirmations are set for a topic with confirmed messages.
	PredictedConfirmation *latency.Summary `json:"predicted_confirmation,omitempty"`
	MeasuredConfirmation  *latency.Summary `json:"measured_confirmation,omitempty"`

	// Backlog is from the same runs as Delivered. Beside a measurement, the prediction's is PredictedBacklog.
	Backlog          *Backlog `json:"growing_backlog,omitempty"`
	PredictedBacklog *Backlog `json:"predicted_growing_backlog,omitempty"`

	// Time and the bottlenecks are always the simulator's.
	Time           []Part `json:"time,omitempty"`
	Bottleneck     string `json:"bottleneck,omitempty"`
	TailBottleneck string `json:"tail_bottleneck,omitempty"`

	// Judgement is nil unless the topic was both predicted and measured.
	*verdict.Judgement

	// Prediction is what Predicted sums up.
	Prediction latency.Distribution `json:"-"`
}

// Losses is what a topic did not deliver.
type Losses struct {
	Expected int `json:"expected"`
	// Lost is Expected less those delivered. Reported is how many of them somebody was told of.
	Lost     int `json:"lost"`
	Reported int `json:"lost_reported"`
}

// Range is the least and the most of some figures over the seeds of a prediction.
type Range struct {
	Seeds     int        `json:"seeds"`
	Delivered [2]int     `json:"delivered"`
	P50       [2]float64 `json:"p50_us"`
	P90       [2]float64 `json:"p90_us"`
	P99       [2]float64 `json:"p99_us"`
	// Growing counts the seeds in which a backlog was still growing at the end.
	Growing int `json:"seeds_growing,omitempty"`
}

// Backlog is a backlog that was still growing at the end.
type Backlog struct {
	Receiver string `json:"receiver"`
	// Growth is how much latency rises in each second.
	Growth float64 `json:"growth_us_per_second"`
}

// Part is the time that one cause took in one place.
type Part struct {
	Cause explain.Cause `json:"cause"`
	Where string        `json:"where,omitempty"`
	Mean  float64       `json:"mean_us"`
	Tail  float64       `json:"tail_us"`
}

// Count gives the topic the figures of the run that delivered the fewest, and the fastest backlog of any.
func (t *Topic) Count(runs ...*tally.Topic) {
	worst := slices.MinFunc(runs, func(a, b *tally.Topic) int { return cmp.Compare(a.Delivered(), b.Delivered()) })
	t.Delivered, t.Losses = worst.Delivered(), &Losses{Expected: worst.Expected, Lost: worst.Lost(), Reported: worst.Reported}
	t.Backlog = nil
	for _, run := range runs {
		if b := run.Backlog; b != nil && (t.Backlog == nil || b.Growth*1e6 > t.Backlog.Growth) {
			t.Backlog = &Backlog{Receiver: b.Receiver, Growth: b.Growth * 1e6}
		}
	}
}

// Confirmations sums up those of some runs, or returns nil if there were none.
func Confirmations(runs ...*tally.Topic) *latency.Summary {
	var all []latency.Distribution
	for _, run := range runs {
		all = append(all, latency.OfTimes(run.Confirmations))
	}
	if summary := latency.Pool(all).Summary(); summary.Count > 0 {
		return &summary
	}
	return nil
}

// Warnings returns a sentence for each thing that a reader of the topic's figures must not miss.
func (t *Topic) Warnings() (warnings []string) {
	if b := t.Backlog; b != nil {
		warnings = append(warnings, fmt.Sprintf(
			"The backlog of %q was still growing at the end: its latency at %s rose by %s ms each second, so a longer run would be worse.",
			t.Topic, b.Receiver, Milliseconds(b.Growth)))
	}
	if t.Judgement == nil {
		return warnings
	}
	if d := t.Deliveries; d.Verdict == verdict.Mismatch {
		warnings = append(warnings, fmt.Sprintf("%q had %.0f deliveries in a run, and the prediction has %s.", t.Topic, d.Measured, between(d.Predicted, strconv.Itoa)))
	}
	for _, q := range t.Quantiles {
		if q.Excuse != "" {
			warnings = append(warnings, fmt.Sprintf("The predicted %s of %q is off by %s, which is beyond the tolerance. %s", q.Name, t.Topic, Error(q), excuse(q)))
		}
	}
	return warnings
}

func excuse(q verdict.Quantile) string {
	switch q.Excuse {
	case verdict.InRange:
		return fmt.Sprintf("It matches only because most runs lie within the seeds' range of %s ms.", between(*q.Range, Milliseconds))
	case verdict.Noise:
		return fmt.Sprintf("It is inconclusive, and no mismatch, only because the runs' noise is ±%s ms; more --repeats would tell.", Milliseconds(q.Noise))
	case verdict.Stall:
		return "It is inconclusive, and no mismatch, only because the machine stalled."
	default:
		return "It is inconclusive, and no mismatch, only because the shaper was starved."
	}
}

// between writes a range, or one value if its ends are the same.
func between[T any](ends [2]T, write func(T) string) string {
	if least, most := write(ends[0]), write(ends[1]); least != most {
		return least + " to " + most
	}
	return write(ends[0])
}
