package reference

import (
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// store is the state that a log of commands produces.
type store struct {
	*Referee
	queues    []*queue // oldest first
	lastQueue uint64
	// upgraded says that the store is in format 2 or later.
	upgraded bool
	// hasQuotas says that it is in format 3.
	hasQuotas bool
	topics    map[string]durable.TopicConfig
	schemas   map[string]durable.Schema

	publishers map[string]*publisher
	keys       map[deduplication]keyUse
	lastID     uint64
	// accepted counts, by label, the times that a message was taken.
	accepted map[string]int
}

func newStore(r *Referee) *store {
	return &store{
		Referee: r, topics: map[string]durable.TopicConfig{}, schemas: map[string]durable.Schema{},
		publishers: map[string]*publisher{}, keys: map[deduplication]keyUse{}, accepted: map[string]int{},
	}
}

// effect is what one command did.
type effect struct {
	arrived, removed []*stored
	changed          []change
	// receipts answer a Publish, and count and refusal any other command.
	receipts []receipt
	count    int64
	refusal  error
}

type change struct {
	operation durable.Operation
	queue     *queue
	// replayed is the backlog after a seek.
	replayed []*stored
}

func (s *store) named(name string) *queue {
	return find(s.queues, func(q *queue) bool { return q.Name == name })
}

// find returns the first item that matches, or nil.
func find[T any](items []*T, matches func(*T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return items[i]
	}
	return nil
}

// apply carries out an entry of the log, and compares the result with the ledger's.
func (s *store) apply(logged *logEntry) *effect {
	e, command := &effect{}, logged.command
	switch command.Kind {
	case ledger.Begin:
		s.begin(e)
	case ledger.Publish:
		s.publish(logged, e)
	case ledger.Settle:
		for i := range command.Steps {
			s.settle(&command.Steps[i], command.Time, e)
		}
	case ledger.Manage:
		e.refusal = s.manage(&command.Request, command.Owner, &command.Quota, e)
	case ledger.DeleteExclusive:
		s.deleteIf(func(q *queue) bool { return q.owner == command.Owner }, e)
	case ledger.CollectGarbage:
		s.forgetKeys(command.Time)
	default:
		s.applyLater(logged, e)
	}
	for i, m := range e.arrived {
		if i >= len(logged.arrivals) || logged.arrivals[i] != (position{m.queue.id, m.place}) {
			s.failf(NoConfirmedLoss, "the ledger did not queue %v", m)
		}
	}
	if extra := len(logged.arrivals) - len(e.arrived); extra > 0 {
		s.failf(StoredOnce, "the ledger made %d copies of messages that belong in no queue", extra)
	}
	return e
}

// applyLater carries out one of the commands of format 2. Those that only move messages
// about on the disk mean nothing here.
func (s *store) applyLater(logged *logEntry, e *effect) {
	command := logged.command
	switch q := s.numbered(command.Queue); {
	case command.Kind < ledger.Upgrade:
	case command.Kind == ledger.Upgrade:
		s.upgraded, s.hasQuotas = true, s.hasQuotas || command.Quota.Present
	case !s.upgraded:
		s.failf(NoConfirmedLoss, "a command of kind %d is in the log before the upgrade", command.Kind)
	case command.Kind == ledger.Transact:
		s.transact(logged, e)
	case command.Kind == ledger.Locate:
		e.refusal = s.locate(q, logged, e)
	case q == nil:
	case command.Kind == ledger.Release:
		s.release(q, command, e)
	case command.Kind == ledger.Trim:
		q.trim(command.Time)
		s.noteTrim(q, logged.following)
	case command.Kind == ledger.Use:
		q.used = q.AutoDelete
	case command.Kind == ledger.Retire && command.Revision == q.revision:
		s.deleteIf(func(other *queue) bool { return other == q }, e)
	}
}

func (s *store) numbered(id uint64) *queue {
	return find(s.queues, func(q *queue) bool { return q.id == id })
}

// begin drops what lived only in the last leader's memory.
func (s *store) begin(e *effect) {
	s.deleteIf(func(q *queue) bool { return q.Exclusive }, e)
	for _, q := range s.queues {
		for _, m := range q.messages {
			if m.transient && !m.lost {
				m.lost = true
				q.totals.Dropped++
			}
		}
		if left, _ := q.amount(); left == 0 {
			q.clear(e)
		}
	}
}

// subject returns the message that a step is for, or nil if that has gone.
func (s *store) subject(step *ledger.Step) *stored {
	if q := s.numbered(step.Queue); q != nil {
		return find(q.messages, func(m *stored) bool { return m.place == step.Place })
	}
	return nil
}

// settle carries out a step, which its term has judged. One that follows a purge or a
// deletion does nothing.
func (s *store) settle(step *ledger.Step, now ledger.WallTime, e *effect) {
	m := s.subject(step)
	if m == nil {
		return
	}
	switch q := m.queue; step.Action {
	case ledger.Acknowledge:
		q.totals.Acked++
		q.remove(m, e)
	case ledger.Drop:
		if !m.lost {
			q.totals.Dropped++
		}
		q.remove(m, e)
	case ledger.Retry:
		q.totals.Retried++
		m.saved = &step.Progress
	case ledger.SaveProgress:
		m.saved = &step.Progress
	case ledger.DeadLetter:
		q.totals.DeadLettered++
		to := s.deadLetterQueue(q, e)
		if to.Exclusive && to.owner != q.owner {
			s.failf(QueueAccess, "%v was dead-lettered into %s, which ends with another's connection", m, to.Name)
		}
		q.remove(m, e)
		to.add(stored{content: m.content, queued: now, dead: step.Message.Dead}, e)
	case ledger.Redrive:
		s.redrive(m, now, e)
	}
}

// redrive sends a dead letter back to the tail of its queue, if that still exists. The
// first that does not fit ends the redrive.
func (s *store) redrive(m *stored, now ledger.WallTime, e *effect) {
	from, to := m.queue, s.named(m.dead.Queue)
	switch {
	case to == nil || e.refusal != nil || to.byReader && to.owner != from.owner:
		return
	case !to.hasRoom(addition{size: m.size}, nil):
		e.refusal = durable.ErrQueueFull
		return
	}
	first := find(from.messages, func(other *stored) bool { return other.key == m.key && other.dead.Queue == to.Name })
	if m.key != "" && first != m {
		s.failf(KeyOrder, "%v was redriven before %v, which has the same key", m, first)
	}
	from.deadLetters = max(from.deadLetters-1, 0)
	from.remove(m, e)
	to.add(stored{content: m.content, queued: now}, e)
	e.count++
}
