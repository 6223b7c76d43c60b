package tcp

import (
	"time"

	"example.com/tandem/sim/internal/agenda"
)

type phase uint8

const (
	steady phase = iota
	fastRecovery
	timedOut // slow start from one packet
)

// duplicateThreshold is how many later packets prove a loss with no further wait.
const duplicateThreshold = 3

type recovery struct {
	phase         phase
	since, spent  time.Duration // the start of this recovery, and the length of earlier ones
	until         int64         // the phase ends when this is confirmed
	resendsToUndo int           // resends of this recovery that are not known to be spurious
	undoable      bool
	// After a time-out, new data tests whether anything was lost at all (F-RTO, RFC 5682).
	doubtful   bool
	timedOutAt time.Duration

	// RACK (RFC 8985): of the delivered segments, the one that was sent last.
	newest    segment
	newestRTT time.Duration

	probeEnd    int64 // 0 unless a tail loss probe is unanswered
	probeResent bool

	alarm agenda.Alarm
	timer timer
}

func (s *segment) sentAfter(other *segment) bool {
	return s.sentAt > other.sentAt || (s.sentAt == other.sentAt && s.end > other.end)
}

func (c *socket) noteDelivery(seg *segment) {
	rtt := c.clock.Now() - seg.sentAt
	if seg.resent && rtt < c.rtt.least {
		return // It was the first copy that arrived.
	}
	c.loss.newestRTT = rtt
	if seg.sentAfter(&c.loss.newest) {
		c.loss.newest = *seg
	}
}

// recover acts on an acknowledgement: it finds losses, and sets the phase and the
// timer. It reports whether new data is to go ahead of what was lost.
func (c *socket) recover(p *packet, a *ack) (newFirst bool) {
	c.checkProbe(p)
	if p.duplicate {
		c.noteSpuriousResend()
	}
	if c.loss.phase == timedOut {
		newFirst = c.checkTimeout(p, a)
	}
	if c.loss.phase != steady && c.confirmed >= c.loss.until {
		if c.loss.phase == fastRecovery {
			c.endReduction()
		}
		c.endRecovery()
	}
	var wait time.Duration
	if a.delivered > 0 && (c.counts[sacked] > 0 || c.loss.phase != steady) {
		a.lost, wait = c.findLosses()
	}
	if wait > 0 {
		c.setTimer(reorderTimer, wait+timerMargin)
	} else if a.advanced && !c.armProbe(c.rtt.timeout()) {
		c.armTimeout()
	}
	return newFirst
}

// checkTimeout takes back a time-out if the segments that it gave up on were only late.
func (c *socket) checkTimeout(p *packet, a *ack) (newFirst bool) {
	l := &c.loss
	switch {
	case l.undoable && a.advanced && p.echo < l.timedOutAt, l.doubtful && a.original:
		for i := range c.segments {
			if seg := &c.segments[i]; seg.state == lost {
				c.mark(seg, outstanding)
			}
		}
		c.undo()
	case !l.doubtful:
	case c.sent > l.until:
		l.doubtful = p.blockLen == 0
	case a.advanced:
		l.doubtful = c.sent < min(c.written, c.limit)
		return l.doubtful
	}
	return false
}

// findLosses marks as lost the segments that a later one overtook more than the
// reordering window ago. It returns their number, and how long until the rest are overdue.
func (c *socket) findLosses() (found int, wait time.Duration) {
	var reorderWindow time.Duration
	if c.loss.phase == steady && c.counts[sacked] < duplicateThreshold {
		reorderWindow = c.rtt.least / 4
	}
	for i := range c.segments {
		seg := &c.segments[i]
		overtaken := c.loss.newest.sentAfter(seg)
		if !overtaken && !seg.resent {
			break // All the rest left later still.
		}
		if seg.state != outstanding || !overtaken {
			continue
		}
		if left := seg.sentAt + c.loss.newestRTT + reorderWindow - c.clock.Now(); left > 0 {
			wait = max(wait, left)
		} else {
			c.mark(seg, lost)
			found++
		}
	}
	if found > 0 && c.loss.phase == steady {
		c.beginRecovery()
		c.loss.phase, c.loss.until = fastRecovery, c.sent
	}
	return found, wait
}

func (c *socket) beginRecovery() {
	c.beginReduction()
	c.loss.spent = c.RecoveryTime()
	c.loss.resendsToUndo, c.loss.undoable, c.loss.probeEnd, c.loss.since = 0, true, 0, c.clock.Now()
}

func (c *socket) endRecovery() { c.loss.spent, c.loss.phase = c.RecoveryTime(), steady }

// noteSpuriousResend restores the window if nothing was lost after all.
func (c *socket) noteSpuriousResend() {
	c.loss.probeEnd = 0
	c.loss.resendsToUndo--
	if c.loss.resendsToUndo == 0 && c.loss.undoable {
		c.undo()
	}
}

func (c *socket) undo() {
	c.control.onUndo()
	c.loss.undoable = false
	c.endRecovery()
}

// checkProbe cuts the window if a probe turns out to have repaired a loss.
func (c *socket) checkProbe(p *packet) {
	switch {
	case c.loss.probeEnd == 0 || p.ack < c.loss.probeEnd:
	case !c.loss.probeResent || p.duplicate:
		c.loss.probeEnd = 0
	case p.ack > c.loss.probeEnd:
		c.beginReduction()
		c.endReduction()
		c.loss.probeEnd = 0
	}
}
