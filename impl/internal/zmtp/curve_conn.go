package zmtp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"net"
	"sync"

	"golang.org/x/crypto/nacl/box"

	"example.com/tandem/model/wire"
)

// After the handshake, each frame travels inside another:
//
//	+--------+-------------+------------+----------------------+
//	| header | "\aMESSAGE" | counter: 8 | box: [flags, body]   |
//	+--------+-------------+------------+----------------------+
const (
	messagePrefix = "\x07MESSAGE"
	counterBytes  = 8
	// sealedBytes is what CURVE adds to a frame's body.
	sealedBytes = len(messagePrefix) + counterBytes + box.Overhead + 1

	// The flags inside a box. The one for commands is not ZMTP's.
	boxMore, boxCommand = 1, 2
)

const (
	// quietReadBytes is the buffer of a connection that is not streaming.
	quietReadBytes = 1 << 10
	// streamBytes is the size of a read from a stream, and that at which a write is made.
	streamBytes = 128 << 10
)

var errForged = errors.New("a CURVE frame from the peer is damaged, forged or repeated")

// scratch is memory that a connection holds only while it has bytes in hand.
type scratch struct{ sealed, contents, frames []byte }

var scratchPool = sync.Pool{New: func() any { return &scratch{sealed: make([]byte, 0, 2*streamBytes)} }}

func (s *scratch) recycle() {
	const keptBytes = 4 << 20
	if max(cap(s.sealed), cap(s.contents), cap(s.frames)) <= keptBytes {
		s.sealed, s.frames = s.sealed[:0], s.frames[:0]
		scratchPool.Put(s)
	}
}

// curveConn turns a stream of ordinary ZMTP frames into CURVE's and back, so that whoever
// uses it knows nothing of encryption. One goroutine may read while another writes.
type curveConn struct {
	net.Conn
	key                 *sharedKey
	ownNonce, peerNonce string
	frameBytes          int

	// sent and received are the counters in the last nonce each way.
	sent, received     uint64
	outgoing, incoming wire.Splitter

	// unread is the decrypted frames that Read has yet to return, which lie in reading.
	unread  []byte
	reading *scratch
	quiet   [quietReadBytes]byte
	// streaming says that the last read would have filled quiet.
	streaming bool
	readErr   error
}

func newCurveConn(conn net.Conn, key *sharedKey, ownNonce, peerNonce string, frameBytes int) *curveConn {
	return &curveConn{Conn: conn, key: key, ownNonce: ownNonce, peerNonce: peerNonce, frameBytes: frameBytes}
}

// sealNext appends a box under the next counter.
func (c *curveConn) sealNext(dst []byte, prefix string, contents []byte) []byte {
	var counter [counterBytes]byte
	c.sent++
	binary.BigEndian.PutUint64(counter[:], c.sent)
	return c.key.seal(dst, prefix, counter[:], contents)
}

// openNext opens a box only if its counter is higher than the last one's.
func (c *curveConn) openNext(dst []byte, prefix string, sealed []byte) ([]byte, bool) {
	if len(sealed) < counterBytes || binary.BigEndian.Uint64(sealed) <= c.received {
		return nil, false
	}
	c.received = binary.BigEndian.Uint64(sealed)
	return c.key.open(dst, prefix, sealed)
}

// Write takes frames that may be cut anywhere. It keeps the last one until it is whole.
func (c *curveConn) Write(data []byte) (int, error) {
	s := scratchPool.Get().(*scratch)
	defer s.recycle()
	for rest := data; len(rest) > 0; {
		frame, whole, err := c.outgoing.Next(&rest, math.MaxInt32)
		if whole {
			c.sealFrame(s, frame)
		}
		if len(s.sealed) >= streamBytes || len(rest) == 0 && len(s.sealed) > 0 {
			_, err = c.Conn.Write(s.sealed)
			s.sealed = s.sealed[:0]
		}
		if err != nil {
			return 0, err
		}
	}
	c.outgoing.Trim()
	return len(data), nil
}

func (c *curveConn) sealFrame(s *scratch, frame wire.RawFrame) {
	flags := frame.Flags & boxMore
	if frame.Flags&wire.FlagCommand != 0 {
		flags |= boxCommand
	}
	s.contents = append(append(s.contents[:0], flags), frame.Body...)
	s.sealed = append(wire.AppendHeader(s.sealed, 0, sealedBytes+len(frame.Body)), messagePrefix...)
	s.sealed = c.sealNext(s.sealed, c.ownNonce, s.contents)
}

// Read returns every frame that came before a failure, and then the failure.
func (c *curveConn) Read(into []byte) (int, error) {
	for len(c.unread) == 0 {
		if c.readErr != nil {
			return 0, c.readErr
		}
		c.readErr = c.readFrames()
	}
	count := copy(into, c.unread)
	c.unread = c.unread[count:]
	return count, nil
}

// readFrames reads from the socket once, and decrypts the frames that this completes.
func (c *curveConn) readFrames() error {
	data := c.quiet[:]
	if c.streaming {
		data = c.reading.sealed[:streamBytes]
	} else if c.reading != nil {
		c.reading.recycle()
		c.reading, c.unread = nil, nil
		c.incoming.Trim()
	}
	count, readErr := c.Conn.Read(data)
	if c.reading == nil {
		c.reading = scratchPool.Get().(*scratch)
	}
	c.streaming, c.reading.frames = count >= quietReadBytes, c.reading.frames[:0]
	for data = data[:count]; len(data) > 0; c.unread = c.reading.frames {
		frame, whole, err := c.incoming.Next(&data, c.frameBytes+sealedBytes)
		if whole {
			err = c.openFrame(c.reading, frame.Body)
		}
		if err != nil {
			return err
		}
	}
	return readErr
}

func (c *curveConn) openFrame(s *scratch, body []byte) error {
	sealed, named := bytes.CutPrefix(body, []byte(messagePrefix))
	contents, ok := c.openNext(s.contents[:0], c.peerNonce, sealed)
	if !named || !ok || len(contents) == 0 {
		return errForged
	}
	flags := contents[0] & boxMore
	if contents[0]&boxCommand != 0 {
		flags |= wire.FlagCommand
	}
	s.contents, s.frames = contents, append(wire.AppendHeader(s.frames, flags, len(contents)-1), contents[1:]...)
	return nil
}

// CloseWrite ends this end's half of the stream.
func (c *curveConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
