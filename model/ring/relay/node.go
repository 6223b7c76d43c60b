// Package relay is a node of the ring: it keeps a link to each entry of its
// table and passes packets on.
//
// Every hop brings a packet strictly nearer to its target, going round, so no
// mix of old and new tables can make it loop. A node reads whatever it is sent
// and never pushes back, so nothing waits in a circle: senders hold themselves
// to end-to-end windows, and a queue that fills all the same drops packets.
// Short of that or of a fault none is lost, though a new table may reorder them.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package relay

import (
	"fmt"
	"time"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// Owner is the client that a node is part of.
type Owner interface {
	// Tell sends a frame to the registry, if there is a connection to it.
	Tell(frame wire.Frame)
	// Dialable returns an advertised address as this client should dial it.
	Dialable(address string) string
	// Deliver hands over a packet for this node.
	Deliver(packet *ring.Packet, target ring.Target)
	// Relaying says that a packet has arrived which goes further.
	Relaying(packet *ring.Packet)
	// Undeliverable says that a target is not in the ring.
	Undeliverable(packet *ring.Packet, target ring.Target)
}

// Config is a node's settings.
type Config struct {
	Client message.PeerID
	// Redial is the longest pause between dials.
	Redial time.Duration
	// QueueBytes bounds the bulk of others' packets that waits for one link.
	QueueBytes int
}

// Node is one client's place in the ring.
type Node struct {
	env    *machine.Env
	terms  *wire.Terms
	owner  Owner
	config Config

	id      ring.ID
	guarded bool
	leaving bool

	// table is nearest first. Version is zero until the registry has sent one on
	// this connection, and until then the old one serves.
	table     []*exit
	version   uint64
	unchanged bool // since the last Linked

	exits     ordered.Map[machine.ConnID, *exit]
	entrances ordered.Map[machine.ConnID, *entrance]
	ping      uint64
	reviewAt  machine.Time

	parking parking
	// traffic counts the packets of traffic tests that wait here.
	traffic int
}

// New returns a node that has yet to join.
func New(env *machine.Env, terms *wire.Terms, owner Owner, config Config) *Node {
	return &Node{env: env, terms: terms, owner: owner, config: config}
}

// ID returns the node's ID, or zero if it has never been given one.
func (n *Node) ID() ring.ID { return n.id }

// Joined takes the registry's consent.
func (n *Node) Joined(joined *ring.Joined) {
	n.id, n.guarded = joined.Node, joined.Guarded
	for _, in := range n.entrances.All() {
		n.admit(in)
	}
}

// RegistryLost forgets what belonged to the connection with the broker.
func (n *Node) RegistryLost() { n.version, n.parking.asked, n.reviewAt = 0, 0, n.env.Now }

// SetTable dials the entries that are new and retires those that are not there.
func (n *Node) SetTable(table *ring.Table) error {
	if err := n.check(table); err != nil {
		return err
	}
	old := n.table
	n.table, n.version, n.unchanged = make([]*exit, len(table.Entries)), table.Version, false
	for i, entry := range table.Entries {
		n.table[i] = &exit{node: n, Entry: entry}
		for j, x := range old {
			if x != nil && x.Entry == entry {
				n.table[i], old[j] = x, nil
			}
		}
		n.redial(n.table[i])
	}
	for _, x := range old {
		if x != nil {
			x.retired = true
			n.finish(x)
		}
	}
	n.unpark()
	return nil
}

func (n *Node) check(table *ring.Table) error {
	if n.id == 0 || table.Version <= n.version || len(table.Entries) > ring.MaxTableSize {
		return fmt.Errorf("%w: a table that is out of turn or too long", wire.ErrMalformed)
	}
	last := uint64(0)
	for _, entry := range table.Entries {
		distance := ring.Distance(n.id, entry.Node)
		if distance <= last || entry.Client == 0 {
			return fmt.Errorf("%w: a table's entries must be other nodes, nearest first", wire.ErrMalformed)
		}
		last = distance
	}
	return nil
}

// Answer takes the registry's answer to a Query.
func (n *Node) Answer(query *ring.Query) error {
	if query.Client == 0 {
		n.barrierPassed(query.Ticket)
	} else if in := n.entrances.Get(machine.ConnID(query.Ticket)); in != nil {
		n.vouched(in, query.Member)
	}
	return nil
}

// Handle takes an event, if it is about one of the node's links.
func (n *Node) Handle(event machine.Event) {
	if x := n.exits.Get(event.Conn); x != nil {
		if event.Kind == machine.Connected {
			x.link.Opened(event)
		} else if err := receive(x.link, event, x.handle); err != nil {
			n.closeExit(x, err)
		}
	} else if in := n.entrances.Get(event.Conn); in != nil {
		if err := receive(in.link, event, in.handle); err != nil {
			n.closeEntrance(in, err)
		}
	}
}

func receive(l *link.Link, event machine.Event, handle func(wire.Kind, []byte) error) error {
	if event.Kind == machine.Closed {
		return link.Failure(event)
	}
	return l.Receive(event.Data, handle)
}

// Poll fills out if conn is one of the node's links.
func (n *Node) Poll(conn machine.ConnID, out *machine.Outgoing) {
	if x := n.exits.Get(conn); x != nil {
		x.link.Poll(out)
	} else if in := n.entrances.Get(conn); in != nil {
		in.link.Poll(out)
	}
}

// Sweep is the node's part of a Tick.
func (n *Node) Sweep() {
	for _, x := range n.exits.All() {
		if err := x.link.Sweep(); err != nil {
			n.closeExit(x, err)
		}
	}
	for _, in := range n.entrances.All() {
		if err := in.link.Sweep(); err != nil {
			n.closeEntrance(in, err)
		}
	}
	for _, x := range n.table {
		n.redial(x)
	}
	n.expireParked()
}

// Settle tells the registry whatever the last input has made worth telling.
func (n *Node) Settle() {
	if n.version == 0 {
		return
	}
	n.askAboutParked()
	n.review()
	if n.unchanged {
		return
	}
	linked := &ring.Linked{Version: n.version}
	for _, x := range n.table {
		if x.cause != "" {
			linked.Failures = append(linked.Failures, ring.Failure{Node: x.Node, Cause: x.cause})
		}
	}
	// A successor's failure is told at once, since it is how the registry knows
	// a crash from a client that has only lost its connection to the broker.
	for i, x := range n.table {
		if !x.open && x.cause == "" && (i == 0 || n.table[0].cause == "") {
			return
		}
	}
	n.unchanged = true
	n.owner.Tell(linked)
}

// Leave turns away packets that have yet to be sent here. Those that have been
// are still passed on, until Drained.
func (n *Node) Leave() {
	n.leaving = true
	for _, in := range n.entrances.All() {
		if in.accepted {
			in.link.Send(&ring.Signal{Sign: ring.Leaving})
		} else {
			n.closeEntrance(in, errLeaving)
		}
	}
}

// Drained reports whether the next hops have read all that a leaving node will
// ever be given, and asks them to say so when that is all that is lacking.
func (n *Node) Drained() bool {
	if n.entrances.Len() > 0 || n.parking.packets.Len() > 0 {
		return false
	}
	for _, x := range n.table {
		if x.queue.bytes > 0 {
			return false
		}
	}
	for _, x := range n.table {
		x.retired = true
		n.finish(x)
	}
	n.table = nil
	return n.exits.Len() == 0
}

// Close drops every link and packet.
func (n *Node) Close() {
	for _, x := range n.exits.All() {
		x.link.Close(nil)
	}
	for _, in := range n.entrances.All() {
		in.link.Close(nil)
	}
	*n = Node{env: n.env, terms: n.terms, owner: n.owner, config: n.config, id: n.id, leaving: n.leaving}
}

// QueuedBytes returns the cost of the packets that wait here.
func (n *Node) QueuedBytes() int {
	total := n.parking.bytes
	for _, x := range n.table {
		total += x.queue.bytes
	}
	return total
}

// HoldsTraffic reports whether a packet of a traffic test waits here.
func (n *Node) HoldsTraffic() bool { return n.traffic > 0 }
