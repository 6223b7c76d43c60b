package reference

import (
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

type queue struct {
	durable.QueueConfig
	id, owner uint64
	updates   int
	creator   ledger.Creator
	// byReader says that it is the exclusive queue of a user who does not administer it.
	byReader bool
	// messages is in the order of arrival. Each has the next place.
	messages  []*stored
	nextPlace uint64
	totals    durable.QueueTotals
	// deadLetters rises with each dead letter, and falls with each that is redriven or
	// when it would pass the number of messages.
	deadLetters int64
	// delayed is in the order of publishing. Each message's queued is when it is due.
	delayed []*stored
	// all has every message that ever had a place, by place.
	all []*stored
	kept
	// revision counts updates, purges and seeks in format 2. used says that it has had a consumer.
	revision uint64
	used     bool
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
	// keptAt is its index among all that the queue has kept, or -1.
	keptAt int
}

func (m *stored) String() string { return "message " + m.label + " in " + m.queue.Name }

// amount returns the messages that have places.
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

// backlog is amount with the delayed messages.
func (q *queue) backlog() (messages, bytes int64) {
	messages, bytes = q.amount()
	for _, m := range q.delayed {
		messages, bytes = messages+1, bytes+m.size
	}
	return messages, bytes
}

// addition is a message that a queue is asked to take.
type addition struct {
	size               int64
	delayed, transient bool
}

// hasRoom reports whether the queue takes a message after some others. One that drops its
// oldest refuses only what could never fit, or would not fit among the delayed messages.
func (q *queue) hasRoom(next addition, others []addition) bool {
	switch {
	case !q.exceeds(1<<62, 1<<62):
		return true
	case q.DropOldest && !next.delayed:
		return !q.exceeds(1, next.size)
	}
	messages, bytes := q.backlog()
	if q.DropOldest {
		placed, placedBytes := q.amount()
		messages, bytes = messages-placed, bytes-placedBytes
	}
	for _, other := range others {
		if other.delayed || !q.DropOldest {
			messages, bytes = messages+1, bytes+other.size
		}
	}
	return !q.exceeds(messages+1, bytes+next.size)
}

func (q *queue) add(m stored, e *effect) {
	m.keptAt = -1
	if q.KeepAcked {
		m.keptAt = len(q.history)
		q.history = append(q.history, m)
	}
	q.totals.Queued++
	if m.dead.Reason != "" {
		q.deadLetters++
	}
	e.arrived = append(e.arrived, q.place(m))
}

// place puts a message at the tail.
func (q *queue) place(m stored) *stored {
	m.queue, m.place = q, q.nextPlace
	q.messages, q.all, q.nextPlace = append(q.messages, &m), append(q.all, &m), q.nextPlace+1
	return &m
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

func (s *store) purge(q *queue, e *effect) {
	left, _ := q.backlog()
	q.totals.Dropped += left
	q.delayed, q.keptFrom = nil, len(q.history)
	q.clear(e)
	s.revise(q)
}

func (s *store) revise(q *queue) {
	if s.upgraded {
		q.revision++
	}
}

func (q *queue) clear(e *effect) {
	q.messages, q.deadLetters, e.removed = nil, 0, append(e.removed, q.messages...)
}
