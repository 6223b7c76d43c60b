// Package zmtp performs ZeroMQ's greeting and handshake on a connection that the
// caller owns, and reads nothing beyond them. The caller sets the deadline.
package zmtp

import (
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

// Connect shakes hands as the end that dialled, and returns the peer's metadata.
func Connect(conn net.Conn, port machine.Port, own Metadata) (Metadata, error) {
	socketType := zmq4.Dealer
	if port == machine.Tap {
		socketType = zmq4.Sub
	}
	exchange := &mechanism{socketType: socketType, own: own}
	err := open(conn, exchange, false)
	return exchange.peer, err
}

// Accept shakes hands as the end that listened. admit sees the peer's metadata
// and returns this end's, or an error. The peer is told of a Refusal.
func Accept(conn net.Conn, port machine.Port, admit func(peer Metadata) (Metadata, error)) error {
	socketType := zmq4.Router
	switch port {
	case machine.XSub:
		socketType = zmq4.XSub
	case machine.XPub:
		socketType = zmq4.XPub
	case machine.Pull:
		socketType = zmq4.Pull
	case machine.Native, machine.Tap:
	}
	return open(conn, &mechanism{socketType: socketType, admit: admit}, true)
}

func open(conn net.Conn, exchange *mechanism, listening bool) (err error) {
	defer func() {
		// zmq4 indexes past the end of metadata that is cut short.
		if recover() != nil {
			err = errMalformed
		}
	}()
	guarded := &guard{Conn: conn}
	_, err = zmq4.Open(guarded, exchange, exchange.socketType, nil, listening, nil)
	flushErr := guarded.flush()
	for _, cause := range []error{guarded.fault, exchange.fault, err} {
		if cause != nil {
			return cause
		}
	}
	return flushErr
}

var errMalformed = errors.New("the peer's handshake is malformed")
