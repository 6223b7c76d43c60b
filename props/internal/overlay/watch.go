// Package overlay has the two suites for overlay mode. One runs the workloads of
// live messaging while relays come and go, and the other the traffic test. Both
// judge the ring by the packets that they see on the simulated wire.
package overlay

import (
	"math"

	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/world"
)

// The properties of the ring.
const (
	// LoopFree says that each hop brings a packet nearer to each of its targets, going
	// round, and never takes it past one.
	LoopFree = "loop-free"
	// Tables says that once the ring is stable, each node is connected to the nodes that
	// are 1, 2, 4 ... places ahead.
	Tables = "tables"
	// HopBound says that packets then take the entry closest to their target, and so
	// arrive within ring.HopBound hops.
	HopBound = "hop-bound"
	// FanOut says that no node then sends more copies of a message than its table has
	// entries, and none goes where no subscriber is.
	FanOut = "fan-out"
	// AvoidsSilence says that packets go around a relay that has missed two heartbeats, if they can.
	AvoidsSilence = "avoids-silence"
	// Termination says that a traffic test ends, and only when nothing is in flight.
	Termination = "termination"
	// Balance says that with no fault a test's totals agree, whoever joins or leaves.
	Balance = "balance"
)

// hop is a packet as it is written to a link.
type hop struct {
	*ring.Packet
	sender   *world.Process
	from, to ring.ID
}

// watcher reads what processes write, and checks that no packet could loop.
type watcher struct {
	trial *suite.Trial
	// onHop and onOutcome are optional.
	onHop     func(hop)
	onOutcome func(*ring.Outcome)

	streams map[direction]*wire.Splitter
	ids     map[*world.Process]ring.ID
}

type direction struct {
	process *world.Process
	conn    machine.ConnID
}

func newWatcher(trial *suite.Trial) *watcher {
	return &watcher{trial: trial, streams: map[direction]*wire.Splitter{}, ids: map[*world.Process]ring.ID{}}
}

func (w *watcher) observe(record world.Record) {
	if record.Kind != world.Sent {
		return
	}
	if c, ok := record.Process.Machine().(*client.Client); ok && c.Node() != nil {
		w.ids[record.Process] = c.Node().ID()
	}
	key := direction{record.Process, record.Conn}
	if w.streams[key] == nil {
		w.streams[key] = &wire.Splitter{}
	}
	for data := record.Data; ; {
		frame, ok, _ := w.streams[key].Next(&data, math.MaxInt32) // The receiver judges the framing.
		if !ok {
			return
		}
		packet, outcome := &ring.Packet{}, &ring.Outcome{}
		if decodes(frame, packet) {
			w.hop(hop{packet, record.Process, w.ids[record.Process], w.ids[record.Peer]})
		} else if w.onOutcome != nil && decodes(frame, outcome) {
			w.onOutcome(outcome)
		}
	}
}

func decodes(raw wire.RawFrame, into wire.Frame) bool {
	return raw.Flags&wire.FlagCommand == 0 && wire.Kind(raw.Body[0]) == into.Kind() && wire.Decode(raw.Body[1:], into) == nil
}

func (w *watcher) hop(h hop) {
	for _, target := range h.Targets {
		if ring.Distance(h.to, target.Node) >= ring.Distance(h.from, target.Node) {
			w.trial.Failf(LoopFree, h.sender.Name(), "node %s sent a packet for %s to %s, which is no nearer", h.from, target.Node, h.to)
		}
	}
	if w.onHop != nil {
		w.onHop(h)
	}
}
