package relay

import (
	"errors"
	"time"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// outbound is an entry of the table, and the link on which packets go to it. No
// packet is written until the entry has accepted the link, and only the entry
// closes the link, on reading Finish. A change of table therefore loses nothing.
type outbound struct {
	ring.Entry
	node  *Node
	link  *link.Link
	queue queue

	// open says that packets may be routed here. Only then is any queued.
	open    bool
	offered bool
	retired bool // the entry has left the table

	// cause is why the last link to the entry failed. A new link clears it.
	cause  string
	dialAt machine.Time
	pause  time.Duration
}

// firstPauseShare makes the first pause between dials a sixteenth of the longest.
const firstPauseShare = 16

var errLeaving = errors.New("the node is leaving the ring")

func (n *Node) redial(o *outbound) {
	if o.link != nil || !n.env.Due(o.dialAt) {
		return
	}
	o.link = link.Dial(n.env, n.terms, n.owner.Dialable(o.Address), o.Client)
	o.link.Send(&ring.Greet{Hello: wire.Hello{Version: wire.Version, From: n.config.Client, To: o.Client}})
	n.outbounds.Put(o.link.ID, o)
}

func (o *outbound) handle(kind wire.Kind, fields []byte) error {
	if kind != ring.KindSignal {
		return nil
	}
	return wire.Handle(fields, o.signal)
}

func (o *outbound) signal(signal *ring.Signal) error {
	n := o.node
	switch {
	case signal.Sign == ring.Ping:
		o.link.Send(&ring.Signal{Sign: ring.Pong, Number: signal.Number})
	case o.retired:
	case signal.Sign == ring.Accept:
		o.link.Greet()
		o.open, o.cause, o.pause, n.reported = true, "", 0, false
		n.unpark()
	case signal.Sign == ring.Leaving:
		n.finish(o)
	}
	return nil
}

// finish ends an outbound link in good order, and reroutes its queue.
func (n *Node) finish(o *outbound) {
	if o.open {
		o.link.Send(&ring.Signal{Sign: ring.Finish})
		n.reroute(o)
	} else if o.link != nil && !o.link.Greeted() {
		n.closeOutbound(o, link.ErrLeft)
	}
}

func (n *Node) reroute(o *outbound) {
	o.open = false
	for o.queue.bytes > 0 {
		n.env.Cover("relay.diverted")
		n.route(n.unreserve(o.queue.pop()), n.env.Now)
	}
}

func (n *Node) closeOutbound(o *outbound, cause error) {
	n.outbounds.Delete(o.link.ID)
	o.link.Close(cause)
	o.link, o.offered = nil, false
	n.reroute(o)
	if o.retired {
		return
	}
	text := cause.Error()
	n.reported = n.reported && o.cause != ""
	o.cause = text[:min(len(text), wire.MaxCauseBytes)]
	o.pause = min(max(2*o.pause, n.config.Redial/firstPauseShare), n.config.Redial)
	o.dialAt = n.env.Now.Add(o.pause)
	n.env.WakeAt(o.dialAt)
}

func (o *outbound) push(packet *ring.Packet) {
	o.queue.push(packet)
	// The queue has put the packets in order, so the link needs only to keep few on their way.
	o.link.ExpectUrgency(min(packet.Type.Urgency(), 1))
	if !o.offered {
		o.offered = true
		o.link.Offer(o)
	}
}

// Fill implements link.Source.
func (o *outbound) Fill(_ *link.Link, out *machine.Outgoing) bool {
	o.offered = o.queue.bytes > 0
	if o.offered {
		out.Buffer = wire.Append(out.Buffer, o.pop())
	}
	return o.offered
}

// pop takes the next packet that is to cross the link.
func (o *outbound) pop() *ring.Packet {
	packet := o.node.unreserve(o.queue.pop())
	packet.Hops++
	return packet
}
