package ledger

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/wire"
)

// extentBytes is the size at which an extent takes no more messages. An extent is trimmed
// whole, so this bounds what is kept beyond its time.
const extentBytes = 1 << 20

// Journal is a queue's list of references to bodies, in order of arrival. It costs one key
// for each extent, not for each message, and nothing in it changes when a message is
// acknowledged. That serves two ends. A backlog that many queues share stays in their
// journals until a queue's consumers come near it, and only then is expanded into entries.
// And a queue that keeps acknowledged messages can seek by moving its cursor.
//
//	      first          Kept                Cursor                  End
//	--------+--------------+-------------------+----------------------+
//	trimmed | to be trimmed| expanded, and kept| folded: no entry yet |
type Journal struct {
	// These are positions, which count the messages that were ever in the journal. The last
	// position has the queue's last place, as long as any message is kept or folded.
	first, Kept, Cursor, End uint64
	// LaneEnds follows the last position that has each priority.
	LaneEnds   [Priorities]uint64
	keyedLanes uint32
	// deadEnd follows the last position that has a dead letter.
	deadEnd uint64
	// beforeKept is the lasting messages before Kept.
	beforeKept Amount
	// The oldest extent ends no sooner than firstEnd, and its Latest is at least firstLatest.
	firstEnd    uint64
	firstLatest WallTime
	// last is the newest extent. Its Count is zero once it can grow no more.
	last Extent
}

// Extent is consecutive messages of a journal whose bodies are consecutive too.
type Extent struct {
	// End follows the position of its last message, and Body is that of its first.
	End, Count, Body uint64
	// Before and After add up the journal's lasting messages, which are those that are not
	// transient, up to the extent's start and up to its end.
	Before, After Amount
	// Latest and HighestID are over the whole journal up to End, so they only rise.
	Latest    WallTime
	HighestID uint64
	// Label is set for one message that was moved here, which its body's label does not describe.
	Label *Message
}

// Start returns the position of the extent's first message.
func (e *Extent) Start() uint64 { return e.End - e.Count }

func extentFields(c *wire.Codec, e *Extent) {
	for _, n := range [...]*uint64{&e.End, &e.Count, &e.Body, &e.HighestID} {
		wire.Uint(c, n)
	}
	amountFields(c, &e.Before)
	amountFields(c, &e.After)
	wire.Uint(c, &e.Latest)
	moved := e.Label != nil
	c.Bool(&moved)
	if moved {
		labelPointerFields(c, &e.Label)
	}
}

func journalFields(c *wire.Codec, j *Journal) {
	for _, n := range [...]*uint64{&j.first, &j.Kept, &j.Cursor, &j.End, &j.deadEnd, &j.firstEnd} {
		wire.Uint(c, n)
	}
	for i := range durable.MaxPriority + 1 { // The further lanes' are at the end of the queue's state.
		wire.Uint(c, &j.LaneEnds[i])
	}
	wire.Uint(c, &j.keyedLanes)
	amountFields(c, &j.beforeKept)
	wire.Uint(c, &j.firstLatest)
	extentFields(c, &j.last)
}

// Extents returns all that a read from a JournalSpan found.
func (p *Page) Extents() (extents []Extent, err error) {
	for pair, ok := p.Pairs.Next(); ok && err == nil; pair, ok = p.Pairs.Next() {
		var e Extent
		err = wire.DecodeFields(pair.Value, &e, extentFields)
		extents = append(extents, e)
		p.Resume = append(append(p.Resume[:0], pair.Key...), 0)
	}
	return extents, err
}

// Total returns all the lasting messages that the journal has had.
func (j *Journal) Total() Amount { return j.last.After }

// FoldedFrom returns the first place that has no entry yet, which is Next if all have one.
func (q *Queue) FoldedFrom() uint64 { return q.Next - (q.Journal.End - q.Journal.Cursor) }

// KeptFrom returns the place of the oldest message that a queue with KeepAcked still has in
// its journal. After a seek, that place may be one that an earlier message had.
func (q *Queue) KeptFrom() uint64 { return q.Next - (q.Journal.End - q.Journal.Kept) }

// Retained returns how many messages a seek could reach.
func (q *Queue) Retained() int64 {
	if !q.Config.KeepAcked {
		return 0
	}
	return q.Journal.Total().Messages - q.Journal.beforeKept.Messages
}

// folds reports whether a message for so many queues is to wait in q's journal with no entry.
func (l *Ledger) folds(q *Queue, m *Message, fanOut int) bool {
	switch {
	case q.Journal.Cursor < q.Journal.End:
		return true
	case l.Format() == 1 || !q.Config.KeepAcked && fanOut <= l.shared.NarrowFanOut:
		return false
	default:
		return (q.Messages+1)*int64(fanOut)*entryBytes(m.Key, m.Topic) > l.shared.EntryBytes
	}
}

func (l *Ledger) journals(q *Queue, m *Message, fanOut int) bool {
	return q.Config.KeepAcked || l.folds(q, m, fanOut)
}

// record adds the message at q.Next to the journal. labelled says that its body's label describes it.
func (l *Ledger) record(q *Queue, m *Message, labelled bool) {
	j := &q.Journal
	e := &j.last
	if j.first == j.End {
		j.firstEnd, j.firstLatest = j.End+1, m.Queued
	}
	full := e.Count >= l.shared.ExtentMessages || e.After.Bytes-e.Before.Bytes >= extentBytes
	if !labelled || full || e.Count == 0 || e.Body+e.Count != m.Body {
		l.closeExtent(q)
		e.Body, e.Before = m.Body, e.After
	} else if !q.growing {
		l.erase(numberKey(l.key[:0], journalPrefix, q.ID, e.End))
	}
	j.End++
	e.End, e.Count, e.Latest, e.HighestID = j.End, e.Count+1, max(e.Latest, m.Queued), max(e.HighestID, m.ID)
	if !m.Transient {
		e.After.Add(1, m.Size)
	}
	j.LaneEnds[m.Priority] = j.End
	if m.Key != "" {
		j.keyedLanes |= 1 << m.Priority
	}
	if m.Dead.Reason != "" {
		j.deadEnd = j.End
	}
	if !q.growing {
		q.growing, l.growing = true, append(l.growing, q)
	}
	l.refer(m.Body, 1, m.Size)
	if !labelled {
		e.Label = m
		l.closeExtent(q)
	}
}

// storeExtent writes the journal's newest extent, if it has grown during this command.
func (l *Ledger) storeExtent(q *Queue) {
	if e := &q.Journal.last; q.growing {
		q.growing = false
		put(l, numberKey(l.key[:0], journalPrefix, q.ID, e.End), e, extentFields)
	}
}

func (l *Ledger) closeExtent(q *Queue) {
	l.storeExtent(q)
	q.Journal.last.Count, q.Journal.last.Label = 0, nil
}

// forgetKept puts all that is in the journal beyond the reach of a seek.
func (l *Ledger) forgetKept(q *Queue) {
	l.closeExtent(q)
	j := &q.Journal
	j.Kept, j.beforeKept, j.keyedLanes = j.End, j.Total(), 0
}

// expand gives entries to the folded messages that a command has the labels of.
func (l *Ledger) expand(q *Queue, command *Command, outcome *Outcome) {
	j := &q.Journal
	if command.Place == q.FoldedFrom() && uint64(len(command.Labels)) <= j.End-j.Cursor {
		for _, m := range command.Labels {
			place := q.FoldedFrom()
			l.putEntry(q, place, m)
			outcome.Expanded = append(outcome.Expanded, Arrival{Queue: q.ID, Place: place, Message: m})
			j.Cursor++
		}
	}
	outcome.FoldedFrom = q.FoldedFrom()
}

// outlived reports whether the queue has no more use for an extent.
func (q *Queue) outlived(end uint64, latest, now WallTime) bool {
	j := &q.Journal
	return end <= j.Cursor && (!q.Config.KeepAcked || end <= j.Kept || latest.Add(q.Config.Retention) <= now)
}

// Outlived reports whether a Trim command would drop an extent, having dropped all before it.
func (q *Queue) Outlived(e *Extent, now WallTime) bool { return q.outlived(e.End, e.Latest, now) }

// TrimSpan returns the extents that a Trim command should begin with, if one is due.
func (q *Queue) TrimSpan(now WallTime) (span Span, due bool) {
	if j := &q.Journal; j.first < j.End && q.outlived(j.firstEnd, j.firstLatest, now) {
		return q.JournalSpan(j.first), true
	}
	return Span{}, false
}

// trim drops the oldest extents. The newest may have grown since the leader read it, so a
// stored extent can begin with messages that are already trimmed.
func (l *Ledger) trim(q *Queue, command *Command) {
	j := &q.Journal
	for i := range command.Extents {
		e := &command.Extents[i]
		if !q.Outlived(e, command.Time) {
			j.firstEnd, j.firstLatest = e.End, e.Latest
			return
		}
		l.note(e.release(j.first))
		l.erase(numberKey(l.key[:0], journalPrefix, q.ID, e.End))
		j.first, j.firstEnd, j.firstLatest = e.End, e.End+1, e.Latest
		if j.Kept < e.End {
			j.Kept, j.beforeKept = e.End, e.After
		}
		if e.End == j.End {
			l.forgetKept(q)
		}
	}
}

// release returns the change that gives up the extent's references from a position on.
func (e *Extent) release(from uint64) Adjustment {
	skipped := max(from, e.Start()) - e.Start()
	return Adjustment{Body: e.Body + skipped, Count: e.Count - skipped, Change: -1, Bytes: e.After.Bytes - e.Before.Bytes}
}
