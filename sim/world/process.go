package world

import (
	"fmt"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/internal/agenda"
	"example.com/tandem/sim/internal/cpu"
)

// Program is what a process runs.
type Program struct {
	Machine machine.Machine
	// Name is for traces. It is the host's name if empty.
	Name string
	// Identity is what the process's peers get as Event.Identity.
	Identity string
	// Credential is what they get as Event.Credential.
	Credential uint64
	// Peer is the client ID whose key the process holds. Its peers get it as
	// Event.Peer.
	Peer uint64
	// ClockOffset is how far the process's clock is ahead of the true time.
	ClockOffset time.Duration
	// Epoch, if set, is the Unix time at which the world began. The machine is
	// then given a Clock event before its first Tick.
	Epoch time.Duration
	// Notify, if set, gets each Notify effect's token a moment later, as a
	// goroutine that waited for it would. It runs on the process.
	Notify func(token uint64)
	// Effect, if set, gets at once each effect that is not the network's
	// business, Log among them. It must not call the machine; it can answer
	// through After and Handle.
	Effect func(machine.Effect)
}

// Process is one incarnation of a program. Code that runs on it (Notify, and what
// is given to Do and After) may call the machine freely: its effects are carried
// out when that code returns. Such code waits while the process is paused, and
// never runs once it has crashed.
type Process struct {
	world   *World
	host    *Host
	id      int
	program Program
	clock   clock
	thread  *cpu.Thread // nil without Physics

	conns        map[machine.ConnID]*end
	accepting    map[uint64]*end // by stream, until the handshake is done
	lingering    []*end          // closed by the machine, oldest first
	lastAccepted machine.ConnID

	tick       task
	alarm      agenda.Alarm
	deadline   machine.Time // for which the alarm is set
	stuckTicks int

	drift int // the sum of all Drift faults
	// exited says that the program has ended, and only its last writes are left.
	dead, exited bool
	pauses       int
	parked       []*task
}

// maxStuckTicks is how many ticks in a row may leave the deadline in the past.
const maxStuckTicks = 10_000

// Start runs a program on the host, and gives its machine the first Tick. It
// turns the host on if it was off.
func (h *Host) Start(program Program) *Process {
	w := h.world
	w.processes++
	if program.Name == "" {
		program.Name = h.name
	}
	p := &Process{
		world: w, host: h, id: w.processes, program: program, deadline: machine.Never,
		clock: clock{reading: machine.Time(program.ClockOffset)},
		conns: map[machine.ConnID]*end{}, accepting: map[uint64]*end{},
	}
	p.tick = task{process: p, run: p.onTick}
	p.alarm = w.agenda.NewAlarm(agenda.Func(p.tick.post))
	if h.processors != nil {
		p.thread = h.processors.newThread()
	}
	h.node.Off = false
	h.processes = append(h.processes, p)
	w.TraceFault(p, "start "+program.Name)
	if program.Epoch != 0 {
		program.Machine.Handle(p.Now(), machine.Event{Kind: machine.Clock, Wall: int64(program.Epoch + w.Now())})
	}
	p.input(machine.Event{Kind: machine.Tick})
	// The effects wait, so that the program's hooks run only once the caller has p.
	p.Do(func() {})
	return p
}

// Name returns the program's name.
func (p *Process) Name() string { return p.program.Name }

// Host returns the host that the process runs on.
func (p *Process) Host() *Host { return p.host }

// Machine returns the program's machine.
func (p *Process) Machine() machine.Machine { return p.program.Machine }

// Alive reports whether the process has not crashed.
func (p *Process) Alive() bool { return !p.dead }

// Paused reports whether a fault has the process standing still.
func (p *Process) Paused() bool { return p.pauses > 0 }

// Now reads the process's own clock, which is the time to give its machine.
func (p *Process) Now() machine.Time { return p.clock.read(p.world.Now()) }

// Do runs f on the process, as soon as the process is scheduled.
func (p *Process) Do(f func()) { (&task{process: p, run: f}).post() }

// After runs f on the process when d has passed by its clock.
func (p *Process) After(d time.Duration, f func()) {
	t := &task{process: p, run: f}
	p.world.agenda.At(p.clock.when(p.Now().Add(d)), (*timer)(t))
}

// Handle gives the machine an event and carries out its effects.
func (p *Process) Handle(event machine.Event) {
	if !p.dead {
		p.input(event)
		p.Drain()
	}
}

func (p *Process) input(event machine.Event) {
	p.traceInput(&event)
	p.program.Machine.Handle(p.Now(), event)
}

// Drain carries out the machine's effects. Only code that calls a machine from
// outside its process needs it.
func (p *Process) Drain() {
	for !p.dead {
		effect, more := p.program.Machine.PollEffect()
		if !more {
			p.setAlarm(p.program.Machine.Deadline())
			if p.world.config.AfterStep != nil {
				p.world.config.AfterStep(p)
			}
			return
		}
		p.traceOutput(&effect)
		p.carryOut(&effect)
	}
}

func (p *Process) carryOut(effect *machine.Effect) {
	switch effect.Kind {
	case machine.Dial:
		p.dial(effect.Conn, effect.Address, effect.Timeout)
	case machine.Listen:
		p.listen(effect.Address)
	case machine.Wake:
		if e := p.conns[effect.Conn]; e != nil {
			e.wake()
		}
	case machine.Close:
		if e := p.conns[effect.Conn]; e != nil {
			e.close(effect.Data)
		}
	case machine.Pause, machine.Resume:
		if e := p.conns[effect.Conn]; e != nil {
			e.paused = effect.Kind == machine.Pause
			e.reading = e.paused && p.world.config.Split > 0 && p.world.network.Rand.IntN(2) == 0
			e.reader.post()
		}
	case machine.Notify:
		if token := effect.Token; p.program.Notify != nil {
			p.Do(func() { p.program.Notify(token) })
		}
	case machine.Covered:
		p.world.covered[effect.Text]++
	default:
		if p.program.Effect != nil {
			p.program.Effect(*effect)
		} else if effect.Kind != machine.Log {
			panic(fmt.Sprintf("world: %s has nothing to carry out an effect of kind %d", p.Name(), effect.Kind))
		}
	}
}

func (p *Process) listen(address string) {
	p.Do(func() {
		if p.exited {
			return
		}
		if local, err := p.Listen(address, machine.Native); err != nil {
			p.input(machine.Event{Kind: machine.ListenFailed, Cause: err.Error()})
		} else {
			p.input(machine.Event{Kind: machine.Listening, Local: local})
		}
	})
}

func (p *Process) setAlarm(deadline machine.Time) {
	if deadline != p.deadline {
		p.deadline = deadline
		p.alarm.Set(p.clock.when(deadline))
	}
}

func (p *Process) onTick() {
	p.deadline = machine.Never
	p.input(machine.Event{Kind: machine.Tick})
	p.stuckTicks++
	if p.program.Machine.Deadline() > p.Now() {
		p.stuckTicks = 0
	} else if p.stuckTicks > maxStuckTicks {
		panic("world: ticks do not move the deadline of " + p.Name())
	}
}
