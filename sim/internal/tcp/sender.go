package tcp

import (
	"cmp"
	"slices"
	"time"
)

// maxSendBytes is the share of Linux's largest send buffer that can hold data.
const maxSendBytes = 2600 << 10

// sendBufferFor returns the data that Linux lets a socket hold for a window.
func sendBufferFor(window int) int { return min(window*SegmentBytes*19/5, maxSendBytes) }

type sender struct {
	confirmed int64 // everything before this is acknowledged
	sent      int64
	written   int64
	limit     int64 // the end of the peer's window

	segments    []segment // from confirmed to sent
	counts      [segmentStates]int
	bufferBytes int
	lastSentAt  time.Duration
}

type segmentState uint8

const (
	outstanding segmentState = iota
	lost                     // and not yet sent again
	sacked
	segmentStates
)

type segment struct {
	span
	sentAt time.Duration
	state  segmentState
	resent bool
}

func (s *sender) mark(seg *segment, state segmentState) {
	s.counts[seg.state]--
	s.counts[state]++
	seg.state = state
}

func (c *socket) Room() int { return max(0, c.bufferBytes-int(c.written-c.confirmed)) }

func (c *socket) Write(n int) {
	if len(c.segments) == 0 {
		c.window.restartAfter(c.clock.Now()-c.lastSentAt, c.rtt.timeout())
	}
	c.written += int64(n)
	c.sendNew()
}

// sendNew sends as much new data as both windows allow.
func (c *socket) sendNew() {
	if c.sent == c.written || c.severed {
		return
	}
	before := len(c.segments)
	for c.counts[outstanding] < c.window.size && c.sendSegment() {
	}
	full := c.counts[outstanding] >= c.window.size
	if full || len(c.segments) > before {
		c.noteWindowUse(full)
	}
	if len(c.segments) > before || before == 0 {
		c.armAfterSending(before == 0)
	}
}

func (c *socket) sendSegment() bool {
	data := span{c.sent, min(c.written, c.sent+SegmentBytes)}
	if data.len() == 0 || data.end > c.limit {
		return false
	}
	c.sent, c.lastSentAt = data.end, c.clock.Now()
	c.segments = append(c.segments, segment{span: data, sentAt: c.clock.Now()})
	c.counts[outstanding]++
	c.window.reductionSent++
	c.traceDeparture(data)
	c.transmit(data, false)
	return true
}

// resendLost sends lost segments again, as far as the window allows.
func (c *socket) resendLost() {
	for i := 0; c.counts[lost] > 0 && c.counts[outstanding] < c.window.size; i++ {
		if c.segments[i].state != lost {
			continue
		}
		c.resend(i)
		if i == 0 && c.loss.timer != reorderTimer {
			c.setTimer(timeoutTimer, c.rtt.timeout())
		}
	}
}

// resend sends a segment again, joined with the small ones that follow it.
func (c *socket) resend(i int) {
	seg, next := &c.segments[i], i+1
	for ; next < len(c.segments) && c.segments[next].state != sacked && c.segments[next].end-seg.start <= SegmentBytes; next++ {
		seg.end = c.segments[next].end
		c.counts[c.segments[next].state]--
	}
	c.segments = slices.Delete(c.segments, i+1, next)
	c.mark(seg, outstanding)
	seg.resent, seg.sentAt, c.lastSentAt = true, c.clock.Now(), c.clock.Now()
	c.window.reductionSent++
	c.loss.resendsToUndo++
	c.transmit(seg.span, false)
}

// takeAck is the sender's whole response to a packet.
func (c *socket) takeAck(p *packet) {
	if c.severed {
		return
	}
	c.limit = max(c.limit, p.limit)
	if len(c.segments) > 0 {
		advanced := p.ack > c.confirmed
		delivered := c.confirm(p.ack)
		for _, block := range p.blocks[:p.blockLen] {
			delivered += c.confirmBlock(block)
		}
		c.recover(p, advanced, delivered)
	} else if p.duplicate {
		c.noteSpuriousResend()
	}
	c.sendNew()
	c.bufferBytes = max(c.bufferBytes, sendBufferFor(c.window.size))
	// Linux wakes a writer only when a third of the buffer is free.
	if 3*c.Room() >= c.bufferBytes {
		c.Endpoint.Writable()
	}
}

// confirm drops the segments before ack, and returns how many were not yet acknowledged.
func (c *socket) confirm(ack int64) (delivered int) {
	c.confirmed = max(c.confirmed, ack)
	oldest, unambiguous := time.Duration(-1), true
	for len(c.segments) > 0 && c.segments[0].end <= ack {
		seg := &c.segments[0]
		if seg.state != sacked {
			delivered++
			c.noteDelivery(seg)
			if oldest < 0 {
				oldest = seg.sentAt
			}
		}
		unambiguous = unambiguous && !seg.resent
		c.counts[seg.state]--
		c.segments = c.segments[1:]
	}
	if oldest >= 0 {
		c.rtt.backoff = 0
		if unambiguous {
			c.rtt.sample(c.clock.Now() - oldest)
		}
	}
	return delivered
}

// confirmBlock marks the segments in a SACK block, and returns how many were not yet acknowledged.
func (c *socket) confirmBlock(block span) (delivered int) {
	i, _ := slices.BinarySearchFunc(c.segments, block.start, func(seg segment, start int64) int {
		return cmp.Compare(seg.start, start)
	})
	for ; i < len(c.segments) && c.segments[i].end <= block.end; i++ {
		if seg := &c.segments[i]; seg.state != sacked {
			delivered++
			c.noteDelivery(seg)
			c.mark(seg, sacked)
		}
	}
	return delivered
}
