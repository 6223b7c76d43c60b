package edge

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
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
	s.edge.subscribing.Delete(s.localSession)
}
