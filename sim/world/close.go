package world

import (
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/internal/agenda"
)

// linger is how long a closed connection may take to write its last bytes.
const linger = time.Second

// close carries out a Close effect.
func (e *end) close(lastBytes []byte) {
	if e.state == open {
		e.enqueue(lastBytes)
		e.state = closing
		e.discard()
		e.writer.post()
		e.process.lingering = append(e.process.lingering, e)
		e.host.world.agenda.After(linger, agenda.Func(e.endLinger))
	} else {
		e.abandon()
	}
	e.cause = ""
	delete(e.process.conns, e.conn)
}

func (e *end) endLinger() {
	if p := e.process; !p.dead {
		p.lingering = p.lingering[1:]
		e.abandon()
	}
}

// abandon is what the kernel does when a process lets go of a socket.
func (e *end) abandon() {
	e.state = gone
	e.hangUp()
}

// hangUp ends the stream after what the socket has taken. In the middle of the
// handshake, where the peer counts bytes, a reset stands in for the FIN.
func (e *end) hangUp() {
	if e.finished || e.socket == nil {
		return
	}
	e.finished = true
	e.outbound.Truncate(e.written())
	e.unsent = 0
	if e.flight >= len(handshake) {
		e.socket.Write(1)
		return
	}
	e.socket.Sever()
	e.sendReset("EOF")
}

// fail ends the connection at this end, and has the machine told if it knows of it.
func (e *end) fail(cause string) {
	if e.state <= open && e.process != nil {
		delete(e.process.accepting, e.stream)
		if e.conn != 0 {
			e.cause = cause
			e.reader.post()
		}
	}
	e.state = gone
}

func (e *end) reportClosed() {
	event := machine.Event{Kind: machine.Closed, Conn: e.conn, Cause: e.cause}
	e.cause = ""
	e.process.input(event)
	delete(e.process.conns, e.conn)
}

// sever loses whatever this end has yet to deliver.
func (e *end) sever() {
	if e.socket != nil {
		e.socket.Sever()
	}
}

// sendReset has the peer fail when the packet reaches it. A reset is sent only
// once, so a partition loses it, and it overtakes data that waits to be resent.
func (e *end) sendReset(cause string) {
	if e.silent || e.socket == nil || !e.route.Open() {
		return
	}
	e.host.world.agenda.After(e.route.Delay(), agenda.Func(func() {
		e.peer.sever()
		e.peer.fail(cause)
	}))
}
