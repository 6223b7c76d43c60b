// Package broker is live messaging at the broker: the registry of who publishes
// and subscribes to what, and a hub for the messages that pass through.
//
// A Broker holds nothing that clients cannot state again, so it is never reset.
// The server makes a new one for each incarnation and each term of leadership.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package broker

import (
	"iter"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/meter"
	"example.com/tandem/model/ring/registry"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// A broker's phases follow one another in this order. Any may be skipped.
type phase uint8

const (
	// idle takes no clients. A follower's broker stays so.
	idle phase = iota
	// inGrace takes registrations, and gives no credit.
	inGrace
	serving
	// draining takes no more messages, and delivers those that it has.
	draining
	stopped
)

// Broker is one epoch of live messaging.
type Broker struct {
	*machine.Env
	// Traffic counts what is published, in every mode and protocol.
	Traffic meter.Traffic

	config    Config
	epoch     uint64
	phase     phase
	graceEnds machine.Time
	// graceExtended keeps the grace going beyond graceEnds.
	graceExtended bool

	hub      *flow.Hub
	ring     *registry.Registry
	sessions ordered.Map[message.PeerID, *Session]
	// users is what each user's sessions hold, and mostClients the highest limit under
	// which any was admitted. A reload that lowers a limit ends no session.
	users       map[string]usage
	mostClients int
	// sockets counts each user's stock sockets.
	sockets map[string]int
	// departed is the counts of the clients whose sessions have ended.
	departed wire.Tally
	// expired is how far the uplinks of the latest clients to expire had come.
	expired ordered.Recent[message.PeerID, uplinkEnd]

	// held is the registrations whose publishers have been sent a Hold.
	held ordered.Map[flow.StreamKey, *registration]
	// intending is the sessions that have an intent.
	intending ordered.Map[message.PeerID, *Session]
	relayed   relayedBundle

	observers *topic.Trie[Observer]
	// observerGeneration rises when observers changes, which outdates what
	// inlets remember of it.
	observerGeneration uint64
	foundObservers     []Observer
	// observations is the observers' filters that demandWatcher, if there is one, hears of.
	observations  ordered.Map[observation, struct{}]
	demandWatcher DemandWatcher
	// checked is the topics that have a schema.
	checked ordered.Map[string, struct{}]

	retained retainedValues
	// Watcher, unless it is nil, hears of each client that expires.
	Watcher ExpiryWatcher
}

// ExpiryWatcher is whatever publishes wills.
type ExpiryWatcher interface {
	ClientExpired(id message.PeerID, identity string)
}

// New returns an idle broker, for settings that have passed their Check.
func New(env *machine.Env, config Config) *Broker {
	b := &Broker{config: config, phase: idle, epoch: env.Random(), observerGeneration: 1, users: map[string]usage{}}
	b.Env, b.expired.Limit = env.NewPart(b), config.Clients
	terms := &b.config.Terms
	b.hub = flow.NewHub(b.Env, terms, flow.Limits{MembersPerFilter: config.MembersPerFilter, Marks: config.Marks, Relays: true})
	b.hub.Owner = b
	b.ring = registry.New(b.Env, terms, b.epoch, terms.Secured)
	b.observers = topic.NewTrie[Observer](terms.Names())
	return b
}

// Config returns the broker's settings, which must not be changed.
func (b *Broker) Config() *Config { return &b.config }

// Hub returns the broker's hub.
func (b *Broker) Hub() *flow.Hub { return b.hub }

// Sessions visits every session.
func (b *Broker) Sessions() iter.Seq2[message.PeerID, *Session] { return b.sessions.All() }

// Session returns a client's session, or nil.
func (b *Broker) Session(id message.PeerID) *Session { return b.sessions.Get(id) }

// Serving reports whether the grace is over and no shutdown has begun.
func (b *Broker) Serving() bool { return b.phase == serving }

// HasMetClients reports whether an earlier broker's clients have had a lease in which to come back.
func (b *Broker) HasMetClients() bool {
	return b.Serving() && b.Now >= b.graceEnds.Add(b.config.Terms.Lease)
}

// Start begins the grace. A broker cannot tell its first start from a restart,
// so it always gives an earlier broker's clients time to come back before it
// lets anybody rely on what the registry lacks.
func (b *Broker) Start() {
	b.phase, b.graceEnds = inGrace, b.Now.Add(b.config.Grace)
	b.retained.awaitedUntil = b.graceEnds.Add(b.config.Terms.Reach)
	b.Tick()
}

// ExtendGrace says whether the queues are still being read. Until they have been, the broker does
// not know which topics have schemas or bindings, so it must take no message.
func (b *Broker) ExtendGrace(extended bool) {
	b.graceExtended = extended
	if b.phase == inGrace && !extended && b.Now >= b.graceEnds {
		b.Tick()
	}
}

// Tick implements machine.Part.
func (b *Broker) Tick() {
	if b.phase == inGrace && b.Due(b.graceEnds) && !b.graceExtended {
		b.endGrace()
	}
	b.tickValues()
	b.ring.Settle()
}

func (b *Broker) endGrace() {
	b.phase = serving
	b.Relieve()
	for _, s := range b.sessions.All() {
		if s.conn != nil {
			s.openUplink()
		}
	}
	b.ring.Serve()
}

// Drain stops taking messages. Those already taken go on to their subscribers.
func (b *Broker) Drain() {
	b.phase = draining
	b.hub.BeginClosing()
}

// Drained reports whether every connected subscriber has confirmed all that the
// broker holds for it.
func (b *Broker) Drained() bool {
	for _, feed := range b.hub.Feeds() {
		if feed.Attached() && !feed.ConfirmedThrough(^uint64(0)) {
			return false
		}
	}
	return true
}

// ConfirmUplinks tells each publisher how much the broker has taken. It precedes
// an orderly Stop, so that nothing which was delivered is sent to the next broker.
func (b *Broker) ConfirmUplinks() {
	for _, s := range b.sessions.All() {
		if s.conn != nil && s.uplink.Unconfirmed() {
			for i := range s.uplink {
				s.uplink[i].Report(s.conn.Link, 0, false, 0)
			}
		}
	}
}

// Stop closes every client's connection. No session ends, so no client is told
// that a peer has left: they will all meet again at the next broker.
func (b *Broker) Stop(cause error) {
	b.phase = stopped
	for _, s := range b.sessions.All() {
		if s.conn != nil {
			s.conn.Close(cause)
		}
	}
	b.Retire()
}

// Tally returns the counts of all the clients that the broker has had, and what
// its own hub has dropped.
func (b *Broker) Tally() wire.Tally {
	total := b.departed
	for _, s := range b.sessions.All() {
		total.Add(s.Tally())
	}
	total.Dropped += b.hub.Dropped()
	return total
}
