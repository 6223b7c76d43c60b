// Package latency holds measured deliveries: their CSV form and their statistics.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package latency

import (
	"slices"
	"time"
)

// Sample is one delivery of one message to one subscriber. Times are in
// nanoseconds since 1970: Due and Sent by the publisher's clock, and Received by
// the subscriber's.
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
