package queue

import (
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// maxTransientBytes bounds the payloads that are in memory only. At the limit
// transient messages are refused.
const maxTransientBytes = 64 << 20

func (c *Session) publish(frame *durable.Publish) error {
	// A frame that breaks the protocol is never proposed, so nothing may be reserved for it.
	for i := range frame.Messages {
		if err := c.admit(&frame.Messages[i]); err != nil {
			return err
		}
	}
	s := c.service
	command := ledger.Command{
		Kind: ledger.Publish, Publisher: c.publisherName(), Floor: frame.Floor, Sender: c.user.Name,
		Offers: make([]ledger.Offer, len(frame.Messages)),
	}
	p := &proposal{session: c, publications: frame.Messages}
	var permitted string // the last topic that passed
	for i := range frame.Messages {
		publication := &frame.Messages[i]
		var refusal error
		if publication.Topic != permitted || permitted == "" {
			refusal = c.checkTopic(publication.Topic)
			if refusal == nil {
				permitted = publication.Topic
			}
		}
		command.Offers[i] = s.offer(publication, refusal, p)
	}
	c.unanswered++
	s.propose(p, &command)
	return nil
}

// admit counts a publication against the window. An error is the client's
// breach of the protocol.
func (c *Session) admit(p *durable.Publication) error {
	if c.unconfirmed.Messages >= durable.WindowMessages || c.unconfirmed.Bytes >= durable.WindowBytes {
		return fmt.Errorf("%w: a publish beyond the window of unconfirmed messages", message.ErrLimit)
	}
	if len(p.DeduplicationKey) > durable.MaxKeyBytes {
		return fmt.Errorf("%w: a deduplication key is over %d bytes", wire.ErrMalformed, durable.MaxKeyBytes)
	}
	c.unconfirmed.Add(1, int64(p.Size()))
	return p.Record.Check(c.service.payloadBytes)
}

func (c *Session) checkTopic(name string) error {
	if err := c.service.names.CheckTopic(name); err != nil {
		return err
	}
	return c.user.Grant.CheckPublish(name)
}

// offer turns a publication into what goes in the log, for proposal p.
func (s *Service) offer(publication *durable.Publication, refusal error, p *proposal) ledger.Offer {
	var m message.Message
	publication.Record.Fill(&m)
	if refusal == nil {
		refusal = s.checkAtLeader(publication, &m, p)
	}
	if s.witness != nil {
		s.witness.Offered(p.session, publication, refusal)
	}
	offer := ledger.Offer{Publication: *publication, Refusal: durable.Refuse(refusal)}
	switch {
	case refusal != nil:
		offer.Topic, offer.Record = offer.Topic[:min(len(offer.Topic), s.names.TopicBytes)], wire.Record{}
	case m.Transient:
		offer.Record.Payload, offer.OmittedBytes = nil, int64(len(m.Payload))
		s.transientBytes += offer.OmittedBytes
		p.transientBytes += offer.OmittedBytes
	default:
		p.mustSync = true
	}
	return offer
}

// checkAtLeader applies the checks that only the leader can make.
func (s *Service) checkAtLeader(publication *durable.Publication, m *message.Message, p *proposal) error {
	if err := s.conforms(publication.Topic, m); err != nil {
		s.counts.schemaViolations++
		return err
	}
	switch {
	case s.disk.low:
		return fmt.Errorf("%w: it takes no messages until some are acknowledged or space is freed", durable.ErrDiskFull)
	case m.Transient && s.transientBytes+int64(len(m.Payload)) > maxTransientBytes:
		return fmt.Errorf("%w: transient messages have their limit of %d bytes", durable.ErrQueueFull, maxTransientBytes)
	case publication.Immediate && !s.promiseConsumer(publication.Topic, m.Attributes, p):
		return fmt.Errorf("%w for the immediate message on %q", durable.ErrNoConsumer, publication.Topic)
	}
	return nil
}

// promiseConsumer reports whether a consumer of some matching queue could take
// a message now, and counts the message against its room.
func (s *Service) promiseConsumer(name string, attributes map[string]string, p *proposal) (ready bool) {
	for _, q := range s.ledger.Route(name, attributes) {
		if b := s.backlogs.Get(q.ID); b != nil && b.spare() > b.promised {
			b.promised++
			p.promised = append(p.promised, b)
			ready = true
		}
	}
	return ready
}

// published follows a Publish command that is safe.
func (s *Service) published(p *proposal) {
	s.transientBytes -= p.transientBytes
	for _, b := range p.promised {
		b.promised--
	}
	if p.session == nil {
		return
	}
	for _, receipt := range p.outcome.Receipts {
		if receipt.Refusal.Code != 0 {
			s.counts.refused += int64(receipt.Count)
		}
	}
	pending := confirmation{frame: &durable.Confirm{Receipts: p.outcome.Receipts}, blockedBy: s.publishLive(p)}
	for i := range p.publications {
		pending.amount.Add(1, int64(p.publications[i].Size()))
	}
	p.session.withheld.Push(pending)
	s.confirm(p.session)
}
