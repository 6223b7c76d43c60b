// Package latency holds measured deliveries: their CSV form and their statistics.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package latency

import (
	"math"
	"regexp"
	"slices"
	"time"

	"gonum.org/v1/gonum/stat"
)

// Sample is one delivery of one message to one subscriber. Times are in
// nanoseconds since 1970: Due and Sent by the publisher's clock, and Received by
// the subscriber's. A prediction's times are since its start.
type Sample struct {
	Publisher  string
	Subscriber string
	Topic      string
	Sequence   uint64 // among the publisher's messages, from 1
	Due        int64  // when the send should have begun
	Sent       int64  // when it did
	Received   int64
}

// Latency counts from the time the send was due, so that a stalled sender cannot
// hide delay.
func (s *Sample) Latency() time.Duration { return time.Duration(s.Received - s.Due) }

// maxSimulatedTime is later than the end of any scenario, and earlier than any clock that has been set.
const maxSimulatedTime = 30 * 24 * time.Hour

var simulatedHost = regexp.MustCompile(`^[a-z][a-z0-9_-]*-\d+$`)

// Predicted reports whether the sample is the simulator's. Such a sample names a
// scenario's hosts, and its times count from the scenario's start.
func (s *Sample) Predicted() bool {
	return time.Duration(s.Received) < maxSimulatedTime && simulatedHost.MatchString(s.Publisher) && simulatedHost.MatchString(s.Subscriber)
}

// SimulatedName returns what a prediction's samples call a host. It ends in a number, by which Predicted knows it.
func SimulatedName(host string) string {
	if simulatedHost.MatchString(host) {
		return host
	}
	return host + "-1"
}

// Distribution is a set of latencies in microseconds, in rising order.
type Distribution []float64

// Microseconds converts a time to the unit of a Distribution.
func Microseconds(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }

// Of returns the distribution of all the samples together.
func Of(runs ...[]Sample) Distribution {
	var d Distribution
	for _, run := range runs {
		for i := range run {
			d = append(d, Microseconds(run[i].Latency()))
		}
	}
	slices.Sort(d)
	return d
}

// OfTimes returns the distribution of times that are in rising order.
func OfTimes(times []time.Duration) Distribution {
	d := make(Distribution, len(times))
	for i, each := range times {
		d[i] = Microseconds(each)
	}
	return d
}

// Pool returns some distributions as one.
func Pool(all []Distribution) Distribution {
	if len(all) == 1 {
		return all[0]
	}
	pooled := slices.Concat(all...)
	slices.Sort(pooled)
	return pooled
}

// Range returns the least and the most that a quantile is in some distributions, of which there must be one.
func Range(all []Distribution, share float64) [2]float64 {
	var values []float64
	for _, d := range all {
		values = append(values, d.Quantile(share))
	}
	return [2]float64{slices.Min(values), slices.Max(values)}
}

// bucketsInRange is roughly how many buckets span the minimum to the 99th percentile.
const bucketsInRange = 25

// Summary describes a distribution. An empty one gives all zeros.
type Summary struct {
	Count             int     `json:"count"`
	Mean              float64 `json:"mean_us"`
	StandardDeviation float64 `json:"stddev_us"`
	Min               float64 `json:"min_us"`
	P25               float64 `json:"p25_us"`
	P50               float64 `json:"p50_us"`
	P75               float64 `json:"p75_us"`
	P90               float64 `json:"p90_us"`
	P99               float64 `json:"p99_us"`
	Max               float64 `json:"max_us"`
	MostCommon        Bucket  `json:"most_common_bucket"`
}

// Bucket counts the latencies from From up to, but not including, To.
type Bucket struct {
	From  float64 `json:"from_us"`
	To    float64 `json:"to_us"`
	Count int     `json:"count"`
}

// Quantile returns the least latency that the given share of all do not exceed.
func (d Distribution) Quantile(share float64) float64 {
	if len(d) == 0 {
		return 0
	}
	return stat.Quantile(share, stat.Empirical, d, nil)
}

// Summary returns the distribution's statistics.
func (d Distribution) Summary() Summary {
	if len(d) == 0 {
		return Summary{}
	}
	s := Summary{
		Count: len(d), Mean: stat.Mean(d, nil), Min: d[0], Max: d[len(d)-1], MostCommon: d.mostCommon(),
		P25: d.Quantile(0.25), P50: d.Quantile(0.5), P75: d.Quantile(0.75), P90: d.Quantile(0.9), P99: d.Quantile(0.99),
	}
	if len(d) > 1 {
		s.StandardDeviation = stat.StdDev(d, nil)
	}
	return s
}

// mostCommon takes its buckets' width from the bulk of the distribution, since
// one outlier would otherwise put everything else in a single bucket.
func (d Distribution) mostCommon() Bucket {
	width := roundWidth((d.Quantile(0.99) - d[0]) / bucketsInRange)
	var best, current Bucket
	for _, value := range d {
		if current.Count == 0 || value >= current.To {
			from := math.Floor(value/width) * width
			current = Bucket{From: from, To: from + width}
		}
		current.Count++
		if current.Count > best.Count {
			best = current
		}
	}
	return best
}

// roundWidth returns the first of 1, 2, 5, 10, 20, 50... that is at least least.
func roundWidth(least float64) float64 {
	for decade := 1.0; ; decade *= 10 {
		for _, step := range []float64{1, 2, 5} {
			if step*decade >= least {
				return step * decade
			}
		}
	}
}
