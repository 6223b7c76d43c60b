package host

import (
	"sync"

	"example.com/tandem/model/machine"
)

// readSizes are the steps by which a connection's reads grow and shrink. The
// first is small because thousands of readers may be queueing for the lock, each
// with a heartbeat. The second exceeds a TLS record, so TLS never needs the third.
var (
	readSizes = [...]int{1 << 10, 32 << 10, 256 << 10}
	readPools [len(readSizes)]sync.Pool
)

// inlineReadBytes is the largest read whose consequences the reader sends
// itself. A larger read is part of a stream, so the reader goes back to reading.
const inlineReadBytes = 16 << 10

// readBuffer is borrowed from a pool for as long as it holds bytes.
type readBuffer struct {
	step  int
	bytes *[]byte
}

func (b *readBuffer) borrow() []byte {
	b.bytes, _ = readPools[b.step].Get().(*[]byte)
	if b.bytes == nil {
		b.bytes = new(make([]byte, readSizes[b.step]))
	}
	return *b.bytes
}

func (b *readBuffer) release() {
	if b.bytes != nil {
		readPools[b.step].Put(b.bytes)
		b.bytes = nil
	}
}

func (b *readBuffer) adapt(lastRead int) {
	switch {
	case lastRead == readSizes[b.step] && b.step < len(readSizes)-1:
		b.step++
	case b.step > 0 && lastRead < readSizes[b.step-1]:
		b.step--
	}
}

func (c *connection) read() {
	var buffer readBuffer
	c.host.Lock()
	resumed := c.unlock()
	for {
		if resumed != nil {
			<-resumed
		}
		count, err := c.readInto(&buffer)
		if count > 0 {
			resumed = c.received((*buffer.bytes)[:count])
		}
		buffer.release()
		buffer.adapt(count)
		if err != nil {
			c.host.Lock()
			c.readEnded(err)
			c.host.Unlock()
			return
		}
	}
}

func (c *connection) readInto(buffer *readBuffer) (int, error) {
	if c.direct != nil {
		return c.direct.read(buffer)
	}
	return c.socket.Read(buffer.borrow())
}

func (c *connection) received(data []byte) (resumed <-chan struct{}) {
	h := c.host
	h.Lock()
	if c.phase == open {
		h.handle(machine.Event{Kind: machine.Received, Conn: c.id, Data: data})
		h.senders.replyLikely = len(data) <= inlineReadBytes
	}
	if len(data) > inlineReadBytes {
		h.senders.streaming = c
		h.settle()
		h.senders.streaming = nil
		if c.waiting {
			h.senders.waiting.promote(c, maxTurnsBeforeCredit)
		}
	}
	return c.unlock()
}

// unlock is Unlock for the reader, which learns from it whether to pause.
func (c *connection) unlock() (resumed <-chan struct{}) {
	c.host.settle()
	resumed = c.resumed
	c.host.Unlock()
	return resumed
}

// setPaused never holds up the reader of a connection that is ending.
func (c *connection) setPaused(paused bool) {
	switch {
	case paused && c.resumed == nil && c.phase == open && c.failure == nil:
		c.resumed = make(chan struct{})
	case !paused && c.resumed != nil:
		close(c.resumed)
		c.resumed = nil
	}
}
