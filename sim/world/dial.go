package world

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/internal/agenda"
)

// handshake is the size of each flight that opens a connection, the dialler's
// and the listener's in turn. The machines never see these bytes.
var handshake = [...]int{
	1,       // SYN
	1,       // SYN and ACK
	64,      // ZMTP greeting
	64 + 43, // greeting and READY
	43,      // READY
}

// defaultPatience is for a dial that names no timeout, and is the least that a listener has.
const defaultPatience = 5 * time.Second

func (p *Process) dial(conn machine.ConnID, address string, timeout time.Duration) {
	if conn%2 == 0 || p.conns[conn] != nil {
		panic(fmt.Sprintf("world: %s dials with connection number %d, which is even or in use", p.Name(), conn))
	}
	w := p.world
	w.streams++
	pair := &[2]end{{stream: w.streams, conn: conn, flight: 1}, {stream: w.streams}}
	near, far := &pair[0], &pair[1]
	near.peer, far.peer = far, near
	near.patience, far.patience = cmp.Or(timeout, defaultPatience), max(timeout, defaultPatience)
	near.attach(p)
	p.conns[conn] = near

	target, name, key, err := p.host.resolve(address)
	if err != nil {
		near.fail(err.Error())
		return
	}
	far.host, far.listenerKey = target, key
	near.local, far.local = address, address
	if !strings.HasPrefix(address, "ipc://") {
		near.local, far.local = p.host.Address(p.host.freePort()), "tcp://"+name+":"+key
	}
	near.route, far.route = w.network.Route(p.host.node, target.node), w.network.Route(target.node, p.host.node)
	w.connect(near, far)
	w.agenda.After(target.connectDelay, agenda.Func(func() { near.socket.Write(handshake[0]) }))
	near.awaitFlight()
}

func (e *end) attach(p *Process) {
	e.process, e.host = p, p.host
	e.reader = task{process: p, run: e.read}
	e.writer = task{process: p, run: e.write}
}

// awaitFlight ends the connection unless the peer's next flight comes in time.
func (e *end) awaitFlight() {
	flight := e.flight
	e.host.world.agenda.After(e.patience, agenda.Func(func() {
		if e.state == opening && e.flight == flight {
			e.fail("i/o timeout")
			e.hangUp()
		}
	}))
}

// answer is the response to a SYN, which the host gives even for a paused process.
func (e *end) answer() {
	l := e.host.listeners[e.listenerKey]
	if l == nil || e.host.refusals > 0 {
		e.state = gone
		e.sendReset("connection refused")
		return
	}
	e.attach(l.process)
	e.port = l.port
	l.process.accepting[e.stream] = e
	e.awaitFlight()
	e.advanceHandshake()
}

// advanceHandshake takes the peer's next flight if it has come, and answers it.
func (e *end) advanceHandshake() {
	if e.arrived < handshake[e.flight] {
		return
	}
	e.consume(handshake[e.flight])
	if reply := e.flight + 1; reply < len(handshake) {
		e.socket.Write(handshake[reply])
	}
	if e.arrived > 0 {
		e.reader.post()
	}
	e.flight += 2
	if e.flight >= len(handshake) {
		e.open()
	} else {
		e.awaitFlight()
	}
}

func (e *end) open() {
	p := e.process
	event := machine.Event{Kind: machine.Connected, Local: e.local, Remote: e.peer.local, Identity: e.peer.process.program.Identity}
	event.Peer, event.Credential = e.peer.process.program.Peer, e.peer.process.program.Credential
	if e.conn == 0 {
		delete(p.accepting, e.stream)
		p.lastAccepted += 2
		e.conn, p.conns[p.lastAccepted] = p.lastAccepted, e
		event.Kind, event.Port = machine.Accepted, e.port
	}
	e.state, event.Conn = open, e.conn
	if e.woken {
		e.writer.post()
	}
	p.input(event)
}
