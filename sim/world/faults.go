package world

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/internal/network"
)

// fault is a fault that lasts until it is healed.
type fault struct{ heal func() }

// begin records a lasting fault, and returns a function that ends it. Faults
// may overlap, and healing one twice does no harm.
func (w *World) begin(p *Process, text string, undo func()) (heal func()) {
	w.TraceFault(p, text)
	f := &fault{}
	f.heal = func() {
		if i := slices.Index(w.faults, f); i >= 0 {
			w.faults = slices.Delete(w.faults, i, i+1)
			w.TraceFault(p, "end of "+text)
			undo()
		}
	}
	w.faults = append(w.faults, f)
	return f.heal
}

// HealAll ends every lasting fault. Crashed processes stay dead, half-open
// connections stay silent, and links keep their settings.
func (w *World) HealAll() {
	for len(w.faults) > 0 {
		w.faults[len(w.faults)-1].heal()
	}
}

// Block stops packets from one host to another. Here and below, a nil host
// stands for all others. As in TCP, what was held up is sent again after waits
// that double, so a stream resumes up to as long after the fault ends as it was cut.
func (w *World) Block(from, to *Host) (heal func()) {
	w.block(from, to, 1)
	return w.begin(nil, "one-way partition from "+describe(from)+" to "+describe(to), func() { w.block(from, to, -1) })
}

// Partition stops packets both ways between two hosts.
func (w *World) Partition(a, b *Host) (heal func()) {
	both := func(count int) {
		w.block(a, b, count)
		w.block(b, a, count)
	}
	both(1)
	return w.begin(nil, "partition between "+describe(a)+" and "+describe(b), func() { both(-1) })
}

func (w *World) block(from, to *Host, count int) {
	node := func(h *Host) *network.Node {
		if h == nil {
			return nil
		}
		return h.node
	}
	w.network.Block(node(from), node(to), count)
}

func describe(h *Host) string {
	if h == nil {
		return "all"
	}
	return h.name
}

// Reset breaks the connections between h and peer, losing what is in flight.
// h's processes are told at once, and the peer's when the reset reaches them.
func (h *Host) Reset(peer *Host) {
	h.world.TraceFault(nil, "reset between "+h.name+" and "+describe(peer))
	h.eachEnd(peer, (*end).reset)
}

// HalfOpen makes the connections between h and peer silent for good, as when a
// firewall forgets them. Nobody is told, and new connections work.
func (h *Host) HalfOpen(peer *Host) {
	h.world.TraceFault(nil, "half-open between "+h.name+" and "+describe(peer))
	h.eachEnd(peer, func(e *end) {
		e.silent, e.peer.silent = true, true
		e.sever()
		e.peer.sever()
	})
}

func (e *end) reset() {
	e.sever()
	e.fail("connection reset by peer")
	e.sendReset("connection reset by peer")
}

func (h *Host) eachEnd(peer *Host, f func(*end)) {
	for _, p := range h.processes {
		for _, e := range p.ends() {
			if peer == nil || e.peer.host == peer {
				f(e)
			}
		}
	}
}

func (p *Process) ends() []*end {
	var ends []*end
	for _, conn := range p.Conns() {
		ends = append(ends, p.conns[conn])
	}
	for _, stream := range slices.Sorted(maps.Keys(p.accepting)) {
		ends = append(ends, p.accepting[stream])
	}
	return ends
}

// Conns returns the connections and dials that the machine holds, in order.
func (p *Process) Conns() []machine.ConnID { return slices.Sorted(maps.Keys(p.conns)) }

// Refuse makes the host refuse new connections.
func (h *Host) Refuse() (heal func()) {
	h.refusals++
	return h.world.begin(nil, "refusal by "+h.name, func() { h.refusals-- })
}

// SlowConnect makes dials to the host take d longer.
func (h *Host) SlowConnect(d time.Duration) (heal func()) {
	h.connectDelay += d
	return h.world.begin(nil, fmt.Sprintf("slow connects to %s by %v", h.name, d), func() { h.connectDelay -= d })
}

// Pause stops the process, as SIGSTOP does. Its clock runs on, and its host
// goes on taking bytes until the buffers are full.
func (p *Process) Pause() (resume func()) {
	p.pauses++
	return p.world.begin(p, "pause of "+p.Name(), func() {
		p.pauses--
		parked := p.parked
		p.parked = nil
		for _, t := range parked {
			t.waiting = false
			t.post()
		}
	})
}

// Drift makes the process's clock gain so many parts in a million, or lose
// them if negative. Drifts add up, to at most a half either way. Timers that
// were set with After keep their true time.
func (p *Process) Drift(partsPerMillion int) (heal func()) {
	change := func(by int) {
		p.drift += by
		p.clock = clock{since: p.world.Now(), reading: p.Now(), drift: int64(min(max(p.drift, -million/2), million/2))}
		p.alarm.Set(p.clock.when(p.deadline))
	}
	change(partsPerMillion)
	return p.world.begin(p, fmt.Sprintf("drift of %s by %d ppm", p.Name(), partsPerMillion), func() { change(-partsPerMillion) })
}

// Crash ends the process, as kill -9 or an exit does. Its host closes its
// sockets: in order, or with a reset where bytes lay unread. To restart it,
// Start a new machine, on the same host or on another.
func (p *Process) Crash() {
	if p.dead {
		return
	}
	p.world.TraceFault(p, "crash of "+p.Name())
	for _, e := range p.die() {
		if e.arrived > 0 {
			e.reset()
		} else {
			e.abandon()
		}
	}
}

// PowerOff ends the host's processes without a word to their peers. The host
// answers nothing until the next Start, and then resets old connections.
func (h *Host) PowerOff() {
	h.world.TraceFault(nil, "power loss at "+h.name)
	h.node.Off = true
	for len(h.processes) > 0 {
		for _, e := range h.processes[0].die() {
			e.sever()
			e.state = gone
		}
	}
}

// Exit ends the process as a driver does once its machine has closed: its ports
// are free at once, and connections have their linger to write the last bytes.
func (p *Process) Exit() {
	p.exited = true
	maps.DeleteFunc(p.host.listeners, func(_ string, l *listener) bool { return l.process == p })
	p.world.After(linger, func() {
		if !p.dead {
			for _, e := range p.die() {
				e.abandon()
			}
		}
	})
}

// die returns the ends that the process leaves behind.
func (p *Process) die() []*end {
	ends := append(p.ends(), p.lingering...)
	p.dead, p.parked, p.lingering = true, nil, nil
	clear(p.conns)
	clear(p.accepting)
	p.host.processes = slices.DeleteFunc(p.host.processes, func(other *Process) bool { return other == p })
	maps.DeleteFunc(p.host.listeners, func(_ string, l *listener) bool { return l.process == p })
	return ends
}
