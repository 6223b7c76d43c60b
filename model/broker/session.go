package broker

import (
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Session is what the broker knows of one incarnation of one client. It lasts
// across connections, until the client leaves or is silent for a lease.
type Session struct {
	ID   message.PeerID
	Name string
	// Identity is who the driver proved the client to be.
	Identity string
	Grant    access.Grant

	// login and features are those of the client's latest connection.
	login    access.Login
	features wire.Features

	broker *Broker
	env    *machine.Env

	// conn and outlet are nil while the client has no connection, and heard is
	// then when the last one fell silent.
	conn    *link.Conn
	outlet  *flow.Outlet
	heard   machine.Time
	attempt uint64
	// address is where the client listens, outside routing mode.
	address string
	// listened says, in routing mode, that the client has published in another mode.
	listened bool

	registrations ordered.Map[uint64, *registration]
	shortcut      ordered.Shortcut[registration]
	subscriptions ordered.Map[uint64, *subscription]
	filters       int
	// revoked is why new rules ended some streams during this connection. Their batches
	// may still be on the way.
	revoked ordered.Map[uint64, error]
	// intent is that of the latest connection.
	intent intent
	// audience is the subscriptions that this client has been introduced to.
	audience ordered.Map[flow.FeedKey, *subscription]

	// uplink is nil until the client has been sent Ready.
	uplink flow.Intakes
	// order is the last message taken from the uplink, and observed the last that any of
	// the client's sessions took.
	order, observed orders
	// overruns counts, by urgency, the registrations for whose sake credit is withheld.
	overruns  [message.MaxUrgency + 1]int
	confirmBy machine.Time

	// reported is the client's own counts, and routed the broker's count of its messages.
	reported wire.Tally
	routed   uint64
}

// echoedFeatures is those that a Welcome repeats.
const echoedFeatures = wire.KnowsRealTime | wire.KnowsRetained | wire.KnowsManyTopics

// Hello takes a connection's first frame, and returns the session that it starts
// or resumes. The connection's handler must then pass on its frames and its end.
func (b *Broker) Hello(conn *link.Conn, kind wire.Kind, fields []byte) (*Session, error) {
	hello, err := link.ReadHello(0, kind, fields)
	if err != nil {
		return nil, err
	}
	if isKeyed(hello.From) {
		if err := conn.VerifyID(hello.From); err != nil {
			return nil, err
		}
	}
	s, err := b.admit(hello, conn.Identity)
	if err != nil {
		return nil, err
	}
	s.conn, s.outlet, s.attempt, s.Name = conn, b.hub.Connect(s.ID, conn.Link), hello.Attempt, hello.Name
	s.uplink, s.confirmBy = nil, machine.Never
	s.login, s.features, s.revoked = conn.Login, hello.Features, ordered.Map[uint64, error]{}
	s.dropIntent()
	b.addUsage(s.Identity, usage{connected: 1})
	conn.Name = s.Name
	conn.Greet()
	s.Send(&wire.Welcome{Version: wire.Version, Mode: b.config.Mode, Epoch: b.epoch, Terms: b.config.Terms, Features: hello.Features & echoedFeatures})
	b.reintroduce(s)
	if b.phase == serving {
		s.openUplink()
	}
	b.Log(machine.Debug, "client connected", "client", s.ID.String(), "name", s.Name, "remote", conn.Remote)
	return s, nil
}

// admit returns the session that hello starts or resumes, with no connection.
func (b *Broker) admit(hello *wire.Hello, identity string) (*Session, error) {
	s := b.sessions.Get(hello.From)
	if err := b.checkRoom(s, identity); err != nil {
		return nil, err
	}
	switch {
	case s == nil:
		s = &Session{ID: hello.From, Identity: identity, Grant: b.grant(identity, hello.From), broker: b}
		s.env = b.NewPart(s)
		if last := b.expired.Get(s.ID); hello.Attempt > last.attempt {
			s.observed = last.order
		}
		b.sessions.Put(s.ID, s)
		b.addUsage(identity, usage{sessions: 1})
	case s.Identity != identity:
		return nil, fmt.Errorf("%w: client ID %s belongs to somebody else", message.ErrDenied, s.ID)
	case hello.Attempt <= s.attempt:
		b.Cover("broker.stale-hello")
		return nil, link.ErrSuperseded
	case s.conn != nil:
		b.Cover("broker.superseded")
		s.conn.Close(link.ErrSuperseded)
	}
	return s, nil
}

// Frame takes one of live messaging's frames. An error is the client's breach
// of the protocol.
func (s *Session) Frame(kind wire.Kind, fields []byte) error {
	switch kind {
	case wire.KindBatch:
		return s.batch(fields)
	case wire.KindBundle:
		return s.bundle(fields)
	case wire.KindIntend:
		return wire.Handle(fields, s.intend)
	case wire.KindSync:
		return wire.Handle(fields, s.sync)
	case wire.KindInbox:
		return wire.Apply(fields, s.inbox)
	case wire.KindMoreValues:
		return wire.Apply(fields, s.moreValues)
	case wire.KindCredit:
		return wire.Handle(fields, s.outlet.Credit)
	case wire.KindAttach:
		return wire.Handle(fields, s.attach)
	case wire.KindDetach:
		return wire.Handle(fields, s.detach)
	case wire.KindRegister:
		return wire.Handle(fields, s.register)
	case wire.KindUnregister:
		return wire.Handle(fields, s.unregister)
	case wire.KindSubscribe:
		return wire.Handle(fields, s.subscribe)
	case wire.KindUnsubscribe:
		return wire.Handle(fields, s.unsubscribe)
	case wire.KindLookup:
		return wire.Handle(fields, s.lookup)
	case wire.KindRemind:
		return wire.Apply(fields, s.remind)
	case wire.KindLeave:
		return wire.Apply(fields, s.leave)
	default:
		return nil
	}
}

// Disconnected follows the end of the client's connection. Its lease keeps running.
func (s *Session) Disconnected() {
	b := s.broker
	b.addUsage(s.Identity, usage{connected: -1})
	s.outlet.Disconnect()
	s.conn, s.outlet, s.heard = nil, nil, s.conn.Heard
	if b.phase == stopped {
		return
	}
	s.env.WakeAt(s.heard.Add(b.config.Terms.Lease))
	if b.config.Mode == message.Routing {
		b.reintroduce(s)
		s.introduceByIntent()
	}
	b.ring.Disconnected(s.ID)
	b.ring.Settle()
}

// Tick implements machine.Part.
func (s *Session) Tick() {
	b := s.broker
	switch {
	case s.conn != nil:
		if s.env.Due(s.confirmBy) {
			s.report()
		}
	case s.env.Due(s.heard.Add(b.config.Terms.Lease)):
		b.Cover("broker.expired")
		b.Log(machine.Info, "client expired", "client", s.ID.String(), "name", s.Name)
		s.rememberUplink()
		s.clear(nil)
		s.end()
		if b.Watcher != nil {
			b.Watcher.ClientExpired(s.ID, s.Identity)
		}
	}
}

func (s *Session) leave(leave *wire.Leave) {
	s.clear(leave)
	s.Send(&wire.Reply{})
	s.conn.Close(link.ErrLeft)
	s.end()
}

// clear removes all that the client has registered, and tells its peers. With no
// leave, the client has expired.
func (s *Session) clear(leave *wire.Leave) {
	b, expired := s.broker, leave == nil
	if expired {
		leave = &wire.Leave{}
	}
	s.dropIntent()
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

func (s *Session) end() {
	b := s.broker
	s.env.Retire()
	b.sessions.Delete(s.ID)
	b.addUsage(s.Identity, usage{sessions: -1})
	b.departed.Add(s.Tally())
	b.ring.Ended(s.ID)
	b.ring.Settle()
	// A queued batch can keep its registration in memory, and with that the session.
	s.registrations, s.shortcut = ordered.Map[uint64, *registration]{}, ordered.Shortcut[registration]{}
}

// Conn returns the client's connection, or nil while it has none.
func (s *Session) Conn() *link.Conn { return s.conn }

// Send sends frame if the client is connected. Nothing is kept for a client that
// is not: what it needs to know is worked out afresh when it returns.
func (s *Session) Send(frame wire.Frame) {
	if s.conn != nil {
		s.conn.Send(frame)
	}
}

// Features returns what the client knows.
func (s *Session) Features() wire.Features { return s.features }

// Listens returns where the client accepts subscribers, if it does.
func (s *Session) Listens() string { return s.address }

// Topics returns how many registrations the client has.
func (s *Session) Topics() int { return s.registrations.Len() }

// Serves reports whether the client has been introduced to a subscription.
func (s *Session) Serves(key flow.FeedKey) bool { return s.audience.Has(key) }

// Subscriptions returns the client's subscriptions.
func (s *Session) Subscriptions() []*wire.Spec {
	specs := make([]*wire.Spec, s.subscriptions.Len())
	for i := range specs {
		specs[i] = &s.subscriptions.At(i).spec
	}
	return specs
}

// Tally returns the client's counts. It goes by the broker's own count where
// there is one, which also holds for a client that dies or never reports.
func (s *Session) Tally() wire.Tally {
	tally := s.reported
	if s.broker.config.Mode == message.Routing {
		tally.Published = s.routed
	}
	return tally
}
