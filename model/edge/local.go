package edge

import (
	"fmt"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue"
	"example.com/tandem/model/wire"
)

// Local is the edge of the broker that leads. It lasts as long as its live broker.
type Local struct {
	*machine.Env

	live *broker.Broker
	// queues is nil on a broker with no disk.
	queues *queue.Service
	// memory stands in for queues, from when a client first has a use for it.
	memory *queue.Service
	terms  *wire.Terms

	sessions sessionSet
	// held is the sessions that wait to publish, and subscribing those that wait for
	// a subscription to take effect.
	held, subscribing sessionSet
	trunks            ordered.Map[machine.ConnID, *leaderTrunk]
	// departed is the counts of the sessions that have ended.
	departed Counts
	// demand is nil until a session watches it.
	demand *demand

	pendingBatch pendingBatch
	encoded      encodedBatch
}

type sessionSet = ordered.Map[*localSession, *localSession]

// NewLocal returns the edge of a live broker, and of queues unless that is nil.
func NewLocal(live *broker.Broker, queues *queue.Service) *Local {
	return &Local{Env: live.Env, live: live, queues: queues, terms: &live.Config().Terms}
}

// localSession implements Session.
type localSession struct {
	edge    *Local
	peer    Peer
	handler Handler
	closed  bool
	// gateway marks a GatewaySession, and taken counts the deliveries that it has had from queues.
	gateway bool
	taken   uint64

	publisher
	subscriber
	// queues is nil until OpenQueues has succeeded.
	queues *queue.Session
	// atFollower is the last report on the follower's outbox, if a trunk carries the session.
	atFollower *Progress
}

// Open implements Edge.
func (e *Local) Open(peer Peer, handler Handler, outbox *Outbox) Session {
	s := e.open(peer, handler, outbox)
	s.admit()
	return s
}

func (e *Local) open(peer Peer, handler Handler, outbox *Outbox) *localSession {
	s := &localSession{edge: e, peer: peer, handler: handler, subscriber: subscriber{outbox: outbox}}
	if peer.ID == 0 {
		s.peer.ID = message.PeerID(e.Random() | 1)
	}
	outbox.attach(&s.peer, handler, s)
	e.sessions.Put(s, s)
	if s.isLoggedInStock() {
		e.live.CountSocket(peer.User, 1)
	}
	return s
}

// admit ends a new session if it takes its user over the limit on connections.
func (s *localSession) admit() {
	if !s.isLoggedInStock() {
		return
	}
	if err := s.edge.live.CheckConnections(s.peer.User, s.edge.live.Connections(s.peer.User)-1); err != nil {
		s.edge.Cover("edge.user-at-limit")
		s.end(fmt.Errorf("%w: %s", durable.ErrInUse, err.Error()))
	}
}

func (s *localSession) isLoggedInStock() bool { return s.isStock() && s.peer.User != "" }

// isStock reports whether the peer is an unmodified ZeroMQ socket.
func (s *localSession) isStock() bool {
	return s.peer.Port != machine.Native && !s.peer.Port.IsGateway()
}

// Advance follows every input. It lets go of the publishers, native or not, that
// nobody holds back any longer, and confirms the subscriptions that are in effect.
func (e *Local) Advance() {
	if e.memory != nil {
		e.memory.Advance()
	}
	for e.live.ReleaseHolds() {
		e.releaseHeld()
	}
	for s := range e.subscribing.All() {
		s.confirmSubscriptions()
	}
	e.advanceDemand()
	e.encoded.forget()
}

// Close ends every session and every trunk.
func (e *Local) Close(cause error) {
	// The subscribers will come back to the next leader, so no publisher is to hear that they have gone.
	for s := range e.sessions.All() {
		e.demand.stopWatching(s)
	}
	for _, t := range e.trunks.All() {
		t.conn.Close(cause)
	}
	for s := range e.sessions.All() {
		s.end(errMoved)
	}
}

// end closes the session and tells its handler why.
func (s *localSession) end(reason error) {
	if !s.closed {
		s.Close()
		s.handler.Answer(&Ended{Reason: durable.Refuse(reason)})
	}
}

// Close implements Session.
func (s *localSession) Close() {
	if s.closed {
		return
	}
	e := s.edge
	e.departed.Add(s.counts())
	s.closed = true
	e.sessions.Delete(s)
	if s.isLoggedInStock() {
		e.live.CountSocket(s.peer.User, -1)
	}
	e.held.Delete(s)
	e.subscribing.Delete(s)
	e.demand.stopWatching(s)
	s.shutStreams()
	s.unsubscribeAll()
	s.outbox.detach()
	e.live.Relieve() // A publisher may be waiting for the outbox, although its last filter has gone.
	if s.queues != nil {
		s.queues.Close()
	}
}

// OpenQueues implements Session.
func (s *localSession) OpenQueues() {
	switch service := s.edge.serviceFor(s.peer); {
	case s.closed:
	case service == nil:
		s.handler.Answer(&durable.Suspended{Refusal: durable.Refuse(queue.ErrNoDisk)})
	default:
		user := queue.User{ID: s.peer.ID, Name: s.peer.User, Grant: s.peer.Grant, Pusher: s.peer.Pusher, Gateway: s.gateway}
		s.queues = service.Open(user, s.handler)
		// The queues may have had a delivery before NextDelivery could reach them.
		s.handler.Wake()
	}
}

// serviceFor returns the queues or, with no disk, what keeps the peer's retained values and will.
func (e *Local) serviceFor(peer Peer) *queue.Service {
	if e.queues != nil || !peer.Retains {
		return e.queues
	}
	if e.memory == nil {
		e.memory = queue.NewInMemory(e.live)
	}
	return e.memory
}

// PublishConfirmed implements Session.
func (s *localSession) PublishConfirmed(request *durable.Publish) { s.askQueues(request) }

// Consume implements Session.
func (s *localSession) Consume(request *durable.Consume) { s.askQueues(request) }

// Settle implements Session.
func (s *localSession) Settle(request *durable.Report) { s.askQueues(request) }

// Commit implements Session.
func (s *localSession) Commit(request *durable.Commit) { s.askQueues(request) }

// Manage implements Session.
func (s *localSession) Manage(request *durable.Manage) { s.askQueues(request) }

// Finish implements Session.
func (s *localSession) Finish(request *durable.Finish) { s.askQueues(request) }

func (s *localSession) askQueues(request wire.Frame) {
	if s.queues == nil {
		return
	}
	if err := s.queues.Request(request); err != nil {
		s.end(err)
	}
}

// NextDelivery implements Session.
func (s *localSession) NextDelivery() *durable.Deliver {
	if s.queues == nil {
		return nil
	}
	return s.queues.NextDelivery()
}
