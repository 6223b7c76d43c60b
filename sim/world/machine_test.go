package world_test

import (
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/world"
)

// probe is a machine that does what a test tells it, and notes what it hears.
type probe struct {
	process  *world.Process
	effects  []machine.Effect
	pending  map[machine.ConnID][]byte
	received []byte
	last     map[machine.EventKind]machine.Event
	lastAt   map[machine.EventKind]time.Duration
	deadline machine.Time
	echo     bool
	forget   bool // keep no record, for benchmarks
	now      machine.Time
}

func start(host *world.Host) *probe {
	p := &probe{
		pending: map[machine.ConnID][]byte{}, deadline: machine.Never,
		last: map[machine.EventKind]machine.Event{}, lastAt: map[machine.EventKind]time.Duration{},
	}
	p.process = host.Start(world.Program{Machine: p, Identity: "id of " + host.Name()})
	return p
}

func (p *probe) Handle(now machine.Time, event machine.Event) {
	if now < p.now {
		panic("time went back")
	}
	p.now = now
	if now >= p.deadline {
		p.deadline = machine.Never
	}
	if !p.forget {
		p.last[event.Kind], p.lastAt[event.Kind] = event, time.Duration(now)
		p.received = append(p.received, event.Data...)
	}
	if p.echo && event.Kind == machine.Received {
		p.queue(event.Conn, event.Data)
	}
}

func (p *probe) queue(conn machine.ConnID, data []byte) {
	p.pending[conn] = append(p.pending[conn], data...)
	p.effects = append(p.effects, machine.Effect{Kind: machine.Wake, Conn: conn})
}

func (p *probe) PollSend(_ machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	out.Reset()
	n := min(len(p.pending[conn]), 4096)
	out.Buffer = append(out.Buffer, p.pending[conn][:n/2]...)
	out.AppendShared(p.pending[conn][n/2 : n])
	p.pending[conn] = p.pending[conn][n:]
}

func (p *probe) HasEffects() bool { return len(p.effects) > 0 }

func (p *probe) PollEffect() (machine.Effect, bool) {
	if len(p.effects) == 0 {
		return machine.Effect{}, false
	}
	effect := p.effects[0]
	p.effects = p.effects[:copy(p.effects, p.effects[1:])]
	return effect, true
}

func (p *probe) Deadline() machine.Time { return p.deadline }

func (p *probe) do(effect machine.Effect) {
	p.effects = append(p.effects, effect)
	p.process.Drain()
}

func (p *probe) dial(conn machine.ConnID, address string) {
	p.do(machine.Effect{Kind: machine.Dial, Conn: conn, Address: address})
}

func (p *probe) send(conn machine.ConnID, data string) {
	p.queue(conn, []byte(data))
	p.process.Drain()
}

// pair is a client that is dialling a server, 10 ms away, as connection 1.
type pair struct {
	*world.World
	client, server *probe
	near, far      *world.Host
}

const serverAddress = "tcp://far:5555"

func dialling(config world.Config, link world.Link) pair {
	p := pair{World: world.New(config)}
	link.Delay = 5 * time.Millisecond
	p.near, p.far = p.AddHost("near", link), p.AddHost("far", link)
	p.client = start(p.near)
	p.startServer()
	p.client.dial(1, serverAddress)
	return p
}

func (p *pair) startServer() {
	p.server = start(p.far)
	if _, err := p.server.process.Listen("tcp://0.0.0.0:5555", machine.Native); err != nil {
		panic(err)
	}
}

func connected(config world.Config) pair {
	p := dialling(config, world.Link{})
	p.Run(time.Second)
	return p
}
