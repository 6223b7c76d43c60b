// Package zmtp performs ZeroMQ's greeting and handshake on a connection that the
// caller owns, and reads nothing beyond them. The caller sets the deadline.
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
	exchange := &mechanism{socketType: cmp.Or(stockTypes[port], zmq4.Dealer), own: own}
	err := open(conn, exchange, false)
	return exchange.peer, err
}

// Accept shakes hands as the end that listened. admit sees the peer's metadata
// and may return an error. If that is a Refusal, the peer is told.
func Accept(conn net.Conn, port machine.Port, admit func(peer Metadata) error) error {
	return open(conn, &mechanism{socketType: cmp.Or(stockTypes[port], zmq4.Router), admit: admit}, true)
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
	return cmp.Or(guarded.fault, exchange.fault, err, flushErr)
}

var errMalformed = errors.New("the peer's handshake is malformed")
