package client

import (
	"errors"
	"fmt"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/ring/circuit"
	"example.com/tandem/model/ring/relay"
	"example.com/tandem/model/ring/traffic"
	"example.com/tandem/model/wire"
)

// membership is the registry's last word on a client's place in the ring. The
// client applies again on each connection, and a member stays one meanwhile.
//
//	excluded --a new connection--> applying --Joined--> member, or excluded
type membership uint8

const (
	applying membership = iota
	member
	excluded
)

// overlay is a client's place in the ring, from its first topic or subscription
// under a broker in overlay mode. The publisher and the subscriber go on as in
// direct mode, except that a link between two nodes is a circuit. A client that
// the registry excludes is still served, by direct connections.
type overlay struct {
	*shared
	session   *session
	listener  *listener
	publisher *publisher

	place
}

// place is the overlay's state. Its node is nil until the client wants to join.
type place struct {
	node     *relay.Node
	circuits *circuit.Switch
	tester   *traffic.Tester

	state membership
	// applied says that Join has been sent on this connection to the broker.
	applied bool
	refusal error

	departure departureState
	departBy  machine.Time
	// movesEndBy is when every subscriber that has lost its link has had the time to dial again.
	movesEndBy machine.Time
	// released says that the registry has taken the node out of the ring.
	released bool
}

var errNotInRing = errors.New("this client is no longer in the ring")

// join applies for a place if the mode has a ring. It returns false while the
// application waits for the listener.
func (o *overlay) join() bool {
	if o.mode != message.Overlay {
		return true
	}
	if o.node == nil {
		o.node = relay.New(o.Env, &o.terms, o, relay.Config{Client: o.id, Redial: o.config.Redial, QueueBytes: o.config.RelayBytes})
		o.circuits = circuit.NewSwitch(o.Env, &o.terms, o.node, o, o.config.RelayBytes)
		o.tester = traffic.New(o.Env, o.node)
	}
	if !o.listener.open() {
		return false
	}
	if o.applied || o.departure != staying {
		return true
	}
	o.applied, o.refusal = true, o.listener.err
	if o.refusal != nil {
		o.state = excluded
		return true
	}
	if o.state == excluded {
		o.state = applying
	}
	o.tester.Welcome(o.session.epoch)
	o.Tell(&ring.Join{Node: o.node.ID(), Address: o.listener.address, Explicit: o.config.Advertise != ""})
	return true
}

func (o *overlay) pollJoin(call *openCall) error {
	switch {
	case o.session.state < welcomed:
		return ErrWait
	case o.mode != message.Overlay:
		return fmt.Errorf("%w: the broker is in %s mode, which has no ring; start it in overlay mode", message.ErrInvalid, o.mode)
	case !o.applied:
		o.join()
		return ErrWait
	case o.state == excluded:
		return o.refusal
	}
	call.result.Node = o.node.ID()
	return waitUnless(o.state == member)
}

// reset forgets the ring at once, for a broker of another mode or a Close.
func (o *overlay) reset() {
	if o.node != nil {
		o.circuits.Pump()
		o.exclude()
		o.place = place{}
	}
}

func (o *overlay) exclude() {
	o.state = excluded
	o.circuits.Close(errNotInRing)
	o.node.Close()
}

// mustAwaitAnswer reports whether a peer is a node, and this client has yet to
// hear whether it is one too. A broker that kept the session introduces publishers
// ahead of that answer.
func (o *overlay) mustAwaitAnswer(peer ring.ID) bool {
	return o.mode == message.Overlay && peer != 0 && o.state == applying
}

// dial returns a circuit to a peer, or nil unless the peer and this client are
// two nodes of the ring.
func (o *overlay) dial(peer ring.ID) *link.Link {
	if o.state != member || peer == 0 || peer == o.node.ID() {
		return nil
	}
	l := o.circuits.Dial(peer)
	l.Greet()
	return l
}

// admit returns an error unless another node may open a link for relaying.
func (o *overlay) admit() error {
	if o.node == nil || o.state == excluded {
		return errNotInRing
	}
	return nil
}

// handle takes one of the ring's frames from the broker.
func (o *overlay) handle(kind wire.Kind, fields []byte) error {
	switch {
	case kind == ring.KindJoined && o.node != nil:
		return wire.Handle(fields, o.handleJoined)
	case o.state != member:
	case kind == ring.KindTable:
		return wire.Handle(fields, o.node.SetTable)
	case kind == ring.KindQuery:
		return wire.Handle(fields, o.node.Answer)
	case kind == ring.KindWave:
		return wire.Handle(fields, o.tester.Wave)
	case kind == ring.KindReleased:
		o.released = true
		return wire.Decode(fields, &ring.Released{})
	}
	return nil
}

func (o *overlay) handleJoined(joined *ring.Joined) error {
	o.WakeAt(o.Now) // Sources may be waiting for this answer before they dial.
	o.refusal = joined.Refusal.Err()
	if o.refusal != nil {
		level := machine.Warn
		if errors.Is(o.refusal, message.ErrDenied) {
			level = machine.Debug // The broker's policy intends this.
		}
		o.Log(level, "not in the ring, so using direct connections", "cause", o.refusal.Error())
		o.Cover("ring.refused")
		o.exclude()
		return nil
	}
	if was := o.node.ID(); joined.Node == 0 || joined.Node > ring.MaxID || was != 0 && joined.Node != was {
		return fmt.Errorf("%w: the registry gave node ID %s", wire.ErrMalformed, joined.Node)
	}
	o.state = member
	o.node.Joined(joined)
	return nil
}

func (o *overlay) pollSend(id machine.ConnID, out *machine.Outgoing) {
	if o.node != nil {
		o.circuits.Pump()
		o.node.Poll(id, out)
		o.node.Settle()
		if o.departure == relayingLast {
			o.WakeAt(o.Now) // This write may have taken the node's last packet.
		}
	}
}

func (o *overlay) tick() {
	if o.node != nil {
		o.node.Tick()
		o.circuits.Tick()
	}
}

func (o *overlay) advance() {
	if o.node == nil {
		return
	}
	if !o.applied && o.session.state >= welcomed {
		o.join()
	}
	o.circuits.Pump()
	o.node.Settle()
	if tally := o.tester.Answer(); tally != nil {
		o.Tell(tally)
	}
}

func (o *overlay) brokerLost() {
	if o.node != nil {
		o.applied = false
		o.node.RegistryLost()
	}
}

// Tell implements relay.Owner.
func (o *overlay) Tell(frame wire.Frame) {
	if o.applied && o.session.state >= welcomed {
		o.session.conn.Send(frame)
	}
}

// Dialable implements relay.Owner.
func (o *overlay) Dialable(address string) string {
	return dialable(address, o.session.local, o.session.remote)
}

// Deliver implements relay.Owner.
func (o *overlay) Deliver(packet *ring.Packet, target ring.Target) {
	if packet.Type.IsTraffic() {
		o.tester.Deliver(packet, target)
	} else {
		o.circuits.Deliver(packet, target)
	}
}

// Relaying implements relay.Owner.
func (o *overlay) Relaying(packet *ring.Packet) {
	if packet.Type.IsTraffic() {
		o.tester.Relaying(packet)
	}
}

// Undeliverable implements relay.Owner.
func (o *overlay) Undeliverable(packet *ring.Packet, target ring.Target) {
	o.circuits.Undeliverable(packet, target)
}

// Accepted implements circuit.Owner.
func (o *overlay) Accepted(l *link.Link) {
	if o.departure == staying {
		o.publisher.serve(l)
	} else {
		l.Close(nil)
	}
}

// Received implements circuit.Owner. Empty data says that some is on its way.
func (o *overlay) Received(l *link.Link, data []byte) {
	k := o.conns.Get(l.ID)
	if len(data) > 0 {
		k.handle(machine.Event{Kind: machine.Received, Data: data})
	} else if src, ok := k.owner.(*source); ok {
		src.noteActivity()
	}
}

// Unread implements circuit.Owner.
func (o *overlay) Unread() { o.expectMove() }

// Broken implements circuit.Owner.
func (o *overlay) Broken(l *link.Link, cause error) { o.conns.Get(l.ID).close(cause) }
