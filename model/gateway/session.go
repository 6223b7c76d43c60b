package gateway

import (
	"cmp"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Listener is a gateway's end of a session. It may call the session, and hears nothing after Close.
type Listener interface {
	// Answer takes edge.Subscribed, edge.Ended, durable.Consuming, durable.Cancelled and durable.Reported.
	// After Ended the session is closed, and the gateway should close the client's connection.
	Answer(frame wire.Frame)
	// Wake says that the outbox or NextDelivery has something, or that Full or Live.Held may have changed.
	Wake()
}

// Session is an edge session that is easy to use. It opens the queues when they are first needed,
// numbers and batches confirmed publishes, keeps to the windows, and answers each call with a function.
//
// Those functions are called exactly once each, also after Close, unless the gateways end first.
// They are never called during the call that takes them, and any of them may be nil. Answers and
// functions come in the order in which the queues gave them.
//
// Publish, Manage, Barrier and a Commit with messages reach the queues in order, and wait their turn
// while a window is full. The calls about consumers go at once, so that they can make room. A Manage
// may wait for an earlier one inside the queues, so whatever depends on it must wait for its answer.
type Session struct {
	// Live is for live messaging. Its calls to the queues are not to be used.
	Live edge.GatewaySession

	host     *Host
	listener Listener
	state    sessionState
	// failure is the result of every call, once the session has failed.
	failure error
	// hasQueues says that they have been asked for, and served that they agreed.
	hasQueues, served bool

	// answers and woken are what the edge has said since the session last ran.
	answers          ordered.Ring[wire.Frame]
	woken, scheduled bool

	calls
	consumers    ordered.Map[uint64, struct{}]
	lastConsumer uint64
}

type sessionState uint8

const (
	open sessionState = iota
	// closing has been closed by its gateway, and has calls that are not yet answered.
	closing
	released
)

// Open starts a session. One whose peer has no Port is not shown in the status. The listener may be
// nil if the session neither subscribes nor consumes.
func (h *Host) Open(peer edge.Peer, listener Listener, outbox *edge.Outbox) *Session {
	s := &Session{host: h, listener: listener}
	s.Live = h.Edge.OpenGateway(peer, (*sessionHandler)(s), outbox)
	h.sessions.Put(s, struct{}{})
	if h.ended {
		s.release()
	}
	return s
}

// OpenAs starts a session that has a user's present rights, and no connection.
func (h *Host) OpenAs(user string, listener Listener) *Session {
	return h.Open(edge.Peer{User: user, Grant: h.Policy().User(user)}, listener, nil)
}

// OpenOwn starts a session that may do everything, for a gateway's own work.
func (h *Host) OpenOwn(listener Listener) *Session {
	return h.Open(edge.Peer{Grant: access.Unrestricted()}, listener, nil)
}

// Housekeeper is a gateway's session for the work that belongs to no connection. The zero value is ready for use.
type Housekeeper struct{ session *Session }

// Session opens the session when it is first needed, and again if it has been closed.
func (k *Housekeeper) Session(h *Host) *Session {
	if k.session == nil || k.session.Closed() {
		k.session = h.OpenOwn(nil)
	}
	return k.session
}

// sessionHandler implements edge.Handler. It only takes notes, for the session's next run.
type sessionHandler Session

func (h *sessionHandler) Answer(frame wire.Frame) {
	if _, opened := frame.(*durable.Opened); opened {
		h.served = true
		return
	}
	h.answers.Push(frame)
	(*Session)(h).schedule()
}

func (h *sessionHandler) Wake() {
	h.woken = true
	(*Session)(h).schedule()
}

func (s *Session) schedule() {
	if !s.scheduled {
		s.scheduled = true
		s.host.schedule(s)
	}
}

func (s *Session) run() {
	s.scheduled = false
	for s.answers.Len() > 0 {
		if frame := s.answers.Pop(); s.failure == nil {
			s.takeAnswer(frame)
		}
	}
	wasFull := s.Full()
	if s.failure != nil {
		s.failCalls()
	} else {
		s.sendWaiting()
		s.finishRefused()
	}
	if s.state == closing && s.idle() {
		s.release()
	}
	if woken := s.woken || wasFull && !s.Full(); woken && s.state == open && s.listener != nil {
		s.woken = false
		s.listener.Wake()
	}
}

func (s *Session) takeAnswer(frame wire.Frame) {
	switch frame := frame.(type) {
	case *durable.Confirm, *durable.Committed, *durable.Managed:
		s.woken = s.woken || s.Full()
		s.finish(frame)
	case *durable.Suspended:
		s.fail(cmp.Or(durable.Err(frame.Refusal), ErrStopping))
	case *edge.Ended:
		s.fail(durable.Err(frame.Reason))
	case *durable.Cancelled:
		s.consumers.Delete(frame.Consumer)
		s.tell(frame)
	default:
		s.tell(frame)
	}
}

func (s *Session) tell(frame wire.Frame) {
	if s.state == open && s.listener != nil {
		s.listener.Answer(frame)
	}
}

func (s *Session) fail(reason error) {
	if s.failure == nil {
		s.failure = reason
		s.tell(&edge.Ended{Reason: durable.Refuse(reason)})
		s.release()
	}
}

// queues returns the edge's session, with its queues open unless an answer says otherwise.
func (s *Session) queues() edge.GatewaySession {
	if !s.hasQueues {
		s.hasQueues = true
		s.Live.OpenQueues()
	}
	return s.Live
}

// Consume gives the request a number, which it also returns, and attaches the consumer.
func (s *Session) Consume(request *durable.Consume) (consumer uint64) {
	s.lastConsumer++
	request.Consumer = s.lastConsumer
	if s.state == open {
		s.sendWaiting()
		s.consumers.Put(request.Consumer, struct{}{})
		s.queues().Consume(request)
	}
	return request.Consumer
}

// Settle answers deliveries, or ends a consumer. Taken need not be set. Every tag must be one that
// the consumer holds, or else the consumer is cancelled.
func (s *Session) Settle(request *durable.Report) {
	if request.Leaving {
		s.consumers.Delete(request.Consumer)
	}
	s.sendWaiting()
	s.Live.Settle(request)
}

// Adjust changes a consumer or a pool.
func (s *Session) Adjust(request *durable.Adjust) { s.queues().Adjust(request) }

// NextDelivery returns the next message for one of the session's consumers, or nil. Its bytes stay
// valid, and must not be changed. It returns nil while the listener has yet to be given an answer
// that came first, and a Wake then follows.
func (s *Session) NextDelivery() *durable.Deliver {
	if s.answers.Len() > 0 {
		s.woken = true
		return nil
	}
	delivery := s.Live.NextDelivery()
	if delivery != nil {
		s.Live.Count(0, 1)
	}
	return delivery
}

// Regrant changes what the session may do.
func (s *Session) Regrant(grant access.Grant) { s.Live.Regrant(&edge.Regrant{Grant: grant}) }

// Closed reports whether the session has been closed, or has failed.
func (s *Session) Closed() bool { return s.state != open }

// Close ends the session's subscriptions and consumers at once. The session itself, and with it
// its exclusive queues, ends once its calls have been answered. Discard its outbox first.
func (s *Session) Close() {
	if s.state != open {
		return
	}
	s.state = closing
	s.sendWaiting()
	if s.idle() {
		s.release()
		return
	}
	s.Live.StopReading()
	for consumer := range s.consumers.All() {
		s.Settle(&durable.Report{Consumer: consumer, Leaving: true})
	}
}

func (s *Session) release() {
	s.state, s.failure = released, cmp.Or(s.failure, message.ErrClosed)
	s.host.sessions.Delete(s)
	s.Live.Close()
}

func (s *Session) audit(a *machine.Audit) {
	a.Require(s.waiting.Len() == 0 || s.unconfirmed.Len()+len(s.answering) > 0, "a gateway's call waits only for the answer to an earlier one")
	a.Require(s.state == open || !s.idle(), "a gateway's session that has been closed waits only for answers")
}
