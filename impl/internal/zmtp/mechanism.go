package zmtp

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/go-zeromq/zmq4"
)

// mechanism is ZMTP's NULL mechanism. Unlike zmq4's own, it lets the listener
// see the peer's READY before answering, and so answer with ERROR instead.
type mechanism struct {
	socketType zmq4.SocketType
	own, peer  Metadata
	admit      func(Metadata) error
	fault      error // the failure, without zmq4's wrapping
}

func (*mechanism) Type() zmq4.SecurityType                       { return zmq4.NullSecurity }
func (*mechanism) Encrypt(w io.Writer, data []byte) (int, error) { return w.Write(data) }
func (*mechanism) Decrypt(w io.Writer, data []byte) (int, error) { return w.Write(data) }

func (m *mechanism) Handshake(conn *zmq4.Conn, listening bool) error {
	if listening {
		m.fault = m.answer(conn)
		return m.fault
	}
	m.fault = m.sendReady(conn)
	if m.fault == nil {
		m.fault = m.receiveReady(conn)
	}
	return m.fault
}

func (m *mechanism) answer(conn *zmq4.Conn) error {
	err := m.receiveReady(conn)
	if err == nil {
		err = m.admit(m.peer)
	}
	if err == nil {
		return m.sendReady(conn)
	}
	if refusal, ok := errors.AsType[Refusal](err); ok {
		reason := refusal[:min(len(refusal), 255)]
		_ = conn.SendCmd(zmq4.CmdError, append([]byte{byte(len(reason))}, reason...))
	}
	return err
}

// sendReady encodes the properties itself, as zmq4 panics on long values.
func (m *mechanism) sendReady(conn *zmq4.Conn) error {
	body := appendProperty(nil, "Socket-Type", string(m.socketType))
	for _, name := range slices.Sorted(maps.Keys(m.own)) {
		body = appendProperty(body, name, m.own[name])
	}
	return conn.SendCmd(zmq4.CmdReady, body)
}

func appendProperty(body []byte, name, value string) []byte {
	body = append(append(body, byte(len(name))), name...)
	return append(binary.BigEndian.AppendUint32(body, uint32(len(value))), value...)
}

func (m *mechanism) receiveReady(conn *zmq4.Conn) error {
	command, err := conn.RecvCmd()
	switch {
	case err != nil:
		return errMalformed
	case command.Name == zmq4.CmdError && len(command.Body) > 0:
		return Refusal(printable(command.Body[1:]))
	case command.Name != zmq4.CmdReady || conn.Peer.Meta.UnmarshalZMTP(command.Body) != nil:
		return errMalformed
	}
	m.peer = make(Metadata, len(conn.Peer.Meta))
	for name, value := range conn.Peer.Meta {
		m.peer[strings.ToLower(name)] = value
	}
	peerType := m.peer["socket-type"]
	if !m.socketType.IsCompatible(zmq4.SocketType(peerType)) {
		return Refusal(fmt.Sprintf("a socket of type %.16q cannot talk to this port's %s", peerType, m.socketType))
	}
	conn.Peer.Meta["Socket-Type"] = peerType // zmq4 checks again, under this spelling only
	return nil
}

// printable replaces the control characters in a peer's text, which a terminal would obey.
func printable(text []byte) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' {
			return '?'
		}
		return r
	}, string(text[:min(len(text), 255)]))
}
