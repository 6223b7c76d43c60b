package world

import (
	"slices"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/internal/network"
	"example.com/tandem/sim/internal/tcp"
)

type (
	// WireID names one direction of a host's or a switch's own link.
	WireID = network.WireID
	// WireLoad is what a wire has done so far. Only a world with Physics counts it.
	WireLoad = network.WireLoad
	// QueueWait is a packet's wait behind others on a wire.
	QueueWait = tcp.QueueWait
)

// Transit is how a piece of a stream, at most one packet long, got from one
// machine to another. Data and Queues are valid only during the call.
type Transit struct {
	From, To *Process
	Conn     machine.ConnID // To's
	Data     []byte
	// Polled is when From's machine gave the piece, and Awake was From's BusySince then.
	Polled, Awake time.Duration
	Delays
}

// Delays add up to the time since a piece was polled.
type Delays struct {
	// CPU is the write, the receiving host's work on the packet, and the wait for the read.
	CPU time.Duration
	// Window is the wait in the sender for the congestion window, pacing, the
	// receiver's window or the socket's buffer.
	Window time.Duration
	// Retransmission is the wait for a copy that got through, for an earlier packet
	// that was lost, or in a sender that was recovering from a loss.
	Retransmission time.Duration
	// Propagation includes jitter.
	Propagation, Serialization time.Duration
	Queues                     []QueueWait
}

// write is the bytes of one PollSend that the peer has yet to read.
type write struct {
	bytes         int
	polled, awake time.Duration
	offered       time.Duration // when the socket was first offered the bytes
	recovering    time.Duration // the socket's RecoveryTime then
	wasOffered    bool
}

func (w *World) tracesTransits() bool { return w.hardware != nil && w.hardware.Transit != nil }

func (e *end) noteWrite(bytes int) {
	if w := e.host.world; w.tracesTransits() {
		e.writes.Push(write{bytes: bytes, polled: w.Now(), awake: e.process.BusySince()})
	}
}

func (e *end) noteOffer() {
	writes := e.writes.Items()
	for i := len(writes) - 1; i >= 0 && !writes[i].wasOffered; i-- {
		writes[i].offered, writes[i].recovering, writes[i].wasOffered = e.host.world.Now(), e.socket.(tcp.Tracer).RecoveryTime(), true
	}
}

// reportTransits cuts a read wherever the write or the packet changes.
func (e *end) reportTransits(data []byte) {
	w := e.host.world
	for done := 0; done < len(data) && w.tracesTransits(); {
		from := &e.peer.writes.Items()[0]
		journey, bytes := e.socket.(tcp.Tracer).Journey(done)
		bytes = min(bytes, from.bytes, len(data)-done)
		w.hardware.Transit(Transit{
			From: e.peer.process, To: e.process, Conn: e.conn, Data: data[done : done+bytes],
			Polled: from.polled, Awake: from.awake, Delays: delaysOf(from, journey, w.Now()),
		})
		done += bytes
		from.bytes -= bytes
		if from.bytes == 0 {
			e.peer.writes.Drop(1)
		}
	}
}

func delaysOf(from *write, j *tcp.Journey, now time.Duration) Delays {
	recovering := j.Recovering - from.recovering
	return Delays{
		CPU:            (from.offered - from.polled) + (j.Processed - j.Arrived) + (now - j.Readable),
		Window:         j.FirstLeft - from.offered - recovering,
		Retransmission: recovering + (j.Left - j.FirstLeft) + (j.Readable - j.Processed),
		Propagation:    j.Propagation, Serialization: j.Serialization, Queues: j.Queues,
	}
}

// Wires returns the totals of every link in both directions: the switches' and
// then the hosts', in the order in which they were added.
func (w *World) Wires() []WireLoad {
	var loads [][]WireLoad
	for _, s := range w.switches {
		loads = append(loads, s.node.Loads())
	}
	for _, h := range w.hosts {
		loads = append(loads, h.node.Loads())
	}
	return slices.Concat(loads...)
}

// BusySince returns when the process last went from idle to having work. It needs Physics.
func (p *Process) BusySince() time.Duration { return p.thread.ReadyAt() }

// CPUTime returns how long the process has worked so far, apart from spinning,
// and how long it has waited for a core. It needs Physics.
func (p *Process) CPUTime() (busy, waiting time.Duration) { return p.thread.Time() }

// PacketTime returns the CPU time spent so far on the packets that reached the
// host, or that reached any host if the cores are Shared. It needs Physics.
func (h *Host) PacketTime() time.Duration {
	used, _ := h.processors.packets.Time()
	return used
}
