package world

import (
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/internal/fifo"
	"example.com/tandem/sim/internal/network"
)

// readBytes is the most that one read takes.
const readBytes = 64 << 10

type state uint8

const (
	opening state = iota
	open
	closing // the machine has closed it; what arrives is thrown away
	gone    // what arrives is answered with a reset
)

// end is one end of a connection. Its socket carries the handshake, then the
// machine's bytes, and then one more byte that stands for the FIN.
type end struct {
	host    *Host
	process *Process // nil until a listener has answered
	peer    *end
	route   network.Route
	socket  network.Socket

	stream      uint64
	conn        machine.ConnID
	port        machine.Port
	local       string
	listenerKey string

	// patience is how long it waits for each flight of the handshake.
	patience time.Duration

	state  state
	flight int    // the index in handshake of what it waits for
	cause  string // of a failure that the machine has yet to hear of
	silent bool   // half open: not even a reset gets out

	reader task
	paused bool
	// reading says that a read had begun before the pause, and may still end.
	reading bool
	arrived int // bytes in the receive buffer

	writer   task
	woken    bool              // PollSend may have more
	outbound fifo.Queue[byte]  // given by the machine, and not yet read by the peer
	unsent   int               // how many of those the socket has yet to take
	finished bool              // the FIN is sent
	writes   fifo.Queue[write] // what outbound is made of, if Physics.Transit is set
}

// writeScratch is memory that all writes share.
type writeScratch struct {
	outgoing machine.Outgoing
	segments [][]byte
}

// Arrived implements network.Endpoint.
func (e *end) Arrived(n int) {
	e.arrived += n
	switch {
	case e.state == gone:
		// A FIN alone is the orderly end of a close, and needs no answer.
		if !e.finished || e.peer.written() > 0 {
			e.sendReset("connection reset by peer")
		}
		e.discard()
	case e.state == closing:
		e.discard()
	case e.process == nil:
		e.answer()
	default:
		e.reader.post()
	}
}

// Writable implements network.Endpoint.
func (e *end) Writable() {
	if e.unsent > 0 {
		e.writer.post()
	}
}

func (e *end) consume(n int) {
	e.arrived -= n
	e.socket.Read(n)
}

func (e *end) discard() {
	e.peer.outbound.Drop(min(e.arrived, e.peer.written()))
	e.consume(e.arrived)
}

// written returns how many of the machine's bytes are in the network.
func (e *end) written() int { return e.outbound.Len() - e.unsent }

func (e *end) read() {
	switch {
	case e.cause != "":
		e.reportClosed()
	case e.arrived == 0 || e.state > open || e.paused && !e.reading:
	case e.state == opening:
		e.advanceHandshake()
	case e.peer.written() == 0:
		e.readFIN()
	default:
		e.readData()
	}
}

func (e *end) readFIN() {
	e.consume(e.arrived)
	e.fail("EOF")
	e.hangUp()
}

func (e *end) readData() {
	w := e.host.world
	e.reading = false
	n := min(e.arrived, e.peer.written(), readBytes)
	if random := w.network.Rand; w.config.Split > 0 && random.Float64() < w.config.Split {
		n = 1 + random.IntN(n)
	}
	e.process.spendOnRead(n)
	e.reportTransits(e.peer.outbound.Items()[:n:n])
	e.process.input(machine.Event{Kind: machine.Received, Conn: e.conn, Data: e.peer.outbound.Items()[:n:n]})
	// This wipes the bytes, which shows up a machine that kept a reference.
	e.peer.outbound.Drop(n)
	e.consume(n)
	if e.arrived > 0 {
		e.reader.post()
	}
}

func (e *end) wake() {
	e.woken = true
	if e.state == open && e.unsent == 0 {
		e.writer.post()
	}
}

// write goes on with the write in progress, or else starts the next.
func (e *end) write() {
	if e.unsent == 0 && e.woken && e.state == open {
		e.poll()
	}
	if e.process.thread != nil && e.unsent > 0 {
		e.flushAfterCost()
	} else {
		e.flush()
	}
}

func (e *end) poll() {
	p, scratch := e.process, &e.host.world.scratch
	p.program.Machine.PollSend(p.Now(), e.conn, &scratch.outgoing)
	scratch.segments = scratch.outgoing.AppendSegments(scratch.segments[:0])
	e.woken = scratch.outgoing.Len() > 0
	e.enqueue(scratch.segments...)
}

func (e *end) enqueue(segments ...[]byte) {
	before := e.outbound.Len()
	for _, segment := range segments {
		e.outbound.Push(segment...)
	}
	if added := e.outbound.Items()[before:]; len(added) > 0 {
		e.unsent += len(added)
		e.noteWrite(len(added))
		e.process.traceSent(e.conn, added)
	}
}

// flush gives the socket as much as it has room for.
func (e *end) flush() {
	if n := min(e.unsent, e.socket.Room()); n > 0 {
		e.unsent -= n
		e.socket.Write(n)
	}
	switch {
	case e.unsent > 0:
	case e.state == closing:
		e.hangUp()
	case e.state == open && e.woken:
		e.writer.post()
	}
}
