package queue

import (
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

func (c *Session) publish(r *submission, frame *durable.Publish) {
	in := c.service.newIntake(c, ledger.Command{Kind: ledger.Publish, Publisher: c.publisherName(), Floor: frame.Floor, Sender: c.user.Name})
	in.grow(len(frame.Messages))
	for i := range frame.Messages {
		in.proposeIfFull()
		_ = in.add(r, i) // The ledger puts a refusal in the message's receipt.
	}
	in.propose()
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
	if p.Purpose > durable.WithdrawWill {
		return fmt.Errorf("%w: a publication of purpose %d", wire.ErrMalformed, p.Purpose)
	}
	c.service.setDeadline(p)
	c.unconfirmed.Add(1, int64(p.Size()))
	return p.Record.Check(c.service.payloadBytes)
}

// published follows a client's Publish command that is safe.
func (s *Service) published(p *proposal) {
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
