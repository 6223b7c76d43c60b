package zmtp

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
)

const (
	// A greeting begins with the signature and the major version, and has the mechanism's
	// name in its first half.
	signature       = "\xff\x00\x00\x00\x00\x00\x00\x00\x00\x7f\x03"
	mechanismAt     = 12
	greetingBytes   = 64
	maxCommandBytes = 8 << 10

	flagLong    = 0x02
	flagCommand = 0x04
)

// guard is the connection as zmq4 sees it. zmq4 allocates whatever a frame
// header claims, so it is shown only units that have been read and checked: the
// two halves of the greeting, then commands. The guard never reads past the end of a unit,
// and it holds writes back until the next read so that a command is one packet.
type guard struct {
	net.Conn
	offered       []Mechanism
	peerMechanism Mechanism
	units         int // how many have been read
	// sentAhead is how much of zmq4's greeting has been sent before zmq4 writes it.
	sentAhead int

	checked bytes.Buffer
	unsent  []byte
	fault   error // the first failure, without zmq4's wrapping
}

func (g *guard) Write(data []byte) (int, error) {
	skipped := min(g.sentAhead, len(data))
	g.unsent, g.sentAhead = append(g.unsent, data[skipped:]...), g.sentAhead-skipped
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
	g.units++
	switch g.units {
	case 1:
		return g.readGreeting()
	case 2:
		_, err := g.take(greetingBytes / 2)
		return err
	default:
		return g.readCommand()
	}
}

// readGreeting checks each part of the first half as it comes, since a peer that speaks
// something else may never send that much.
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
	version, err := g.take(len(signature) - 1)
	if err != nil {
		return err
	}
	if version[8] != 0x7F || version[9] < 3 {
		return errors.New("the peer does not speak ZMTP 3, which came with ZeroMQ 4")
	}
	rest, err := g.take(greetingBytes/2 - len(signature))
	if err != nil {
		return err
	}
	g.peerMechanism = Mechanism(bytes.TrimRight(rest[mechanismAt-len(signature):], "\x00"))
	if !slices.Contains(g.offered, g.peerMechanism) {
		return fmt.Errorf("the security mechanisms do not match: the peer uses %+q, and this end takes only %v", g.peerMechanism, g.offered)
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
	command, err := g.take(int(size))
	for _, name := range []string{errorCommand, libzmqPlainError} {
		if reason, refused := bytes.CutPrefix(command, []byte(name)); refused && len(reason) > 0 && err == nil {
			return refusalOf(printable(reason[1:]))
		}
	}
	return err
}

func refusalOf(reason string) Refusal {
	if reason == statusDenied {
		return "the peer refused this login, with status " + statusDenied
	}
	return Refusal(reason)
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
