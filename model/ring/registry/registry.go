// Package registry is the broker's part in overlay mode: it gives each node its
// ID and its table, and runs the traffic test.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package registry

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

const (
	// MaxNodes bounds the ring. Further clients are served by direct connections.
	MaxNodes        = 1 << 12
	maxAddressBytes = 256
)

// Sender is a client's session with the broker.
type Sender interface {
	// Send sends a frame if the client is connected.
	Send(frame wire.Frame)
}

// Client is who a frame came from.
type Client struct {
	Sender
	ID   message.PeerID
	Name string
	// Remote is the address of its connection.
	Remote string
}

// Registry is the ring as the broker knows it.
type Registry struct {
	env   *machine.Env
	terms *wire.Terms
	epoch uint64
	// guarded is as in ring.Joined.
	guarded  bool
	serving  bool
	servedAt machine.Time
	// hasReturns says that a node has come back with an ID from an earlier broker.
	hasReturns bool

	members ordered.Map[message.PeerID, *member]
	// ring is the members in the ring, sorted by ID. Those in draining have been
	// released, and are passing on the packets that they hold.
	ring      []*member
	draining  ordered.Map[message.PeerID, *member]
	tableSize int
	// rebuildAt is when the shortcuts are next brought up to date.
	rebuildAt machine.Time

	waiting []command
	test    *trafficTest
	tests   uint32
}

// member is a node. It lasts as long as its client's session.
type member struct {
	ring.Entry
	client Client
	// connected says that the node has joined on the session's current connection.
	connected bool
	departing bool

	table  ring.Table
	report ring.Linked
	// barrier is a Query whose answer has been put off.
	barrier *ring.Query
}

// New returns an empty registry.
func New(env *machine.Env, terms *wire.Terms, epoch uint64, guarded bool) *Registry {
	return &Registry{env: env, terms: terms, epoch: epoch, guarded: guarded, rebuildAt: machine.Never}
}

// Serve ends the broker's grace. Until then the ring may lack nodes that an
// earlier broker knew, so everybody keeps the table that they have.
func (r *Registry) Serve() {
	r.serving, r.servedAt = true, r.env.Now
	r.rebuild()
}

// Node returns a client's ID in the ring, or zero.
func (r *Registry) Node(client message.PeerID) ring.ID {
	if m := r.members.Get(client); m != nil {
		return m.Node
	}
	return 0
}

// Join registers a node, or takes it back on a new connection.
func (r *Registry) Join(client Client, join *ring.Join) {
	if err := r.checkJoin(client, join); err != nil {
		client.Send(&ring.Joined{Refusal: wire.Refuse(err)})
		return
	}
	m := r.members.Get(client.ID)
	if m == nil {
		m = &member{Entry: ring.Entry{Node: join.Node, Client: client.ID, Address: join.Address}}
		// The client's own ID, which is random, seeds the draw. A node that never
		// received its ID thus gets the same one again, and tables that name it stay true.
		for draws := machine.NewEnv(uint64(client.ID)); m.Node == 0 || r.taken(m.Node); {
			m.Node = ring.ID(draws.Random()) & ring.MaxID
		}
		r.members.Put(client.ID, m)
		r.hasReturns = r.hasReturns || join.Node != 0
	}
	m.client, m.connected, m.report = client, true, ring.Linked{}
	client.Send(&ring.Joined{Node: m.Node, Guarded: r.guarded})
	if at, in := r.find(m.Node); !in && !m.departing {
		r.ring = slices.Insert(r.ring, at, m)
		r.changedAt(m.Node)
	}
	r.send(m, r.tableOf(m))
	r.test.joined(m)
}

func (r *Registry) checkJoin(client Client, join *ring.Join) error {
	switch m := r.members.Get(client.ID); {
	case m != nil && (m.connected || join.Node != 0 && join.Node != m.Node || join.Address != m.Address):
		return fmt.Errorf("%w: this client is registered already, as node %s at %s", message.ErrInvalid, m.Node, m.Address)
	case m != nil:
		return nil
	case r.members.Len() >= MaxNodes:
		return fmt.Errorf("%w: the ring has its limit of %d nodes", message.ErrLimit, MaxNodes)
	case join.Node > ring.MaxID || join.Address == "" || len(join.Address) > maxAddressBytes:
		return fmt.Errorf("%w: a node needs an ID of 48 bits and an address of at most %d bytes", message.ErrInvalid, maxAddressBytes)
	case r.taken(join.Node):
		return fmt.Errorf("%w: node %s is registered already, to another client", message.ErrInvalid, join.Node)
	case !join.Explicit && hostOf(join.Address) != hostOf(client.Remote):
		return fmt.Errorf("%w: the node advertises %s but connects from %s; set the address to advertise if that is meant",
			message.ErrInvalid, join.Address, hostOf(client.Remote))
	}
	return nil
}

// hostOf returns the host of an address. IPC and all of loopback count as one host.
func hostOf(address string) string {
	const local = "localhost"
	rest, ok := strings.CutPrefix(address, "tcp://")
	if !ok {
		return local
	}
	host := strings.Trim(rest[:max(0, strings.LastIndexByte(rest, ':'))], "[]")
	switch ip, err := netip.ParseAddr(host); {
	case err != nil:
		return host
	case ip.IsLoopback():
		return local
	default:
		return ip.Unmap().WithZone("").String()
	}
}

// find returns where in the ring a node is, or would be.
func (r *Registry) find(id ring.ID) (int, bool) {
	return slices.BinarySearchFunc(r.ring, id, func(m *member, id ring.ID) int { return cmp.Compare(m.Node, id) })
}

func (r *Registry) taken(id ring.ID) bool {
	for _, m := range r.members.All() {
		if m.Node == id {
			return true
		}
	}
	return false
}

// Depart deregisters a node, and reports whether it may. During a traffic test
// the release waits for the packets that are on their way to the node.
func (r *Registry) Depart(client Client, depart *ring.Depart) bool {
	m := r.members.Get(client.ID)
	if m == nil || m.Node != depart.Node {
		err := fmt.Errorf("%w: node %s is not this client, and only a node may deregister itself", message.ErrDenied, depart.Node)
		client.Send(&ring.Released{Refusal: wire.Refuse(err)})
		return false
	}
	m.departing = true
	if !r.test.delaysRelease(m) {
		r.release(m)
	}
	return true
}

func (r *Registry) release(m *member) {
	r.draining.Put(m.Client, m)
	r.remove(m)
	m.client.Send(&ring.Released{})
}

func (r *Registry) remove(m *member) {
	if at, in := r.find(m.Node); in {
		r.ring = slices.Delete(r.ring, at, at+1)
		r.changedAt(m.Node)
	}
}

// Linked takes a node's report on its table.
func (r *Registry) Linked(client Client, linked *ring.Linked) error {
	m := r.members.Get(client.ID)
	if m == nil || linked.Version != m.table.Version {
		return nil
	}
	if len(linked.Failures) > len(m.table.Entries) ||
		slices.ContainsFunc(linked.Failures, func(f ring.Failure) bool { return len(f.Cause) > wire.MaxCauseBytes }) {
		return fmt.Errorf("%w: a report of more failures than the table has entries, or too long", wire.ErrMalformed)
	}
	m.report = *linked
	if len(m.table.Entries) > 0 {
		r.bypassIfDead(r.members.Get(m.table.Entries[0].Client))
	}
	return nil
}

// Query answers a node's question.
func (r *Registry) Query(client Client, query *ring.Query) {
	m := r.members.Get(client.ID)
	if m != nil && query.Client == 0 && r.awaitsReturns() {
		r.env.Cover("ring.barrier-deferred")
		m.barrier = query
		return
	}
	query.Member = m != nil && r.members.Has(query.Client)
	client.Send(query)
}

// awaitsReturns reports whether nodes of an earlier broker may still be on their
// way back. Until they have had a lease, nobody is told that one is gone.
func (r *Registry) awaitsReturns() bool {
	return r.hasReturns && !r.env.Due(r.servedAt.Add(r.terms.Lease))
}

func (r *Registry) answerBarriers() {
	r.hasReturns = false
	for _, m := range r.members.All() {
		if m.barrier != nil {
			m.client.Send(m.barrier)
			m.barrier = nil
		}
	}
}

// Disconnected says that a client has lost its connection.
func (r *Registry) Disconnected(client message.PeerID) {
	r.dropCommands(client)
	if m := r.members.Get(client); m != nil {
		m.connected, m.barrier = false, nil
		r.bypassIfDead(m)
	}
}

// bypassIfDead closes the ring around a node without waiting out its lease, if
// neither the broker nor its predecessor can reach it. A node that has only lost
// the broker keeps its place, and its streams.
func (r *Registry) bypassIfDead(m *member) {
	if m == nil || m.connected {
		return
	}
	at, in := r.find(m.Node)
	if in && slices.ContainsFunc(r.before(at).report.Failures, func(f ring.Failure) bool { return f.Node == m.Node }) {
		r.env.Cover("ring.bypassed")
		r.remove(m)
		r.test.lost(m)
	}
}

// Ended says that a client has left or expired.
func (r *Registry) Ended(client message.PeerID) {
	if m := r.members.Get(client); m != nil {
		r.members.Delete(client)
		r.draining.Delete(client)
		r.remove(m)
		r.test.lost(m)
	}
}

// Recheck has every node ask again about those that send to it, one of which has lost its
// right to relay. A node does that whenever it is sent Joined.
func (r *Registry) Recheck() {
	for _, m := range r.members.All() {
		if m.connected {
			m.client.Send(&ring.Joined{Node: m.Node, Guarded: r.guarded})
		}
	}
}

// Settle must follow every input. It sends the tables, answers and waves that
// have become due.
func (r *Registry) Settle() {
	if r.env.Due(r.rebuildAt) {
		r.rebuild()
	}
	if r.serving && r.hasReturns && !r.awaitsReturns() {
		r.answerBarriers()
	}
	r.advanceCommands()
	r.test.advance()
}
