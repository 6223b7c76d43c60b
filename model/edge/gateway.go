package edge

import (
	"iter"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// GatewaySession is the session of a gateway that runs only on the leader. It has the calls that
// no trunk carries.
type GatewaySession struct{ *localSession }

// OpenGateway is Open for such a gateway.
func (e *Local) OpenGateway(peer Peer, handler Handler, outbox *Outbox) GatewaySession {
	s := e.open(peer, handler, outbox)
	s.gateway = true
	return GatewaySession{s}
}

// ID returns the peer's, which the edge may have made up.
func (s GatewaySession) ID() message.PeerID { return s.peer.ID }

// Adjust is as package durable describes it.
func (s GatewaySession) Adjust(request *durable.Adjust) { s.askQueues(request) }

// Barrier is answered by an empty durable.Managed, once all that was proposed before it is safe.
func (s GatewaySession) Barrier() {
	if s.queues != nil {
		s.queues.Barrier()
	}
}

// Count adds to the messages that the status shows for the peer.
func (s GatewaySession) Count(published, delivered int) {
	s.published, s.taken = s.published+uint64(published), s.taken+uint64(delivered)
}

// StopReading ends the session's subscriptions, ahead of a Close that has to wait.
func (s GatewaySession) StopReading() {
	s.unsubscribeAll()
	s.pending = ordered.Ring[pendingSubscribe]{}
	s.edge.subscribing.Delete(s.localSession)
}

// Refused counts a confirmed publish that was refused, and logs the session's first.
func (s GatewaySession) Refused(name string, cause error) { s.refuseOn(name, cause.Error()) }

// IsChecked reports whether a topic has a schema, so that only a confirmed publish may bring its messages to anybody.
func (e *Local) IsChecked(name []byte) bool { return e.live.IsChecked(view(name)) }

// Value returns a topic's retained value, or nil. It must not be changed, and may have expired.
func (e *Local) Value(name string) *wire.Value { return e.live.Value(name) }

// Values is Value for each topic that a filter matches and that has one, in order.
func (e *Local) Values(filter topic.Filter) iter.Seq2[string, *wire.Value] {
	return e.live.Values(filter)
}
