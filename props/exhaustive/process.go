package exhaustive

import (
	"fmt"
	"math"
	"slices"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/deploy"
)

// input is one thing that happens to a process. Only one group of its fields
// is set.
type input struct {
	// A packet: all that one step of the peer's sent on one connection.
	conn          machine.ConnID
	opens, closes bool
	data          string

	// call makes the next call of the script.
	call bool
	// disk ends the disk's oldest request.
	disk bool
	// check ends the oldest schema check.
	check bool
	// elapse moves the process's own clock on, and ticks it if that is due.
	elapse time.Duration
}

// checkChannel is a number that no connection has. It lets checks end in any order with the disk's requests.
const checkChannel machine.ConnID = math.MaxUint64

// packet is an input on its way to a process.
type packet struct {
	to int
	input
}

// end is one end of a connection, and says where the other is.
type end struct {
	conn, farConn machine.ConnID
	peer          int
}

// process drives one real machine. A step is atomic: it takes an input, carries
// out the effects, and writes all that there is to write.
type process struct {
	index   int
	machine machine.Machine
	app     *app         // nil for the broker
	disk    *deploy.Disk // nil for a client
	// checks is the schema checks in progress.
	checks []machine.Effect
	// users has the name that each process proves, and is nil in a cast without rules.
	users []string
	clock machine.Time
	ends  []end
	// lostLink says that a connection has ended since the last tick.
	lostLink bool

	sent []packet
}

func address(index int) string { return fmt.Sprintf("tcp://10.0.0.%d:1", index) }

// acceptedConn names a connection by who dialled it, and not by when it was
// accepted, which would tell states apart for nothing.
func acceptedConn(dialler int, conn machine.ConnID) machine.ConnID {
	return 2 * (conn*maxProcesses + machine.ConnID(dialler))
}

func acceptedEnd(conn machine.ConnID) end {
	return end{conn: conn, farConn: conn / 2 / maxProcesses, peer: int(conn / 2 % maxProcesses)}
}

func (p *process) step(in input) {
	p.sent = nil
	switch {
	case in.call:
		p.app.call(p.clock)
	case in.disk:
		p.handle(p.disk.Step(nil)) // Only a disk that has failed makes choices.
	case in.check:
		effect := p.checks[0]
		p.checks = p.checks[1:]
		p.handle(machine.Event{Kind: machine.Checked, Token: effect.Token, Check: &machine.CheckResult{Verdicts: []machine.Verdict{verdictOn(effect.Check)}}})
	case in.conn != 0:
		p.receive(in)
	default:
		p.clock, p.lostLink = p.clock.Add(in.elapse), false
	}
	for p.drain() || p.app != nil && p.app.react(p.clock) || p.drain() {
	}
}

func (p *process) handle(event machine.Event) { p.machine.Handle(p.clock, event) }

// established tells the machine of a new connection, and of who the driver has found its peer to be.
func (p *process) established(kind machine.EventKind, e end) {
	event := machine.Event{Kind: kind, Conn: e.conn, Local: address(p.index), Remote: address(e.peer)}
	if p.users != nil && e.peer != 0 {
		event.Identity, event.Peer = p.users[e.peer], uint64(clientID(e.peer))
	}
	p.ends = append(p.ends, e)
	slices.SortFunc(p.ends, func(x, y end) int { return int(x.conn) - int(y.conn) })
	p.handle(event)
}

func (p *process) receive(in input) {
	if in.opens {
		p.established(machine.Accepted, acceptedEnd(in.conn))
	}
	if in.data != "" {
		p.handle(machine.Event{Kind: machine.Received, Conn: in.conn, Data: []byte(in.data)})
	}
	if in.closes {
		p.forget(in.conn)
		p.handle(machine.Event{Kind: machine.Closed, Conn: in.conn, Cause: "EOF"})
	}
}

func (p *process) forget(conn machine.ConnID) {
	p.ends, p.lostLink = slices.DeleteFunc(p.ends, func(e end) bool { return e.conn == conn }), true
}

// drain does the driver's duties, and reports whether there were any.
func (p *process) drain() (busy bool) {
	for effect, ok := p.machine.PollEffect(); ok; effect, ok = p.machine.PollEffect() {
		p.carryOut(effect)
		busy = true
	}
	if p.machine.Deadline() <= p.clock {
		p.handle(machine.Event{Kind: machine.Tick})
		busy = true
	}
	return busy
}

func (p *process) carryOut(effect machine.Effect) {
	switch effect.Kind {
	case machine.Dial:
		peer := 0
		for address(peer) != effect.Address {
			peer++
		}
		p.established(machine.Connected, end{conn: effect.Conn, farConn: acceptedConn(p.index, effect.Conn), peer: peer})
		p.packetOn(effect.Conn).opens = true
	case machine.Disk:
		p.disk.Submit(effect.Disk)
		p.sent = append(p.sent, packet{to: p.index, input: input{disk: true}})
	case machine.Check:
		p.checks = append(p.checks, effect)
		p.sent = append(p.sent, packet{to: p.index, input: input{conn: checkChannel, check: true}})
	case machine.Listen:
		p.handle(machine.Event{Kind: machine.Listening, Local: address(p.index)})
	case machine.Wake:
		var out machine.Outgoing
		for p.machine.PollSend(p.clock, effect.Conn, &out); out.Len() > 0; p.machine.PollSend(p.clock, effect.Conn, &out) {
			p.packetOn(effect.Conn).data += string(slices.Concat(out.AppendSegments(nil)...))
		}
	case machine.Close:
		last := p.packetOn(effect.Conn)
		last.data, last.closes = last.data+string(effect.Data), true
		p.forget(effect.Conn)
	}
}

// packetOn returns what this step sends on a connection. If that has closed,
// the packet goes nowhere.
func (p *process) packetOn(conn machine.ConnID) *packet {
	i := slices.IndexFunc(p.ends, func(e end) bool { return e.conn == conn })
	if i < 0 {
		return &packet{}
	}
	e := p.ends[i]
	i = slices.IndexFunc(p.sent, func(k packet) bool { return k.to == e.peer && k.conn == e.farConn })
	if i < 0 {
		i, p.sent = len(p.sent), append(p.sent, packet{to: e.peer, input: input{conn: e.farConn}})
	}
	return &p.sent[i]
}
