// Package relay is a node of the ring: it keeps a link to each entry of its
// table and passes packets on.
//
// Every hop brings a packet strictly nearer to its target, going round, so no
// mix of old and new tables can make it loop. A node reads whatever it is sent
// and never pushes back, so relays cannot deadlock: senders hold themselves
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
	// QueueBytes bounds the bulk packets of other nodes that wait for one link.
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

	// table is nearest first. version is zero until the registry has sent a table
	// on this connection, and until then the old table is used.
	table    []*outbound
	version  uint64
	reported bool // the last Linked is still true

	outbounds ordered.Map[machine.ConnID, *outbound]
	inbounds  ordered.Map[machine.ConnID, *inbound]
	ping      uint64
	recheckAt machine.Time

	parking parking
	// testPackets counts the packets of traffic tests that wait here.
	testPackets int
}

// New returns a node that has yet to join.
func New(env *machine.Env, terms *wire.Terms, owner Owner, config Config) *Node {
	return &Node{env: env, terms: terms, owner: owner, config: config}
}

// ID returns the node's ID, or zero if it has never been given one.
func (n *Node) ID() ring.ID { return n.id }

// Joined takes the registry's answer to Join.
func (n *Node) Joined(joined *ring.Joined) {
	n.id, n.guarded = joined.Node, joined.Guarded
	for _, in := range n.inbounds.All() {
		n.admit(in)
	}
}

// RegistryLost forgets what belonged to the connection with the broker.
func (n *Node) RegistryLost() { n.version, n.parking.pendingBarrier, n.recheckAt = 0, 0, n.env.Now }

// SetTable dials the entries that are new and retires those that are not there.
func (n *Node) SetTable(table *ring.Table) error {
	if err := n.check(table); err != nil {
		return err
	}
	old := n.table
	n.table, n.version, n.reported = make([]*outbound, len(table.Entries)), table.Version, false
	for i, entry := range table.Entries {
		n.table[i] = &outbound{node: n, Entry: entry}
		for j, o := range old {
			if o != nil && o.Entry == entry {
				n.table[i], old[j] = o, nil
			}
		}
		n.redial(n.table[i])
	}
	for _, o := range old {
		if o != nil {
			o.retired = true
			n.finish(o)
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
	} else if in := n.inbounds.Get(machine.ConnID(query.Ticket)); in != nil {
		n.admitIf(in, query.Member)
	}
	return nil
}

// Handle takes an event, if it is about one of the node's links.
func (n *Node) Handle(event machine.Event) {
	if o := n.outbounds.Get(event.Conn); o != nil {
		if event.Kind == machine.Connected {
			o.link.Opened(event)
		} else if err := receive(o.link, event, o.handle); err != nil {
			n.closeOutbound(o, err)
		}
	} else if in := n.inbounds.Get(event.Conn); in != nil {
		if err := receive(in.link, event, in.handle); err != nil {
			n.closeInbound(in, err)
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
	if o := n.outbounds.Get(conn); o != nil {
		o.link.Poll(out)
	} else if in := n.inbounds.Get(conn); in != nil {
		in.link.Poll(out)
	}
}

// Tick is the node's part of a Tick.
func (n *Node) Tick() {
	for _, o := range n.outbounds.All() {
		if err := o.link.Tick(); err != nil {
			n.closeOutbound(o, err)
		}
	}
	for _, in := range n.inbounds.All() {
		if err := in.link.Tick(); err != nil {
			n.closeInbound(in, err)
		}
	}
	for _, o := range n.table {
		n.redial(o)
	}
	n.expireParked()
}

// Settle must follow every input. It sends the registry any queries and reports
// that have become due.
func (n *Node) Settle() {
	if n.version == 0 {
		return
	}
	n.askAboutParked()
	n.recheckInbounds()
	if n.reported {
		return
	}
	linked := &ring.Linked{Version: n.version}
	for _, o := range n.table {
		if o.cause != "" {
			linked.Failures = append(linked.Failures, ring.Failure{Node: o.Node, Cause: o.cause})
		}
	}
	// A successor's failure is told at once, since it is how the registry knows
	// a crash from a client that has only lost its connection to the broker.
	for i, o := range n.table {
		if !o.open && o.cause == "" && (i == 0 || n.table[0].cause == "") {
			return
		}
	}
	n.reported = true
	n.owner.Tell(linked)
}

// Leave asks other nodes to send no more packets here. Those already sent are
// still passed on, until Drained.
func (n *Node) Leave() {
	n.leaving = true
	for _, in := range n.inbounds.All() {
		if in.accepted {
			in.link.Send(&ring.Signal{Sign: ring.Leaving})
		} else {
			n.closeInbound(in, errLeaving)
		}
	}
}

// Drained reports whether a leaving node has passed on every packet. Once its
// queues are empty it sends Finish, and then waits for the next hops to close.
func (n *Node) Drained() bool {
	if n.inbounds.Len() > 0 || n.parking.packets.Len() > 0 {
		return false
	}
	for _, o := range n.table {
		if o.queue.bytes > 0 {
			return false
		}
	}
	for _, o := range n.table {
		o.retired = true
		n.finish(o)
	}
	n.table = nil
	return n.outbounds.Len() == 0
}

// Close drops every link. The packets that are not bulk leave with each link's last bytes,
// since they may hold the ends of circuits.
func (n *Node) Close() {
	for _, o := range n.outbounds.All() {
		for o.queue.bytes > 0 {
			if packet := o.pop(); !packet.Bulk {
				o.link.Send(packet)
			}
		}
		o.link.Close(nil)
	}
	for _, in := range n.inbounds.All() {
		in.link.Close(nil)
	}
	*n = Node{env: n.env, terms: n.terms, owner: n.owner, config: n.config, id: n.id, leaving: n.leaving}
}

// HoldsTraffic reports whether a packet of a traffic test waits here.
func (n *Node) HoldsTraffic() bool { return n.testPackets > 0 }
