package queue

import (
	"cmp"
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// A retained message is a confirmed publish whose command also stores the topic's value. The
// log therefore orders values and live updates alike, in every mode.

// longestLife keeps the sum of a wall-clock time and an expiry from overflowing.
const longestLife = 100 * 365 * 24 * time.Hour

var errRetainsInTransaction = fmt.Errorf("%w: a transaction cannot publish a retained message", message.ErrInvalid)

// setDeadline makes a message's expiry count from now, unless its client has said from when.
func (s *Service) setDeadline(p *durable.Publication) {
	if p.Deadline == 0 && p.Record.Expiry() > 0 {
		var m message.Message
		p.Record.Fill(&m)
		p.Deadline = int64(s.Now.Add(durable.Life(&m)))
	}
}

func lifetimeOf(p *durable.Publication) *flow.Lifetime {
	if p.Deadline == 0 {
		return nil
	}
	return &flow.Lifetime{Ends: machine.Time(p.Deadline)}
}

// checkRetention returns why a message cannot be kept as a value or a will, if it asks to be.
// The first that can be moves the ledger to the format for them.
func (in *intake) checkRetention(p *durable.Publication, m *message.Message) error {
	s := in.service
	switch {
	case in.session == nil || !m.Retain && p.Purpose == durable.Send:
		if s.inMemory() && in.session.will == nil {
			return ErrNoDisk
		}
		return nil
	case in.command.Kind == ledger.Transact:
		return errRetainsInTransaction
	}
	if err := cmp.Or(durable.CheckMessage(m), in.session.checkTopic(p.Topic)); err != nil {
		return err
	}
	return s.needFormat3("a retained message or a will")
}

// addRetention completes a Publish command of a session.
func (in *intake) addRetention(command *ledger.Command) {
	s, c, r := in.service, in.session, &command.Retention
	for i := range command.Offers {
		offer := &command.Offers[i]
		effect := ledger.Effect{Purpose: offer.Purpose, Retains: offer.Purpose == durable.Send && !offer.Private && offer.Record.Retains()}
		if offer.Refusal.Code != 0 || effect == (ledger.Effect{}) {
			continue
		}
		if effect.Retains && offer.Deadline != 0 {
			effect.Ends = max(1, s.wallNow().Add(min(machine.Time(offer.Deadline).Sub(s.Now), longestLife)))
		}
		r.Effects = append(append(r.Effects, make([]ledger.Effect, i-len(r.Effects))...), effect)
	}
	if len(r.Effects) == 0 && c.will == nil {
		return
	}
	r.Client = c.user.ID
	if c.will != nil {
		command.Publisher, r.Client, r.Will = "", c.will.Client, c.will.ID.Sequence
	}
	r.Creator = c.creator()
	limits := s.broker.Config()
	r.MaxValues, r.MaxBytes, r.MaxUserBytes = limits.RetainedValues, int64(limits.RetainedBytes), s.limitsOf(r.Creator).StoredBytes
}

// showValue tells live messaging of a change that is being published.
func (s *Service) showValue(accepted ledger.Acceptance, name string) {
	if accepted.Clears {
		s.broker.ClearValue(name)
	} else if accepted.Value != nil {
		value := *accepted.Value
		value.ID.Publisher = s.origin
		s.broker.SetValue(&value)
	}
}

// isExempt reports whether a message needs no check against its topic's schema, as it has no content.
func (r *submission) isExempt(p *durable.Publication) bool {
	_, confirmed := r.frame.(*durable.Publish)
	return confirmed && (p.Purpose == durable.WithdrawWill || p.Record.Clears())
}

// sharesBatch reports whether two messages may reach live subscribers in one batch. One that
// retains goes alone, so that a subscriber need look no further than a batch's first record.
func sharesBatch(first, next *durable.Publication) bool {
	return first == next || first.Topic == next.Topic && !next.Private && first.Deadline == next.Deadline && !retains(&first.Record) && !retains(&next.Record)
}

func retains(record *wire.Record) bool { return len(record.Headers) > 0 && record.Retains() }
