package host

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"time"

	"example.com/tandem/impl/internal/address"
	"example.com/tandem/model/machine"
)

type phase uint8

const (
	dialling phase = iota
	open
	closing // the machine closed it, and its last bytes are on their way
	broken  // it failed, and the machine is told once no write is in progress
	finished
)

// connection is one socket. The host's lock guards its state. The socket stays
// open until its reader has seen all that arrived.
type connection struct {
	host       *Host
	id         machine.ConnID
	socket     net.Conn
	direct     *directSocket // nil where the socket can only be used by blocking
	cancelDial context.CancelFunc
	holder     holder // of an accepted connection

	phase      phase
	reading    bool
	writing    bool
	waiting    bool        // the connection is in the senders' queue
	next       *connection // in that queue
	lastBytes  []byte
	halfClosed bool
	failure    error
	// resumed is not nil while reading is paused, and is closed when that ends.
	resumed chan struct{}
}

// establish hands a socket that has finished its handshake to the machine. The
// reader gets a new goroutine because the handshake has grown this one's stack.
func (c *connection) establish(socket net.Conn, event machine.Event) {
	c.socket, c.direct = socket, newDirectSocket(socket)
	c.phase, c.reading = open, true
	c.host.connections[c.id] = c
	event.Conn = c.id
	c.host.handle(event)
	// Close must also wait for a write that a caller's goroutine is making, so
	// the connection itself is counted until it is finished.
	c.host.goroutines.Add(1)
	c.host.goroutines.Go(c.read)
}

func (c *connection) wasAccepted() bool { return c.id%2 == 0 }

// beginClose carries out a Close effect.
func (c *connection) beginClose(data []byte) {
	delete(c.host.connections, c.id)
	c.setPaused(false)
	switch c.phase {
	case dialling:
		c.phase = finished
		c.cancelDial()
	case open:
		c.phase, c.lastBytes = closing, data
		_ = c.socket.SetDeadline(time.Now().Add(c.host.options.Linger))
		c.advance()
	case closing, broken, finished:
	}
}

// halfClose half-closes and leaves the rest to the reader. Closing a socket
// with unread input would send a reset, which can destroy the last bytes.
func (c *connection) halfClose() {
	if len(c.lastBytes) > 0 {
		_, _ = c.socket.Write(c.lastBytes)
	}
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	c.host.Lock()
	c.writing = false
	c.advance()
	c.host.Unlock()
}

// abandon makes the reader and any write in progress give up at once.
func (c *connection) abandon() {
	c.setPaused(false)
	if c.phase == open {
		c.phase = broken
		_ = c.socket.SetDeadline(time.Unix(0, 1))
	}
}

func (c *connection) readEnded(err error) {
	c.reading = false
	if c.failure == nil {
		c.failure = err
	}
	c.abandon()
	if c.phase == closing && !errors.Is(err, io.EOF) {
		// The linger is over, and TLS would give its last record more time.
		c.host.goroutines.Go(func() { closeSocket(c.socket) })
	}
	c.advance()
}

// writeEnded leaves a failure for the reader to find, since the peer may have
// said why it hung up.
func (c *connection) writeEnded(err error) {
	c.writing = false
	if err != nil && c.phase == open && c.failure == nil {
		c.failure = err
		c.setPaused(false)
		_ = c.socket.SetReadDeadline(time.Now().Add(c.host.options.Linger))
	}
	c.advance()
}

// advance takes the next step that a write in progress would have held up.
func (c *connection) advance() {
	switch {
	case c.writing || c.phase == finished:
	case c.phase == open:
		c.host.schedule(c)
	case c.phase == closing && !c.halfClosed:
		c.writing, c.halfClosed = true, true
		c.host.goroutines.Go(c.halfClose)
	case !c.reading:
		c.finish()
	}
}

func (c *connection) finish() {
	h := c.host
	c.phase = finished
	if c.wasAccepted() {
		h.releaseSlot(c.holder)
	}
	h.goroutines.Go(func() { closeSocket(c.socket) })
	h.goroutines.Done()
	if h.connections[c.id] == c {
		delete(h.connections, c.id)
		h.handle(machine.Event{Kind: machine.Closed, Conn: c.id, Cause: describe(c.failure)})
	}
}

// closeSocket closes the socket beneath any TLS, whose own Close can wait on the peer.
func closeSocket(socket net.Conn) {
	if layered, ok := socket.(interface{ NetConn() net.Conn }); ok {
		socket = layered.NetConn()
	}
	_ = socket.Close()
}

func describe(err error) string {
	switch {
	case errors.Is(err, io.EOF):
		return "the peer closed the connection"
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return "the peer did not answer in time"
	}
	return address.Cause(err).Error()
}
