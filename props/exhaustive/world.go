package exhaustive

import (
	"encoding/binary"
	"hash/maphash"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/history"
)

// world is a state, unpacked so that it can be changed.
type world struct {
	state
	system   *system
	inFlight []*interned
	recorder *recorder // nil during the search
}

func (w *world) unpack(from state) {
	w.state, w.inFlight = from, w.inFlight[:0]
	for rest := from.inFlight; rest != ""; rest = rest[4:] {
		w.inFlight = append(w.inFlight, w.system.inputs[binary.LittleEndian.Uint32([]byte(rest[:4]))])
	}
}

func (w *world) packed() state {
	s, packed := w.system, w.state
	s.pack = s.pack[:0]
	for _, m := range w.inFlight {
		s.pack = binary.LittleEndian.AppendUint32(s.pack, m.id)
	}
	packed.inFlight = string(s.pack)
	return packed
}

func (w *world) stateOf(index int) *processState { return w.system.states[w.states[index]] }

func (w *world) possible(moves []move) []move {
	if w.over {
		return moves
	}
	s := w.system
	for i, m := range w.inFlight {
		if i == 0 || !sameChannel(m, w.inFlight[i-1]) {
			moves = append(moves, move{input: m})
		}
	}
	urgent := len(moves) > 0
	for index := 1; index < s.processes(); index++ {
		l, script := w.stateOf(index), s.setup.cast[index-1].script
		if !l.waiting && l.made < len(script) && (!s.setup.cast[index-1].late || w.firstActorIsDone()) {
			moves = append(moves, move{input: s.intern(packet{to: index, input: input{call: true}})})
			urgent = urgent || !mayStay(script, l.made)
		}
		if l.lostLink && !l.ended && l.untilDeadline <= redialTime && w.faults > 0 {
			moves = append(moves, move{input: s.intern(packet{to: index, input: input{elapse: l.untilDeadline}})})
			urgent = true
		}
	}
	if !urgent {
		moves = append(moves, move{kind: wait})
	}
	if int(w.faults) < s.setup.faults {
		moves = w.possibleFaults(moves)
	}
	return moves
}

func (w *world) firstActorIsDone() bool {
	return !w.stateOf(1).waiting && w.stateOf(1).made == len(w.system.setup.cast[0].script)
}

// mayStay reports whether the next call is a subscriber's leaving. Only a
// subscriber that stays is owed the last messages, so the run may also end without it.
func mayStay(script []client.Call, next int) bool {
	return script[0].Op == client.OpSubscribe && (script[next].Op == client.OpUnsubscribe || script[next].Op == client.OpClose)
}

func (w *world) possibleFaults(moves []move) []move {
	s := w.system
	for index := range s.processes() {
		for _, e := range w.stateOf(index).ends {
			moves = append(moves, move{kind: reset, process: index, end: e})
		}
	}
	for losing := range 1 << len(s.setup.cast) {
		moves = append(moves, move{kind: restart, losing: losing << 1})
		if broker := w.stateOf(0); broker.synced != broker.written {
			moves = append(moves, move{kind: restart, losing: losing << 1, unsyncedLost: true})
		}
	}
	return moves
}

func (w *world) apply(m move) {
	switch m.kind {
	case give:
		if i := slices.Index(w.inFlight, m.input); i >= 0 {
			w.inFlight = slices.Delete(w.inFlight, i, i+1)
		} else if m.input.call {
			w.timeSteps = 0
		}
		w.give(m.input)
	case reset:
		w.recorder.reset(m.process, m.end.peer)
		w.cut(m.process, m.end, true)
		w.cut(m.end.peer, end{conn: m.end.farConn}, true)
		w.noteFault(reset, m.process, m.end.peer)
	case restart:
		w.restart(m)
	case wait:
		w.wait()
	}
}

func (w *world) give(m *interned) {
	from := w.stateOf(m.to)
	w.recorder.given(m, from)
	w.take(w.system.step(from, m))
}

// take moves a process on by a step.
func (w *world) take(s *step) {
	index := s.to.index
	for _, h := range s.observed {
		w.notePrecedence(s.to, h)
		w.recorder.observed(index, h)
	}
	w.states[index] = s.to.id
	for _, m := range s.sent {
		w.system.checkSecrecy(index, m)
		w.post(m)
	}
	w.dropUnwanted()
}

func (w *world) notePrecedence(l *processState, h observation) {
	fact := struct {
		index, made int
		faults      uint8
		milestones  [maxProcesses]uint8
	}{index: l.index, made: l.made, faults: w.faults}
	if h.queued == nil && (h.call == nil || h.call.Op != opPublish && !w.system.setup.everyOrderCounts()) {
		return
	}
	for index := 1; index < w.system.processes(); index++ {
		fact.milestones[index] = w.stateOf(index).milestones
	}
	w.precedence += maphash.Comparable(w.system.fingerprints.seed, fact)
}

func (w *world) noteFault(kind moveKind, a, b int) {
	w.faults, w.timeSteps = w.faults+1, 0
	w.precedence += maphash.Comparable(w.system.fingerprints.seed, [...]int{int(kind), min(a, b), max(a, b)})
}

func sameChannel(x, y *interned) bool { return x.to == y.to && x.conn == y.conn }

// post puts a packet behind the others on its connection.
func (w *world) post(m *interned) {
	at := len(w.inFlight)
	for at > 0 && (w.inFlight[at-1].to > m.to || w.inFlight[at-1].to == m.to && w.inFlight[at-1].conn > m.conn) {
		at--
	}
	w.inFlight = slices.Insert(w.inFlight, at, m)
}

// dropUnwanted removes the packets for connections that their process has closed.
func (w *world) dropUnwanted() {
	kept := w.inFlight[:0]
	for _, m := range w.inFlight {
		_, open := w.stateOf(m.to).end(m.conn)
		if open || m.opens || m.disk || m.check || len(kept) > 0 && sameChannel(m, kept[len(kept)-1]) {
			kept = append(kept, m)
		}
	}
	w.inFlight = kept
}

// cut tells a process that a connection has ended, at once or after the packets
// that are on their way.
func (w *world) cut(index int, e end, atOnce bool) {
	closed := w.system.intern(packet{to: index, input: input{conn: e.conn, closes: true}})
	if atOnce {
		w.inFlight = slices.DeleteFunc(w.inFlight, func(m *interned) bool { return sameChannel(m, closed) })
	}
	w.post(closed)
	w.dropUnwanted()
}

func (w *world) restart(m move) {
	w.recorder.restarted()
	w.noteFault(restart, 0, 0)
	w.inFlight = slices.DeleteFunc(w.inFlight, func(p *interned) bool { return p.to == 0 })
	from := origin{incarnation: 1 + uint64(w.faults), disk: w.stateOf(0).written}
	if m.unsyncedLost {
		from.disk = w.stateOf(0).synced
	}
	w.take(w.system.startBroker(from))
	for index := 1; index < w.system.processes(); index++ {
		for _, e := range w.stateOf(index).ends {
			if e.peer == 0 {
				w.cut(index, e, m.losing&(1<<index) != 0)
			}
		}
	}
}

// wait lets time pass until something can happen, or the run is over. With no
// fault, nothing but a call can be waiting for a timer.
func (w *world) wait() {
	limit := uint8(history.Bound(wire.DefaultTerms())/timeStep) + 1
	for calls := w.callsWaiting(); len(w.inFlight) == 0 && w.callsWaiting() == calls; w.elapse() {
		w.over = w.timeSteps >= limit || w.faults == 0 && calls == 0
		if w.over {
			return
		}
	}
}

func (w *world) callsWaiting() (count int) {
	for index := range w.system.processes() {
		if w.stateOf(index).waiting {
			count++
		}
	}
	return count
}

// elapse moves every clock on by one time step. Heartbeats arrive at once.
func (w *world) elapse() {
	w.timeSteps++
	w.recorder.elapsed()
	for index := range w.system.processes() {
		if !w.stateOf(index).ended {
			w.give(w.system.intern(packet{to: index, input: input{elapse: timeStep}}))
		}
	}
	for {
		i := slices.IndexFunc(w.inFlight, func(m *interned) bool { return m.idle })
		if i < 0 {
			return
		}
		w.apply(move{input: w.inFlight[i]})
	}
}

// settle delivers all that is on its way, and all that follows from it.
func (w *world) settle() {
	for len(w.inFlight) > 0 {
		w.apply(move{input: w.inFlight[0]})
	}
}
