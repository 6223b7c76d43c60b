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

// entrance is a link on which another node sends packets here.
type entrance struct {
	node     *Node
	link     *link.Link
	client   message.PeerID
	accepted bool
	// pong is the last ping that the link is known to have flushed.
	pong uint64
}

// Adopt takes over a link whose first frame was a Greet from client.
func (n *Node) Adopt(l *link.Link, client message.PeerID) {
	in := &entrance{node: n, link: l, client: client, pong: n.ping}
	n.entrances.Put(l.ID, in)
	n.admit(in)
}

// admit accepts a link if it can. The registry's word to this node may be
// slower than its word to the dialler, in which case the link waits for it.
func (n *Node) admit(in *entrance) {
	switch {
	case in.accepted || n.id == 0:
	case n.leaving:
		n.closeEntrance(in, errLeaving)
	case n.guarded:
		n.owner.Tell(&ring.Query{Ticket: uint64(in.link.ID), Client: in.client})
	default:
		n.vouched(in, true)
	}
}

func (n *Node) vouched(in *entrance, member bool) {
	if !member {
		n.closeEntrance(in, fmt.Errorf("%w: client %s is not in the ring", message.ErrDenied, in.client))
		return
	}
	if !in.accepted {
		in.accepted, in.pong = true, n.ping
		in.link.Greet()
		in.link.Send(&ring.Signal{Sign: ring.Accept})
	}
}

// review asks again about the nodes upstream, which may have lost their
// permission to relay. It is done under each new broker, and each resume time.
func (n *Node) review() {
	if !n.guarded || !n.env.Due(n.reviewAt) {
		return
	}
	n.reviewAt = n.env.Now.Add(n.terms.Resume)
	for id, in := range n.entrances.All() {
		n.owner.Tell(&ring.Query{Ticket: uint64(id), Client: in.client})
	}
}

func (n *Node) closeEntrance(in *entrance, cause error) {
	n.entrances.Delete(in.link.ID)
	in.link.Close(cause)
}

func (in *entrance) handle(kind wire.Kind, fields []byte) error {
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

func (in *entrance) signal(signal *ring.Signal) error {
	switch signal.Sign {
	case ring.Finish:
		in.node.closeEntrance(in, nil)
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
		n.route(packet)
	}
	return nil
}

// Flush asks the nodes upstream to show that what they have written so far has
// been read here.
func (n *Node) Flush() {
	n.ping++
	for _, in := range n.entrances.All() {
		if in.accepted {
			in.link.Send(&ring.Signal{Sign: ring.Ping, Number: n.ping})
		}
	}
}

// Flushed reports whether each of them has, or has lost its link.
func (n *Node) Flushed() bool {
	for _, in := range n.entrances.All() {
		if in.accepted && in.pong != n.ping {
			return false
		}
	}
	return true
}
