// Package circuit carries links over the ring, so that a subscriber can attach
// to a publisher just as in direct mode, with no connection between the two.
//
// A circuit numbers its packets, puts them back in order after a change of
// table, and resends those that died with a relay. When several circuits send
// the same batch at once, it leaves as one packet with many targets.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package circuit

import (
	"errors"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/ring/relay"
	"example.com/tandem/model/wire"
)

// Owner is the client whose links the circuits carry. A Switch is to those
// links what a driver is to the others.
type Owner interface {
	// Accepted hands over a link that another node has dialled.
	Accepted(l *link.Link)
	// Received gives a link its next bytes, or none to say that some are on their way.
	Received(l *link.Link, data []byte)
	// Broken says that a link has ended.
	Broken(l *link.Link, cause error)
	// Unread says that a node which had dialled this one has lost its circuit without
	// reading the last frames of a link that this node had closed.
	Unread()
}

// maxCircuits bounds the circuits that other nodes may open. Any more are reset.
const maxCircuits = 1 << 16

// firstConn keeps the names of carried links apart from a driver's.
const firstConn machine.ConnID = 1 << 62

var (
	errReset = errors.New("the peer has closed the circuit")
	errGone  = errors.New("the peer is not in the ring")
)

// Switch is all of one node's circuits.
type Switch struct {
	env   *machine.Env
	terms *wire.Terms
	node  *relay.Node
	owner Owner

	circuits ordered.Map[key, *circuit]
	opened   uint64
	// awake is the circuits whose links have something to send.
	awake  []*circuit
	outbox outbox
	// outOfOrderBytes is the cost of the segments that wait for earlier ones. At
	// the limit more are dropped, and are later resent with the missing ones.
	outOfOrderBytes, outOfOrderLimit int
	tickAt                           machine.Time
}

// key names a circuit by its peer and the number on packets to that peer.
type key struct {
	peer   ring.ID
	number uint64
}

// NewSwitch returns a switch with no circuits.
func NewSwitch(env *machine.Env, terms *wire.Terms, node *relay.Node, owner Owner, outOfOrderLimit int) *Switch {
	return &Switch{env: env, terms: terms, node: node, owner: owner, outOfOrderLimit: outOfOrderLimit, tickAt: machine.Never}
}

// Len returns the number of circuits, with those whose End is unacknowledged.
func (s *Switch) Len() int { return s.circuits.Len() }

// Dial returns a link to another node, on which frames may be sent at once.
func (s *Switch) Dial(peer ring.ID) *link.Link { return s.open(key{peer, 2*s.opened + 1}).link }

func (s *Switch) open(k key) *circuit {
	c := &circuit{key: k, parent: s, lastSent: s.env.Now, closeBy: machine.Never}
	c.link = link.Carried(s.env, s.terms, firstConn+machine.ConnID(s.opened), "ring node "+k.peer.String(), c)
	s.opened++
	s.circuits.Put(k, c)
	s.schedule()
	return c
}

func (s *Switch) remove(c *circuit, cause error) {
	s.circuits.Delete(c.key)
	for _, seg := range c.outOfOrder.All() {
		s.outOfOrderBytes -= seg.cost()
	}
	c.removed, c.outOfOrder, c.urgent.early = true, ordered.Map[uint64, segment]{}, nil
	if !c.link.Closed() {
		s.owner.Broken(c.link, cause)
	}
}

// endedByPeer removes a circuit whose peer has let go of it after reading so many segments.
func (s *Switch) endedByPeer(c *circuit, cause error, read uint64) {
	accepted := c.number&1 == 0
	if accepted && c.link.Closed() && read < c.next()-1 { // The last segment is End, which has no frames.
		s.owner.Unread()
	}
	s.remove(c, cause)
}

// Deliver takes a packet for this node.
func (s *Switch) Deliver(packet *ring.Packet, target ring.Target) {
	k := key{packet.Origin, target.Circuit ^ 1}
	c := s.circuits.Get(k)
	switch {
	case packet.Type == ring.Reset && c != nil:
		s.endedByPeer(c, errReset, target.Number)
	case packet.Type == ring.Gone && c != nil:
		s.endedByPeer(c, errGone, 0)
	case !packet.Type.OfCircuit():
	case c != nil:
		c.receive(packet, target)
	case target.Circuit&1 == 1 && target.Ack == 0 && packet.Type != ring.End && s.circuits.Len() < maxCircuits:
		// Whichever of a dialler's first packets arrives first opens the circuit.
		c = s.open(k)
		s.owner.Accepted(c.link)
		c.receive(packet, target)
	default:
		s.reset(k, 0)
	}
}

func (s *Switch) reset(k key, read uint64) {
	s.node.Send(&ring.Packet{Type: ring.Reset, Origin: s.node.ID(), Targets: []ring.Target{{Node: k.peer, Circuit: k.number, Number: read}}})
}

// Undeliverable sends Gone on behalf of a target that is not in the ring, so that
// the packet's origin need not wait a lease to find out.
func (s *Switch) Undeliverable(packet *ring.Packet, target ring.Target) {
	if !packet.Type.OfCircuit() {
		return
	}
	answer := ring.Target{Node: packet.Origin, Circuit: target.Circuit ^ 1}
	gone := &ring.Packet{Type: ring.Gone, Origin: target.Node, Targets: []ring.Target{answer}}
	if packet.Origin == s.node.ID() {
		s.Deliver(gone, answer)
	} else {
		s.node.Send(gone)
	}
}

// Pump sends whatever the links have. Doing so for all of them at once is what
// lets them share packets.
func (s *Switch) Pump() {
	for i := 0; i < len(s.awake); i++ {
		s.awake[i].drain()
	}
	clear(s.awake)
	s.awake = s.awake[:0]
	s.outbox.flush(s.node)
}

// ticksPerHeartbeat is how often circuits acknowledge, and look for loss.
const ticksPerHeartbeat = 4

func (s *Switch) schedule() {
	period := machine.Time(s.terms.Heartbeat / ticksPerHeartbeat)
	s.tickAt = min(s.tickAt, s.env.Now-s.env.Now%period+period)
	s.env.WakeAt(s.tickAt)
}

// Tick is the switch's part of a Tick. One timer serves every circuit, so that
// a publisher's heartbeats to all its subscribers are one packet too.
func (s *Switch) Tick() {
	if !s.env.Due(s.tickAt) {
		return
	}
	s.tickAt = machine.Never
	for _, c := range s.circuits.All() {
		c.tick()
	}
	if s.circuits.Len() > 0 {
		s.schedule()
	}
}

// Close ends every circuit, without telling its peer.
func (s *Switch) Close(cause error) {
	for _, c := range s.circuits.All() {
		s.remove(c, cause)
	}
}
