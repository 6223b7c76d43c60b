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

// overlay is a client's place in the ring, from its first topic or subscription
// under a broker in overlay mode. The rest of the client goes on as in direct
// mode, but for this: a link between two nodes is a circuit, not a connection.
// A client that the registry will not have is still served, by connections.
type overlay struct {
	client   *Client
	node     *relay.Node
	circuits *circuit.Switch
	tester   *traffic.Tester

	// asked says that Join has been sent on this connection to the broker.
	asked bool
	// member and refusal are the last answer.
	member  bool
	refusal error

	departure departure
}

var errNotInRing = errors.New("this client is no longer in the ring")

// joinRing reports whether the registry has been asked for a place, or cannot
// be, and otherwise sets about it.
func (c *Client) joinRing() bool {
	if c.overlay == nil {
		o := &overlay{client: c}
		o.node = relay.New(c.Env, &c.terms, o, relay.Config{Client: c.id, Redial: c.config.Redial, QueueBytes: c.config.RelayBytes})
		o.circuits = circuit.NewSwitch(c.Env, &c.terms, o.node, o, c.config.RelayBytes)
		o.tester = traffic.New(c.Env, o.node)
		c.overlay = o
	}
	if !c.hasAddress() {
		return false
	}
	if o := c.overlay; !o.asked && o.departure.stage == staying {
		o.asked, o.refusal = true, c.listener.err
		if o.refusal == nil {
			o.tester.Welcome(c.session.epoch)
			o.Tell(&ring.Join{Node: o.node.ID(), Address: c.listener.address, Explicit: c.config.Advertise != ""})
		}
	}
	return true
}

// dropRing forgets the ring at once, for a broker of another mode or a Close.
func (c *Client) dropRing() {
	if o := c.overlay; o != nil {
		c.overlay = nil
		o.drop()
	}
}

func (o *overlay) drop() {
	o.member = false
	o.circuits.Close(errNotInRing)
	o.node.Close()
}

// Node returns the client's place in the ring, or nil if it has none.
func (c *Client) Node() *relay.Node {
	if c.overlay == nil || !c.overlay.member {
		return nil
	}
	return c.overlay.node
}

// awaitsRing reports whether s is a node, and this client has yet to hear whether
// it is one too. A broker that kept the session introduces s ahead of that answer.
func (c *Client) awaitsRing(s *source) bool {
	o := c.overlay
	return c.mode == message.Overlay && s.node != 0 && (o == nil || !o.member && o.refusal == nil)
}

// dial returns a new link to a source: a circuit if both are nodes.
func (c *Client) dial(s *source) *link.Link {
	if c.Node() == nil || s.node == 0 || s.node == c.Node().ID() {
		return link.Dial(c.Env, &c.terms, s.address, s.id)
	}
	l := c.overlay.circuits.Dial(s.node)
	l.Greet()
	return l
}

// fromRegistry takes a frame of one of the overlay's kinds from the broker.
func (c *Client) fromRegistry(kind wire.Kind, fields []byte) error {
	o := c.overlay
	switch {
	case kind == ring.KindOutcome:
		return wire.Handle(fields, c.outcome)
	case o == nil:
		return nil
	case kind == ring.KindJoined:
		return wire.Handle(fields, o.joined)
	case !o.member:
		return nil
	case kind == ring.KindTable:
		return wire.Handle(fields, o.node.SetTable)
	case kind == ring.KindQuery:
		return wire.Handle(fields, o.node.Answer)
	case kind == ring.KindWave:
		return wire.Handle(fields, o.tester.Wave)
	case kind == ring.KindReleased:
		return wire.Handle(fields, o.released)
	default:
		return nil
	}
}

func (o *overlay) joined(joined *ring.Joined) error {
	o.client.WakeAt(o.client.Now) // for the sources that awaited this
	if o.refusal = joined.Refusal.Err(); o.refusal != nil {
		level := machine.Warn
		if errors.Is(o.refusal, message.ErrDenied) {
			level = machine.Debug // it is what the policy intends
		}
		o.client.Log(level, "not in the ring, so using direct connections", "cause", o.refusal.Error())
		o.client.Cover("ring.refused")
		o.drop()
		return nil
	}
	if was := o.node.ID(); joined.Node == 0 || joined.Node > ring.MaxID || was != 0 && joined.Node != was {
		return fmt.Errorf("%w: the registry gave node ID %s", wire.ErrMalformed, joined.Node)
	}
	o.member = true
	o.node.Joined(joined)
	return nil
}

// greet takes the first frame on a link that another node has dialled.
func (k *conn) greet(fields []byte) error {
	c := k.client
	hello, err := link.ReadHello(c.id, wire.KindHello, fields)
	if err != nil {
		return err
	}
	if err := k.link.Prove(hello.From); err != nil {
		return err
	}
	if c.overlay == nil || c.overlay.refusal != nil || k.greeter != 0 {
		return errNotInRing
	}
	k.greeter = hello.From
	return nil
}

// handOver follows the read that brought a Greet.
func (k *conn) handOver() {
	if k.guest != nil {
		k.client.disconnect(k, fmt.Errorf("%w: Hello after Greet", wire.ErrMalformed))
		return
	}
	k.client.conns.Delete(k.link.ID)
	k.client.overlay.node.Adopt(k.link, k.greeter)
}

// The methods from here to Tell do nothing if o is nil.

func (o *overlay) handle(event machine.Event) {
	if o != nil {
		o.node.Handle(event)
	}
}

func (o *overlay) pollSend(id machine.ConnID, out *machine.Outgoing) {
	if o != nil {
		o.circuits.Pump()
		o.node.Poll(id, out)
		o.node.Settle()
		if o.departure.stage == draining {
			o.client.WakeAt(o.client.Now) // this may have been the last that it held
		}
	}
}

func (o *overlay) sweep() {
	if o != nil {
		o.node.Sweep()
		o.circuits.Sweep()
	}
}

func (o *overlay) settle() {
	if o == nil {
		return
	}
	if !o.asked && o.client.session.welcomed {
		o.client.joinRing()
	}
	o.circuits.Pump()
	o.node.Settle()
	if tally := o.tester.Answer(); tally != nil {
		o.Tell(tally)
	}
}

func (o *overlay) brokerLost() {
	if o != nil {
		o.asked = false
		o.node.RegistryLost()
	}
}

// Tell implements relay.Owner.
func (o *overlay) Tell(frame wire.Frame) {
	if c := o.client; c.session.welcomed && o.asked {
		c.broker.conn.link.Send(frame)
	}
}

// Dialable implements relay.Owner.
func (o *overlay) Dialable(address string) string {
	return dialable(address, o.client.broker.local, o.client.broker.remote)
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
	if o.departure.stage != staying {
		l.Close(nil)
		return
	}
	o.client.conns.Put(l.ID, &conn{client: o.client, link: l})
}

// Received implements circuit.Owner.
func (o *overlay) Received(l *link.Link, data []byte) {
	if k := o.client.conns.Get(l.ID); len(data) > 0 {
		k.receive(data)
	} else if k.source != nil {
		o.client.noteActivity(k)
	}
}

// Broken implements circuit.Owner.
func (o *overlay) Broken(l *link.Link, cause error) {
	o.client.disconnect(o.client.conns.Get(l.ID), cause)
}
