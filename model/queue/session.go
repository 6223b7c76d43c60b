package queue

import (
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// maxUnanswered bounds a session's requests that are not yet answered. One more is a
// breach of the protocol.
const maxUnanswered = 1 << 16

// User is who a session acts for.
type User struct {
	// ID names the publisher whose resends are recognized, and the owner of
	// exclusive queues. A new session under an ID ends the previous one.
	ID message.PeerID
	// Name is the verified name, which becomes the messages' sender.
	Name  string
	Grant access.Grant
	// Pusher asks for a consumer on every queue that has a push endpoint.
	Pusher bool
	// Gateway marks a session of one of the broker's own gateways, which may use what
	// durable/gateway.go has. It never resends a publish, so no receipts are kept for it.
	Gateway bool
}

// Handler takes a session's output. It must not call the session, other than NextDelivery.
type Handler interface {
	// Answer takes one of the frames that package durable has for a broker to send.
	Answer(frame wire.Frame)
	// Wake says that NextDelivery has something.
	Wake()
}

// Session is one user's use of the queues. It ends with Close, or with Suspended
// when the broker stops serving.
type Session struct {
	service *Service
	user    User
	handler Handler
	closed  bool

	unanswered int
	// unconfirmed is how much of the window of publishes is in use.
	unconfirmed ledger.Amount
	// committing is the same for the window of commits.
	committing ledger.Amount
	// heldBytes is the size of the requests that wait in the inbox, and heldForConsumers counts
	// those that concern consumers.
	heldBytes, heldForConsumers int
	// logged is the result of lastLogged, once that is known.
	logged *uint64
	// refusedRound is the last Directions.Round for which the disk had no room.
	refusedRound uint64
	// withheld is the confirmations that wait for slow live subscribers.
	withheld ordered.Ring[confirmation]

	consumers ordered.Map[uint64, *consumer]
	pools     ordered.Map[uint64, *pool]
	// outbox holds deliveries until the handler takes them. The consumers'
	// prefetch bounds it.
	outbox ordered.Ring[delivery]
	// paths counts where the session's publishes have gone.
	paths ordered.Recent[pathKey, *pathCount]
	// ownsQueues says that the session has made an exclusive queue.
	ownsQueues bool
	// will is set in a session that the service has made only to publish it.
	will *ledger.Kept
}

// Open answers Opened and returns a session, or answers Suspended and returns nil.
func (s *Service) Open(user User, handler Handler) *Session {
	if !s.Serving() || s.Health() != nil {
		handler.Answer(s.suspension())
		return nil
	}
	defer s.Advance()
	if user.Gateway {
		if err := s.needFormat3("this protocol"); err != nil {
			handler.Answer(&durable.Suspended{Refusal: durable.Refuse(err)})
			return nil
		}
	}
	if last := s.sessions.Get(user.ID); last != nil {
		last.end()
		if last.handler != handler {
			last.handler.Answer(&durable.Suspended{})
		}
	}
	c := &Session{service: s, user: user, handler: handler}
	if user.Gateway {
		c.logged = new(uint64)
	}
	s.sessions.Put(user.ID, c)
	if s.witness != nil {
		s.witness.Opened(c, user)
	}
	handler.Answer(&durable.Opened{Version: durable.Version, Origin: s.origin})
	if user.Pusher {
		s.setPusher(c)
	}
	return c
}

// Request takes one of the frames that package durable has for a client to send,
// and keeps its memory. An error is a breach of the protocol.
func (c *Session) Request(frame wire.Frame) error {
	s := c.service
	if c.closed {
		return nil // The request crossed a Suspended.
	}
	if c.unanswered >= maxUnanswered {
		return fmt.Errorf("%w: %d durable requests are in progress", message.ErrLimit, c.unanswered)
	}
	defer s.Advance()
	if s.inMemory() && c.refuseWithoutDisk(frame) {
		return nil
	}
	return c.submit(frame)
}

// carryOut acts on a session's request, which needs no further schema check.
func (s *Service) carryOut(r *submission) error {
	switch c := r.session; frame := r.frame.(type) {
	case *durable.Publish:
		c.publish(r, frame)
	case *durable.Report:
		return c.report(frame)
	case *durable.Consume:
		return c.consume(frame)
	case *durable.Adjust:
		c.adjust(frame)
	case *durable.Commit:
		c.commit(r)
	case *durable.Manage:
		c.manageCompiled(r, frame)
	case *durable.Finish:
		c.logged = new(uint64)
		c.unanswered++ // Finish has no answer, so counting it limits a client that repeats it.
		s.propose(&proposal{}, &ledger.Command{Kind: ledger.Forget, Publisher: c.publisherName()})
	}
	return nil
}

// Barrier answers with an empty Managed once a command that is proposed now is safe,
// which proves that this broker still led when it was asked.
func (c *Session) Barrier() {
	c.service.replyInTurn(c, &durable.Managed{})
	c.service.Advance()
}

// NextDelivery returns the oldest message that waits to be sent, or nil.
func (c *Session) NextDelivery() *durable.Deliver {
	if c.closed || c.outbox.Len() == 0 || !c.outbox.At(0).ready() {
		return nil
	}
	d := c.outbox.Pop()
	frame := d.frame()
	if c.user.Gateway {
		d.consumer.take(d.tag)
	}
	return frame
}

// Close ends the session as the loss of its connection would.
func (c *Session) Close() {
	if !c.closed {
		c.end()
		c.service.Advance()
	}
}

func (c *Session) end() {
	s := c.service
	if s.witness != nil {
		s.witness.Closed(c)
	}
	s.sessions.Delete(c.user.ID)
	c.discardHeld()
	c.closed, c.outbox = true, ordered.Ring[delivery]{}
	for _, consumer := range c.consumers.All() {
		consumer.disconnect()
	}
	if c.ownsQueues {
		s.propose(&proposal{}, &ledger.Command{Kind: ledger.DeleteExclusive, Owner: uint64(c.user.ID)})
	}
}

func (c *Session) showRequest(frame wire.Frame) {
	if w := c.service.witness; w != nil {
		w.Requested(c, frame)
	}
}

func (c *Session) publisherName() string {
	if c.user.Gateway {
		return ""
	}
	return ledger.PublisherName(c.user.ID, c.user.Name)
}

// answer sends one of the answers that the session is owed.
func (c *Session) answer(frame wire.Frame) {
	c.unanswered--
	c.tell(frame)
}

func (c *Session) tell(frame wire.Frame) {
	if w := c.service.witness; w != nil {
		w.Answered(c, frame)
	}
	if !c.closed {
		c.handler.Answer(frame)
	}
}

// recall takes out of the outbox the deliveries that a consumer is no longer to have.
func (c *Session) recall(k *consumer) {
	for range c.outbox.Len() {
		if d := c.outbox.Pop(); d.consumer != k || k.state != detached && k.unacked.Has(d.tag) {
			c.outbox.Push(d)
		}
	}
}
