// Package host runs a state machine on real sockets and a real clock.
//
// One mutex guards the machine. Whoever has an input for it, be that a caller, a
// connection's reader or the timer, takes the lock, steps the machine, and
// carries out the effects on the way out. No system call is made under the lock,
// and an idle connection costs one parked goroutine and no buffer.
package host

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tandem/impl/logqueue"
	"example.com/tandem/model/machine"
)

// Host drives one machine. Its methods may be called from any goroutine.
type Host struct {
	machine    machine.Machine
	options    Options
	lifetime   context.Context // ends at Close
	end        context.CancelFunc
	goroutines sync.WaitGroup
	handshakes *handshakes
	gate       atomic.Pointer[gate]
	logQueue   *logqueue.Queue

	mutex        sync.Mutex // guards the machine, the fields below, and each connection's state
	clock        clock
	timer        *time.Timer
	armedFor     machine.Time
	connections  map[machine.ConnID]*connection
	lastAccepted machine.ConnID
	accepted     int            // slots taken, of MaxConnections
	held         map[holder]int // the same, by holder
	senders      senders
	logLines     []machine.Effect
	closed       bool
}

// New starts driving m, and gives it its first Tick.
func New(m machine.Machine, options Options) *Host {
	h := &Host{
		machine:     m,
		options:     options.withDefaults(),
		clock:       newClock(options.Drift),
		timer:       time.NewTimer(time.Hour),
		armedFor:    machine.Never,
		connections: make(map[machine.ConnID]*connection),
		held:        make(map[holder]int),
	}
	h.SetGate(options)
	h.logQueue = logqueue.For(h.options.Logger)
	h.options.Logger = h.logQueue.Logger()
	h.lifetime, h.end = context.WithCancel(context.Background())
	h.handshakes = newHandshakes(h.options.MaxHandshakes)
	h.senders.limit = max(1, runtime.GOMAXPROCS(0)-1)
	h.senders.run = h.runSender
	h.goroutines.Go(h.runTimer)
	h.Deliver(machine.Event{Kind: machine.Tick})
	return h
}

// Lock takes the lock and returns the time. The caller may then call the machine.
func (h *Host) Lock() machine.Time {
	h.mutex.Lock()
	return h.clock.read()
}

// LockStale is Lock for calls that can do with the time that was last read.
func (h *Host) LockStale() machine.Time {
	h.mutex.Lock()
	return h.clock.now
}

// Now reads the clock, for a holder of the lock that came by LockStale.
func (h *Host) Now() machine.Time { return h.clock.read() }

// Unlock carries out the machine's effects and releases the lock.
func (h *Host) Unlock() {
	h.settle()
	if h.senders.waiting.length > 0 && h.isQuiet() {
		h.sendInline()
	}
	h.release()
}

// Wall returns the Unix time in nanoseconds at t. The caller holds the lock.
func (h *Host) Wall(t machine.Time) int64 { return h.clock.wall(t) }

// Close closes the listeners, lets connections that the machine has closed send
// their last bytes, ends the others, and returns once no goroutine is left. The machine
// gets no further event, but Lock, Unlock and Notify go on working.
func (h *Host) Close() {
	h.Lock()
	h.settle()
	h.closed = true
	h.end()
	for _, c := range h.connections {
		c.abandon()
	}
	h.release()
	h.goroutines.Wait()
	h.logQueue.Flush()
}

// Deliver gives the machine events, one after another, under one lock.
func (h *Host) Deliver(events ...machine.Event) {
	h.Lock()
	for _, event := range events {
		h.handle(event)
		h.settle()
	}
	h.Unlock()
}

func (h *Host) handle(event machine.Event) {
	if !h.closed {
		h.machine.Handle(h.clock.now, event)
	}
}

// settle does what the contract asks of a driver after every input.
func (h *Host) settle() {
	for h.machine.HasEffects() {
		effect, _ := h.machine.PollEffect()
		h.perform(&effect)
	}
	// A deadline that moves later is left to cause an early wake-up, which is
	// cheaper than moving the timer for every message.
	if deadline := h.machine.Deadline(); deadline < h.armedFor {
		h.armedFor = deadline
		h.timer.Reset(h.clock.until(deadline))
	}
}

func (h *Host) perform(effect *machine.Effect) {
	switch effect.Kind {
	case machine.Wake:
		if c := h.connections[effect.Conn]; c != nil {
			h.schedule(c)
		}
	case machine.Notify:
		h.options.Notify(effect.Token)
	case machine.Close:
		if c := h.connections[effect.Conn]; c != nil {
			c.beginClose(effect.Data)
		}
	case machine.Pause, machine.Resume:
		if c := h.connections[effect.Conn]; c != nil {
			c.setPaused(effect.Kind == machine.Pause)
		}
	case machine.Dial:
		h.startDial(*effect)
	case machine.Listen:
		h.startListening(effect.Address)
	case machine.Log:
		h.logLines = append(h.logLines, *effect)
	case machine.Disk, machine.Post, machine.Check:
		h.options.Effect(*effect)
	case machine.Covered:
	default:
		panic(fmt.Sprintf("host: unknown effect %d", effect.Kind))
	}
}

// release unlocks, leaving no waiting connection without a sender on its way.
func (h *Host) release() {
	if h.senders.waiting.length > 0 {
		h.addSender()
	}
	if len(h.logLines) == 0 {
		h.mutex.Unlock()
		return
	}
	lines := h.logLines
	h.logLines = nil
	h.mutex.Unlock()
	h.log(lines)
}

func (h *Host) runTimer() {
	defer h.timer.Stop()
	for {
		select {
		case <-h.lifetime.Done():
			return
		case <-h.timer.C:
		}
		now := h.Lock()
		h.armedFor = machine.Never
		if now >= h.machine.Deadline() {
			h.handle(machine.Event{Kind: machine.Tick})
		}
		h.Unlock()
	}
}
