package explain

import (
	"fmt"
	"slices"

	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/world"
)

// hop is a connection's way from one host to another, by their indexes.
type hop struct{ from, to int }

// place is where time is spent. Its kind says which other fields are set.
type place struct {
	kind placeKind
	hop  // A place within a host has that host as from.
	wire world.WireID
}

type placeKind uint8

const (
	propagating placeKind = iota
	serializing
	linkQueue       // (wire)
	window          // (hop)
	sendQueue       // (from) A process has the message, and the next hop has no room.
	subscriberQueue // (from)
	resending       // (hop)
	heldBack        // (from)
	computing       // (from)
	storing         // (from)
	working         // (from)
)

func within(kind placeKind, host int) place { return place{kind: kind, hop: hop{from: host}} }

func (p place) cause() Cause {
	return [...]Cause{
		propagating: Propagation, serializing: Serialization,
		linkQueue: Queue, window: Queue, sendQueue: Queue, subscriberQueue: Queue,
		resending: Retransmission, heldBack: BackPressure, computing: CPU, storing: Storage, working: Work,
	}[p.kind]
}

// name returns what reports call a place that is a queue.
func (t *Tracer) name(p place) string {
	from := t.hosts[p.from].Name
	switch p.kind {
	case linkQueue:
		return t.nameWire(p.wire)
	case window:
		return fmt.Sprintf("TCP's window from %s to %s", from, t.hosts[p.to].Name)
	case subscriberQueue:
		return "the subscription's queue at " + from
	default:
		return "the send queue at " + from
	}
}

func (t *Tracer) nameWire(id world.WireID) string {
	from, to := id.Name, t.scenario.Switches[t.plug(id).Switch].Name
	if !id.Up {
		from, to = to, from
	}
	return fmt.Sprintf("the link from %s to %s", from, to)
}

// plug returns a wire's link, and the switch at its upper end.
func (t *Tracer) plug(id world.WireID) scenario.Place {
	if !id.Switch {
		return t.hosts[t.indexes[id.Name]].Place
	}
	switches := t.scenario.Switches
	below := switches[slices.IndexFunc(switches, func(s scenario.Switch) bool { return s.Name == id.Name })]
	return scenario.Place{Switch: below.Parent, Link: below.Link}
}

// wiresOf returns the wires that some hops cross, each once.
func (t *Tracer) wiresOf(hops ...hop) (wires []world.WireID) {
	seen := map[world.WireID]bool{}
	add := func(id world.WireID) {
		if !seen[id] {
			seen[id], wires = true, append(wires, id)
		}
	}
	for _, h := range hops {
		from, to := &t.hosts[h.from], &t.hosts[h.to]
		add(world.WireID{Name: from.Name, Up: true})
		// A switch comes after its parent, so the later of the two is never above the other.
		for near, far := from.Switch, to.Switch; near != far; {
			later := t.scenario.Switches[max(near, far)]
			add(world.WireID{Name: later.Name, Switch: true, Up: near > far})
			if near > far {
				near = later.Parent
			} else {
				far = later.Parent
			}
		}
		add(world.WireID{Name: to.Name})
	}
	return wires
}
