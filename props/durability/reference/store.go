package reference

import (
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// store is the state that a log of commands produces.
type store struct {
	*Referee
	queues    []*queue // oldest first
	lastQueue uint64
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

type queue struct {
	durable.QueueConfig
	id, owner uint64
	updates   int
	// messages is in the order of arrival. Each has the next place.
	messages  []*stored
	nextPlace uint64
	totals    durable.QueueTotals
	// deadLetters rises with each dead letter, and falls with each that is redriven or
	// when it would pass the number of messages.
	deadLetters int64
}

// content is what every copy of a message has in common.
type content struct {
	id                        uint64
	label, topic, sender, key string
	priority                  uint8
	size                      int64
}

// stored is one stay of a message in one queue.
type stored struct {
	*content
	queue     *queue
	place     uint64
	queued    ledger.WallTime
	expiry    time.Duration
	transient bool
	dead      durable.DeadLetter
	// saved is nil until a leader stores some progress.
	saved *ledger.Progress
	// lost says that the message was transient under an earlier leader. It no longer
	// counts, and is never delivered.
	lost bool
}

func (m *stored) String() string { return "message " + m.label + " in " + m.queue.Name }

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
}

// amount returns the backlog.
func (q *queue) amount() (messages, bytes int64) {
	for _, m := range q.messages {
		if !m.lost {
			messages, bytes = messages+1, bytes+m.size
		}
	}
	return messages, bytes
}

func (q *queue) exceeds(messages, bytes int64) bool {
	return q.MaxMessages != 0 && messages > q.MaxMessages || q.MaxBytes != 0 && bytes > q.MaxBytes
}

// hasRoom reports whether the queue takes a message. One that drops its oldest refuses
// only what could never fit.
func (q *queue) hasRoom(size int64) bool {
	switch {
	case !q.exceeds(1<<62, 1<<62):
		return true
	case q.DropOldest:
		return !q.exceeds(1, size)
	}
	messages, bytes := q.amount()
	return !q.exceeds(messages+1, bytes+size)
}

func (q *queue) add(m stored, e *effect) {
	m.queue, m.place = q, q.nextPlace
	q.messages, q.nextPlace = append(q.messages, &m), q.nextPlace+1
	q.totals.Queued++
	if m.dead.Reason != "" {
		q.deadLetters++
	}
	e.arrived = append(e.arrived, &m)
}

func (q *queue) remove(m *stored, e *effect) {
	at := slices.Index(q.messages, m)
	q.messages, e.removed = slices.Delete(q.messages, at, at+1), append(e.removed, m)
	if left, _ := q.amount(); left == 0 {
		q.clear(e)
	} else if !m.lost {
		q.deadLetters = min(q.deadLetters, left)
	}
}

func (q *queue) clear(e *effect) {
	left, _ := q.amount()
	q.totals.Dropped += left
	q.messages, q.deadLetters, e.removed = nil, 0, append(e.removed, q.messages...)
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
		e.refusal = s.manage(&command.Request, command.Owner, e)
	case ledger.DeleteExclusive:
		s.deleteIf(func(q *queue) bool { return q.owner == command.Owner }, e)
	case ledger.CollectGarbage:
		s.forgetKeys(command.Time)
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

// settle carries out a step, which its term has judged. One that follows a purge or a
// deletion does nothing.
func (s *store) settle(step *ledger.Step, now ledger.WallTime, e *effect) {
	q := find(s.queues, func(q *queue) bool { return q.id == step.Queue })
	if q == nil {
		return
	}
	m := find(q.messages, func(m *stored) bool { return m.place == step.Place })
	if m == nil {
		return
	}
	switch step.Action {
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
	case to == nil || e.refusal != nil:
		return
	case !to.hasRoom(m.size):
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
