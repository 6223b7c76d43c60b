package ledger

import (
	"math/bits"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// reclaimBytes is how much must have been removed from a drained queue for its
// space to be worth a compaction.
const reclaimBytes = 1 << 20

// storedOverheadBytes is roughly what a message takes on disk beyond its size.
const storedOverheadBytes = 64

// Queue is a durable subscription. Only the ledger changes it.
type Queue struct {
	// ID is never reused, so a step for a deleted queue cannot touch a new one
	// of the same name.
	ID     uint64
	Config durable.QueueConfig
	// Owner is the client that has an exclusive queue, or zero.
	Owner uint64
	Tally
}

func settingsFields(c *wire.Codec, q *Queue) {
	durable.QueueFields(c, &q.Config)
	wire.Uint(c, &q.Owner)
}

// Amount is a number of messages and their size.
type Amount struct{ Messages, Bytes int64 }

// Add counts n more messages of the given size; n may be negative.
func (a *Amount) Add(n, size int64) {
	a.Messages += n
	a.Bytes += n * size
}

// Tally is all that is known of a queue's messages without reading them.
type Tally struct {
	// Amount is the backlog.
	Amount
	// Each message has a place, from Floor up to Next. Places are not reused.
	Floor, Next uint64
	// Lanes has a bit for each priority used since the queue was last empty,
	// and keyedLanes for each used together with an ordering key.
	Lanes, keyedLanes uint32
	// DeadLetters is how many of the backlog are dead letters, at most.
	DeadLetters int64
	Totals      durable.QueueTotals

	transient Amount
	// Transient messages below TransientFloor have lost their payloads. They
	// are no longer counted, and are removed when the leader reads them.
	TransientFloor uint64
	// garbage is the bytes removed one by one since the range was last cleared.
	garbage int64
}

func tallyFields(c *wire.Codec, t *Tally) {
	for _, n := range [...]*int64{&t.Messages, &t.Bytes, &t.transient.Messages, &t.transient.Bytes, &t.DeadLetters, &t.garbage} {
		wire.Uint(c, n)
	}
	for _, n := range [...]*uint64{&t.Floor, &t.Next, &t.TransientFloor} {
		wire.Uint(c, n)
	}
	wire.Uint(c, &t.Lanes)
	wire.Uint(c, &t.keyedLanes)
	durable.TotalsFields(c, &t.Totals)
}

// KeysCrossLanes reports whether a message may be behind one with the same
// ordering key and another priority.
func (t *Tally) KeysCrossLanes() bool { return bits.OnesCount32(t.keyedLanes) > 1 }

// Over reports whether a backlog of this amount breaks the queue's limit.
func (q *Queue) Over(a Amount) bool {
	return q.Config.MaxMessages > 0 && a.Messages > q.Config.MaxMessages || q.Config.MaxBytes > 0 && a.Bytes > q.Config.MaxBytes
}

// refuses reports whether the queue has no room for a message of this size.
func (q *Queue) refuses(size int64) bool {
	if q.Config.DropOldest {
		return q.Over(Amount{1, size})
	}
	return q.Over(Amount{q.Messages + 1, q.Bytes + size})
}

func (q *Queue) reclaimable() bool { return q.Messages == 0 && q.garbage >= reclaimBytes }

// messageKey returns the key of one part of a message, in scratch space.
func (l *Ledger) messageKey(q *Queue, place uint64, summary *Summary, which part) []byte {
	if summary.Key != "" && which != pointerPart {
		return append(chainKey(l.key[:0], q.ID, summary.Key, place), byte(which))
	}
	return append(laneKey(l.key[:0], q.ID, summary.Priority, place), byte(which))
}

func (l *Ledger) enqueue(q *Queue, m *Message) Arrival {
	place := q.Next
	put(l, l.messageKey(q, place, &m.Summary, bodyPart), m, messageFields)
	if m.Key != "" {
		put(l, l.messageKey(q, place, &m.Summary, pointerPart), &m.Summary, summaryFields)
		q.keyedLanes |= 1 << m.Priority
	}
	q.Next++
	q.Lanes |= 1 << m.Priority
	q.Add(1, m.Size)
	if m.Transient {
		q.transient.Add(1, m.Size)
	}
	if m.Dead.Reason != "" {
		q.DeadLetters++
	}
	q.Totals.Queued++
	l.dirty.Put(q.ID, q)
	return Arrival{Queue: q.ID, Place: place, Message: m}
}

// remove deletes a message, and reports whether it was being counted.
func (l *Ledger) remove(q *Queue, step *Step) (counted bool) {
	l.erase(l.messageKey(q, step.Place, &step.Summary, bodyPart))
	if step.HasProgress {
		l.erase(l.messageKey(q, step.Place, &step.Summary, progressPart))
	}
	if step.Key != "" {
		l.erase(l.messageKey(q, step.Place, &step.Summary, pointerPart))
	}
	q.garbage += step.Size + storedOverheadBytes
	if step.Transient && step.Place < q.TransientFloor {
		return false
	}
	if step.Transient {
		q.transient.Add(-1, step.Size)
	}
	q.Add(-1, step.Size)
	if q.Messages < 0 {
		panic("ledger: a message was removed twice")
	}
	q.DeadLetters = min(q.DeadLetters, q.Messages)
	switch {
	case q.Messages > 0:
	case q.TransientFloor > q.Floor:
		l.clear(q) // Transient messages that are no longer counted may still be on the disk.
	default:
		q.Floor, q.Lanes, q.keyedLanes = q.Next, 0, 0
	}
	return true
}

// clear deletes all of a queue's messages with one range deletion.
func (l *Ledger) clear(q *Queue) {
	kind, span := machine.DeleteRange, QueueSpan(q.ID)
	if q.garbage+q.Bytes+q.Messages*storedOverheadBytes >= reclaimBytes {
		kind = machine.Reclaim
	}
	l.writes.Add(kind, span.From, span.To)
	q.Totals.Dropped += q.Messages
	q.Tally = Tally{Floor: q.Next, Next: q.Next, Totals: q.Totals}
	l.dirty.Put(q.ID, q)
}

func (l *Ledger) dropTransients(q *Queue) {
	q.Totals.Dropped += q.transient.Messages
	q.Messages -= q.transient.Messages
	q.Bytes -= q.transient.Bytes
	q.transient, q.TransientFloor = Amount{}, q.Next
	l.dirty.Put(q.ID, q)
	if q.Messages == 0 {
		l.clear(q)
	}
}
