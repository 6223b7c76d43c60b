package tcp

import (
	"slices"
	"time"

	"example.com/tandem/sim/internal/agenda"
)

const (
	ackDelay  = 40 * time.Millisecond
	quickAcks = 16
	// firstSegmentGuess is the peer's segment size until a larger one is seen.
	firstSegmentGuess = 536
)

type receiver struct {
	received   int64  // everything before this has come
	outOfOrder []span // what has come beyond a hole, in order
	latest     int64  // the start of the last segment to come early
	read       int64

	buffer     receiveBuffer
	advertised int64         // the end of the window, as last sent
	echo       time.Duration // when the oldest segment that is owed an answer was sent

	acknowledged int64 // received, as last sent
	ackAlarm     agenda.Alarm
	ackNow       bool
	duplicate    bool
	quick        int  // acknowledgements still to go without delay
	interactive  bool // data gets answers, which acknowledgements can ride on
	pushes       int  // the ends of writes that have come since the last acknowledgement
	peerSegment  int
	lastSegment  int
	lastDataAt   time.Duration
}

func newReceiver(alarm agenda.Alarm) receiver {
	return receiver{
		ackAlarm: alarm, quick: quickAcks, peerSegment: firstSegmentGuess,
		advertised: initialReceiveBytes,
		buffer:     receiveBuffer{capacity: initialCapacityBytes, ceiling: initialReceiveBytes, mostRead: initialWindow * SegmentBytes},
	}
}

// takeData returns how many more bytes can be read. Those behind a hole cannot,
// which is the head-of-line blocking that makes one loss delay many messages.
func (c *socket) takeData(p *packet) int {
	c.ackNow = p.probe
	if p.data.start <= c.acknowledged && p.data.end >= c.received {
		c.echo = p.flight.Left
	}
	if p.data.len() == 0 {
		return 0
	}
	if p.data.end <= c.received {
		c.ackNow, c.duplicate, c.quick, c.interactive = true, true, quickAcks, false
		return 0
	}
	c.noteSegment(p)
	before := c.received
	if p.data.start <= c.received && len(c.outOfOrder) == 0 {
		c.received = p.data.end
	} else {
		c.ackNow = true
		c.keepOutOfOrder(p.data)
	}
	return int(c.received - before)
}

// noteSegment guesses the peer's segment size, which a run of equal writes can lower.
func (c *socket) noteSegment(p *packet) {
	bytes := p.data.len()
	switch {
	case bytes >= c.peerSegment:
		c.peerSegment = bytes
		if p.push {
			c.pushes = max(c.pushes, 1)
		}
	case bytes >= firstSegmentGuess && bytes == c.lastSegment:
		c.peerSegment = bytes
	default:
		c.pushes++
	}
	c.lastSegment = bytes
	if bytes == c.peerSegment && c.noteFullSegment(p) {
		c.quick = max(c.quick, 1)
	}
	// After a silence the peer is in slow start, and needs prompt answers.
	if c.clock.Now()-c.lastDataAt > c.rtt.timeout() {
		c.quick = quickAcks
	}
	c.lastDataAt = c.clock.Now()
}

func (r *receiver) keepOutOfOrder(data span) {
	r.latest = data.start
	from := 0
	for from < len(r.outOfOrder) && r.outOfOrder[from].end < data.start {
		from++
	}
	to := from
	for ; to < len(r.outOfOrder) && r.outOfOrder[to].start <= data.end; to++ {
		data = span{min(data.start, r.outOfOrder[to].start), max(data.end, r.outOfOrder[to].end)}
	}
	r.outOfOrder = slices.Replace(r.outOfOrder, from, to, data)
	if r.outOfOrder[0].start <= r.received {
		r.received = r.outOfOrder[0].end
		r.outOfOrder = slices.Delete(r.outOfOrder, 0, 1)
	}
}

// considerAck answers every second full segment, unless that would show a window
// that has shrunk. Then the answer waits for the reader.
func (c *socket) considerAck() {
	owed := c.received - c.acknowledged
	switch {
	case c.ackNow, owed > int64(c.peerSegment) && c.offer() >= c.advertised-c.acknowledged, owed > 0 && c.quick > 0 && !c.interactive:
		c.sendEmpty(false)
	case owed > 0 && c.ackAlarm.Due() == agenda.Never:
		c.ackAlarm.Set(c.expiry(ackDelay))
	}
}

func (c *socket) onAckTimer() {
	c.interactive = false
	c.sendEmpty(false)
}

// Read sends an acknowledgement that waited for the reader, or the news that the
// window has doubled.
func (c *socket) Read(n int) {
	c.read += int64(n)
	c.tuneBuffer()
	caughtUp := c.read == c.received && (c.pushes > 1 || (c.pushes == 1 && !c.interactive))
	offered := c.advertised - c.received
	reopened := 2*offered <= c.buffer.capacity && c.offer() > 0 && c.offer() >= 2*offered
	if caughtUp || reopened || c.received-c.acknowledged > int64(c.peerSegment) {
		c.sendEmpty(false)
	}
}

// acknowledgeIn fills in the receiver's part of an outgoing packet.
func (c *socket) acknowledgeIn(p *packet) {
	if p.data.len() > 0 && c.received > 0 && c.clock.Now()-c.lastDataAt < ackDelay {
		c.interactive = true
	}
	if c.ackNow || c.received > c.acknowledged {
		c.quick = max(0, c.quick-1)
	}
	c.acknowledged, c.advertised = c.received, max(c.advertised, c.received+c.offer())
	p.ack, p.limit, p.echo, p.duplicate = c.acknowledged, c.advertised, c.echo, c.duplicate
	c.ackNow, c.duplicate, c.pushes = false, false, 0
	c.ackAlarm.Set(agenda.Never)

	// The block with the latest segment goes first, and those before it follow.
	last := slices.IndexFunc(c.outOfOrder, func(s span) bool { return s.start <= c.latest && c.latest < s.end })
	if last < 0 {
		last = len(c.outOfOrder) - 1
	}
	for ; p.blockLen < min(maxBlocks, len(c.outOfOrder)); p.blockLen++ {
		p.blocks[p.blockLen] = c.outOfOrder[(last-p.blockLen+len(c.outOfOrder))%len(c.outOfOrder)]
	}
}
