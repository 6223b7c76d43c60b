package queue

import (
	"errors"
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

const (
	// A command takes no more messages once they go to maxCommandWork queues between them, or
	// add maxCommandBytes to the disk. That bounds the time and memory of applying it.
	maxCommandWork  = 1 << 15
	maxCommandBytes = 4 << 20
	// maxMessageCost bounds what one message adds to the disk beyond one copy of itself.
	maxMessageCost = 64 << 20
)

// intake turns publications into commands. It makes the checks that only the leader can
// make, among them every one without which a committed command could not be applied.
type intake struct {
	service *Service
	// session is nil for plain publishes.
	session *Session
	// room is how many bytes the brokers' disks have for all that is proposed.
	room int64
	// fanOuts has the topics that the session may publish on, as far as they have come up.
	fanOuts map[string]int

	// command is being put together, and work is its messages times their queues.
	command  ledger.Command
	proposal *proposal
	work     int
}

func (s *Service) newIntake(c *Session, empty ledger.Command) *intake {
	return &intake{service: s, session: c, room: s.log.Room(s.disk.room), fanOuts: map[string]int{}, command: empty, proposal: &proposal{session: c}}
}

func (in *intake) grow(messages int) {
	in.command.Offers = slices.Grow(in.command.Offers, messages)
	in.proposal.publications = slices.Grow(in.proposal.publications, messages)
}

// add offers one of a submission's messages, and returns the leader's reason to refuse it. A
// plain message that is refused is left out.
func (in *intake) add(r *submission, i int) error {
	s, p, publication := in.service, in.proposal, &r.publications[i]
	var m message.Message
	publication.Record.Fill(&m)
	m.Retain = m.Retain && !publication.Private
	m.Transient = m.Transient && m.Delay == 0 && publication.Purpose == durable.Send
	spilled := m.Transient && in.fromGateway() && s.transientBytes+int64(publication.Size()) > int64(s.Limit(spillBytes))
	m.Transient = m.Transient && !spilled
	s.direct(publication)
	work := in.work
	refusal := in.reserve(publication, &m, s.schemaRefusal(r, i))
	if refusal != nil && publication.Round != 0 && errors.Is(refusal, durable.ErrDiskFull) {
		in.session.refusedRound = publication.Round
	}
	if s.witness != nil {
		s.witness.Offered(in.session, publication, refusal)
	}
	offer := ledger.Offer{Publication: *publication, Refusal: durable.Refuse(refusal), Spilled: spilled}
	switch {
	case refusal != nil && in.session == nil:
		return refusal
	case refusal != nil:
		offer.Topic, offer.Record = offer.Topic[:min(len(offer.Topic), s.names.TopicBytes)], wire.Record{}
		offer.Directions = durable.Directions{}
	case m.Transient:
		offer.Record.Payload, offer.OmittedBytes = nil, int64(len(m.Payload))
	case in.fromGateway() && in.work == work && !m.Retain && len(publication.Changes) == 0 && s.declaring.Len() == 0:
		// Nothing of the message is stored, not even a receipt, so there is nothing to sync.
	default:
		p.mustSync = true
	}
	in.command.Offers, p.publications = append(in.command.Offers, offer), append(p.publications, *publication)
	return refusal
}

func (in *intake) fromGateway() bool { return in.session != nil && in.session.user.Gateway }

// reserve checks a message, and sets aside the memory, disk space and consumer that it needs.
func (in *intake) reserve(publication *durable.Publication, m *message.Message, misfit error) error {
	s, p := in.service, in.proposal
	if publication.Purpose == durable.WithdrawWill && max(s.ledger.Format(), s.upgradingTo) >= ledger.QuotaFormat {
		return nil // It needs no right and no room.
	}
	if err := in.checkRetention(publication, m); err != nil {
		return err
	}
	fanOut, err := in.check(publication, m, misfit)
	if err != nil {
		return err
	}
	size, memory := int64(publication.Size()), int64(0)
	if m.Transient {
		size, memory = size-int64(len(m.Payload)), size+int64(fanOut)*holderBytes
	}
	cost := s.ledger.Cost(fanOut, size, m.OrderingKey, publication.Topic, m.Delay > 0)
	switch {
	case s.disk.low, publication.Round != 0 && publication.Round == in.session.refusedRound:
		return fmt.Errorf("%w: it takes no messages until some are acknowledged or space is freed", durable.ErrDiskFull)
	case cost-size > maxMessageCost:
		return fmt.Errorf("%w: the message's %d queues would take %d bytes for it, and may take %d", message.ErrLimit, fanOut, cost-size, maxMessageCost)
	case s.reservedBytes+cost > in.room:
		s.Cover("queue.no-room")
		s.measureRoom()
		return fmt.Errorf("%w: the message needs %d bytes, and there is room for %d", durable.ErrDiskFull, cost, max(in.room-s.reservedBytes, 0))
	case memory > 0 && s.transientBytes+memory > maxTransientBytes:
		return fmt.Errorf("%w: transient messages have their limit of %d bytes", durable.ErrQueueFull, maxTransientBytes)
	case publication.Immediate && !s.promiseConsumer(publication, m.Attributes, p):
		return fmt.Errorf("%w for the immediate message on %q", durable.ErrNoConsumer, publication.Topic)
	}
	in.work += fanOut
	p.reservedBytes, s.reservedBytes = p.reservedBytes+cost, s.reservedBytes+cost
	p.transientBytes, s.transientBytes = p.transientBytes+memory, s.transientBytes+memory
	return nil
}

// check judges the message itself, and returns how many queues it may go to. The misfit is
// its schema's reason to refuse it, or nil.
func (in *intake) check(p *durable.Publication, m *message.Message, misfit error) (fanOut int, err error) {
	s, c, name := in.service, in.session, p.Topic
	if len(p.Queues) > wire.MaxListLength {
		return 0, fmt.Errorf("%w: a message may be directed to %d queues", message.ErrLimit, wire.MaxListLength)
	}
	if p.Private {
		if slices.ContainsFunc(p.Queues, func(name string) bool { return !durable.IsHidden(name) }) || len(p.Queues) == 0 {
			err = c.user.Grant.CheckPublish(name)
		}
		return len(p.Queues), err
	}
	fanOut, known := in.fanOuts[name]
	if !known {
		if err := c.checkTopic(name); err != nil {
			return 0, err
		}
		fanOut = s.ledger.FanOut(name)
		in.fanOuts[name] = fanOut
	}
	if misfit != nil {
		return 0, misfit
	}
	if m.Delay > 0 && c != nil { // A plain message is better early than lost.
		err = s.needFormat2("a delay")
	}
	return fanOut + len(p.Queues), err
}

// checkTopic passes any plain publish, which live messaging has checked.
func (c *Session) checkTopic(name string) error {
	if c == nil {
		return nil
	}
	if err := c.service.names.CheckTopic(name); err != nil {
		return err
	}
	return c.user.Grant.CheckPublish(name)
}

// promiseConsumer reports whether a consumer of some matching queue could take
// a message now, and counts the message against its room.
func (s *Service) promiseConsumer(publication *durable.Publication, attributes map[string]string, p *proposal) (ready bool) {
	for _, q := range s.ledger.Route(publication, attributes) {
		if b := s.backlogs.Get(q.ID); b != nil && b.hasSpareRoom() {
			b.promised++
			p.promised = append(p.promised, b)
			ready = true
		}
	}
	return ready
}

func (in *intake) proposeIfFull() {
	s := in.service
	if in.work >= s.Limit(maxCommandWork) || in.proposal.reservedBytes >= maxCommandBytes || len(in.command.Offers) >= durable.WindowMessages {
		in.propose()
	}
}

// propose ends the command, and begins the next. A session is owed an answer for each.
func (in *intake) propose() {
	command := in.command
	if in.session != nil {
		in.session.unanswered++
		in.addRetention(&command)
	}
	if in.session != nil || len(command.Offers) > 0 {
		in.service.propose(in.proposal, &command)
	}
	in.command.Offers, in.proposal, in.work = nil, &proposal{session: in.session}, 0
}

// unreserve gives back what a proposal's messages had set aside.
func (s *Service) unreserve(p *proposal) {
	s.reservedBytes -= p.reservedBytes
	s.transientBytes -= p.transientBytes
	for _, b := range p.promised {
		b.promised--
	}
}
