package relay

import (
	"slices"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/ring"
)

// Audit checks the node, its links and its queues.
func (n *Node) Audit(a *machine.Audit) {
	var counted load
	testPackets := 0
	count := func(packet *ring.Packet) {
		counted.add(packet, 1)
		if packet.Type.IsTraffic() {
			testPackets++
		}
	}
	countAll := func(packets *ordered.Ring[*ring.Packet]) {
		for i := range packets.Len() {
			count(*packets.At(i))
		}
	}
	for _, o := range n.outbounds.All() {
		o.link.Audit(a)
		counted = load{}
		turns := 0
		for _, class := range o.queue.turns {
			turns += class.Len()
		}
		for _, l := range o.queue.lanes.All() {
			countAll(l)
		}
		a.Require(o.queue.load == counted && turns == o.queue.lanes.Len(), "a relay's queue counts its packets")
		a.Require(counted.bytes == 0 || o.open && o.link.Offered(o), "a relay's packets are taking turns on an open link")
		a.Require(o.retired != slices.Contains(n.table, o), "a link that is not retired is to an entry of the table")
	}
	for _, o := range n.table {
		a.Require(o.link != nil && n.outbounds.Get(o.link.ID) == o || o.link == nil && n.env.Armed(o.dialAt), "an entry has a link, or an alarm to dial")
	}
	for _, in := range n.inbounds.All() {
		in.link.Audit(a)
	}
	counted = load{}
	for i := range n.parking.packets.Len() {
		p := n.parking.packets.At(i)
		count(p.packet)
		a.Require(n.env.Armed(p.since.Add(n.terms.Lease)), "a parked packet has an alarm for its end")
	}
	a.Require(n.parking.load == counted && n.testPackets == testPackets, "a relay counts its parked packets, and those of tests")
}
