package shaper

import (
	"math"
	"math/bits"
	"time"
)

// Lateness is counted in buckets, eight for each doubling of the microseconds.
const (
	bucketBits      = 3
	latenessBuckets = 32 << bucketBits
)

// Counts says what a shaper did, and how well it kept time.
type Counts struct {
	Delivered     int
	Lost          int // by the links' chance of loss
	Overflowed    int // at a full queue
	Missed        int // dropped by the kernel because the shaper fell behind
	TotalLateness time.Duration
	WorstLateness time.Duration
	ByLateness    [latenessBuckets]int
}

func (c *Counts) deliver(late time.Duration) {
	c.Delivered++
	c.TotalLateness += late
	c.WorstLateness = max(c.WorstLateness, late)
	microseconds := uint64(late.Microseconds())
	shift := max(0, bits.Len64(microseconds)-bucketBits-1)
	c.ByLateness[min(shift<<bucketBits+int(microseconds>>shift), latenessBuckets-1)]++
}

// Lateness returns a quantile of how long after their time frames left the
// shaper. It rounds down, by at most an eighth.
func (c *Counts) Lateness(quantile float64) time.Duration {
	left := int(math.Ceil(quantile * float64(c.Delivered)))
	for bucket, frames := range c.ByLateness {
		left -= frames
		if left <= 0 {
			shift := max(0, bucket>>bucketBits-1)
			return time.Duration(bucket-shift<<bucketBits) << shift * time.Microsecond
		}
	}
	return c.WorstLateness
}

// Starved reports whether the shaper had too little of the CPU to stand for the
// links: it missed frames, or a quantile of its lateness is more than is allowed.
func (c *Counts) Starved(quantile float64, allowed time.Duration) bool {
	return c.Missed > 0 || c.Lateness(quantile) > allowed
}
