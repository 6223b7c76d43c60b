package edge

import (
	"example.com/tandem/model/broker"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// Counts is what became of the messages that sessions published or subscribed to.
type Counts struct {
	wire.Tally
	// Refused counts the messages that were not permitted, or were too large.
	Refused uint64
}

// Add adds more to c.
func (c *Counts) Add(more Counts) {
	c.Tally.Add(more.Tally)
	c.Refused += more.Refused
}

// Totals returns the counts of every session that the edge has had.
func (e *Local) Totals() Counts {
	totals := e.departed
	for s := range e.sessions.All() {
		totals.Add(s.counts())
	}
	return totals
}

func (s *localSession) counts() Counts {
	state := s.outboxState()
	return Counts{wire.Tally{Published: s.published, Delivered: state.delivered, Dropped: state.dropped}, s.refused}
}

// outboxState takes a carried session's two outboxes, here and at its follower, as one.
func (s *localSession) outboxState() (state outboxState) {
	if s.outbox != nil {
		state = s.outbox.state
	}
	state.delivered += s.taken
	if far := s.atFollower; far != nil {
		state.queuedBytes, state.dropped = state.queuedBytes+far.QueuedBytes, state.dropped+far.Dropped
		state.delivered, state.stalled = far.Delivered, far.Stalled
	}
	return state
}

// Description is a session as the status shows it.
type Description struct {
	Peer status.Peer
	// Subscription stands for all of Filters. It is not set if there are none.
	Subscription status.Subscription
	Filters      []topic.Filter
}

// Describe describes the stock sockets and the gateways' clients of every member. Native clients are
// described by their sessions with the live broker.
func (e *Local) Describe() (all []Description) {
	for s := range e.sessions.All() {
		if s.peer.Port != machine.Native {
			all = append(all, s.describe())
		}
	}
	return all
}

func (s *localSession) describe() (d Description) {
	state := s.outboxState()
	d.Peer = status.Peer{
		ID: s.peer.ID, Kind: s.peer.Port.String(), Name: status.Text(s.peer.Name), User: status.Text(s.peer.User), Address: s.peer.Address, State: status.OK,
		Topics: s.streams.Len(), Published: s.published, Delivered: state.delivered, Refused: s.refused,
	}
	if s.edge.held.Has(s) && (s.outbox == nil || s.gateway) {
		d.Peer.State = status.Held
	}
	if s.filters.Len() == 0 {
		return d
	}
	for i := range s.filters.Len() {
		d.Filters = append(d.Filters, s.filters.At(i))
	}
	d.Peer.Subscriptions = 1
	d.Subscription = status.Subscription{
		Subscriber: s.peer.ID, Name: d.Peer.Name, Overflow: s.outbox.limits.Overflow, State: status.OK,
		QueuedBytes: state.queuedBytes, Delivered: state.delivered, Dropped: state.dropped,
	}
	if state.stalled {
		d.Subscription.State = status.Stalled
	} else if s.Full() {
		d.Subscription.State = status.Holding
	}
	return d
}

// PeerOf returns the peer that an observer serves, or zero if it is not a session.
func PeerOf(observer broker.Observer) message.PeerID {
	if s, ok := observer.(*localSession); ok {
		return s.peer.ID
	}
	return 0
}
