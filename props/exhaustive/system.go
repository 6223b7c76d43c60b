package exhaustive

import (
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
)

const (
	maxProcesses = 5
	// redialTime is the longest timer that may fire while packets are on their
	// way. It takes in the first pauses between dials.
	redialTime = 60 * time.Millisecond
	// timeStep is how far the clocks move at a time when nothing else can happen.
	timeStep = 250 * time.Millisecond
)

// state is the whole system, packed.
type state struct {
	states [maxProcesses]uint32
	faults uint8
	// timeSteps counts the time steps since the last call or fault.
	timeSteps uint8
	over      bool
	// precedence sums up what the checkers would make of the order, among
	// different clients, of what has happened. Without it, two runs that end
	// alike could be taken for one though only one of them owed a message.
	precedence uint64
	// inFlight is the IDs of the packets, by process and connection.
	inFlight string
}

// moveKind is a kind of thing that can happen next.
type moveKind uint8

const (
	give    moveKind = iota // A process takes an input.
	reset                   // A connection breaks.
	restart                 // The broker is replaced.
	wait                    // Time passes.
)

type move struct {
	kind  moveKind
	input *interned
	// process and end say what a reset breaks.
	process int
	end     end
	// losing has a bit for each client that never gets the old broker's last packets.
	losing int
	// unsyncedLost says that the old broker's disk keeps only what was synced.
	unsyncedLost bool
}

// system implements explore.System for the real broker and clients.
type system struct {
	table
	first state
	now   world
	moves []move
	pack  []byte
}

func newSystem(setup *setup) *system {
	s := &system{table: table{
		setup: setup, fingerprints: newFingerprinter(), known: map[uint64]*processState{}, byPacket: map[packet]*interned{}, starts: map[origin]*step{},
	}}
	w := &world{system: s}
	for index := range s.processes() {
		w.take(s.start(index, origin{incarnation: 1}))
	}
	// The clients connect, the grace ends and a queue is made, in one order only.
	for range 3 {
		w.settle()
		w.elapse()
	}
	for _, call := range setup.cast[0].script {
		if call.Op != client.OpManage {
			break
		}
		w.give(s.intern(packet{to: 1, input: input{call: true}}))
		w.settle()
	}
	w.timeSteps = 0
	s.first, s.now.system = w.packed(), s
	return s
}

func (s *system) processes() int { return 1 + len(s.setup.cast) }

// Start implements explore.System.
func (s *system) Start() state { return s.first }

// Next implements explore.System.
func (s *system) Next(from state, into []state) (next []state, violation *guarantee.Violation) {
	defer func() {
		if cause := recover(); cause != nil {
			next, violation = into, suite.Recovered(cause, 0)
		}
	}()
	w := &s.now
	w.unpack(from)
	s.moves = w.possible(s.moves[:0])
	for _, m := range s.moves {
		w.unpack(from)
		w.apply(m)
		into = append(into, w.packed())
	}
	return into, nil
}
