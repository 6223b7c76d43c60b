package client

import (
	"cmp"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// listenerState is how far the client's own port is. A failure lasts for one input,
// in which whatever was waiting for the port fails too.
//
//	listenerClosed --> listenerOpening --> listenerOpen, or listenerFailed
type listenerState uint8

const (
	listenerClosed listenerState = iota
	listenerOpening
	listenerOpen
	listenerFailed
)

// listener is where direct subscribers and nodes of the ring dial this client. It
// opens on first need, so a client that only subscribes directly has no port.
type listener struct {
	session *session
	state   listenerState
	// address is what peers are told to dial.
	address string
	err     error
}

// open opens the port if the mode needs one, and reports whether the wait is over.
func (l *listener) open() bool {
	s := l.session
	if s.mode == message.Routing {
		return true
	}
	if l.state == listenerClosed {
		l.state = listenerOpening
		s.Emit(machine.Effect{Kind: machine.Listen, Address: cmp.Or(s.config.Listen, defaultListen(s.local))})
	}
	return l.state != listenerOpening
}

func (l *listener) opened(bound string) {
	l.state, l.address = listenerOpen, advertised(bound, l.session.config.Advertise, l.session.local)
}
