package sim

import (
	"cmp"
	"context"
	"time"

	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/predict"
	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/tally"
)

// PredictOptions adjusts a prediction. Its zero value is ready to use.
type PredictOptions struct {
	// Seed decides every random choice, such as which packets are lost.
	// `tandem sim` uses 1 unless it is told otherwise.
	Seed uint64
	// Calibration names a file from `tandem lab calibrate`. If it is empty the
	// built-in constants apply, so that a test gives one result everywhere.
	Calibration string
}

// Prediction is the outcome of a scenario. Latency runs from the time a send
// was due to the time the subscriber's code gets the message.
type Prediction struct {
	// Expected is the number of deliveries in a run that loses nothing.
	Expected int
	// Delivered is the number in this run.
	Delivered int
	// Lost is the number of messages that subscribers were told of in gaps.
	Lost int
	// Interruptions is how often a subscriber was told that it had lost contact.
	Interruptions int
	// P50, P90 and P99 are quantiles of Latencies, or zero if there are none.
	P50, P90, P99 time.Duration
	// Latencies has every delivery's latency, in rising order.
	Latencies []time.Duration
	// TraceHash is the same for two runs in which the same things happened at
	// the same times. It may change between releases.
	TraceHash string
	// Topics has each topic apart, in the scenario's order.
	Topics []TopicPrediction
	// ObjectivesMet says that this run met all that the scenario states under expect.
	ObjectivesMet bool
}

// TopicPrediction is one topic's part of a Prediction.
type TopicPrediction struct {
	Topic               string
	Expected, Delivered int
	// P50, P90 and P99 are quantiles of its latency, or zero if nothing was delivered.
	P50, P90, P99 time.Duration
	// Growing says that its backlog was still growing at the end, so that a longer run would be slower.
	Growing bool
	// Bottleneck names what limits it, in words that may change between releases.
	Bottleneck string
}

// Predict simulates a scenario, given as the contents of its YAML file. An
// error names a mistake's line and key.
func Predict(ctx context.Context, scenarioYAML []byte, options PredictOptions) (*Prediction, error) {
	s, err := scenario.Parse("scenario", scenarioYAML)
	if err != nil {
		return nil, err
	}
	s.Seed = options.Seed
	constants, err := calibration.Find(cmp.Or(options.Calibration, calibration.None))
	if err != nil {
		return nil, err
	}
	r, err := predict.Run(ctx, s, predict.Options{Seed: options.Seed, Calibration: constants, Explain: true})
	if err != nil {
		return nil, err
	}
	p := &Prediction{
		Expected: r.Expected, Delivered: r.Delivered, Lost: r.Reported, Interruptions: r.Interruptions,
		P50: r.Quantile(500), P90: r.Quantile(900), P99: r.Quantile(990),
		Latencies: r.Times, TraceHash: r.TraceHash, ObjectivesMet: tally.AllMet(tally.Judge(s.Objectives, r.Run)),
	}
	for i, t := range r.Topics {
		p.Topics = append(p.Topics, TopicPrediction{
			Topic: t.Name, Expected: t.Expected, Delivered: t.Delivered(),
			P50: t.Latencies.Quantile(500), P90: t.Latencies.Quantile(900), P99: t.Latencies.Quantile(990),
			Growing: t.Backlog != nil, Bottleneck: r.Explanation.Topics[i].Bottleneck.String(),
		})
	}
	return p, nil
}
