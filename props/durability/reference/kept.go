package reference

import (
	"cmp"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// kept is what a queue has for seeking.
type kept struct {
	// history is every message that arrived while the queue kept them. Those before keptFrom
	// are gone, and those before trimmedTo were past their retention at a trim, and may be.
	history             []stored
	keptFrom, trimmedTo int
	// chargedFrom is how far the last trim went.
	chargedFrom int
	// snapshots is in order of name.
	snapshots []*snapshot
}

type snapshot struct {
	durable.Snapshot
	index int
}

func (q *queue) trim(now ledger.WallTime) {
	q.trimmedTo = max(q.trimmedTo, q.keptFrom)
	for q.trimmedTo < len(q.history) && q.history[q.trimmedTo].queued.Add(q.Retention) <= now {
		q.trimmedTo++
	}
}

// retained counts the lasting messages that the queue may still keep, and those of them that it need not.
func (q *queue) retained() (all, trimmable int64) {
	for i := q.keptFrom; i < len(q.history); i++ {
		if q.history[i].transient {
			continue
		}
		all++
		if i < q.trimmedTo {
			trimmable++
		}
	}
	return all, trimmable
}

// oldestKept returns the index of the oldest unacknowledged message, as far as the history goes.
func (q *queue) oldestKept() int {
	if m := find(q.messages, func(m *stored) bool { return !m.lost }); m != nil {
		return max(m.keptAt, q.keptFrom)
	}
	return len(q.history)
}

func (q *queue) snapshotNamed(name string) *snapshot {
	return find(q.snapshots, func(s *snapshot) bool { return s.Name == name })
}

func (q *queue) deleteSnapshot(name string) error {
	at := slices.Index(q.snapshots, q.snapshotNamed(name))
	if at < 0 {
		return durable.ErrNotFound
	}
	q.snapshots = slices.Delete(q.snapshots, at, at+1)
	return nil
}

// locate seeks or makes a snapshot, at the position that the ledger chose and its term has judged.
func (s *store) locate(q *queue, logged *logEntry, e *effect) error {
	command := logged.command
	name := command.Request.Target.Snapshot
	switch {
	case q == nil:
		return durable.ErrNotFound
	case command.Position == ledger.InPlace:
	case command.Revision != q.revision:
		return durable.ErrInUse
	case logged.following > len(q.history)-q.keptFrom:
		s.failf(Replay, "a position in %s is before all that it keeps", q.Name)
	case command.Request.Operation == durable.SeekQueue:
		q.seek(len(q.history)-logged.following, command.Request.Target.Kind == durable.End, e)
		s.revise(q)
	case q.snapshotNamed(name) != nil:
		return durable.ErrExists
	default:
		q.snapshots = append(q.snapshots, &snapshot{durable.Snapshot{Name: name, CreatedUnixNanos: int64(command.Time)}, len(q.history) - logged.following})
		slices.SortFunc(q.snapshots, func(a, b *snapshot) int { return cmp.Compare(a.Name, b.Name) })
		return nil
	}
	e.count, _ = q.backlog()
	return nil
}

// seek replaces the backlog with the history from an index on. Transient messages are lost.
func (q *queue) seek(index int, toEnd bool, e *effect) {
	for _, m := range q.messages {
		switch {
		case m.lost:
		case m.transient:
			q.totals.Dropped++
		case toEnd:
			q.totals.Acked++
		}
	}
	q.clear(e)
	replay := q.history[index:]
	if slices.ContainsFunc(replay, func(m stored) bool { return !m.transient }) {
		for _, m := range replay {
			m.lost = m.transient
			q.place(m)
		}
	}
	if slices.ContainsFunc(replay, func(m stored) bool { return m.dead.Reason != "" }) {
		q.deadLetters, _ = q.amount()
	}
	e.changed = []change{{durable.SeekQueue, q, slices.Clone(q.messages)}}
}
