package relay

import (
	"cmp"
	"slices"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/ring"
)

// UrgentBytes is the room in each queue, apart from that for bulk, for circuits'
// control packets and for the packets of a traffic test.
const UrgentBytes = 8 << 20

// ownBytes is the room for the node's own bulk. It is large because that takes
// no memory here: the circuits keep the same bodies, for resending.
const ownBytes = 1 << 30

// Send starts a packet on its way, and keeps it. Its targets are other nodes.
func (n *Node) Send(packet *ring.Packet) {
	for len(packet.Targets) > ring.MaxTargets {
		part := *packet
		part.Targets, packet.Targets = packet.Targets[:ring.MaxTargets:ring.MaxTargets], packet.Targets[ring.MaxTargets:]
		n.route(&part, n.env.Now)
	}
	n.route(packet, n.env.Now)
}

// WakeToward asks for a PollSend on the link that leads to target, or else a Tick.
func (n *Node) WakeToward(target ring.ID) {
	if i := n.nextHop(target); i >= 0 {
		n.table[i].link.Wake()
	} else {
		n.env.WakeAt(n.env.Now)
	}
}

// nextHop returns the position of the open entry that is closest to target
// without passing it, or -1. An entry that has missed a heartbeat may be frozen, and
// relays only if no other can.
func (n *Node) nextHop(target ring.ID) int {
	distance, lastResort := ring.Distance(n.id, target), -1
	for i := len(n.table) - 1; i >= 0; i-- {
		if o := n.table[i]; o.open && ring.Distance(n.id, o.Node) <= distance {
			if o.Node == target || n.env.Now.Sub(o.link.Heard) < 2*n.terms.Heartbeat {
				return i
			}
			lastResort = max(lastResort, i)
		}
	}
	return lastResort
}

// route sends one copy of a packet to each entry that some target lies behind. A copy
// that has no open entry is parked, and counts as having waited since the given time.
func (n *Node) route(packet *ring.Packet, since machine.Time) {
	if len(packet.Targets) == 1 {
		n.enqueue(packet, n.nextHop(packet.Targets[0].Node), since)
		return
	}
	// In ring order, the targets that share a next hop are as a rule side by side.
	targets := packet.Targets
	slices.SortStableFunc(targets, func(a, b ring.Target) int {
		return cmp.Compare(ring.Distance(n.id, a.Node), ring.Distance(n.id, b.Node))
	})
	// The farthest go first, as they have the most hops ahead of them.
	for len(targets) > 0 {
		from := len(targets) - 1
		hop := n.nextHop(targets[from].Node)
		for from > 0 && n.nextHop(targets[from-1].Node) == hop {
			from--
		}
		part := *packet
		part.Targets, targets = targets[from:len(targets):len(targets)], targets[:from]
		n.enqueue(&part, hop, since)
	}
}

func (n *Node) enqueue(packet *ring.Packet, hop int, since machine.Time) {
	if hop < 0 {
		n.park(packet, since)
	} else if o := n.table[hop]; n.reserve(packet, o.queue.load) {
		o.push(packet)
	}
}

// reserve reports whether a queue with that load has room for a packet, and
// counts the packet as waiting here if so.
func (n *Node) reserve(packet *ring.Packet, queued load) bool {
	limit := UrgentBytes
	if packet.Bulk {
		limit = n.config.QueueBytes
	}
	if packet.Bulk && packet.Hops == 0 {
		limit = ownBytes
	}
	if queued.of(packet) >= limit {
		n.env.Cover("relay.overflow")
		return false
	}
	if packet.Type.IsTraffic() {
		n.testPackets++
	}
	return true
}

// unreserve undoes reserve.
func (n *Node) unreserve(packet *ring.Packet) *ring.Packet {
	if packet.Type.IsTraffic() {
		n.testPackets--
	}
	return packet
}

// parking holds the packets that have no open next hop, for a lease at most.
//
// If the table has no entry at all for a target, the target has either left the
// ring or joined so recently that the new table is still on its way. No wait could
// tell which, but a round trip to the registry does.
type parking struct {
	packets ordered.Ring[parked]
	load
	// barriers counts those round trips, and pendingBarrier is the one under way.
	barriers, pendingBarrier uint64
	needsBarrier             bool
}

type parked struct {
	packet *ring.Packet
	since  machine.Time
	// barriers is how many round trips had begun before the packet came.
	barriers uint64
}

func (n *Node) park(packet *ring.Packet, since machine.Time) {
	if n.reserve(packet, n.parking.load) {
		n.parking.packets.Push(parked{packet, since, n.parking.barriers})
		n.parking.add(packet, 1)
		n.parking.needsBarrier = n.parking.needsBarrier || slices.ContainsFunc(packet.Targets, n.unknown)
		n.env.WakeAt(since.Add(n.terms.Lease))
	}
}

func (n *Node) popParked() parked {
	p := n.parking.packets.Pop()
	n.parking.add(n.unreserve(p.packet), -1)
	return p
}

// unknown reports whether the table says that there is no such node.
func (n *Node) unknown(target ring.Target) bool {
	return len(n.table) == 0 || ring.Distance(n.id, target.Node) < ring.Distance(n.id, n.table[0].Node)
}

// unpark follows the opening of an outbound link, or a new table.
func (n *Node) unpark() {
	for range n.parking.packets.Len() {
		p := n.popParked()
		if slices.ContainsFunc(p.packet.Targets, func(t ring.Target) bool { return n.nextHop(t.Node) >= 0 }) {
			n.env.Cover("relay.unparked")
			n.route(p.packet, p.since)
		} else {
			n.park(p.packet, p.since)
		}
	}
}

func (n *Node) askAboutParked() {
	if p := &n.parking; p.needsBarrier && p.pendingBarrier == 0 {
		p.barriers++
		p.pendingBarrier, p.needsBarrier = p.barriers, false
		n.owner.Tell(&ring.Query{Ticket: p.pendingBarrier})
	}
}

// barrierPassed gives up on the targets that were unknown before it began and
// still are.
func (n *Node) barrierPassed(barrier uint64) {
	if barrier != n.parking.pendingBarrier {
		return
	}
	n.parking.pendingBarrier = 0
	var gone []ring.Packet
	for range n.parking.packets.Len() {
		p := n.popParked()
		if p.barriers < barrier {
			lost := *p.packet
			lost.Targets = slices.DeleteFunc(slices.Clone(lost.Targets), func(t ring.Target) bool { return !n.unknown(t) })
			gone = append(gone, lost)
			p.packet.Targets = slices.DeleteFunc(p.packet.Targets, n.unknown)
		}
		if len(p.packet.Targets) > 0 {
			n.park(p.packet, p.since)
		}
	}
	for i := range gone {
		for _, target := range gone[i].Targets {
			n.env.Cover("relay.target-gone")
			n.owner.Undeliverable(&gone[i], target)
		}
	}
}

func (n *Node) expireParked() {
	for p := &n.parking.packets; p.Len() > 0 && n.env.Due(p.At(0).since.Add(n.terms.Lease)); {
		n.env.Cover("relay.parked-too-long")
		n.popParked()
	}
}
