package world

import (
	"time"

	"example.com/tandem/sim/calibration"
	"example.com/tandem/sim/internal/agenda"
	"example.com/tandem/sim/internal/cpu"
	"example.com/tandem/sim/internal/network"
	"example.com/tandem/sim/internal/tcp"
)

// Physics makes a world fit for predicting latency: connections are TCP, packet
// by packet on shared links, and work takes CPU time. It costs several times
// the events, and replaces Config's BufferBytes and Lag.
type Physics struct {
	calibration.Calibration
	// Shared puts all hosts on the calibration's cores, and all their incoming
	// packets through one urgent thread, as in the lab. Otherwise each host has
	// a core for its processes and another for its packets.
	Shared bool
	// Transit, if set, is told how each piece of a read got there, in the order of
	// the stream and just before the machine is given the read. It changes no timing.
	Transit func(Transit)
}

// hardware is what a world with Physics adds.
type hardware struct {
	*Physics
	stack  tcp.Stack
	shared *processors
}

// processors is the CPU of one host, or of all.
type processors struct {
	hardware *hardware
	cores    *cpu.Cores
	packets  *cpu.Thread
}

func (w *World) newProcessors() *processors {
	h := w.hardware
	if h.shared != nil {
		return h.shared
	}
	const ownCores = 2
	count := ownCores
	if h.Shared {
		count = h.Cores
	}
	unevenness := cpu.Unevenness{Variation: int64(h.VariationPercent) * 10, Chill: h.Chill, ChillEvery: h.ChillEvery}
	p := &processors{hardware: h, cores: cpu.NewCores(&w.agenda, count, unevenness, w.network.Rand)}
	p.packets = p.cores.NewThread(cpu.Costs{}, true)
	if h.Shared {
		h.shared = p
	}
	return p
}

func (p *processors) newThread() *cpu.Thread {
	h := p.hardware
	return p.cores.NewThread(cpu.Costs{Wake: h.Wake, Resume: h.Resume, Suspend: h.Suspend, Upkeep: h.Upkeep}, false)
}

// Receive implements tcp.Kernel.
func (p *processors) Receive(packet agenda.Item) { p.packets.Post(p.hardware.PacketIn, packet) }

// Interrupt implements tcp.Kernel.
func (p *processors) Interrupt(timer agenda.Item) { p.packets.Post(0, timer) }

// Sent implements tcp.Kernel.
func (p *processors) Sent() { p.cores.Spend(p.hardware.PacketOut) }

// connect gives both ends their sockets.
func (w *World) connect(near, far *end) {
	if w.hardware == nil {
		near.socket, far.socket = network.ConnectStreams(near.route, far.route, near, far, w.config.BufferBytes)
		return
	}
	near.socket, far.socket = w.hardware.stack.Connect(
		tcp.Side{Route: near.route, Endpoint: near, Kernel: near.host.processors, Congestion: near.host.congestion},
		tcp.Side{Route: far.route, Endpoint: far, Kernel: far.host.processors, Congestion: far.host.congestion})
}

// Spend makes the code that is running on the process take d of CPU time, which
// passes before the process does anything else. It needs Physics.
func (p *Process) Spend(d time.Duration) {
	if p.thread != nil {
		p.host.processors.cores.Spend(d)
	}
}

// SpinUntil is Spend up to a true time.
func (p *Process) SpinUntil(end time.Duration) {
	if p.thread != nil {
		p.thread.SpinUntil(end)
	}
}

func (p *Process) spendOnRead(bytes int) {
	if h := p.world.hardware; h != nil {
		p.Spend(h.Read + h.KiB*time.Duration(bytes)>>10)
	}
}

// flushAfterCost lets the bytes leave only once the write has taken its time.
func (e *end) flushAfterCost() {
	h := e.host.world.hardware
	costOf := func(bytes int) time.Duration {
		return h.KiB*time.Duration(bytes)>>10 + h.Segment*time.Duration(bytes/tcp.SegmentBytes)
	}
	// The first batch leaves while the rest is still being copied.
	first := min(e.unsent, e.socket.Room(), tcp.MaxBatchBytes)
	e.process.Spend(h.Write + costOf(first))
	e.process.thread.Then(agenda.Func(func() {
		if e.state == gone {
			return
		}
		e.noteOffer()
		before := e.unsent
		e.flush()
		e.process.Spend(costOf(max(0, before-e.unsent-first)))
	}))
}
