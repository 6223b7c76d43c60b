package tcp

import "time"

const (
	hystartLeastWindow = 16
	// Acknowledgements no more than trainGap apart make a train.
	trainGap = 2 * time.Millisecond
	// A round's least round trip is judged after hystartSamples. It must have risen by
	// an eighth, but by no less than leastRise, and mostRise always counts.
	hystartSamples      = 8
	leastRise, mostRise = 4 * time.Millisecond, 16 * time.Millisecond
	// Linux allows for a receiver that holds its acknowledgements for offloadBytes.
	offloadBytes = 4 * MaxBatchBytes
)

// hystart ends slow start before a loss does, at either of two signs that the path
// is full: a train of acknowledgements that lasts half a round trip, or a rise in delay.
type hystart struct {
	found     bool
	roundEnd  int64
	began     time.Duration // the round
	trainEnd  time.Duration
	samples   int
	leastHere time.Duration // in this round
}

// isFull takes a sample in slow start. It reports a full path only once.
func (h *hystart) isFull(c *socket, rtt, least time.Duration) bool {
	now := c.clock.Now()
	if h.found {
		return false
	}
	if c.confirmed > h.roundEnd {
		*h = hystart{roundEnd: c.sent, began: now, trainEnd: now}
	}
	if c.window.size < hystartLeastWindow {
		return false
	}
	if now-h.trainEnd <= trainGap {
		h.trainEnd = now
		h.found = now-h.began > (least+c.offloadAllowance())/2
	}
	if h.samples == 0 || rtt < h.leastHere {
		h.leastHere = rtt
	}
	h.samples++
	h.found = h.found || h.samples > hystartSamples && h.leastHere > least+min(max(least/8, leastRise), mostRise)
	return h.found
}

// offloadAllowance is the time of offloadBytes at the nominal pace, up to a millisecond.
func (c *socket) offloadAllowance() time.Duration {
	return min(time.Millisecond, ratePeriod*(offloadBytes/SegmentBytes)/time.Duration(max(1, c.nominalPace())))
}
