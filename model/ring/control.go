package ring

import (
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// The kinds of frame that overlay mode adds.
const (
	// Between a node and the registry.
	KindJoin wire.Kind = iota + 50
	KindJoined
	KindTable
	KindLinked
	KindQuery
	KindDepart
	KindReleased
	KindWave
	KindTally
	// Between an operator and the registry.
	KindCommand
	KindOutcome
	// Between nodes.
	KindGreet
	KindSignal
	KindPacket
)

// IsKind reports whether a kind of frame is one of the overlay's.
func IsKind(kind wire.Kind) bool { return kind >= KindJoin && kind <= KindPacket }

// Join asks for a place in the ring, once on each connection to the broker.
type Join struct {
	// Node is the ID that the client had before, or zero.
	Node    ID
	Address string
	// Explicit says that the client was told to advertise Address, which may
	// then differ from the address of its connection.
	Explicit bool
}

func (*Join) Kind() wire.Kind { return KindJoin }

func (f *Join) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Node)
	c.String(&f.Address)
	c.Bool(&f.Explicit)
}

// Joined answers Join.
type Joined struct {
	Refusal wire.Refusal
	Node    ID
	// Guarded says that not every client may relay, so the node must ask the
	// registry about each one that dials it.
	Guarded bool
}

func (*Joined) Kind() wire.Kind { return KindJoined }

func (f *Joined) Fields(c *wire.Codec) {
	c.Refusal(&f.Refusal)
	wire.Uint(c, &f.Node)
	c.Bool(&f.Guarded)
}

// Entry is a node as it is listed in the table of another.
type Entry struct {
	Node    ID
	Client  message.PeerID
	Address string
}

func entryFields(c *wire.Codec, e *Entry) {
	wire.Uint(c, &e.Node)
	wire.Uint(c, &e.Client)
	c.String(&e.Address)
}

// Table replaces a node's table. Its first entry, the successor, is always up
// to date. The shortcuts follow once the ring has stopped changing for a moment.
type Table struct {
	// Version rises with every table that one incarnation of the broker sends a node.
	Version uint64
	// Entries are nearest first.
	Entries []Entry
}

func (*Table) Kind() wire.Kind { return KindTable }

func (f *Table) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Version)
	wire.List(c, &f.Entries, entryFields)
}

// Failure is an entry that a node cannot connect to.
type Failure struct {
	Node  ID
	Cause string
}

func failureFields(c *wire.Codec, f *Failure) {
	wire.Uint(c, &f.Node)
	c.String(&f.Cause)
}

// Linked says that a node is connected to all of a table but for Failures.
type Linked struct {
	Version  uint64
	Failures []Failure
}

func (*Linked) Kind() wire.Kind { return KindLinked }

func (f *Linked) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Version)
	wire.List(c, &f.Failures, failureFields)
}

// Query goes to the registry and comes back with Member filled in. With no
// Client it is a barrier: every table sent before it has then arrived.
type Query struct {
	Ticket uint64
	Client message.PeerID
	Member bool
}

func (*Query) Kind() wire.Kind { return KindQuery }

func (f *Query) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Ticket)
	wire.Uint(c, &f.Client)
	c.Bool(&f.Member)
}

// Depart asks to be taken out of the ring.
type Depart struct {
	Node ID
	// Clean is as in wire.Leave.
	Clean bool
}

func (*Depart) Kind() wire.Kind { return KindDepart }

func (f *Depart) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Node)
	c.Bool(&f.Clean)
}

// Released answers Depart. The node is in no new table, and may go once it has
// passed on what it was given.
type Released struct {
	Refusal wire.Refusal
}

func (*Released) Kind() wire.Kind { return KindReleased }

func (f *Released) Fields(c *wire.Codec) { c.Refusal(&f.Refusal) }
