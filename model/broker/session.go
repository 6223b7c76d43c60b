package broker

import (
	"errors"
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Session is what the broker knows of one run of one client. It lasts across
// connections, until the client leaves or is silent for a lease.
type Session struct {
	ID   message.PeerID
	Name string
	// Identity is who the driver proved the client to be.
	Identity string
	Grant    access.Grant

	conn    *conn
	attempt uint64
	// heard is when the last connection fell silent, while there is none.
	heard machine.Time
	// address is where the client listens, in direct mode.
	address string
	// listened says, in routing mode, that it has published in another mode.
	listened bool

	registrations ordered.Map[uint64, *registration]
	subscriptions ordered.Map[uint64, *subscription]
	filters       int
	// audience is the subscriptions that this client has been introduced to.
	audience ordered.Map[flow.FeedKey, *subscription]

	uplink flow.Intake
	// order is the last message taken from the uplink.
	order uint64
	// taken counts the messages that have been routed.
	taken uint64
	// swamping counts the registrations for whose sake credit is withheld.
	swamping  int
	confirmBy machine.Time
}

// Link returns the client's connection, or nil while it has none.
func (s *Session) Link() *link.Link {
	if s.conn == nil {
		return nil
	}
	return s.conn.link
}

// Send sends frame if the client is connected. Nothing is kept for one that is
// not: what it needs to know is worked out afresh when it returns.
func (s *Session) Send(frame wire.Frame) {
	if s.conn != nil {
		s.conn.link.Send(frame)
	}
}

// Session returns a client's session, or nil.
func (b *Broker) Session(id message.PeerID) *Session { return b.sessions.Get(id) }

func (c *conn) hello(kind wire.Kind, fields []byte) error {
	b := c.broker
	hello, err := link.ReadHello(0, kind, fields)
	if err != nil {
		return err
	}
	if err := c.checkID(hello.From); err != nil {
		return err
	}
	s, err := b.admit(hello, c.link.Identity)
	if err != nil {
		return err
	}
	s.conn, s.attempt, s.Name = c, hello.Attempt, hello.Name
	s.uplink, s.confirmBy = flow.Intake{}, machine.Never
	c.session, c.outlet = s, b.hub.Connect(s.ID, c.link)
	c.link.Greet()
	s.Send(&wire.Welcome{Version: wire.Version, Mode: b.config.Mode, Epoch: b.epoch, Terms: b.config.Terms})
	b.reintroduce(s)
	if b.phase == serving {
		b.ready(s)
	}
	b.Log(machine.Debug, "client connected", "client", s.ID.String(), "name", s.Name, "remote", c.link.Remote)
	return nil
}

// admit returns the session that hello starts or resumes, with no connection.
func (b *Broker) admit(hello *wire.Hello, identity string) (*Session, error) {
	s := b.sessions.Get(hello.From)
	switch {
	case s == nil && b.sessions.Len() >= b.config.Clients:
		return nil, fmt.Errorf("%w: the broker has its limit of %d clients", message.ErrLimit, b.config.Clients)
	case s == nil:
		s = &Session{ID: hello.From, Identity: identity, Grant: b.grant(identity, hello.From)}
		b.sessions.Put(s.ID, s)
	case s.Identity != identity:
		return nil, fmt.Errorf("%w: client ID %s belongs to somebody else", message.ErrDenied, s.ID)
	case hello.Attempt <= s.attempt:
		b.Cover("broker.stale-hello")
		return nil, link.ErrSuperseded
	case s.conn != nil:
		b.Cover("broker.superseded")
		b.disconnect(s.conn, link.ErrSuperseded)
	}
	return s, nil
}

// disconnect closes a connection. Its session's lease keeps running.
func (b *Broker) disconnect(c *conn, cause error) {
	level := machine.Debug
	for _, kind := range []error{wire.ErrMalformed, message.ErrVersion, message.ErrLimit, message.ErrDenied} {
		if errors.Is(cause, kind) {
			level = machine.Warn
		}
	}
	b.Log(level, "connection closed", "remote", c.link.Remote, "cause", cause.Error())
	c.link.Close(cause)
	b.conns.Delete(c.link.ID)
	if c.visitor != nil {
		c.visitor.Left(cause)
	}
	s := c.session
	if s == nil {
		return
	}
	c.outlet.Disconnect()
	s.conn, s.heard = nil, c.link.Heard
	b.WakeAt(s.heard.Add(b.config.Terms.Lease))
	if b.config.Mode == message.Routing {
		b.reintroduce(s)
	}
	for _, service := range b.services {
		service.Disconnected(s)
	}
}

func (b *Broker) sweepSession(s *Session) {
	switch {
	case s.conn != nil:
		if b.Due(s.confirmBy) {
			b.report(s)
		}
	case b.Due(s.heard.Add(b.config.Terms.Lease)):
		b.Cover("broker.expired")
		b.Log(machine.Info, "client expired", "client", s.ID.String(), "name", s.Name)
		b.clear(s, nil)
		b.endSession(s)
	}
}

func (c *conn) leave(leave *wire.Leave) error {
	b, s := c.broker, c.session
	b.clear(s, leave)
	s.Send(&wire.Reply{})
	b.disconnect(c, link.ErrLeft)
	b.endSession(s)
	return nil
}

// clear removes all that a client has registered, and tells its peers. With no
// leave, the client has expired.
func (b *Broker) clear(s *Session, leave *wire.Leave) {
	expired := leave == nil
	if expired {
		leave = &wire.Leave{}
	}
	for _, sub := range s.subscriptions.All() {
		b.removeSubscription(sub, expired && b.keepsFeeds(s))
	}
	for _, r := range s.registrations.All() {
		b.removeRegistration(r)
	}
	for key, sub := range s.audience.All() {
		s.audience.Delete(key)
		sub.publishers.Delete(s.ID)
		sub.session.Send(&wire.Dismiss{Subscription: key.Subscription, Publisher: s.ID, Clean: leave.Clean, Resent: leave.Resent})
	}
}

func (b *Broker) endSession(s *Session) {
	b.sessions.Delete(s.ID)
	for _, service := range b.services {
		service.Ended(s)
	}
}
