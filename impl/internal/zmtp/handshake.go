// Package zmtp performs ZeroMQ's greeting and handshake on a connection that the
// caller owns, and reads nothing beyond them. The caller sets the deadline.
//
// Native links use the NULL mechanism, through Connect and Accept. Stock sockets may
// use PLAIN or CURVE too, through Client and Server.
package zmtp

import (
	"cmp"
	"errors"
	"net"

	"github.com/go-zeromq/zmq4"

	"example.com/tandem/model/machine"
)

// Metadata is the properties of a READY command, by name in lower case.
type Metadata map[string]string

// Refusal is an ERROR command: one end's reason for turning the other away.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// stockTypes is the socket type that this end presents on each port that is not native.
var stockTypes = map[machine.Port]zmq4.SocketType{machine.XSub: zmq4.XSub, machine.XPub: zmq4.XPub, machine.Pull: zmq4.Pull, machine.Tap: zmq4.Sub}

// Connect shakes hands as the end that dialled, and returns the peer's metadata.
func Connect(conn net.Conn, port machine.Port, own Metadata) (Metadata, error) {
	m := newMechanism(conn, cmp.Or(stockTypes[port], zmq4.Dealer), Null)
	err := m.open(false, func() error { return m.connectNull(own) })
	return m.peer, err
}

// Accept shakes hands as the end that listened. admit sees the peer's metadata
// and may return an error. If that is a Refusal, the peer is told.
func Accept(conn net.Conn, port machine.Port, admit func(peer Metadata) error) error {
	m := newMechanism(conn, cmp.Or(stockTypes[port], zmq4.Router), Null)
	return m.open(true, func() error { return m.acceptNull(admit) })
}

func (m *mechanism) connectNull(own Metadata) error {
	m.send(zmq4.CmdReady, m.metadata(own))
	return m.receiveMetadata(zmq4.CmdReady)
}

// acceptNull, unlike zmq4's own, sees the peer's READY before it answers, and so can answer with ERROR.
func (m *mechanism) acceptNull(admit func(Metadata) error) error {
	err := m.receiveMetadata(zmq4.CmdReady)
	if err == nil {
		err = admit(m.peer)
	}
	if err == nil {
		m.send(zmq4.CmdReady, m.metadata(nil))
	} else if refusal, ok := errors.AsType[Refusal](err); ok {
		m.send(zmq4.CmdError, appendShort(nil, string(refusal[:min(len(refusal), maxReasonBytes)])))
	}
	return err
}
