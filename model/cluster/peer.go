package cluster

import (
	"bytes"
	"errors"
	"fmt"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/piece"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

var (
	errStopping   = errors.New("the member is shutting down")
	errNotStarted = errors.New("the member has not read its disk")
	errChanged    = errors.New("the membership has changed")
)

// peerLink is a link to another member. Each member dials all the others, so a pair has
// two links, and either may carry any frame.
type peerLink struct {
	service *Service
	conn    *link.Conn
	// dialer is nil if the peer dialled.
	dialer *dialer
	// peer is nil until the other member's Greeting has come.
	peer *Greeting
	// early says that the Greeting came while there was no node to check its roster.
	early bool

	outbox      ordered.Ring[outgoing]
	outboxBytes int
	offered     bool
	joiner      piece.Joiner
}

// dialer keeps a link open to a member's address.
type dialer struct {
	name, address string
	link          *peerLink
	dialAt        machine.Time
	// cause is why the last link ended, until another is greeted.
	cause string
	// greetedID and greetedFormat are from the last greeting under the member's name, on any link.
	greetedID, greetedFormat uint64
}

// adopt makes the links and the dialers agree with a record.
func (s *Service) adopt(r *record) {
	if r.id != s.self.ID {
		s.closeLinks(errChanged)
	}
	for _, c := range s.links.All() {
		// A member that has been removed, at either end, learns that from the next
		// greeting.
		removed := c.peer != nil && s.self.Roster.has(c.peer.ID) && !r.roster.has(c.peer.ID)
		// A blank member takes its origin from the greeting of whoever sends it a snapshot.
		outdated := r.origin != s.self.Origin && (c.peer == nil || c.peer.Origin != r.origin)
		if c.early || removed || outdated {
			c.conn.Close(errChanged)
		}
	}
	known := r.roster
	if r.blank() {
		known = Roster{Members: s.config.Members}
	}
	s.self = Greeting{Version: Version, Name: r.name, ID: r.id, Origin: r.origin, Roster: r.roster}
	if !s.config.OnlyFormat1 {
		s.self.Format, s.self.Pieces = ledger.Format, true
	}
	if m := known.named(r.name); m != nil {
		s.self.Address = m.Address
	}
	for name, d := range s.dialers.All() {
		if m := known.named(name); m == nil || m.Address != d.address {
			s.dialers.Delete(name)
			if d.link != nil {
				d.link.conn.Close(errChanged)
			}
		}
	}
	s.addresses = nil
	for _, m := range known.Members {
		s.addresses = append(s.addresses, m.Address)
		if m.Name != r.name && !s.dialers.Has(m.Name) {
			s.dialers.Put(m.Name, &dialer{name: m.Name, address: m.Address})
		}
	}
	s.WakeAt(s.Now)
}

func (s *Service) redial() {
	for _, d := range s.dialers.All() {
		if d.link == nil && !s.stopped && s.Due(d.dialAt) {
			c := &peerLink{service: s, dialer: d}
			d.link, c.conn = c, link.DialConn(s.Env, &s.terms, d.address, c)
			s.links.Put(c.conn.ID, c)
			c.conn.Send(&s.self)
		}
	}
}

// AcceptMember takes a connection whose first frame was Greeting.
func (s *Service) AcceptMember(conn *link.Conn, fields []byte) error {
	if s.self.ID == 0 {
		return errNotStarted
	}
	c := &peerLink{service: s, conn: conn}
	conn.Handler = c
	conn.SetTerms(&s.terms)
	s.links.Put(conn.ID, c)
	return wire.Handle(fields, func(peer *Greeting) error {
		// A member that is refused may learn why from the greeting. One that is too old would
		// only take it for a welcome, and log a new link each time that it dialled.
		if peer.knownFormat() >= s.queues.Format() {
			conn.Send(&s.self)
		}
		return c.greeted(peer)
	})
}

func (s *Service) closeLinks(cause error) {
	for _, c := range s.links.All() {
		c.conn.Close(cause)
	}
}

// route returns the link to a member: the one that this member dialled, or else the newest.
func (s *Service) route(id uint64) (found *peerLink) {
	for i := range s.links.Len() {
		switch c := s.links.At(i); {
		case c.peer == nil || c.peer.ID != id:
		case c.dialer != nil:
			return c
		case found == nil || c.conn.ID > found.conn.ID:
			found = c
		}
	}
	return found
}

// Disconnected implements link.Handler.
func (c *peerLink) Disconnected(cause error) {
	s := c.service
	s.links.Delete(c.conn.ID)
	if d := c.dialer; d != nil {
		if d.cause != cause.Error() && !s.stopped && !errors.Is(cause, errChanged) {
			s.Log(machine.Warn, "no link to a member; dialling goes on", "member", d.name, "address", d.address, "cause", cause.Error())
		}
		d.link, d.cause, d.dialAt = nil, cause.Error(), s.Now.Add(2*s.beat())
		s.WakeAt(d.dialAt)
	}
}

// Frame implements link.Handler.
func (c *peerLink) Frame(kind wire.Kind, fields []byte) error {
	switch {
	case c.peer == nil && kind == KindGreeting:
		return wire.Handle(fields, c.greeted)
	case c.peer == nil:
		return fmt.Errorf("%w: a member's first frame must be Greeting, not %s", wire.ErrMalformed, kind)
	case kind == piece.Kind:
		return c.piece(fields)
	case kind == KindRaft:
		fields = bytes.Clone(fields) // The log keeps the entries.
	}
	return c.ownedFrame(kind, fields)
}

// ownedFrame takes a frame after the greeting. It keeps the fields of a Raft frame.
func (c *peerLink) ownedFrame(kind wire.Kind, fields []byte) error {
	switch kind {
	case KindRaft:
		return wire.Handle(fields, c.raft)
	case KindPage:
		return wire.Handle(fields, c.page)
	case KindStored:
		return wire.Handle(fields, c.stored)
	default:
		return nil
	}
}

func (c *peerLink) greeted(peer *Greeting) error {
	s, n := c.service, c.service.node
	ours, theirs := s.self.Origin, peer.Origin
	switch {
	case peer.Version != Version:
		return fmt.Errorf("%w: one member speaks version %d, and the other %d", message.ErrVersion, peer.Version, Version)
	case peer.ID == 0 || peer.ID == s.self.ID && ours == theirs || c.dialer != nil && peer.Name != c.dialer.name:
		return fmt.Errorf("%w: the broker at this address is member %q", message.ErrInvalid, peer.Name)
	case n != nil && ours.Founders == theirs.Founders && ours.Seed == 0 && theirs.Seed != 0 && s.queues.Empty():
		s.Cover("cluster.yielded")
		s.rejoin(theirs, "member "+peer.Name+" brought data to the founding, and this one has none")
		return errChanged
	case ours != theirs && ours != Origin{} && theirs != Origin{}:
		return fmt.Errorf("%w: members %s and %s belong to different clusters", message.ErrInvalid, s.self.Name, peer.Name)
	case n != nil && !n.blank() && peer.Roster.Index > n.roster.Index && !peer.Roster.has(n.id):
		s.Cover("cluster.dropped")
		s.rejoin(ours, "it has been removed")
		return errChanged
	}
	if err := s.checkFormat(peer); err != nil {
		s.Cover("cluster.too-old")
		return err
	}
	c.peer, c.early = peer, n == nil
	c.conn.Greet()
	if d := c.dialer; d != nil && d.cause != "" {
		s.Log(machine.Info, "linked to a member", "member", d.name)
		d.cause = ""
	}
	return nil
}

func (c *peerLink) raft(frame *Raft) error {
	switch pb.MessageType(frame.Type) {
	case pb.MsgApp, pb.MsgAppResp, pb.MsgHeartbeat, pb.MsgHeartbeatResp, pb.MsgTimeoutNow,
		pb.MsgPreVote, pb.MsgPreVoteResp, pb.MsgVote, pb.MsgVoteResp:
	default:
		return fmt.Errorf("%w: a Raft message of type %d", wire.ErrMalformed, frame.Type)
	}
	if n := c.service.node; n != nil && !n.installing && frame.Term != 0 {
		n.receive(frame.message(c.peer.ID, n.id))
		n.noteRoom(c.peer.ID, frame)
	}
	return nil
}
