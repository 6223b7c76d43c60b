package server

import (
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/wire"
)

// Everything but stock sockets shares the native port: clients, other members,
// operators and backups. A connection's first frame says which it is.

var (
	errNoCluster = fmt.Errorf("%w request: this broker is not a member of a cluster", message.ErrInvalid)
	errNoDisk    = fmt.Errorf("%w request: this broker has no data directory", message.ErrInvalid)
)

// newConn handles a connection until its first frame.
type newConn struct {
	server *Server
	conn   *link.Conn
}

func (s *Server) acceptNative(event machine.Event) {
	c := &newConn{server: s}
	c.conn = link.AcceptConn(s.env, &s.config.Live.Terms, event, c)
	if err := s.config.Live.Access.CheckLogin(c.conn.Login); err != nil {
		c.conn.Close(err) // The driver checked the login before a reload.
	}
}

// Frame implements link.Handler. It gives the connection its lasting handler.
func (c *newConn) Frame(kind wire.Kind, fields []byte) error {
	s, conn := c.server, c.conn
	if err := c.check(kind); err != nil {
		return err
	}
	if kind == cluster.KindGreeting {
		return s.member.AcceptMember(conn, fields)
	}
	if kind == gateway.KindRelay && s.Leading() && s.phase < draining {
		return s.door.AcceptRelay(conn, fields)
	}
	if s.member != nil {
		conn.Send(s.member.Members()) // A peer that has come to the wrong member learns where to go.
	}
	switch {
	case kind == wire.KindWatch:
		s.member.AcceptWatch(conn)
		return nil
	case kind == wire.KindOperate:
		return s.member.AcceptOperator(conn, fields)
	case !s.Leading() || kind == gateway.KindRelay:
		return cluster.ErrNotLeader
	case kind == edge.KindTrunk:
		return s.local.AcceptTrunk(conn, s.member.Terms(), fields)
	case kind == wire.KindFetch:
		return s.backups.Accept(conn)
	default:
		return s.acceptClient(conn, kind, fields)
	}
}

// check refuses a first frame that this broker has no part for, or that the peer may not send.
func (c *newConn) check(kind wire.Kind) error {
	s := c.server
	switch kind {
	case cluster.KindGreeting, edge.KindTrunk, gateway.KindRelay, wire.KindOperate, wire.KindWatch:
		if s.member == nil {
			return errNoCluster
		}
	case wire.KindFetch:
		if s.backups == nil {
			return errNoDisk
		}
	default:
		return nil
	}
	if kind == wire.KindWatch {
		return nil
	}
	c.conn.Administers = true
	return s.config.Live.Access.User(c.conn.Identity).CheckAdmin(access.Everything)
}

// Disconnected implements link.Handler.
func (*newConn) Disconnected(error) {}

// client handles a native client's connection. Live messaging has frames of its
// own. For durable calls the client is a gateway like any other, and so also the
// edge.Handler of a session.
type client struct {
	server *Server
	conn   *link.Conn
	live   *broker.Session
	// durable is nil until the first durable frame.
	durable edge.Session
	// offered says that the link will ask for deliveries.
	offered bool
}

func (s *Server) acceptClient(conn *link.Conn, kind wire.Kind, fields []byte) error {
	live, err := s.live.Hello(conn, kind, fields)
	if err != nil {
		return err
	}
	conn.Handler = &client{server: s, conn: conn, live: live}
	if s.member != nil {
		s.member.AddWatcher(conn)
	}
	return nil
}

// Frame implements link.Handler. Each range of kinds has one owner, and kinds that
// have none are ignored, so that later versions may add some.
func (c *client) Frame(kind wire.Kind, fields []byte) error {
	switch {
	case kind < wire.KindAsk || kind == wire.KindIntend:
		return c.live.Frame(kind, fields)
	case kind <= wire.KindReport:
		return c.server.inspect.Frame(c.live, kind, fields)
	case ring.IsKind(kind):
		return c.live.RingFrame(kind, fields)
	case kind >= durable.KindOpen && kind <= durable.LastKind:
		if c.durable == nil {
			peer := edge.Peer{ID: c.live.ID, User: c.live.Identity, Address: c.conn.Remote, Grant: c.live.Grant, Retains: c.live.Features().Retained()}
			c.durable = c.server.local.Open(peer, c, nil)
		}
		return edge.CallQueues(c.durable, kind, fields)
	default:
		return nil
	}
}

// Disconnected implements link.Handler.
func (c *client) Disconnected(error) {
	c.live.Disconnected()
	c.server.inspect.Disconnected(c.live)
	if c.durable != nil {
		c.durable.Close()
	}
	if c.server.member != nil {
		c.server.member.RemoveWatcher(c.conn)
	}
}

// Answer implements edge.Handler.
func (c *client) Answer(frame wire.Frame) {
	if ended, ok := frame.(*edge.Ended); ok {
		c.conn.Close(durable.Err(ended.Reason))
	} else {
		c.conn.Send(frame)
	}
}

// Wake implements edge.Handler.
func (c *client) Wake() {
	if !c.offered {
		c.offered = true
		c.conn.Offer(c)
	}
}

// sharedPayloadBytes is the size from which a payload is not copied for each consumer.
const sharedPayloadBytes = 64 << 10

// Fill implements link.Source.
func (c *client) Fill(_ *link.Link, out *machine.Outgoing) bool {
	delivery := c.durable.NextDelivery()
	c.offered = delivery != nil
	switch {
	case delivery == nil:
	case len(delivery.Record.Payload) < c.server.env.Limit(sharedPayloadBytes):
		out.Buffer = wire.Append(out.Buffer, delivery)
	default:
		payload := delivery.Record.Payload
		delivery.Record.Payload = nil
		head, follows := wire.AppendHead(out.Buffer, delivery, len(payload))
		out.Buffer = head
		out.AppendShared(payload)
		out.Buffer = append(out.Buffer, follows)
	}
	return c.offered
}
