// Package verdict judges a predicted distribution of latency against measured ones.
package verdict

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"example.com/tandem/netem/latency"
)

// Verdict says whether a prediction held.
type Verdict string

// The verdicts.
const (
	Match        Verdict = "match"
	Mismatch     Verdict = "mismatch"
	Inconclusive Verdict = "inconclusive"
)

// Worse returns the verdict on two things together. One that is clearly off is a mismatch, however noisy the other is.
func Worse(a, b Verdict) Verdict {
	if a == Mismatch || b == Match {
		return a
	}
	return b
}

// Excuse is why an error beyond the tolerance is no mismatch.
type Excuse string

// The excuses.
const (
	InRange Excuse = "range"   // Most runs lie within the range of the seeds.
	Noise   Excuse = "noise"   // The runs differ too much from one another.
	Stall   Excuse = "stall"   // The machine stalled.
	Starved Excuse = "starved" // The shaper had too little of the CPU.
)

// noiseInStandardErrors makes Noise about the reach of a 95% confidence interval.
const noiseInStandardErrors = 2

// Quantile compares one quantile. Times are in microseconds.
type Quantile struct {
	Name string `json:"name"`
	// Share is 0.99 for p99.
	Share     float64 `json:"-"`
	Predicted float64 `json:"predicted_us"`
	Measured  float64 `json:"measured_us"`
	// Range is the least and the most of the seeds, if the prediction is a range. RunsWithin counts the runs in it.
	Range      *[2]float64 `json:"range_us,omitempty"`
	RunsWithin *int        `json:"runs_within,omitempty"`
	// Noise is how far Measured would move if all runs were made again, judging
	// by how they differ from one another. It is 0 for a single run.
	Noise     float64 `json:"noise_us"`
	Tolerance float64 `json:"tolerance_us"`
	Verdict   Verdict `json:"verdict"`
	Excuse    Excuse  `json:"excuse,omitempty"`
}

// Off reports whether the error is beyond the tolerance.
func (q *Quantile) Off() bool { return math.Abs(q.Predicted-q.Measured) > q.Tolerance }

// Deliveries compares how many messages arrived.
type Deliveries struct {
	// Predicted is the least and the most of the seeds, and Measured is the mean of the runs.
	Predicted [2]int  `json:"predicted"`
	Measured  float64 `json:"measured"`
	Verdict   Verdict `json:"verdict"`
}

// Distance compares two whole distributions.
type Distance struct {
	KolmogorovSmirnov float64 `json:"kolmogorov_smirnov"`
	Wasserstein       float64 `json:"wasserstein_us"`
}

// Judgement is a verdict with its grounds.
type Judgement struct {
	Verdict    Verdict    `json:"verdict"`
	Kind       string     `json:"kind"`
	Quantiles  []Quantile `json:"quantiles"`
	Deliveries Deliveries `json:"deliveries"`
	// Distance is from the prediction to all runs together.
	Distance Distance `json:"distance"`
	// BetweenRuns is the largest distance between two runs, as a yardstick.
	BetweenRuns Distance `json:"distance_between_runs"`
}

// Prediction is what the simulator says of one topic.
type Prediction struct {
	// Seeds has the latencies from each.
	Seeds []latency.Distribution
	// IsRange says that chance decides so much that any run between the seeds' extremes bears the prediction out.
	IsRange bool
	// Expected is the number of deliveries in a run that loses nothing.
	Expected int
}

// Judge compares a prediction with some runs.
func Judge(prediction Prediction, runs []latency.Distribution, tolerance Tolerance) Judgement {
	predicted, measured := latency.Pool(prediction.Seeds), latency.Pool(runs)
	j := Judgement{Kind: tolerance.Kind, Deliveries: compareDeliveries(prediction, runs), Distance: distance(predicted, measured)}
	for _, q := range tolerance.Quantiles(measured) {
		q.Predicted, q.Noise = predicted.Quantile(q.Share), noise(runs, q.Share)
		if prediction.IsRange {
			q.compareWithRange(prediction.Seeds, runs)
		}
		q.judge(len(runs))
		j.Quantiles = append(j.Quantiles, q)
	}
	j.conclude()
	for i := range runs {
		for _, earlier := range runs[:i] {
			apart := distance(earlier, runs[i])
			j.BetweenRuns.KolmogorovSmirnov = max(j.BetweenRuns.KolmogorovSmirnov, apart.KolmogorovSmirnov)
			j.BetweenRuns.Wasserstein = max(j.BetweenRuns.Wasserstein, apart.Wasserstein)
		}
	}
	return j
}

func (j *Judgement) conclude() {
	j.Verdict = j.Deliveries.Verdict
	for _, q := range j.Quantiles {
		j.Verdict = Worse(j.Verdict, q.Verdict)
	}
}

// AllowForStall makes a miss in the tail inconclusive, if the median is right. A stall
// lengthens the tail of every run alike, which the noise does not show.
func (j *Judgement) AllowForStall() {
	for i := range j.Quantiles {
		if q := &j.Quantiles[i]; q.Verdict == Mismatch && q.Measured > q.Predicted && j.Quantiles[0].Verdict != Mismatch {
			q.Verdict, q.Excuse = Inconclusive, Stall
		}
	}
	j.conclude()
}

// AllowForStarvation makes everything inconclusive, since the runs were not on the scenario's network.
func (j *Judgement) AllowForStarvation() {
	for i := range j.Quantiles {
		q := &j.Quantiles[i]
		q.Verdict = Inconclusive
		if q.Off() {
			q.Excuse = Starved
		}
	}
	j.Deliveries.Verdict = Inconclusive
	j.conclude()
}

func (q *Quantile) compareWithRange(seeds, runs []latency.Distribution) {
	q.Range, q.RunsWithin = new(latency.Range(seeds, q.Share)), new(int)
	for _, run := range runs {
		if value := run.Quantile(q.Share); q.Range[0] <= value && value <= q.Range[1] {
			*q.RunsWithin++
		}
	}
}

// judge lets noise excuse an error only as far as the noise reaches.
func (q *Quantile) judge(runs int) {
	switch beyond := math.Abs(q.Predicted-q.Measured) - q.Tolerance; {
	case q.RunsWithin != nil && 2**q.RunsWithin > runs:
		q.Verdict, q.Excuse = Match, InRange
	case q.Noise > q.Tolerance && beyond <= q.Noise:
		q.Verdict, q.Excuse = Inconclusive, Noise
	case beyond > 0:
		q.Verdict = Mismatch
	default:
		q.Verdict = Match
	}
	if !q.Off() {
		q.Excuse = ""
	}
}

func compareDeliveries(prediction Prediction, runs []latency.Distribution) Deliveries {
	d := Deliveries{Predicted: [2]int{math.MaxInt, 0}, Verdict: Match}
	for _, seed := range prediction.Seeds {
		d.Predicted = [2]int{min(d.Predicted[0], len(seed)), max(d.Predicted[1], len(seed))}
	}
	for _, run := range runs {
		d.Measured += float64(len(run))
	}
	d.Measured /= float64(len(runs))
	if allowed := deliveriesShare * float64(prediction.Expected); d.Measured < float64(d.Predicted[0])-allowed || d.Measured > float64(d.Predicted[1])+allowed {
		d.Verdict = Mismatch
	}
	return d
}

func noise(runs []latency.Distribution, share float64) float64 {
	if len(runs) < 2 {
		return 0
	}
	var values []float64
	for _, run := range runs {
		values = append(values, run.Quantile(share))
	}
	return noiseInStandardErrors * stat.StdErr(stat.StdDev(values, nil), float64(len(values)))
}

func distance(a, b latency.Distribution) Distance {
	if len(a) == 0 && len(b) == 0 {
		return Distance{}
	}
	if len(a) == 0 || len(b) == 0 {
		return Distance{KolmogorovSmirnov: 1}
	}
	return Distance{stat.KolmogorovSmirnov(a, nil, b, nil), stat.WassersteinDistance(downsample(a), downsample(b), nil, nil)}
}

// downsample stands in for a large distribution with the means of equal slices of it,
// because gonum's Wasserstein distance takes quadratic time.
func downsample(d latency.Distribution) []float64 {
	const most = 2000
	if len(d) <= most {
		return d
	}
	means := make([]float64, most)
	for i := range means {
		means[i] = stat.Mean(d[i*len(d)/most:(i+1)*len(d)/most], nil)
	}
	return means
}
