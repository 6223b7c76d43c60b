package relay

import (
	"bytes"
	"fmt"
	"slices"

	"example.com/tandem/model/link"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// inbound is a link on which another node sends packets here.
type inbound struct {
	node     *Node
	link     *link.Link
	client   message.PeerID
	accepted bool
	// pong is the number of the last Ping that the sender has answered.
	pong uint64
}

// Adopt takes over a link whose first frame was a Greet from client.
func (n *Node) Adopt(l *link.Link, client message.PeerID) {
	in := &inbound{node: n, link: l, client: client, pong: n.ping}
	n.inbounds.Put(l.ID, in)
	n.admit(in)
}

// admit accepts a link if it can. The dialler may get its table before this
// node gets Joined, in which case the link waits until Joined calls admit again.
func (n *Node) admit(in *inbound) {
	switch {
	case in.accepted || n.id == 0:
	case n.leaving:
		n.closeInbound(in, errLeaving)
	case n.guarded:
		n.owner.Tell(&ring.Query{Ticket: uint64(in.link.ID), Client: in.client})
	default:
		n.admitIf(in, true)
	}
}

func (n *Node) admitIf(in *inbound, member bool) {
	if !member {
		n.closeInbound(in, fmt.Errorf("%w: client %s is not in the ring", message.ErrDenied, in.client))
		return
	}
	if !in.accepted {
		in.accepted, in.pong = true, n.ping
		in.link.Greet()
		in.link.Send(&ring.Signal{Sign: ring.Accept})
	}
}

// recheckInbounds asks again about the nodes that send here, which may have lost
// their permission to relay. It does so under each new broker, and once in each
// resume time.
func (n *Node) recheckInbounds() {
	if !n.guarded || !n.env.Due(n.recheckAt) {
		return
	}
	n.recheckAt = n.env.Now.Add(n.terms.Resume)
	for id, in := range n.inbounds.All() {
		n.owner.Tell(&ring.Query{Ticket: uint64(id), Client: in.client})
	}
}

func (n *Node) closeInbound(in *inbound, cause error) {
	n.inbounds.Delete(in.link.ID)
	in.link.Close(cause)
}

func (in *inbound) handle(kind wire.Kind, fields []byte) error {
	switch {
	case !in.accepted:
		return fmt.Errorf("%w: a frame on a link that has not been accepted", wire.ErrMalformed)
	case kind == ring.KindPacket:
		return wire.Handle(fields, in.node.arrive)
	case kind == ring.KindSignal:
		return wire.Handle(fields, in.signal)
	default:
		return nil
	}
}

func (in *inbound) signal(signal *ring.Signal) error {
	switch signal.Sign {
	case ring.Finish:
		in.node.closeInbound(in, nil)
	case ring.Pong:
		in.pong = signal.Number
	}
	return nil
}

// maxHops is more than any ring has nodes.
const maxHops = 1 << 20

func (n *Node) arrive(packet *ring.Packet) error {
	if len(packet.Body) > ring.MaxBodyBytes || len(packet.Targets) > ring.MaxTargets || packet.Hops < 1 || packet.Hops > maxHops ||
		packet.Origin > ring.MaxID || slices.ContainsFunc(packet.Targets, func(t ring.Target) bool { return t.Node > ring.MaxID }) {
		return fmt.Errorf("%w: a packet's size, hops or IDs are out of range", wire.ErrMalformed)
	}
	packet.Body = bytes.Clone(packet.Body)
	packet.Targets = slices.DeleteFunc(packet.Targets, func(target ring.Target) bool {
		if target.Node == n.id {
			n.owner.Deliver(packet, target)
		}
		return target.Node == n.id
	})
	if len(packet.Targets) > 0 {
		n.owner.Relaying(packet)
		n.route(packet, n.env.Now)
	}
	return nil
}

// Flush pings the nodes that send here. Each Pong arrives after all the packets
// that its sender had written.
func (n *Node) Flush() {
	n.ping++
	for _, in := range n.inbounds.All() {
		if in.accepted {
			in.link.Send(&ring.Signal{Sign: ring.Ping, Number: n.ping})
		}
	}
}

// Flushed reports whether every node that Flush pinged has answered or lost its link.
func (n *Node) Flushed() bool {
	for _, in := range n.inbounds.All() {
		if in.accepted && in.pong != n.ping {
			return false
		}
	}
	return true
}
