// Package verdict judges a predicted distribution of latency against measured ones.
package verdict

import (
	"math"
	"slices"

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

// noiseInStandardErrors makes Noise about the reach of a 95% confidence interval.
const noiseInStandardErrors = 2

// Quantile compares one quantile. Times are in microseconds.
type Quantile struct {
	Name      string  `json:"name"`
	Predicted float64 `json:"predicted_us"`
	Measured  float64 `json:"measured_us"`
	// Noise is how far Measured would move if all runs were made again, judging
	// by how they differ from one another. It is 0 for a single run.
	Noise     float64 `json:"noise_us"`
	Tolerance float64 `json:"tolerance_us"`
	Verdict   Verdict `json:"verdict"`
}

// Distance compares two whole distributions.
type Distance struct {
	KolmogorovSmirnov float64 `json:"kolmogorov_smirnov"`
	Wasserstein       float64 `json:"wasserstein_us"`
}

// Judgement is a verdict with its grounds.
type Judgement struct {
	Verdict   Verdict    `json:"verdict"`
	Kind      string     `json:"kind"`
	Quantiles []Quantile `json:"quantiles"`
	// Distance is from the prediction to all runs together.
	Distance Distance `json:"distance"`
	// BetweenRuns is the largest distance between two runs, as a yardstick.
	BetweenRuns Distance `json:"distance_between_runs"`
}

// Judge compares a prediction with the runs taken together. One quantile that is
// clearly off is a mismatch, however noisy the others are.
func Judge(predicted latency.Distribution, runs []latency.Distribution, tolerance Tolerance) Judgement {
	measured := slices.Concat(runs...)
	slices.Sort(measured)
	j := Judgement{Verdict: Match, Kind: tolerance.Kind, Distance: distance(predicted, measured)}
	for _, q := range []struct {
		name  string
		share float64
		bound Bound
	}{{"p50", 0.5, tolerance.Body}, {"p90", 0.9, tolerance.Body}, {"p99", 0.99, tolerance.Tail}} {
		compared := Quantile{
			Name: q.name, Predicted: predicted.Quantile(q.share), Measured: measured.Quantile(q.share), Noise: noise(runs, q.share),
		}
		compared.Tolerance = q.bound.at(compared.Measured)
		compared.Verdict = compared.judge()
		if compared.Verdict == Mismatch || j.Verdict == Match {
			j.Verdict = compared.Verdict
		}
		j.Quantiles = append(j.Quantiles, compared)
	}
	for i := range runs {
		for _, earlier := range runs[:i] {
			apart := distance(earlier, runs[i])
			j.BetweenRuns.KolmogorovSmirnov = max(j.BetweenRuns.KolmogorovSmirnov, apart.KolmogorovSmirnov)
			j.BetweenRuns.Wasserstein = max(j.BetweenRuns.Wasserstein, apart.Wasserstein)
		}
	}
	return j
}

func (q Quantile) judge() Verdict {
	switch {
	case q.Noise > q.Tolerance:
		return Inconclusive
	case math.Abs(q.Predicted-q.Measured) > q.Tolerance:
		return Mismatch
	default:
		return Match
	}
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
