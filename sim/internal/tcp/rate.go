package tcp

import (
	"math"
	"math/bits"
	"time"

	"example.com/tandem/sim/internal/agenda"
)

// rate is a number of packets in each ratePeriod, which is long so that whole
// numbers are precise. Like Linux, it counts every packet as a full one.
type rate int64

const ratePeriod = 1000 * time.Second

func rateOf(packets int, d time.Duration) rate {
	return rate(scale(int64(packets), int64(ratePeriod), int64(max(d, time.Microsecond))))
}

// packetsIn returns how many packets go in a time, rounded down.
func (r rate) packetsIn(d time.Duration) int {
	return int(min(scale(int64(r), int64(d), int64(ratePeriod)), math.MaxInt32))
}

func (r rate) times(percent int) rate { return rate(scale(int64(r), int64(percent), 100)) }

// scale returns a × b ÷ c for numbers that are not negative, with no overflow on the way.
func scale(a, b, c int64) int64 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high >= uint64(c)/2+1 {
		return math.MaxInt64
	}
	quotient, _ := bits.Div64(high, low, uint64(c))
	return int64(min(quotient, math.MaxInt64))
}

// delivery is the sender's count of what has got through. Each segment keeps a
// copy from when it left, and the difference at its acknowledgement is a sample
// of the path's rate.
type delivery struct {
	packets int
	at      time.Duration // of the last delivery
	sentAt  time.Duration // of the segment that was delivered then
	// limitedUntil, unless it is 0, is the count up to which samples show the
	// writer's rate and not the path's.
	limitedUntil int
}

// noteWriterLimit marks what is sent from now on as held back by something other than the path.
func (c *socket) noteWriterLimit() {
	c.delivery.limitedUntil = max(1, c.delivery.packets+c.counts[outstanding])
}

// sampleRate sets an acknowledgement's rate, from the slower of sending and acknowledging.
func (c *socket) sampleRate(a *ack) {
	d := &c.delivery
	d.packets += a.delivered
	if d.packets > d.limitedUntil {
		d.limitedUntil = 0
	}
	if a.delivered == 0 {
		return
	}
	d.at, d.sentAt = c.clock.Now(), a.newest.sentAt
	then := a.newest.delivery
	// A shorter interval than the least round trip comes of a needless resend.
	if interval := max(d.sentAt-then.sentAt, d.at-then.at, time.Microsecond); interval >= c.rtt.least {
		a.rate = rateOf(d.packets-then.packets, interval)
	}
}

// unpacedPackets is how many of a connection's first packets leave without waiting.
const unpacedPackets = 10

// pacer spaces packets out, as Linux does with a timer when no queueing discipline does it.
type pacer struct {
	rate    rate // 0 for no pacing
	next    time.Duration
	packets int
	alarm   agenda.Alarm
}

// holds reports whether the next packet must wait, and sets the alarm for it.
func (p *pacer) holds(now time.Duration) bool {
	if p.next > now {
		p.alarm.Set(p.next)
	}
	return p.next > now
}

// sent takes account of a batch. One that left late shortens the next wait, by up to half.
func (p *pacer) sent(now time.Duration, packets, bytes int) {
	p.packets += packets
	if p.rate > 0 && p.packets >= unpacedPackets {
		wait := time.Duration(scale(int64(bytes), int64(ratePeriod)/SegmentBytes, int64(p.rate)))
		p.next = now + wait - min(wait/2, max(0, now-p.next))
	}
}

// paced is a socket whose pacer's alarm has gone off.
type paced socket

func (p *paced) Fire() { (*socket)(p).send() }
