package ledger

import (
	"cmp"

	"example.com/tandem/model/machine"
)

func (q *Queue) entryArea() uint64 { return cmp.Or(q.entries, q.ID) }

// entryKey returns the key of one part of an entry, in scratch space.
func (l *Ledger) entryKey(q *Queue, place uint64, summary *Summary, which part) []byte {
	if summary.Key != "" && which != pointerPart {
		return append(chainKey(l.key[:0], q.entryArea(), summary.Key, place), byte(which))
	}
	return append(laneKey(l.key[:0], q.entryArea(), summary.Priority, place), byte(which))
}

// enqueue adds a message, which goes to fanOut queues, at the tail of one of them.
// labelled says that m is its body's label, if a journal needs one.
func (l *Ledger) enqueue(q *Queue, m *Message, fanOut int, labelled bool) Arrival {
	m, same := q.adapt(m)
	folded := l.folds(q, m, fanOut)
	if folded || q.Config.KeepAcked {
		if m.Body == 0 {
			m = l.storeBody(m)
		}
		l.record(q, m, labelled && same)
	}
	place := q.Next
	if !folded {
		l.putEntry(q, place, m)
		q.Journal.Cursor = q.Journal.End
	}
	q.Next++
	q.Lanes |= 1 << m.Priority
	if m.Key != "" {
		q.keyedLanes |= 1 << m.Priority
	}
	q.Count(1, &m.Summary)
	if m.Transient {
		q.transient.Count(1, &m.Summary)
	}
	if m.Dead.Reason != "" {
		q.DeadLetters++
	}
	q.Totals.Queued++
	l.markDirty(q)
	return Arrival{Queue: q.ID, Place: place, Message: m, Folded: folded}
}

func (l *Ledger) putEntry(q *Queue, place uint64, m *Message) {
	put(l, l.entryKey(q, place, &m.Summary, messagePart), m, entryFields)
	if m.Key != "" {
		put(l, l.entryKey(q, place, &m.Summary, pointerPart), &m.Summary, pointerFields)
	}
	if m.Body != 0 {
		q.references++
		l.refer(m.Body, 1, m.Size)
	}
}

func (l *Ledger) eraseEntry(q *Queue, step *Step) {
	l.erase(l.entryKey(q, step.Place, &step.Summary, messagePart))
	if step.HasProgress {
		l.erase(l.entryKey(q, step.Place, &step.Summary, progressPart))
	}
	if step.Key != "" {
		l.erase(l.entryKey(q, step.Place, &step.Summary, pointerPart))
	}
	q.garbage += storedOverheadBytes
	if step.Body == 0 {
		q.garbage += step.Size
		return
	}
	q.references--
	l.refer(step.Body, -1, step.Size)
}

// Lost reports whether a message is transient and has lost its payload.
func (q *Queue) Lost(place uint64, summary *Summary) bool {
	return summary.Transient && place < q.TransientFloor
}

// remove deletes a message, and reports whether it was being counted.
func (l *Ledger) remove(q *Queue, step *Step) (counted bool) {
	l.eraseEntry(q, step)
	if q.Lost(step.Place, &step.Summary) {
		return false
	}
	if step.Transient {
		q.transient.Count(-1, &step.Summary)
	}
	q.Count(-1, &step.Summary)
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

// clear removes all the messages that have places, in one step.
func (l *Ledger) clear(q *Queue) {
	switch span := q.EntrySpan(); {
	case q.references > 0:
		q.entries, q.references = l.abandon(Area{entryPrefix, q.entryArea()}, 0), 0
	case q.garbage+q.Bytes+q.Messages*storedOverheadBytes >= reclaimBytes:
		l.writes.Add(machine.Reclaim, span.From, span.To)
	default:
		l.writes.Add(machine.DeleteRange, span.From, span.To)
	}
	q.Tally = Tally{Floor: q.Next, Next: q.Next, Totals: q.Totals}
	q.Journal.Cursor = q.Journal.End
	l.markDirty(q)
}

// purge drops every message, delayed or kept as well.
func (l *Ledger) purge(q *Queue) {
	q.Totals.Dropped += q.Messages
	l.clear(q)
	l.dropSchedule(q)
	l.forgetKept(q)
	l.revise(q)
	q.Resets++
}

// revise refuses the seeks that are being worked out. Format 1 has none, and no room to count.
func (l *Ledger) revise(q *Queue) {
	if l.Format() > 1 {
		q.Revision++
		l.markDirty(q)
	}
}

func (l *Ledger) dropTransients(q *Queue) {
	q.Totals.Dropped += q.transient.Messages
	q.Amount = q.Minus(q.transient)
	q.transient, q.TransientFloor = Amount{}, q.Next
	l.markDirty(q)
	if q.Messages == 0 {
		l.clear(q)
	}
}
