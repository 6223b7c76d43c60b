package tcp

import "time"

const (
	firstTimeout = time.Second
	// minTimeoutMargin is the least that Linux adds to the round trip for a time-out.
	minTimeoutMargin = 200 * time.Millisecond
	longestTimeout   = 120 * time.Second
	maxBackoff       = 10
)

// roundTrip estimates the round-trip time (RFC 6298).
type roundTrip struct {
	smoothed  time.Duration // 0 until the first sample
	deviation time.Duration
	least     time.Duration
	backoff   int
}

func (r *roundTrip) sample(rtt time.Duration) {
	rtt = max(rtt, time.Microsecond)
	if r.smoothed == 0 {
		r.smoothed, r.deviation, r.least = rtt, rtt/2, rtt
		return
	}
	r.least = min(r.least, rtt)
	r.deviation += ((rtt - r.smoothed).Abs() - r.deviation) / 4
	r.smoothed += (rtt - r.smoothed) / 8
}

func (r *roundTrip) timeout() time.Duration {
	timeout := firstTimeout
	if r.smoothed > 0 {
		timeout = r.smoothed + max(4*r.deviation, minTimeoutMargin)
	}
	return min(timeout<<r.backoff, longestTimeout)
}
