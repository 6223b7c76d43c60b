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
	runs   ordered.Ring[Batch]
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

// Contains reports whether any run or mark is of the stream.
func (b *Backlog) Contains(stream StreamKey) bool {
	for batch := range b.All() {
		if batch.Stream.StreamKey == stream {
			return true
		}
	}
	return false
}

// Push adds run at the back, and holds its buffer. It returns how many
// messages conflation discarded.
func (b *Backlog) Push(batch Batch) (discarded uint64) {
	if b.conflate {
		if batch.Type.IsMark() {
			b.Mark(batch)
			return 0
		}
		discarded = b.supersede(&batch)
	}
	batch.Buffer.Retain()
	b.bytes += batch.Cost()
	b.runs.Push(batch)
	return discarded
}

// Mark adds a mark ahead of all the runs.
func (b *Backlog) Mark(mark Batch) { b.marks.add(mark) }

// supersede cuts run down to its last message, and takes out the one before
// it on the topic. The new one goes to the back, to keep order across topics.
func (b *Backlog) supersede(batch *Batch) (discarded uint64) {
	if at, ok := b.newest[batch.Stream.Topic]; ok {
		old := b.runs.At(int(at - b.popped))
		b.bytes -= old.Cost()
		discarded = b.discard(*old)
		*old = Batch{}
		b.holes++
		b.dropLeadingHoles()
		if b.holes > b.runs.Len()/2 {
			b.KeepOnly(func(*Stream) bool { return true })
		}
	}
	if older := batch.Count - 1; older > 0 {
		b.marks.add(batch.lost(older))
		batch.Skip(older)
		discarded += older
	}
	if b.newest == nil {
		b.newest = map[string]uint64{}
	}
	b.newest[batch.Stream.Topic] = b.popped + uint64(b.runs.Len())
	return discarded
}

// discard turns a run that has left the queue into a mark.
func (b *Backlog) discard(batch Batch) (discarded uint64) {
	if batch.Type.IsMark() {
		b.marks.add(batch)
		return 0
	}
	b.marks.add(batch.lost(batch.Count))
	batch.Buffer.Release()
	return batch.Count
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

// KeepOnly removes, with no mark, the runs of streams that are no longer wanted.
func (b *Backlog) KeepOnly(wanted func(*Stream) bool) {
	for n := b.runs.Len() - b.holes; n > 0; n-- {
		batch := b.popRun()
		if batch.Type == wire.BatchDoubt || wanted(batch.Stream) {
			b.Push(batch)
		}
		batch.Buffer.Release()
	}
}

// Pop removes the next mark or run. The caller takes over its buffer.
func (b *Backlog) Pop() Batch {
	if b.marks.len() > 0 {
		return b.marks.pop()
	}
	return b.popRun()
}

// Take removes the next mark, or else the next single message, which it reads
// into record. It describes what it took in taken, which must be zero, and the
// caller holds that run's buffer for as long as it uses the record.
func (b *Backlog) Take(taken *Batch, record *wire.Record) {
	if b.marks.len() > 0 || b.runs.At(0).Type.IsMark() {
		*taken = b.Pop()
		return
	}
	front := b.runs.At(0)
	taken.Stream, taken.Order, taken.Sequence, taken.Count, taken.Buffer = front.Stream, front.Order, front.Sequence, 1, front.Buffer
	if b.takeRecord(front, record); front.Count == 0 {
		b.popRun()
	} else {
		taken.Buffer.Retain()
	}
}

func (b *Backlog) takeRecord(front *Batch, record *wire.Record) {
	size := record.Read(front.Body)
	front.advance(size)
	b.bytes -= size
}

func (b *Backlog) popRun() Batch {
	batch := b.runs.Pop()
	b.popped++
	b.bytes -= batch.Cost()
	if b.conflate {
		delete(b.newest, batch.Stream.Topic)
		b.dropLeadingHoles()
	}
	return batch
}

func (b *Backlog) dropLeadingHoles() {
	for b.runs.Len() > 0 && b.runs.At(0).Stream == nil {
		b.runs.Pop()
		b.popped++
		b.holes--
	}
}

// All visits the marks and the runs in the order that Pop would give them.
func (b *Backlog) All() iter.Seq[*Batch] {
	return func(yield func(*Batch) bool) {
		for i := range b.marks.len() {
			if !yield(b.marks.at(i)) {
				return
			}
		}
		for i := range b.runs.Len() {
			if batch := b.runs.At(i); batch.Stream != nil && !yield(batch) {
				return
			}
		}
	}
}
