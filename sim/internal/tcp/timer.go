package tcp

import (
	"time"

	"example.com/tandem/sim/internal/agenda"
)

// timer says what the sender's one alarm is set for.
type timer uint8

const (
	timeoutTimer timer = iota
	probeTimer
	reorderTimer
)

// timerMargin is added to the probe's and the reorder timer's waits.
const timerMargin = 2 * time.Millisecond

func (c *socket) setTimer(kind timer, d time.Duration) {
	c.loss.timer = kind
	c.loss.alarm.Set(c.expiry(d))
}

// untilTimeout returns what is left of the oldest segment's time-out.
func (c *socket) untilTimeout() time.Duration {
	if len(c.segments) == 0 {
		return c.rtt.timeout()
	}
	return max(1, c.segments[0].sentAt+c.rtt.timeout()-c.clock.Now())
}

func (c *socket) armTimeout() {
	switch {
	case c.confirmed == c.written:
		c.loss.timer = timeoutTimer
		c.loss.alarm.Set(agenda.Never)
	case c.loss.timer == timeoutTimer:
		c.setTimer(timeoutTimer, c.rtt.timeout())
	default:
		c.setTimer(timeoutTimer, c.untilTimeout())
	}
}

// armProbe plans a tail loss probe within limit, unless there are signs of loss.
func (c *socket) armProbe(limit time.Duration) bool {
	if len(c.segments) == 0 || c.loss.phase != steady || c.counts[sacked] > 0 || c.rtt.smoothed == 0 {
		return false
	}
	wait := 2*c.rtt.smoothed + timerMargin
	if len(c.segments) == 1 {
		wait = 2*c.rtt.smoothed + minTimeoutMargin // The peer may be delaying its answer.
	}
	c.setTimer(probeTimer, min(wait, limit))
	return true
}

func (c *socket) armAfterSending(wasIdle bool) {
	if !c.armProbe(c.untilTimeout()) && (wasIdle || c.loss.timer == probeTimer) {
		c.armTimeout()
	}
}

func (c *socket) onTimer() {
	switch {
	case len(c.segments) == 0:
		// The peer's window is shut, and the news of its opening may be lost.
		c.transmit(span{}, true)
		c.setTimer(timeoutTimer, c.rtt.timeout())
	case c.loss.timer == probeTimer:
		c.onProbeTimer()
	case c.loss.timer == reorderTimer:
		c.onReorderTimer()
	default:
		c.onTimeout()
	}
}

// onProbeTimer sends one packet, to draw an answer that shows what is missing.
func (c *socket) onProbeTimer() {
	if c.loss.probeEnd == 0 {
		c.loss.probeResent = !c.sendSegment()
		if c.loss.probeResent {
			c.resend(len(c.segments) - 1)
		}
		c.loss.probeEnd = c.sent
	}
	c.setTimer(timeoutTimer, c.rtt.timeout())
}

func (c *socket) onReorderTimer() {
	wasSteady := c.loss.phase == steady
	found, _ := c.findLosses()
	if found > 0 && wasSteady {
		c.window.reduce(c.counts[outstanding], 1, false)
	}
	c.resendLost()
	c.armTimeout()
}

func (c *socket) onTimeout() {
	if c.loss.phase == steady {
		c.beginRecovery()
	}
	c.loss.phase, c.loss.until = timedOut, c.sent
	for i := range c.segments {
		if seg := &c.segments[i]; seg.state == outstanding || i == 0 {
			c.mark(seg, lost)
		}
	}
	c.window.size, c.window.credit = 1, 0
	c.rtt.backoff = min(c.rtt.backoff+1, maxBackoff)
	c.resendLost()
}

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
