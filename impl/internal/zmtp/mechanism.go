package zmtp

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/go-zeromq/zmq4"

	"example.com/tandem/model/wire"
)

const (
	errorCommand   = "\x05" + zmq4.CmdError
	maxReasonBytes = 255
	// statusDenied is ZAP's status for a login that has failed, which libzmq reports to its user.
	statusDenied = "400"
)

var errMalformed = errors.New("the peer's handshake is malformed")

// mechanism is one handshake, and what every security mechanism needs for its
// commands. It implements zmq4.Security.
type mechanism struct {
	name       Mechanism
	socketType zmq4.SocketType
	guard      *guard
	conn       *zmq4.Conn
	exchange   func() error
	peer       Metadata
	fault      error // the failure, without zmq4's wrapping
}

func newMechanism(conn net.Conn, socketType zmq4.SocketType, offered ...Mechanism) *mechanism {
	return &mechanism{name: offered[0], socketType: socketType, guard: &guard{Conn: conn, offered: offered}}
}

// open greets the peer, and then runs a mechanism's exchange of commands.
func (m *mechanism) open(listening bool, exchange func() error) (err error) {
	defer func() {
		// zmq4 indexes past the end of metadata that is cut short.
		if recover() != nil {
			err = errMalformed
		}
	}()
	m.exchange = exchange
	_, err = zmq4.Open(m.guard, m, m.socketType, nil, listening, nil)
	flushErr := m.guard.flush()
	return cmp.Or(m.guard.fault, m.fault, err, flushErr)
}

func (m *mechanism) Type() zmq4.SecurityType                     { return zmq4.SecurityType(m.name) }
func (*mechanism) Encrypt(w io.Writer, data []byte) (int, error) { return w.Write(data) }
func (*mechanism) Decrypt(w io.Writer, data []byte) (int, error) { return w.Write(data) }

func (m *mechanism) Handshake(conn *zmq4.Conn, _ bool) error {
	m.conn = conn
	m.fault = m.exchange()
	return m.fault
}

// send queues a command, which leaves with the next read or at the end of the handshake.
func (m *mechanism) send(name string, body []byte) {
	m.sendFrame(append(appendShort(nil, name), body...))
}

func (m *mechanism) sendFrame(command []byte) {
	_, _ = m.guard.Write(append(wire.AppendHeader(nil, wire.FlagCommand, len(command)), command...))
}

// deny returns err. If that is a Refusal, it tells the peer as a ZAP handler would, without the reason.
func (m *mechanism) deny(command string, err error) error {
	if _, refused := errors.AsType[Refusal](err); refused {
		m.sendFrame(appendShort([]byte(command), statusDenied))
	}
	return err
}

// receive returns the body of the next command, which must have that name.
func (m *mechanism) receive(name string) ([]byte, error) {
	command, err := m.conn.RecvCmd()
	if err != nil || command.Name != name {
		return nil, errMalformed
	}
	return command.Body, nil
}

// metadata encodes the properties itself, as zmq4 panics on long values.
func (m *mechanism) metadata(own Metadata) []byte {
	body := appendProperty(nil, "Socket-Type", string(m.socketType))
	for _, name := range slices.Sorted(maps.Keys(own)) {
		body = appendProperty(body, name, own[name])
	}
	return body
}

func appendProperty(body []byte, name, value string) []byte {
	return append(binary.BigEndian.AppendUint32(appendShort(body, name), uint32(len(value))), value...)
}

func (m *mechanism) receiveMetadata(name string) error {
	body, err := m.receive(name)
	if err != nil {
		return err
	}
	return m.takeMetadata(body)
}

func (m *mechanism) takeMetadata(body []byte) error {
	shown := m.conn.Peer.Meta
	if shown.UnmarshalZMTP(body) != nil {
		return errMalformed
	}
	m.peer = make(Metadata, len(shown))
	for name, value := range shown {
		m.peer[strings.ToLower(name)] = value
	}
	peerType := m.peer["socket-type"]
	if !m.socketType.IsCompatible(zmq4.SocketType(peerType)) {
		return Refusal(fmt.Sprintf("a socket of type %.16q cannot talk to this port's %s", peerType, m.socketType))
	}
	shown["Socket-Type"] = peerType // zmq4 checks again, under this spelling only
	return nil
}

// printable replaces the control characters in a peer's text, which a terminal would obey.
func printable(text []byte) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, string(text[:min(len(text), maxReasonBytes)]))
}
