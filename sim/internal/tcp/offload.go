package tcp

import "time"

// Linux hands a network card several segments at once, which the card cuts apart
// (segmentation offload). Such a batch costs the CPU of one packet, and is paced as one.
const (
	// MaxBatchBytes is the most data in a batch.
	MaxBatchBytes = 64 << 10
	// batchTime is the sending that one batch stands for.
	batchTime = time.Second >> 10
	// A short path gets larger batches: MaxBatchBytes more, halved for each nearRTT of its round trip.
	nearRTT = 512 * time.Microsecond
	// Under slowPace, which is 1.2 Mbit/s, BBR sends single segments.
	slowPace = rate(1_200_000 / 8 * int64(ratePeriod/time.Second) / SegmentBytes)
)

// nominalPace is the pacer's rate, or else the one that Linux works out from the window.
func (c *socket) nominalPace() rate {
	if c.pacer.rate > 0 {
		return c.pacer.rate
	}
	headroom := 120
	if c.window.size < c.window.threshold/2 {
		headroom = 200
	}
	return rateOf(max(c.window.size, len(c.segments)), c.rtt.smoothed).times(headroom)
}

// batchFor returns the segments of a batch that is to have some bytes more than its pace gives.
func (c *socket) batchFor(extraBytes int) int {
	pace, least := c.nominalPace(), 2
	if c.pacer.rate > 0 && pace < slowPace {
		least = 1
	}
	return max(min(pace.packetsIn(batchTime*SegmentBytes)+extraBytes, MaxBatchBytes)/SegmentBytes, least)
}

// batchLimit returns the most segments that the next batch may have.
func (c *socket) batchLimit() int { return c.batchFor(MaxBatchBytes >> (c.rtt.least / nearRTT)) }

// defers reports whether a small opening in the windows is to be left until the
// next acknowledgement, which is about due, has made room for a larger batch.
func (c *socket) defers(limit int) bool {
	now := c.clock.Now()
	if c.written-c.sent <= SegmentBytes || c.loss.phase != steady || len(c.segments) == 0 || now-max(c.lastSentAt, c.pacer.next) > time.Millisecond {
		return false
	}
	room := min(int(c.limit-c.sent), (c.window.size-c.counts[outstanding])*SegmentBytes)
	third := min(int(c.limit-c.confirmed), c.window.size*SegmentBytes) / 3
	return room < min(limit*SegmentBytes, third) && c.segments[0].sentAt+c.rtt.smoothed-now <= min(c.rtt.smoothed/2, time.Millisecond)
}
