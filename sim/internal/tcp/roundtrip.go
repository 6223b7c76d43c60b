package tcp

import "time"

const (
	firstTimeout = time.Second
	// minTimeoutMargin is the least that Linux adds to the round trip for a time-out.
	minTimeoutMargin = 200 * time.Millisecond
	longestTimeout   = 120 * time.Second
	maxBackoff       = 10
)

// roundTrip estimates the round-trip time (RFC 6298). As in Linux, the time-out's
// margin rises at once, and falls only once in each round trip.
type roundTrip struct {
	smoothed  time.Duration // 0 until the first sample
	deviation time.Duration
	least     time.Duration
	backoff   int

	margin, roundMargin time.Duration
	roundEnd            int64
}

// sample takes the longest and the shortest round trip that one acknowledgement shows.
func (r *roundTrip) sample(longest, shortest time.Duration) {
	longest = max(longest, time.Microsecond)
	if r.smoothed == 0 {
		r.smoothed, r.deviation, r.least = longest, longest/2, shortest
	} else {
		change := ((longest - r.smoothed).Abs() - r.deviation) / 4
		if longest < r.smoothed && change > 0 {
			change /= 8 // A round trip that falls is little reason to wait longer.
		}
		r.deviation += change
		r.smoothed += (longest - r.smoothed) / 8
	}
	r.least, r.backoff = min(r.least, shortest), 0
	r.roundMargin = max(r.roundMargin, 4*r.deviation, minTimeoutMargin)
	r.margin = max(r.margin, r.roundMargin)
}

func (r *roundTrip) endRound(confirmed, sent int64) {
	if confirmed > r.roundEnd {
		r.margin -= (r.margin - r.roundMargin) / 4
		r.roundEnd, r.roundMargin = sent, 0
	}
}

func (r *roundTrip) timeout() time.Duration {
	timeout := firstTimeout
	if r.smoothed > 0 {
		timeout = r.smoothed + r.margin
	}
	return min(timeout<<r.backoff, longestTimeout)
}
