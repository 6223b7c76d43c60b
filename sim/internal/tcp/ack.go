package tcp

import (
	"cmp"
	"slices"
	"time"
)

// ack is what the sender learns from one packet.
type ack struct {
	priorInFlight   int
	advanced        bool // it confirms more of the stream
	delivered, lost int  // packets
	newest          segment
	// original says that it is for the first copy of a segment from before the recovery.
	original bool
	// The times at which the first and the last segment left that were sent only once.
	firstSentAt, lastSentAt time.Duration
	timed                   bool

	rtt          time.Duration // 0 if it gives none
	maybeDelayed bool          // it is for a lone small segment, so the peer may have held it
	rate         rate          // 0 if it gives none
}

func (a *ack) writerLimited() bool { return a.newest.delivery.limitedUntil != 0 }

// takeAck is the sender's whole response to a packet.
func (c *socket) takeAck(p *packet) {
	if c.severed {
		return
	}
	c.limit = max(c.limit, p.limit)
	if len(c.segments) > 0 {
		a := &c.stack.ack
		*a = ack{priorInFlight: c.counts[outstanding], advanced: p.ack > c.confirmed}
		c.readAck(p, a)
		newFirst := c.recover(p, a)
		c.sampleRate(a)
		c.control.onAck(a)
		if newFirst {
			c.sendNew()
		}
	} else if p.duplicate {
		c.noteSpuriousResend()
	}
	c.send()
	c.growSendBuffer()
	if c.hasRoom() {
		c.Endpoint.Writable()
	}
}

// readAck drops the segments that are confirmed, marks those in SACK blocks, and times the round trip.
func (c *socket) readAck(p *packet, a *ack) {
	ambiguous, small, hadSACKs := false, p.ack-c.confirmed < SegmentBytes, c.counts[sacked] > 0
	c.confirmed = max(c.confirmed, p.ack)
	for len(c.segments) > 0 && c.segments[0].end <= p.ack {
		seg := &c.segments[0]
		c.deliver(seg, a)
		ambiguous = ambiguous || seg.resent
		c.counts[sacked]--
		c.segments = c.segments[1:]
	}
	a.timed = a.timed && !ambiguous
	for _, block := range p.blocks[:p.blockLen] {
		i, _ := slices.BinarySearchFunc(c.segments, block.start, func(seg segment, start int64) int { return cmp.Compare(seg.start, start) })
		for ; i < len(c.segments) && c.segments[i].end <= block.end; i++ {
			c.deliver(&c.segments[i], a)
		}
	}
	if !a.timed && a.advanced { // The echoed time stamp tells which copy arrived.
		a.firstSentAt, a.lastSentAt, a.timed = p.echo, p.echo, true
	}
	if a.timed {
		a.rtt = max(c.clock.Now()-a.lastSentAt, time.Microsecond).Truncate(time.Microsecond)
		a.maybeDelayed = a.delivered == 1 && small && !hadSACKs && p.blockLen == 0 && a.newest.delivery.packets == c.delivery.packets
		c.rtt.sample(c.clock.Now()-a.firstSentAt, a.rtt)
		c.rtt.endRound(c.confirmed, c.sent)
	}
}

// deliver marks a segment as having arrived, unless that is known.
func (c *socket) deliver(seg *segment, a *ack) {
	if seg.state == sacked {
		return
	}
	c.mark(seg, sacked)
	c.noteDelivery(seg)
	if a.delivered == 0 || seg.sentAfter(&a.newest) {
		a.newest = *seg
	}
	a.delivered++
	if !seg.resent {
		if !a.timed {
			a.firstSentAt, a.timed = seg.sentAt, true
		}
		a.lastSentAt, a.original = seg.sentAt, a.original || seg.end <= c.loss.until
	}
}
