package ledger

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// The positions of seeks that need no journal.
const (
	// AtEnd is wherever the queue ends when the command is applied.
	AtEnd = math.MaxUint64
	// InPlace ends a seek that earlier steps have carried out. It only counts the backlog.
	InPlace = math.MaxUint64 - 1
)

// Snapshot is a named position in a queue's journal.
type Snapshot struct {
	durable.Snapshot
	Position uint64
}

func snapshotsFields(c *wire.Codec, snapshots *[]Snapshot) {
	wire.List(c, snapshots, func(c *wire.Codec, s *Snapshot) {
		durable.SnapshotFields(c, &s.Snapshot)
		wire.Uint(c, &s.Position)
	})
}

func (q *Queue) findSnapshot(name string) (at int, found bool) {
	return slices.BinarySearchFunc(q.Snapshots, name, func(s Snapshot, name string) int { return cmp.Compare(s.Name, name) })
}

// SnapshotPosition returns the position that one of the queue's snapshots names.
func (q *Queue) SnapshotPosition(name string) (uint64, error) {
	at, found := q.findSnapshot(name)
	if !found {
		return 0, NotFound("snapshot", name)
	}
	return q.Snapshots[at].Position, nil
}

// locate carries out a request whose position the leader has worked out from the disk.
func (l *Ledger) locate(command *Command, outcome *Outcome) error {
	request, q := &command.Request, l.queues.Get(command.Queue)
	switch {
	case q == nil:
		return NotFound("queue", request.Name)
	case command.Position == InPlace:
		outcome.Count = q.Backlog().Messages
		return nil
	case q.Revision != command.Revision:
		return fmt.Errorf("queue %q is %w: another call changed it meanwhile; try again", request.Name, durable.ErrInUse)
	case request.Operation == durable.CreateSnapshot:
		outcome.Following = q.Journal.End - command.Position
		return l.createSnapshot(q, request.Target.Snapshot, command)
	}
	outcome.Following = q.Journal.End - min(max(command.Position, q.Journal.Kept), q.Journal.End)
	l.seek(q, command.Position, command.Before)
	outcome.Count, outcome.Changed = q.Backlog().Messages, []Change{{durable.SeekQueue, q}}
	return nil
}

// seek replaces the backlog with the journal's messages from a position on, all folded and
// at new places. Only the lasting ones count, since transient payloads are not kept.
func (l *Ledger) seek(q *Queue, position uint64, before Amount) {
	j := &q.Journal
	switch {
	case position == AtEnd:
		q.Totals.Acked += q.Messages - q.transient.Messages
		position, before = j.End, j.Total()
	case position < j.Kept:
		position, before = j.Kept, j.beforeKept
	}
	q.Totals.Dropped += q.transient.Messages
	l.clear(q)
	l.revise(q)
	q.Resets++
	q.Amount = j.Total().Minus(before)
	if q.Messages == 0 {
		return
	}
	j.Cursor = position
	q.Next += j.End - position
	q.TransientFloor, q.keyedLanes = q.Next, j.keyedLanes
	for priority, end := range j.LaneEnds {
		if end > position {
			q.Lanes |= 1 << priority
		}
	}
	if j.deadEnd > position {
		q.DeadLetters = q.Messages
	}
}

func (l *Ledger) createSnapshot(q *Queue, name string, command *Command) error {
	at, found := q.findSnapshot(name)
	switch {
	case found:
		return fmt.Errorf("snapshot %q of queue %q %w", name, q.Config.Name, durable.ErrExists)
	case len(q.Snapshots) >= durable.MaxSnapshots:
		return fmt.Errorf("%w: queue %q has its limit of %d snapshots", message.ErrLimit, q.Config.Name, durable.MaxSnapshots)
	}
	created := Snapshot{durable.Snapshot{Name: name, CreatedUnixNanos: int64(command.Time)}, command.Position}
	q.Snapshots = slices.Insert(q.Snapshots, at, created)
	l.saveSnapshots(q)
	return nil
}

func (l *Ledger) deleteSnapshot(queue, name string) error {
	q := l.names[queue]
	if q == nil {
		return NotFound("queue", queue)
	}
	at, found := q.findSnapshot(name)
	if !found {
		return NotFound("snapshot", name)
	}
	q.Snapshots = slices.Delete(q.Snapshots, at, at+1)
	l.saveSnapshots(q)
	return nil
}

func (l *Ledger) saveSnapshots(q *Queue) {
	if key := numberKey(l.key[:0], snapshotsPrefix, q.ID); len(q.Snapshots) > 0 {
		put(l, key, &q.Snapshots, snapshotsFields)
	} else {
		l.erase(key)
	}
}
