package host

import (
	"net"
	"runtime"
	"sync"
	"time"

	"example.com/tandem/model/machine"
)

// Bytes reach a socket in one of three ways.
//
//   - When the host is quiet, whoever caused the Wake writes them on its way out
//     of the lock, without blocking. A lone message so wakes no other thread.
//   - When it is busy, a few senders take the waiting connections in turn, again
//     without blocking. What the machine is given meanwhile shares the next write.
//   - A write that has to block gets a goroutine, so it holds up nobody else.
const (
	// quietGap is about the cost of a write. A caller that returns sooner than
	// this would spend most of its time writing, and gains from sharing writes.
	quietGap = 10 * time.Microsecond
	// maxRapidWrites is how many such returns in a row still write for themselves.
	// Waking a sender takes longer than that, so a short burst is faster without one.
	maxRapidWrites = 2
	// maxInlineConnections bounds the writes that one caller is made to do.
	maxInlineConnections = 32
	// maxTurnsBeforeCredit is how long a streaming connection that is already in the queue waits
	// there. At the back, a publisher would get one window for each round of all its subscribers,
	// and a thousand of those would get a few messages a write.
	maxTurnsBeforeCredit = 128
	// maxPooledBytes keeps a rare huge write from pinning its buffer.
	maxPooledBytes = 1 << 20
)

type senders struct {
	waiting     queue
	running     int
	limit       int
	starting    bool   // a sender has been started and has yet to take the lock
	run         func() // Host.runSender, bound once so that starting it allocates nothing
	lastWrite   machine.Time
	rapidWrites int  // writes since the last quiet gap
	replyLikely bool // a small read came after the last write, so the next is likely a reply
	// streaming is the connection whose large read is being handled. Its credit goes ahead of the
	// writes to others, which then each take more at a time if they cannot keep up.
	streaming *connection
}

func (h *Host) schedule(c *connection) {
	switch s := &h.senders; {
	case c.waiting || c.writing:
	case c == s.streaming:
		s.waiting.pushFront(c)
	default:
		s.waiting.push(c)
	}
}

func (h *Host) isQuiet() bool {
	s := &h.senders
	if s.running > 0 || s.waiting.length > maxInlineConnections {
		return false
	}
	switch {
	case s.replyLikely:
	case h.clock.read().Sub(s.lastWrite) >= quietGap:
		s.rapidWrites = 0
	case s.rapidWrites < maxRapidWrites:
		s.rapidWrites++
	default:
		return false
	}
	return true
}

// sendInline gives each connection two turns: one to write, and one to find that
// there is no more.
func (h *Host) sendInline() {
	for turns := 2 * h.senders.waiting.length; turns > 0 && h.senders.waiting.length > 0; turns-- {
		h.writeOnce(h.senders.waiting.pop())
	}
}

func (h *Host) addSender() {
	if s := &h.senders; !s.starting && s.running < s.limit && !h.closed {
		s.starting = true
		s.running++
		h.goroutines.Add(1)
		go s.run()
	}
}

func (h *Host) runSender() {
	defer h.goroutines.Done()
	s := &h.senders
	runtime.Gosched() // Goroutines that are ready to run may have more for the same write.
	h.Lock()
	s.starting = false
	for s.waiting.length > 0 {
		c := s.waiting.pop()
		if s.waiting.length > 0 {
			h.addSender()
		}
		h.writeOnce(c)
	}
	s.running--
	h.release()
}

// writeOnce makes at most one write for c, and drops the lock while it does.
func (h *Host) writeOnce(c *connection) {
	b := h.poll(c)
	if b == nil {
		return
	}
	if c.direct != nil {
		h.mutex.Unlock()
		b.consume(c.direct.tryWrite(b))
		h.Lock()
	}
	h.senders.lastWrite, h.senders.replyLikely = h.clock.now, false
	if len(b.unsent) > 0 {
		h.goroutines.Go(func() { c.writeBlocking(b) })
		return
	}
	b.recycle()
	c.writeEnded(nil)
	h.settle()
}

// poll returns c's next write, which is then in progress, or nil.
func (h *Host) poll(c *connection) *write {
	if c.phase != open || c.failure != nil {
		return nil
	}
	b := writePool.Get().(*write)
	h.machine.PollSend(h.clock.now, c.id, &b.outgoing)
	c.writing = b.outgoing.Len() > 0
	h.settle()
	if b.outgoing.Len() == 0 {
		b.recycle()
		return nil
	}
	b.segments = b.outgoing.AppendSegments(b.segments)
	b.unsent = b.segments
	return b
}

// writeBlocking finishes b, and goes on while the machine has more.
func (c *connection) writeBlocking(b *write) {
	h := c.host
	for b != nil {
		_, err := b.unsent.WriteTo(c.socket)
		b.recycle()
		b = nil
		h.Lock()
		c.writing = false
		if err == nil && c.phase == open {
			b = h.poll(c)
		} else {
			c.writeEnded(err)
			h.settle()
		}
		h.release()
	}
}

// write is one write's bytes and the scratch space for making it.
type write struct {
	outgoing machine.Outgoing
	segments [][]byte
	unsent   net.Buffers // the tail of segments
	vectors  writeVectors
}

var writePool = sync.Pool{New: func() any { return new(write) }}

func (b *write) consume(count int) {
	for len(b.unsent) > 0 && count >= len(b.unsent[0]) {
		count -= len(b.unsent[0])
		b.unsent = b.unsent[1:]
	}
	if count > 0 {
		b.unsent[0] = b.unsent[0][count:]
	}
}

func (b *write) recycle() {
	if cap(b.outgoing.Buffer) <= maxPooledBytes {
		b.outgoing.Reset()
		clear(b.segments)
		b.segments, b.unsent = b.segments[:0], nil
		writePool.Put(b)
	}
}

// queue is a first-in, first-out list threaded through the connections.
type queue struct {
	first, last *connection
	length      int
}

func (q *queue) push(c *connection) {
	if q.length == 0 {
		q.first = c
	} else {
		q.last.next = c
	}
	q.last, c.waiting = c, true
	q.length++
}

func (q *queue) pushFront(c *connection) {
	if q.length == 0 {
		q.last = c
	}
	q.first, c.next, c.waiting = c, q.first, true
	q.length++
}

// promote leaves at most so many others ahead of c, which is in the queue.
func (q *queue) promote(c *connection, ahead int) {
	place := &q.first
	for ; ahead > 0 && *place != c; ahead-- {
		place = &(*place).next
	}
	if *place == c {
		return
	}
	before := *place
	for before.next != c {
		before = before.next
	}
	if q.last == c {
		q.last = before
	}
	before.next, c.next, *place = c.next, *place, c
}

func (q *queue) pop() *connection {
	c := q.first
	q.first, c.next, c.waiting = c.next, nil, false
	q.length--
	if q.length == 0 {
		q.last = nil
	}
	return c
}
