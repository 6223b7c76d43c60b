package link

import (
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// A deadline crosses a link as a time on the receiver's clock, so that however long the
// frame then takes, the delay counts. The sender learns that clock by asking, once before
// the first deadline and then once in each heartbeat. The peer read its clock at some moment
// between the question and the answer. Taking that to be the moment of the answer can only
// make a deadline early, by the time that the quickest answer took to arrive.

// clockDrift is the inverse of the rate at which two clocks are assumed to drift apart, at most.
const clockDrift = 1000

// maxClockNanoseconds keeps sums of readings and durations from overflowing.
const maxClockNanoseconds = 1 << 61

// peerClock is what a link knows of its peer's clock.
type peerClock struct {
	// ahead is how far the peer's clock was ahead of this one at readAt, at least.
	ahead time.Duration
	// askedAt is Never unless a question is on its way, and readAt is Never until the first answer.
	askedAt, readAt machine.Time
	waiters         []ClockWaiter
}

// ClockWaiter is a source that has a deadline to send.
type ClockWaiter interface{ ClockKnown() }

// KnowsClock reports whether PeerTime can be called.
func (l *Link) KnowsClock() bool { return l.clock != nil && l.clock.readAt != machine.Never }

// AwaitClock tells waiter when the link knows its peer's clock. The peer must know Clock frames.
func (l *Link) AwaitClock(waiter ClockWaiter) {
	if l.clock == nil {
		l.clock = &peerClock{readAt: machine.Never}
		l.askClock()
	}
	l.clock.waiters = append(l.clock.waiters, waiter)
}

// PeerTime returns a positive time on the peer's clock that comes no later than t does on this one.
func (l *Link) PeerTime(t machine.Time) int64 {
	t = min(t, maxClockNanoseconds)
	return int64(max(1, t.Add(l.clock.ahead-max(0, t.Sub(l.clock.readAt))/clockDrift)))
}

func (l *Link) askClock() {
	l.clock.askedAt = l.env.Now
	l.Send(&wire.Clock{})
}

func (l *Link) tickClock() {
	if l.KnowsClock() && l.clock.askedAt == machine.Never && l.env.Now.Sub(l.clock.readAt) >= l.terms.Heartbeat {
		l.askClock()
	}
}

func (l *Link) handleClock(frame *wire.Clock) {
	c, now := l.clock, l.env.Now
	if !frame.Answer {
		l.Send(&wire.Clock{Answer: true, Nanoseconds: int64(now)})
		return
	}
	if c == nil || c.askedAt == machine.Never {
		return
	}
	reading := machine.Time(min(frame.Nanoseconds, maxClockNanoseconds))
	ahead := reading.Sub(now)
	if l.KnowsClock() { // An earlier answer may have been quicker, and stands unless this one refutes it.
		if earlier := c.ahead - now.Sub(c.readAt)/clockDrift; earlier <= reading.Sub(c.askedAt) {
			ahead = max(ahead, earlier)
		}
	}
	waiters := c.waiters
	*c = peerClock{ahead: ahead, askedAt: machine.Never, readAt: now}
	for _, waiter := range waiters {
		waiter.ClockKnown()
	}
}
