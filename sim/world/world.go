// Package world runs state machines as processes on simulated hosts, all on
// the caller's goroutine, with a virtual clock and one seed. It is the
// simulator's driver, with the duties that model/machine sets.
//
// A machine's panic passes through to the caller of Run. The world itself
// panics when a machine breaks its contract or keeps time from passing.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package world

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"time"

	"example.com/tandem/sim/internal/agenda"
	"example.com/tandem/sim/internal/network"
	"example.com/tandem/sim/internal/tcp"
	"example.com/tandem/sim/scenario"
)

// Link is a cable's delay, jitter, loss and rate. Its zero value is perfect.
type Link = scenario.Link

// Config sets up a world. Its zero value has no lag and cuts no reads.
type Config struct {
	Seed uint64
	// BufferBytes is what each direction of a connection holds between the
	// writer and the reader. Zero is 256 KiB.
	BufferBytes int
	// Split is the chance that a read takes only a part of what has arrived. If it is
	// set, half of all Pause effects also come too late to stop one more read.
	Split float64
	// Lag is the longest that a process waits to be scheduled for a
	// read, a write, a tick, a timer or a notification. Each lag is drawn
	// anew, which reorders them and lets reads and writes merge.
	Lag time.Duration
	// Physics, if set, trades speed for a true account of time.
	Physics *Physics
	// Observe, if set, is told of everything just before it takes effect.
	Observe func(Record)
	// AfterStep, if set, is called each time a process has taken an input and
	// its effects are done. It is the place to check invariants.
	AfterStep func(*Process)
}

const (
	defaultBufferBytes = 256 << 10
	// maxEventsAtOnce is the number of events at one instant, beyond an
	// allowance for each connection, that is taken for an endless loop.
	maxEventsAtOnce        = 5_000_000
	eventsAtOncePerConnect = 1_000
)

// World is a simulated network and everything on it.
type World struct {
	config  Config
	agenda  agenda.Agenda
	network network.Network
	random  *rand.Rand // the callers', so that their draws leave the network's alone

	hardware  *hardware // nil without Physics
	switches  []Switch  // other than the root
	hosts     []*Host
	addresses map[string]*Host // by name and by IP address
	processes int
	streams   uint64
	faults    []*fault
	scratch   writeScratch

	hash         uint64
	covered      map[string]int
	events       uint64
	eventsAtOnce uint64
}

// New returns an empty world at time zero.
func New(config Config) *World {
	config.BufferBytes = cmp.Or(config.BufferBytes, defaultBufferBytes)
	w := &World{
		config:    config,
		random:    rand.New(rand.NewPCG(config.Seed, 1)),
		addresses: map[string]*Host{},
		covered:   map[string]int{},
	}
	w.network = network.Network{Agenda: &w.agenda, Rand: rand.New(rand.NewPCG(config.Seed, 2))}
	if config.Physics != nil {
		w.hardware = &hardware{Physics: config.Physics, stack: tcp.Stack{Tick: config.Physics.Tick, Traced: config.Physics.Transit != nil}}
	}
	return w
}

// Now returns the true time since the world began.
func (w *World) Now() time.Duration { return w.agenda.Now() }

// Next returns the true time of the next event.
func (w *World) Next() time.Duration { return w.agenda.Next() }

// Rand returns random numbers that follow from the seed. NormFloat64 and
// ExpFloat64 may differ between architectures; the other methods do not.
func (w *World) Rand() *rand.Rand { return w.random }

// UpTo returns a random time from zero to limit, inclusive.
func (w *World) UpTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit) + 1))
}

// Events returns how many events have run.
func (w *World) Events() uint64 { return w.events }

// Covered returns how often machines took each named branch.
func (w *World) Covered() map[string]int { return w.covered }

// At calls f at a true time, outside any process. It is for faults and the like.
func (w *World) At(at time.Duration, f func()) { w.agenda.At(at, agenda.Func(f)) }

// After calls f when d has passed, outside any process.
func (w *World) After(d time.Duration, f func()) { w.agenda.After(d, agenda.Func(f)) }

// Run lets d pass.
func (w *World) Run(d time.Duration) {
	w.RunUntil(d, func() bool { return false })
}

// RunUntil runs until done, which it asks after every event, or until limit
// has passed. It returns done's last answer.
func (w *World) RunUntil(limit time.Duration, done func() bool) bool {
	end := w.Now() + min(limit, agenda.Never-1-w.Now())
	for !done() {
		before := w.Now()
		if !w.agenda.Step(end) {
			return done()
		}
		w.events++
		w.eventsAtOnce++
		if w.Now() > before {
			w.eventsAtOnce = 0
		} else if w.eventsAtOnce > maxEventsAtOnce+eventsAtOncePerConnect*w.streams {
			panic(fmt.Sprintf("world: time is stuck at %v after %d events", w.Now(), w.eventsAtOnce))
		}
	}
	return true
}
