// Package meter holds the counts that a broker's parts keep for its metrics and its
// map of traffic. Nothing that the protocol decides depends on them.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package meter

import (
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// MaxFilters bounds the filters that a broker counts apart. Each batch is matched against all.
const MaxFilters = 64

// Bounds are the upper bounds of every histogram's buckets.
var Bounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond,
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond,
	100 * time.Millisecond, 250 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2500 * time.Millisecond, 10 * time.Second, time.Minute, 10 * time.Minute, time.Hour,
}

// Histogram counts durations by size. The zero value is empty.
type Histogram struct {
	// Buckets has a count for each of Bounds, and a last one for what is above them all.
	Buckets [len(Bounds) + 1]uint64
	Seconds float64
}

// Observe counts a duration. A negative one, which two clocks that differ can give, counts as zero.
func (h *Histogram) Observe(d time.Duration) {
	bucket := 0
	for bucket < len(Bounds) && d > Bounds[bucket] {
		bucket++
	}
	h.Buckets[bucket]++
	h.Seconds += max(d, 0).Seconds()
}

// Latency is a histogram with the name and the help text of its metric.
type Latency struct {
	Name, Help string
	Histogram
}

// Traffic counts what is published. A message's bytes are those of its wire.Record.
type Traffic struct {
	Bytes uint64
	// Confirmed counts the confirmed publishes that the queues have accepted.
	Confirmed uint64
	// Filters counts the messages on chosen topics.
	Filters []Filter
	// Arrival is the time from a publisher's call to the broker, for one message of each frame.
	Arrival Histogram
}

// Filter counts the messages on the topics that it matches.
type Filter struct {
	topic.Filter
	Messages, Bytes uint64
}

// NewTraffic returns counts of zero for the chosen filters.
func NewTraffic(chosen []topic.Filter) (t Traffic) {
	for _, filter := range chosen {
		t.Filters = append(t.Filters, Filter{Filter: filter})
	}
	return t
}

// Count counts messages on one topic.
func (t *Traffic) Count(name string, messages, bytes uint64) {
	t.Bytes += bytes
	if len(t.Filters) > 0 {
		t.CountByFilter(name, messages, bytes)
	}
}

// CountByFilter is Count for messages that are in the total already.
func (t *Traffic) CountByFilter(name string, messages, bytes uint64) {
	for i := range t.Filters {
		if f := &t.Filters[i]; f.Matches(name) {
			f.Messages, f.Bytes = f.Messages+messages, f.Bytes+bytes
		}
	}
}

// Path is one way in which a peer uses the queues.
type Path struct {
	Peer message.PeerID
	// Queue is one that the peer's confirmed publishes enter or, with Consumes, that it
	// consumes. It is empty for the path of such publishes to live subscribers.
	Queue    string
	Consumes bool
	// Topic is that of the publishes. For a path into a queue, it is the latest one's.
	Topic string
}

// Flow counts the messages that have taken a path.
type Flow struct {
	Path
	Messages uint64
}
