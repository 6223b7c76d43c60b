package relay

import (
	"errors"
	"time"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// exit is an entry of the table, and the link on which packets go to it. None
// is written until the entry has accepted the link, and the link is closed only
// by the entry, on reading Finish. So a clean change of table loses nothing.
type exit struct {
	ring.Entry
	node  *Node
	link  *link.Link
	queue queue

	// open says that packets may be routed here. Only then is any queued.
	open    bool
	offered bool
	retired bool // it is no longer in the table

	// cause is why it cannot be reached, until it next is.
	cause  string
	dialAt machine.Time
	pause  time.Duration
}

const (
	// firstPauseShare makes the first pause between dials a sixteenth of the longest.
	firstPauseShare = 16
	// maxCauseBytes bounds what the registry is told of a failure.
	maxCauseBytes = 256
)

var errLeaving = errors.New("the node is leaving the ring")

func (n *Node) redial(x *exit) {
	if x.link != nil || !n.env.Due(x.dialAt) {
		return
	}
	x.link = link.Dial(n.env, n.terms, n.owner.Dialable(x.Address), x.Client)
	x.link.Send(&ring.Greet{Hello: wire.Hello{Version: wire.Version, From: n.config.Client, To: x.Client}})
	n.exits.Put(x.link.ID, x)
}

func (x *exit) handle(kind wire.Kind, fields []byte) error {
	if kind != ring.KindSignal {
		return nil
	}
	return wire.Handle(fields, x.signal)
}

func (x *exit) signal(signal *ring.Signal) error {
	n := x.node
	switch {
	case signal.Sign == ring.Ping:
		x.link.Send(&ring.Signal{Sign: ring.Pong, Number: signal.Number})
	case x.retired:
	case signal.Sign == ring.Accept:
		x.link.Greet()
		x.open, x.cause, x.pause, n.unchanged = true, "", 0, false
		n.unpark()
	case signal.Sign == ring.Leaving:
		n.finish(x)
	}
	return nil
}

// finish ends x's link in good order, and finds other ways for its queue.
func (n *Node) finish(x *exit) {
	if x.open {
		x.link.Send(&ring.Signal{Sign: ring.Finish})
		n.divert(x)
	} else if x.link != nil && !x.link.Greeted() {
		n.closeExit(x, link.ErrLeft)
	}
}

func (n *Node) divert(x *exit) {
	for x.open = false; x.queue.bytes > 0; {
		n.env.Cover("relay.diverted")
		n.route(n.release(x.queue.pop()))
	}
}

func (n *Node) closeExit(x *exit, cause error) {
	n.exits.Delete(x.link.ID)
	x.link.Close(cause)
	x.link, x.offered = nil, false
	n.divert(x)
	if x.retired {
		return
	}
	text := cause.Error()
	n.unchanged = n.unchanged && x.cause != ""
	x.cause = text[:min(len(text), maxCauseBytes)]
	x.pause = min(max(2*x.pause, n.config.Redial/firstPauseShare), n.config.Redial)
	x.dialAt = n.env.Now.Add(x.pause)
	n.env.WakeAt(x.dialAt)
}

func (x *exit) push(packet *ring.Packet) {
	x.queue.push(packet)
	if !x.offered {
		x.offered = true
		x.link.Offer(x)
	}
}

// Fill implements link.Source.
func (x *exit) Fill(_ *link.Link, out *machine.Outgoing) bool {
	if x.offered = x.queue.bytes > 0; x.offered {
		packet := x.node.release(x.queue.pop())
		packet.Hops++
		out.Buffer = wire.Append(out.Buffer, packet)
	}
	return x.offered
}
