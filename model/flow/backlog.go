package flow

import (
	"iter"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// DefaultMarks is how many separate losses a Backlog keeps count of. Beyond
// that it reports doubt instead, which the subscriber sees as an interruption.
const DefaultMarks = 1 << 16

// Backlog is a subscription's queue, at its source and again at its
// subscriber. Every message that goes in comes out, in order, or is counted by
// a mark that comes out ahead of the messages which followed it.
type Backlog struct {
	conflate bool
	marks    marks
	// runs has a hole, a run with no Stream, wherever conflation took one out.
	// Its front is never a hole.
	runs   ordered.Ring[Run]
	holes  int
	bytes  int
	popped uint64            // the position of the front of runs
	newest map[string]uint64 // under conflation, the position of each topic's run
}

// NewBacklog returns an empty backlog. Under Latest it keeps one message for
// each topic. Under every policy, it is its owner who calls Shed.
func NewBacklog(policy message.Overflow, maxMarks int) Backlog {
	return Backlog{conflate: policy == message.Latest, marks: marks{limit: maxMarks}}
}

// Bytes returns the cost of the runs in the queue.
func (b *Backlog) Bytes() int { return b.bytes }

// Marks returns the number of marks that wait ahead of the runs.
func (b *Backlog) Marks() int { return b.marks.len() }

// Empty reports whether there is nothing to pop.
func (b *Backlog) Empty() bool { return b.runs.Len() == 0 && b.marks.len() == 0 }

// Holds reports whether any run or mark is of the stream.
func (b *Backlog) Holds(stream StreamKey) bool {
	for run := range b.All() {
		if run.Stream.StreamKey == stream {
			return true
		}
	}
	return false
}

// Push adds run at the back, and holds its buffer. It returns how many
// messages conflation discarded.
func (b *Backlog) Push(run Run) (discarded uint64) {
	if b.conflate {
		if run.Type.IsMark() {
			b.Mark(run)
			return 0
		}
		discarded = b.supersede(&run)
	}
	run.Buffer.Hold()
	b.bytes += run.Cost()
	b.runs.Push(run)
	return discarded
}

// Mark adds a mark ahead of all the runs.
func (b *Backlog) Mark(mark Run) { b.marks.add(mark) }

// supersede cuts run down to its last message, and takes out the one before
// it on the topic. The new one goes to the back, to keep order across topics.
func (b *Backlog) supersede(run *Run) (discarded uint64) {
	if at, ok := b.newest[run.Stream.Topic]; ok {
		old := b.runs.At(int(at - b.popped))
		b.bytes -= old.Cost()
		discarded = b.discard(*old)
		*old = Run{}
		b.holes++
		b.dropLeadingHoles()
		if b.holes > b.runs.Len()/2 {
			b.Retain(func(*Stream) bool { return true })
		}
	}
	if older := run.Count - 1; older > 0 {
		b.marks.add(run.lost(older))
		run.Skip(older)
		discarded += older
	}
	if b.newest == nil {
		b.newest = map[string]uint64{}
	}
	b.newest[run.Stream.Topic] = b.popped + uint64(b.runs.Len())
	return discarded
}

// discard turns a run that has left the queue into a mark.
func (b *Backlog) discard(run Run) (discarded uint64) {
	if run.Type.IsMark() {
		b.marks.add(run)
		return 0
	}
	b.marks.add(run.lost(run.Count))
	run.Buffer.Release()
	return run.Count
}

// Shed discards the oldest messages until the rest cost no more than limit,
// and returns how many went. It spares the newest, however large.
func (b *Backlog) Shed(limit int) (discarded uint64) {
	for b.bytes > limit && b.runs.Len() > 1 && b.bytes-b.runs.At(0).Cost() >= limit {
		discarded += b.discard(b.popRun())
	}
	var record wire.Record
	for b.bytes > limit {
		front := b.runs.At(0)
		switch {
		case front.Count > 1 && !front.Type.IsMark():
			b.marks.add(front.lost(1))
			b.takeRecord(front, &record)
			discarded++
		case b.runs.Len() > 1:
			discarded += b.discard(b.popRun())
		default:
			return discarded
		}
	}
	return discarded
}

// ShedAll discards every message and returns how many there were.
func (b *Backlog) ShedAll() (discarded uint64) {
	for b.runs.Len() > 0 {
		discarded += b.discard(b.popRun())
	}
	return discarded
}

// Retain removes, with no mark, the runs of streams that are no longer wanted.
func (b *Backlog) Retain(wanted func(*Stream) bool) {
	for n := b.runs.Len() - b.holes; n > 0; n-- {
		run := b.popRun()
		if run.Type == wire.RunDoubt || wanted(run.Stream) {
			b.Push(run)
		}
		run.Buffer.Release()
	}
}

// Pop removes the next mark or run. The caller takes over its buffer.
func (b *Backlog) Pop() Run {
	if b.marks.len() > 0 {
		return b.marks.pop()
	}
	return b.popRun()
}

// Take removes the next mark, or else the next single message, which it reads
// into record. It describes what it took in taken, which must be zero, and the
// caller holds that run's buffer for as long as it uses the record.
func (b *Backlog) Take(taken *Run, record *wire.Record) {
	if b.marks.len() > 0 || b.runs.At(0).Type.IsMark() {
		*taken = b.Pop()
		return
	}
	front := b.runs.At(0)
	taken.Stream, taken.Order, taken.Sequence, taken.Count, taken.Buffer = front.Stream, front.Order, front.Sequence, 1, front.Buffer
	if b.takeRecord(front, record); front.Count == 0 {
		b.popRun()
	} else {
		taken.Buffer.Hold()
	}
}

func (b *Backlog) takeRecord(front *Run, record *wire.Record) {
	size := record.Read(front.Body)
	front.advance(size)
	b.bytes -= size
}

func (b *Backlog) popRun() Run {
	run := b.runs.Pop()
	b.popped++
	b.bytes -= run.Cost()
	if b.conflate {
		delete(b.newest, run.Stream.Topic)
		b.dropLeadingHoles()
	}
	return run
}

func (b *Backlog) dropLeadingHoles() {
	for b.runs.Len() > 0 && b.runs.At(0).Stream == nil {
		b.runs.Pop()
		b.popped++
		b.holes--
	}
}

// All visits the marks and the runs in the order that Pop would give them.
func (b *Backlog) All() iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for i := range b.marks.len() {
			if !yield(b.marks.at(i)) {
				return
			}
		}
		for i := range b.runs.Len() {
			if run := b.runs.At(i); run.Stream != nil && !yield(run) {
				return
			}
		}
	}
}
