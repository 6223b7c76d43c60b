package tcp

import "time"

// These are the shares of Linux's buffers that can hold data.
const (
	initialReceiveBytes  = 64 << 10 // the first window
	initialCapacityBytes = 80 << 10
	maxReceiveBytes      = 4 << 20
)

// receiveBuffer decides the window that a receiver offers. Linux opens it by two
// packets for each that comes, within a capacity that follows the reader's rate.
type receiveBuffer struct {
	capacity, ceiling int64

	rtt       time.Duration // as the receiver sees it, or 0
	lastEcho  time.Duration
	tunedAt   time.Duration
	tunedRead int64 // the bytes read by tunedAt
	mostRead  int64 // in one round trip
}

// offer returns the window that there is room for.
func (r *receiver) offer() int64 {
	free := r.buffer.capacity - (r.received - r.read)
	if free < r.buffer.capacity/16 {
		return 0
	}
	return min(free, r.buffer.ceiling)
}

// noteFullSegment opens the window further, and reports whether it did.
func (c *socket) noteFullSegment(p *packet) (opened bool) {
	b := &c.buffer
	if p.echo != b.lastEcho {
		// An idle sender lengthens a sample, so a shorter one is believed at once.
		sample := max(c.clock.Now()-p.echo, time.Microsecond)
		b.lastEcho = p.echo
		if b.rtt == 0 {
			b.rtt = sample
		}
		b.rtt = min(sample, b.rtt+(sample-b.rtt)/8)
	}
	room := b.capacity - (c.received - c.read) - b.ceiling
	b.ceiling += min(max(room, 0), 2*SegmentBytes)
	return room > 0
}

// tuneBuffer keeps the buffer ahead of a sender that doubles every round trip.
func (c *socket) tuneBuffer() {
	b := &c.buffer
	if b.rtt == 0 || c.clock.Now()-b.tunedAt < b.rtt {
		return
	}
	if read := c.read - b.tunedRead - (c.received - c.read); read > b.mostRead {
		wanted := 2*read + 4*read*(read-b.mostRead)/b.mostRead
		b.capacity, b.mostRead = min(max(b.capacity, wanted), maxReceiveBytes), read
	}
	b.tunedAt, b.tunedRead = c.clock.Now(), c.read
}
