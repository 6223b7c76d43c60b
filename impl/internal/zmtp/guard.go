package zmtp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
)

const (
	greetingBytes   = 64
	maxCommandBytes = 8 << 10

	flagLong    = 0x02
	flagCommand = 0x04
)

// guard is the connection as zmq4 sees it. zmq4 allocates whatever a frame
// header claims, so it is shown only units that have been read and checked: the
// greeting, then commands. The guard never reads past the end of a unit, and it
// holds writes back until the next read so that a command is one packet.
type guard struct {
	net.Conn
	greeted bool
	checked bytes.Buffer
	unsent  []byte
	fault   error // the first failure, without zmq4's wrapping
}

func (g *guard) Write(data []byte) (int, error) {
	g.unsent = append(g.unsent, data...)
	return len(data), nil
}

func (g *guard) flush() error {
	if len(g.unsent) == 0 {
		return nil
	}
	_, err := g.Conn.Write(g.unsent)
	g.unsent = g.unsent[:0]
	return err
}

func (g *guard) Read(into []byte) (int, error) {
	if g.fault == nil && g.checked.Len() == 0 {
		g.fault = g.readUnit()
	}
	if g.fault != nil {
		return 0, g.fault
	}
	return g.checked.Read(into)
}

func (g *guard) readUnit() error {
	_ = g.flush() // the read fails too, and may bring the peer's reason
	if g.greeted {
		return g.readCommand()
	}
	g.greeted = true
	return g.readGreeting()
}

// readGreeting checks each part as it comes, since a peer that speaks something
// else may never send 64 bytes.
func (g *guard) readGreeting() error {
	const tlsAlert, tlsHandshake = 0x15, 0x16
	first, err := g.take(1)
	switch {
	case err != nil:
		return err
	case first[0] == tlsAlert || first[0] == tlsHandshake:
		return errors.New("the peer speaks TLS, and this end does not")
	case first[0] != 0xFF:
		return errors.New("the peer does not speak ZMTP, ZeroMQ's protocol")
	}
	signature, err := g.take(10)
	if err != nil {
		return err
	}
	if signature[8] != 0x7F || signature[9] < 3 {
		return errors.New("the peer does not speak ZMTP 3, which came with ZeroMQ 4")
	}
	rest, err := g.take(greetingBytes - 11)
	if err != nil {
		return err
	}
	if mechanism := bytes.TrimRight(rest[1:21], "\x00"); string(mechanism) != "NULL" {
		return fmt.Errorf("the peer wants the %q security mechanism, and only NULL is offered", mechanism)
	}
	return nil
}

func (g *guard) readCommand() error {
	flags, err := g.take(1)
	if err != nil {
		return err
	}
	if flags[0]&^flagLong != flagCommand {
		return errors.New("the peer sent something other than a command during the handshake")
	}
	width := 1
	if flags[0]&flagLong != 0 {
		width = 8
	}
	length, err := g.take(width)
	if err != nil {
		return err
	}
	size := binary.BigEndian.Uint64(append(make([]byte, 8-width, 8), length...))
	if size > maxCommandBytes {
		return fmt.Errorf("the peer's handshake claims %d bytes, and the limit is %d", size, maxCommandBytes)
	}
	_, err = g.take(int(size))
	return err
}

func (g *guard) take(count int) ([]byte, error) {
	part := make([]byte, count)
	_, err := io.ReadFull(g.Conn, part)
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil, hungUp{}
	}
	g.checked.Write(part)
	return part, err
}

// hungUp is io.ErrUnexpectedEOF, in words for an operator.
type hungUp struct{}

func (hungUp) Error() string { return "the peer hung up during the handshake" }
func (hungUp) Unwrap() error { return io.ErrUnexpectedEOF }
