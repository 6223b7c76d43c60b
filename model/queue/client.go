package queue

import (
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// maxOwed bounds a client's requests that are not yet answered. At the limit
// it loses its connection.
const maxOwed = 1 << 16

// client is a durable session. It ends with its connection or with the reign.
type client struct {
	service *Service
	session *broker.Session
	link    *link.Link
	closed  bool

	owed int
	// unconfirmed is how much of its window of publishes is in use.
	unconfirmed ledger.Amount
	// withheld is the confirmations that wait for slow live subscribers.
	withheld ordered.Ring[confirmation]

	consumers ordered.Map[uint64, *consumer]
	// outbox holds deliveries until the socket can take them. It is bounded
	// by the consumers' prefetch.
	outbox  ordered.Ring[delivery]
	offered bool // the link will ask for them
	owner   bool // of exclusive queues
}

// Frame implements broker.Service.
func (s *Service) Frame(session *broker.Session, kind wire.Kind, fields []byte) error {
	if kind < durable.KindOpen || kind > durable.LastKind {
		return nil
	}
	defer s.advance()
	if kind == durable.KindOpen {
		s.open(session)
		return nil
	}
	if !s.Serving() || !s.clients.Has(session.ID) {
		return nil // It crossed a Suspended.
	}
	c := s.clients.Get(session.ID)
	if c.owed >= maxOwed {
		return fmt.Errorf("%w: %d durable requests are in progress", message.ErrLimit, c.owed)
	}
	switch kind {
	case durable.KindPublish:
		return c.publish(fields)
	case durable.KindReport:
		return wire.Handle(fields, c.report)
	case durable.KindConsume:
		return wire.Handle(fields, c.consume)
	case durable.KindManage:
		return wire.Handle(fields, c.manage)
	case durable.KindFinish:
		c.owed++ // and never paid: a client says it once
		s.propose(&proposal{}, &ledger.Command{Kind: ledger.Forget, Publisher: c.publisherName()})
	}
	return nil
}

func (s *Service) open(session *broker.Session) {
	if !s.Serving() {
		session.Send(s.suspension())
		return
	}
	s.closeClient(session)
	s.clients.Put(session.ID, &client{service: s, session: session, link: session.Link()})
	session.Send(&durable.Opened{})
}

// Disconnected implements broker.Service.
func (s *Service) Disconnected(session *broker.Session) {
	if s.Serving() && s.clients.Has(session.ID) {
		s.closeClient(session)
		s.advance()
	}
}

// Ended implements broker.Service.
func (s *Service) Ended(*broker.Session) {}

func (s *Service) closeClient(session *broker.Session) {
	c := s.clients.Get(session.ID)
	if c == nil {
		return
	}
	s.clients.Delete(session.ID)
	c.closed, c.outbox = true, ordered.Ring[delivery]{}
	for _, consumer := range c.consumers.All() {
		consumer.disconnect()
	}
	if c.owner {
		s.propose(&proposal{}, &ledger.Command{Kind: ledger.DeleteExclusive, Owner: uint64(session.ID)})
	}
}

func (c *client) grant() access.Grant { return c.session.Grant }

func (c *client) publisherName() string {
	return ledger.PublisherName(c.session.ID, c.session.Identity)
}

// answer sends one of the answers that the client is owed.
func (c *client) answer(frame wire.Frame) {
	if c.owed--; !c.closed {
		c.link.Send(frame)
	}
}

func (c *client) post(d delivery) {
	if c.outbox.Push(d); !c.offered {
		c.offered = true
		c.link.Offer(c)
	}
}

// Fill implements link.Source.
func (c *client) Fill(_ *link.Link, out *machine.Outgoing) bool {
	if c.offered = !c.closed && c.outbox.Len() > 0; c.offered {
		d := c.outbox.Pop()
		out.Buffer = wire.Append(out.Buffer, d.frame())
	}
	return c.offered
}

// recall takes a consumer's deliveries out of the outbox.
func (c *client) recall(ended *consumer) {
	for range c.outbox.Len() {
		if d := c.outbox.Pop(); d.consumer != ended {
			c.outbox.Push(d)
		}
	}
}
