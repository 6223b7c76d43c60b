package broker

import (
	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// This file is what the status may read of a session.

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

// AddTally takes the counts that the client has reported since its last report.
func (s *Session) AddTally(more wire.Tally) { s.reported.Add(more) }

// Tally returns the client's counts. It goes by the broker's own count where
// there is one, which also holds for a client that dies or never reports.
func (s *Session) Tally() wire.Tally {
	tally := s.reported
	if s.broker.config.Mode == message.Routing {
		tally.Published = s.routed
	}
	return tally
}
