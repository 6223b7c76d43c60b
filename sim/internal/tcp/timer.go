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
	c.loss.alarm.Set(c.expiry(d + max(0, c.pacer.next-c.clock.Now())))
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
	case c.severed:
	case len(c.segments) == 0:
		// The peer's window is shut, and the news of its opening may be lost.
		c.sendEmpty(true)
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
		c.loss.probeResent = !c.canSendSegment()
		if c.loss.probeResent {
			c.resend(len(c.segments) - 1)
		} else {
			c.sendBatch(1)
		}
		c.loss.probeEnd = c.sent
	}
	c.setTimer(timeoutTimer, c.rtt.timeout())
}

func (c *socket) onReorderTimer() {
	wasSteady := c.loss.phase == steady
	found, _ := c.findLosses()
	if found > 0 && wasSteady && c.followsLosses() {
		c.window.reduce(c.counts[outstanding], 1, false)
	}
	c.resendLost()
	c.armTimeout()
}

func (c *socket) onTimeout() {
	l, now, again := &c.loss, c.clock.Now(), c.rtt.backoff > 0
	c.rtt.backoff = min(c.rtt.backoff+1, maxBackoff)
	if c.confirmed == 0 { // A lost SYN costs time, and none of the window.
		c.resend(0)
		c.setTimer(timeoutTimer, c.rtt.timeout())
		return
	}
	l.doubtful = l.phase == steady || again
	if l.phase == steady || l.phase == timedOut && !again {
		c.beginRecovery()
		l.timedOutAt = now
	}
	l.phase, l.until = timedOut, c.sent
	for i := range c.segments {
		if seg := &c.segments[i]; i == 0 || seg.state == outstanding && seg.sentAt+l.newestRTT <= now {
			c.mark(seg, lost)
		}
	}
	c.window.size, c.window.credit = c.counts[outstanding]+1, 0
	c.control.onTimeout()
	c.resend(0)
	c.setTimer(timeoutTimer, c.rtt.timeout())
}
