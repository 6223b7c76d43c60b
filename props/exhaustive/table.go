package exhaustive

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/server"
	"example.com/tandem/props/diagram"
	"example.com/tandem/sim/deploy"
)

// The states of the whole system are many, but they are made of few states of
// each process. So the real code runs once for each state of a process and each
// input, and the search moves through a table of those steps.

// processState is one state of one process. The machine itself is not kept: it is made
// again, when need be, by repeating the inputs that led here.
type processState struct {
	id     uint32
	index  int
	parent *processState
	// input led here from parent. With no parent, the process began from origin.
	input  input
	origin origin
	steps  map[*interned]*step
	// synced and written are what a broker's disk holds for sure, and at most.
	synced, written string

	ends []end
	// untilDeadline is how far its clock has to go for the next tick.
	untilDeadline   time.Duration
	lostLink, ended bool
	// made counts the script's calls so far, and waiting says one is in progress.
	made       int
	waiting    bool
	milestones uint8
}

// origin is what a process starts with.
type origin struct {
	incarnation uint64
	disk        string
}

// interned is a packet or another input, of which there is one copy.
type interned struct {
	packet
	id uint32
	// idle says that it holds only heartbeats.
	idle bool
}

// step is what an input does in a state.
type step struct {
	to       *processState
	sent     []*interned
	observed []observation
}

type table struct {
	setup        *setup
	fingerprints *fingerprinter
	states       []*processState
	known        map[uint64]*processState
	inputs       []*interned
	byPacket     map[packet]*interned
	starts       map[origin]*step // the broker's
	// latest is each process's machine as the last step left it, and in which state.
	latest [maxProcesses]struct {
		state   *processState
		process *process
	}
}

func (t *table) intern(p packet) *interned {
	if t.byPacket[p] == nil {
		idle := p.data != "" && !p.opens && !p.closes && len(new(diagram.Frames).Feed([]byte(p.data))) == 0
		t.byPacket[p] = &interned{packet: p, id: uint32(len(t.inputs)), idle: idle}
		t.inputs = append(t.inputs, t.byPacket[p])
	}
	return t.byPacket[p]
}

func clientID(index int) message.PeerID {
	return message.PeerID(access.KeyedBit | uint64(0xc11e0000+index))
}

// launch returns a process that has had its first tick.
func (t *table) launch(index int, from origin) *process {
	p := &process{index: index, users: t.setup.users()}
	var err error
	if index == 0 {
		config := server.DefaultConfig()
		config.Seed, config.Live.Mode, config.Live.Access, config.Disk = from.incarnation, t.setup.mode, t.setup.rules, t.setup.durable()
		p.disk = &deploy.Disk{}
		p.disk.Replace(machine.Changes(from.disk))
		p.machine, err = server.New(config)
	} else {
		config := client.DefaultConfig(address(0))
		config.ID = clientID(index)
		p.app = &app{actor: &t.setup.cast[index-1]}
		p.app.model, err = client.New(config)
		p.machine = p.app.model
	}
	if err != nil {
		panic(err)
	}
	if index == 0 {
		p.handle(machine.Event{Kind: machine.Clock, Wall: int64(deploy.Epoch + time.Duration(from.incarnation)*time.Second)})
	}
	p.handle(machine.Event{Kind: machine.Tick})
	p.step(input{})
	return p
}

// start returns the first state of a process, and what it sends at once.
func (t *table) start(index int, from origin) *step {
	return t.record(t.launch(index, from), &processState{origin: from}, 0)
}

func (t *table) startBroker(from origin) *step {
	if t.starts[from] == nil {
		t.starts[from] = t.start(0, from)
	}
	return t.starts[from]
}

func (t *table) rebuild(l *processState) *process {
	if latest := &t.latest[l.index]; latest.state == l {
		latest.state = nil
		return latest.process
	}
	if l.parent == nil {
		return t.launch(l.index, l.origin)
	}
	p := t.rebuild(l.parent)
	p.step(l.input)
	return p
}

// step returns what m does to a process in the given state.
func (t *table) step(from *processState, m *interned) *step {
	if from.steps[m] == nil {
		p, before := t.rebuild(from), 0
		if p.app != nil {
			before = len(p.app.observed)
		}
		p.step(m.input)
		from.steps[m] = t.record(p, &processState{parent: from, input: m.input}, before)
	}
	return from.steps[m]
}

// record returns the step that p has just taken. Its state is l, unless known.
func (t *table) record(p *process, l *processState, observedBefore int) *step {
	s := &step{}
	for _, sent := range p.sent {
		s.sent = append(s.sent, t.intern(sent))
	}
	p.sent = nil
	whole := []any{p}
	if a := p.app; a != nil {
		s.observed = slices.Clone(a.observed[observedBefore:])
		l.made, l.waiting, l.ended, l.milestones = a.made, a.waiting, a.closed(), a.milestones(t.setup.everyOrderCounts())
		if l.ended {
			whole = []any{p.index, a.observed} // Nothing else of a closed client affects what follows.
		}
	}
	key := t.fingerprints.of(whole...)
	if t.known[key] == nil {
		l.id, l.index, l.steps, l.ends, l.lostLink = uint32(len(t.states)), p.index, map[*interned]*step{}, slices.Clone(p.ends), p.lostLink
		l.untilDeadline = p.machine.Deadline().Sub(p.clock)
		if p.disk != nil {
			l.synced, l.written = string(p.disk.Safe().Changes()), string(p.disk.Current().Changes())
		}
		t.known[key], t.states = l, append(t.states, l)
	}
	s.to = t.known[key]
	t.latest[p.index].state, t.latest[p.index].process = s.to, p
	return s
}

func (l *processState) end(conn machine.ConnID) (end, bool) {
	for _, e := range l.ends {
		if e.conn == conn {
			return e, true
		}
	}
	return end{}, false
}

func (t *table) name(index int) string {
	if index == 0 {
		return "broker"
	}
	return fmt.Sprintf("%s%d", t.setup.cast[index-1].role, index)
}
