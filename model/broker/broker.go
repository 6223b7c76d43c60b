// Package broker is the broker's state machine: the registry of who publishes
// and subscribes to what, and a hub for the messages that pass through it.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package broker

import (
	"errors"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring/registry"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// The tokens of the broker's Notify effects.
const (
	// TokenReady says that the grace is over.
	TokenReady uint64 = iota + 1
	// TokenStopped says that Shutdown has closed every connection.
	TokenStopped
)

type phase uint8

const (
	unstarted phase = iota
	inGrace
	serving
	draining
	stopped
)

// Broker implements machine.Machine.
type Broker struct {
	*machine.Env

	config Config
	epoch  uint64
	phase  phase
	// phaseEnds is the end of the grace, or of the draining.
	phaseEnds machine.Time

	// elector is nil on a single broker, which is never on standby.
	elector Elector
	standby bool

	hub      *flow.Hub
	conns    ordered.Map[machine.ConnID, *conn]
	sessions ordered.Map[message.PeerID, *Session]
	// held is the registrations whose publishers have been told to wait.
	held ordered.Map[flow.StreamKey, *registration]

	ring          *registry.Registry
	services      []Service
	gateways      []Gateway
	taps          *topic.Trie[Observer]
	tapGeneration uint64
	checked       ordered.Map[string, struct{}]
	foundTaps     []Observer
}

// New returns a broker, or an error that names the setting at fault.
func New(config Config) (*Broker, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	config.Terms.Secured = config.Terms.Secured || config.Access != nil
	b := &Broker{Env: machine.NewEnv(config.Seed), config: config, tapGeneration: 1}
	b.Resolution, b.epoch = config.Terms.Resolution(), b.Random()
	b.hub = flow.NewHub(b.Env, &b.config.Terms, flow.Limits{MembersPerFilter: config.MembersPerFilter, Marks: config.Marks})
	b.taps = topic.NewTrie[Observer](config.Terms.Names())
	b.addOverlay()
	return b, nil
}

// Config returns the broker's settings.
func (b *Broker) Config() Config { return b.config }

// Hub returns the broker's hub, for services and for invariant checks.
func (b *Broker) Hub() *flow.Hub { return b.hub }

// Handle implements machine.Machine.
func (b *Broker) Handle(now machine.Time, event machine.Event) {
	if b.Now = now; b.elector != nil {
		b.elector.Before()
	}
	c := b.conns.Get(event.Conn)
	switch {
	case event.Kind == machine.Tick:
		b.sweep()
	case c == nil && b.offerEvent(event):
	case event.Kind == machine.Accepted:
		b.accept(event)
	case c == nil:
	case event.Kind == machine.Received:
		if err := c.link.Receive(event.Data, c.handle); err != nil {
			b.disconnect(c, err)
		}
	case event.Kind == machine.Closed:
		b.disconnect(c, errors.New(event.Cause))
	}
	if b.elector != nil {
		b.elector.After()
	}
	b.settle()
}

// PollSend implements machine.Machine.
func (b *Broker) PollSend(now machine.Time, id machine.ConnID, out *machine.Outgoing) {
	b.Now = now
	out.Reset()
	if c := b.conns.Get(id); c != nil {
		c.link.Poll(out)
	} else {
		for _, service := range b.services {
			service.PollSend(id, out)
		}
	}
	b.settle()
}

// settle follows every input with whatever it has made possible.
func (b *Broker) settle() {
	if b.hub.TakeRelief() {
		b.Relieve()
	}
	if b.phase == draining && (b.Due(b.phaseEnds) || b.drained()) && (b.elector == nil || b.elector.Resign()) {
		b.stop()
	}
}

func (b *Broker) sweep() {
	b.ClearAlarm()
	if b.phase == unstarted {
		b.phase, b.phaseEnds = inGrace, b.Now.Add(b.config.Grace)
	}
	if b.phase == inGrace && !b.standby && b.Due(b.phaseEnds) {
		b.endGrace()
	}
	for _, c := range b.conns.All() {
		if err := c.link.Sweep(); err != nil {
			b.disconnect(c, err)
		}
	}
	for _, s := range b.sessions.All() {
		b.sweepSession(s)
	}
	b.hub.Sweep()
	for _, service := range b.services {
		service.Sweep()
	}
}

// endGrace starts service. A broker cannot tell its first start from a
// restart, so it always gives clients of an earlier run time to come back
// before it lets anybody rely on what the registry lacks.
func (b *Broker) endGrace() {
	b.phase = serving
	for _, s := range b.sessions.All() {
		if s.conn != nil {
			b.ready(s)
		}
	}
	b.Notify(TokenReady)
}

// Shutdown stops taking messages, gives subscribers the reach time to confirm
// those already taken, and then closes every connection.
func (b *Broker) Shutdown(now machine.Time) {
	b.Now = now
	if b.phase < draining {
		b.phase, b.phaseEnds = draining, now.Add(b.config.Terms.Reach)
		b.hub.BeginClosing()
		b.settle()
	}
}

func (b *Broker) drained() bool {
	for _, feed := range b.hub.Feeds() {
		if feed.Attached() && !feed.ConfirmedThrough(^uint64(0)) {
			return false
		}
	}
	return !slices.ContainsFunc(b.gateways, func(g Gateway) bool { return !g.Drained() })
}

var errShutdown = errors.New("the broker is shutting down")

func (b *Broker) stop() {
	b.phase = stopped
	for _, c := range b.conns.All() {
		if s := c.session; s != nil && s.uplink.Unconfirmed() {
			s.uplink.Report(c.link, 0, false)
		}
		c.link.Close(errShutdown)
	}
	b.conns, b.sessions = ordered.Map[machine.ConnID, *conn]{}, ordered.Map[message.PeerID, *Session]{}
	b.held = ordered.Map[flow.StreamKey, *registration]{}
	for _, gateway := range b.gateways {
		gateway.Stop()
	}
	b.Notify(TokenStopped)
}

// conn is a native connection. Its first frame gives it a session or a visitor.
type conn struct {
	broker  *Broker
	link    *link.Link
	session *Session
	visitor Visitor
	outlet  *flow.Outlet
	ready   bool
}

func (b *Broker) accept(event machine.Event) {
	c := &conn{broker: b, link: link.Accept(b.Env, &b.config.Terms, event)}
	if b.phase >= draining {
		c.link.Close(errShutdown)
		return
	}
	b.conns.Put(event.Conn, c)
}

func (c *conn) handle(kind wire.Kind, fields []byte) error {
	if c.visitor != nil {
		return c.visitor.Frame(kind, fields)
	}
	if c.session == nil {
		return c.first(kind, fields)
	}
	switch kind {
	case wire.KindBatch:
		return c.run(fields)
	case wire.KindSync:
		return wire.Handle(fields, c.sync)
	case wire.KindCredit:
		return wire.Handle(fields, c.outlet.Credit)
	case wire.KindAttach:
		return wire.Handle(fields, c.outlet.Attach)
	case wire.KindDetach:
		return wire.Handle(fields, c.detach)
	case wire.KindRegister:
		return wire.Handle(fields, c.register)
	case wire.KindUnregister:
		return wire.Handle(fields, c.unregister)
	case wire.KindSubscribe:
		return wire.Handle(fields, c.subscribe)
	case wire.KindUnsubscribe:
		return wire.Handle(fields, c.unsubscribe)
	case wire.KindLookup:
		return wire.Handle(fields, c.lookup)
	case wire.KindLeave:
		return wire.Handle(fields, c.leave)
	default:
		return c.broker.offerFrame(c.session, kind, fields)
	}
}
