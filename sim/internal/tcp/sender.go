package tcp

import (
	"slices"
	"time"
)

// maxSendBytes is the share of Linux's largest send buffer that can hold data.
const maxSendBytes = 2600 << 10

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
	sentAt   time.Duration
	delivery delivery // the socket's, at sentAt
	state    segmentState
	resent   bool
}

func (s *sender) mark(seg *segment, state segmentState) {
	s.counts[seg.state]--
	s.counts[state]++
	seg.state = state
}

func (c *socket) Room() int { return max(0, c.bufferBytes-int(c.written-c.confirmed)) }

// hasRoom reports whether a third of the buffer is free, which is when Linux wakes a writer.
func (c *socket) hasRoom() bool { return 3*c.Room() >= c.bufferBytes }

// growSendBuffer lets the socket hold two windows, or three under BBR. Linux counts
// memory generously, so each comes to 1.9 windows of data.
func (c *socket) growSendBuffer() {
	windows := 3
	if c.followsLosses() {
		windows = 2
	}
	c.bufferBytes = max(c.bufferBytes, min(windows*c.window.size*SegmentBytes*19/10, maxSendBytes))
}

func (c *socket) Write(n int) {
	if c.written-c.sent < SegmentBytes && c.hasWindow() && c.counts[lost] == 0 {
		c.noteWriterLimit()
	}
	if len(c.segments) == 0 && c.followsLosses() {
		c.window.restartAfter(c.clock.Now()-c.lastSentAt, c.rtt.timeout())
	}
	c.written += int64(n)
	c.sendNew()
}

func (c *socket) hasWindow() bool { return c.counts[outstanding] < c.window.size }

func (c *socket) maySend() bool { return !c.severed && c.hasWindow() && !c.pacer.holds(c.clock.Now()) }

// send sends what was lost, and then what is new.
func (c *socket) send() {
	c.resendLost()
	c.sendNew()
}

// sendNew sends as much new data as both windows and the pacer allow.
func (c *socket) sendNew() {
	if c.severed {
		return
	}
	before, deferred := len(c.segments), false
	for c.canSendSegment() && c.maySend() {
		limit := c.batchLimit()
		deferred = c.defers(limit)
		if deferred {
			break
		}
		c.sendBatch(min(limit, c.window.size-c.counts[outstanding]))
	}
	room := int64(c.window.size-c.counts[outstanding]) * SegmentBytes
	full := room <= 0 || deferred && room <= min(c.written-c.sent, MaxBatchBytes) && room < c.limit-c.sent
	if (full || len(c.segments) > before) && c.followsLosses() {
		c.noteWindowUse(full)
	}
	if len(c.segments) > before || before == 0 && c.sent < c.written {
		c.armAfterSending(before == 0)
	}
}

// canSendSegment reports whether there is new data, and the peer has room for a segment of it.
func (c *socket) canSendSegment() bool {
	return c.sent < c.written && min(c.written, c.sent+SegmentBytes) <= c.limit
}

// sendBatch sends up to limit new segments.
func (c *socket) sendBatch(limit int) {
	if len(c.segments) == 0 {
		c.delivery.at, c.delivery.sentAt = c.clock.Now(), c.clock.Now()
	}
	start, count := c.sent, 0
	for ; count < limit && c.canSendSegment(); count++ {
		data := span{c.sent, min(c.written, c.sent+SegmentBytes)}
		c.sent = data.end
		c.traceDeparture(data)
		c.segments = append(c.segments, segment{span: data, state: lost})
		c.counts[lost]++
		endsBatch := count > 0 && (count == limit-1 || !c.canSendSegment())
		c.launch(&c.segments[len(c.segments)-1], endsBatch || c.sent == c.written)
	}
	c.handedOver(count, int(c.sent-start))
}

// handedOver charges a batch to the CPU and to the pacer.
func (c *socket) handedOver(packets, bytes int) {
	c.Kernel.Sent()
	c.pacer.sent(c.clock.Now(), packets, bytes)
}

// launch puts a copy of a segment in flight.
func (c *socket) launch(seg *segment, push bool) {
	if c.counts[outstanding] == 0 {
		c.control.onResume()
	}
	now := c.clock.Now()
	c.mark(seg, outstanding)
	seg.sentAt, seg.delivery, c.lastSentAt = now, c.delivery, now
	c.window.reductionSent++
	c.transmit(packet{data: seg.span, push: push})
}

// resendLost sends lost segments again, as far as the window and the pacer allow.
func (c *socket) resendLost() {
	for i := 0; c.counts[lost] > 0 && c.maySend(); i++ {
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
	seg.resent = true
	c.loss.resendsToUndo++
	c.launch(seg, seg.end == c.written)
	c.handedOver(1, seg.len())
}
