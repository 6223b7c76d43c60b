package broker

import (
	"iter"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// What the service that answers operators may read of the registry.

// Services returns the broker's services.
func (b *Broker) Services() []Service { return b.services }

// Sessions visits every session.
func (b *Broker) Sessions() iter.Seq2[message.PeerID, *Session] { return b.sessions.All() }

// Listens returns where the client accepts subscribers, if it does.
func (s *Session) Listens() string { return s.address }

// Topics returns how many registrations the client has.
func (s *Session) Topics() int { return s.registrations.Len() }

// Taken returns how many of the client's messages the broker has routed.
func (s *Session) Taken() uint64 { return s.taken }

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
