package ledger

import (
	"cmp"
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
)

// admission decides which queues take the messages of one command.
type admission struct {
	ledger  *Ledger
	command *Command
	limits  map[Creator]int64
	// held is Extras.Held, by queue.
	held map[uint64]Held
	// added and charged are for the messages that have been admitted and not yet queued.
	// Only a transaction has several, so added is otherwise nil.
	added   map[*Queue]additions
	charged map[Creator]usage
}

type additions struct{ all, delayed Amount }

// admitted is an offer as a message with no ID, and the queues that take it.
type admitted struct {
	message *Message
	// due is zero unless the message is delayed.
	due     WallTime
	targets []*Queue
	changes []durable.Change
	writer  Creator
}

func (l *Ledger) newAdmission(command *Command) *admission {
	a := &admission{ledger: l, command: command}
	if command.Kind == Transact {
		a.added = map[*Queue]additions{}
	}
	if command.Quota.Present {
		a.limits, a.charged = map[Creator]int64{}, map[Creator]usage{}
	}
	for _, allowance := range command.Quota.Allowances {
		a.limits[allowance.Creator] = allowance.Bytes
	}
	if len(command.Extras.Held) > 0 {
		a.held = map[uint64]Held{}
	}
	for _, held := range command.Extras.Held {
		a.held[held.Queue] = held
	}
	return a
}

// admit judges an offer. A confirmed message goes to all the queues that match or to none, so
// that its publisher can safely try again. A plain message goes to those that have room. A
// reader's queue that is full only misses the message, unless that is mandatory and no other
// queue takes it. The targets are good until the next call.
func (a *admission) admit(position int) (admitted, error) {
	l, offer := a.ledger, &a.command.Offers[position]
	if err := l.checkChanges(offer.Changes, a.command.Extras.Writer); err != nil {
		return admitted{}, err
	}
	next := a.read(offer)
	if len(next.targets) == 0 && offer.Mandatory {
		return next, fmt.Errorf("%w the mandatory message on %q", durable.ErrUnroutable, offer.Topic)
	}
	if a.command.Quota.Present {
		l.updateAccounts()
	}
	if a.added == nil {
		clear(a.charged)
	}
	var refusal, missed error
	next.targets = slices.DeleteFunc(next.targets, func(q *Queue) bool {
		if refusal != nil && a.added != nil {
			return true // A transaction counts as refused only by its first full queue.
		}
		err := a.reserve(q, &next)
		if err == nil {
			return false
		}
		q.Totals.Refused++
		l.markDirty(q)
		if q.ByReader {
			missed = err
		} else {
			refusal = err
		}
		return true
	})
	if len(next.targets) == 0 && offer.Mandatory {
		refusal = cmp.Or(refusal, missed)
	}
	if a.command.Kind == Publish && a.command.Publisher == "" && !a.command.Extras.FromGateway {
		refusal = nil
	}
	return next, refusal
}

// read returns an offer with all the queues that match it.
func (a *admission) read(offer *Offer) (next admitted) {
	var headers message.Message
	offer.Record.Fill(&headers)
	if headers.Delay > 0 && a.ledger.Format() > 1 {
		next.due, headers.Transient = a.command.Time.Add(min(headers.Delay, durable.MaxDelay)), false
	}
	next.targets = a.ledger.Route(&offer.Publication, headers.Attributes)
	next.changes, next.writer = offer.Changes, a.command.Extras.Writer
	if headers.Retain && len(a.command.Retention.Effects) > 0 && a.ledger.topics.Get(offer.Topic).Schema != "" && offer.Record.Clears() {
		next.targets = nil // It has not been checked against the schema.
	}
	if headers.Priority > durable.MaxPriority && !slices.ContainsFunc(next.targets, func(q *Queue) bool { return q.Traits.Priorities > 0 }) {
		headers.Priority = durable.MaxPriority
	}
	next.message = &Message{
		Summary: Summary{
			Key: headers.OrderingKey, Priority: headers.Priority, Transient: headers.Transient && !offer.Spilled, Private: offer.Private,
			Size: int64(len(offer.Record.Headers)+len(offer.Record.Payload)) + offer.OmittedBytes,
		},
		Queued: a.command.Time, Expiry: headers.Expiry, Topic: offer.Topic, Sender: a.command.Sender, Record: offer.Record,
	}
	if slices.ContainsFunc(next.targets, func(q *Queue) bool { return q.Traits.LimitsPayloads }) {
		next.message.HeaderBytes = int64(len(offer.Record.Headers))
	}
	return next
}

// reserve counts a message against a queue and its creator, or returns why there is no room.
func (a *admission) reserve(q *Queue, next *admitted) error {
	m, sum := next.message, a.added[q]
	held := a.held[q.ID]
	others := sum.all.Minus(held.Amount).Minus(Amount{Messages: held.Room})
	goesAtOnce := held.Room > 0 && q.Backlog().Messages+others.Messages < 0
	if !goesAtOnce && q.refuses(&m.Summary, next.due != 0, others, sum.delayed) {
		return fullError(q)
	}
	if limit := a.limits[q.Creator]; limit > 0 || q.ByReader {
		if err := a.charge(q, m, limit); err != nil {
			return err
		}
	}
	if a.added != nil {
		sum.all.Count(1, &m.Summary)
		if next.due != 0 {
			sum.delayed.Add(1, m.Size)
		}
		a.added[q] = sum
	}
	return nil
}

// charge applies the creator's limit. Whatever that is, a reader's queues hold no more of the
// disk or of the memory than is left for others.
func (a *admission) charge(q *Queue, m *Message, limit int64) error {
	cost, transient, quota := m.amount().cost(), int64(0), &a.command.Quota
	if m.Transient {
		transient = cost
	}
	charged := a.charged[q.Creator].plus(1, q.usageOf(cost, transient))
	switch total := a.ledger.accounts[q.Creator].plus(1, charged); {
	case limit > 0 && total.bytes+a.ledger.kept.byCreator[q.Creator] > limit:
		return fmt.Errorf("%w: %q belongs to %v, who is at the limit of %d stored bytes", durable.ErrQueueFull, q.Config.Name, q.Creator, limit)
	case q.ByReader && (total.readerBytes-total.readerMemory > quota.SpareDisk && !m.Transient || total.readerMemory > quota.SpareMemory && m.Transient):
		return fmt.Errorf("%w: %q belongs to %v, whose exclusive queues hold as much as is left for others", durable.ErrQueueFull, q.Config.Name, q.Creator)
	}
	a.charged[q.Creator] = charged
	return nil
}

// accept gives a message its ID, which it returns, and queues it.
func (l *Ledger) accept(next admitted, position int, outcome *Outcome) uint64 {
	l.header.lastID++
	m := next.message
	m.ID = l.header.lastID
	outcome.Accepted = append(outcome.Accepted, Acceptance{Offer: position, ID: m.ID})
	l.applyChanges(next.changes, next.writer)
	if next.due != 0 {
		l.delay(m, next.due, next.targets, outcome)
	} else {
		l.distribute(m, next.targets, position, outcome)
	}
	return m.ID
}
