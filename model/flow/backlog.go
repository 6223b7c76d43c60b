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
	// batches has a hole, a batch with no Stream, wherever conflation took one out.
	// Its front is never a hole.
	batches ordered.Ring[Batch]
	holes   int
	bytes   int
	popped  uint64            // the position of the front of batches
	newest  map[string]uint64 // under conflation, the position of each topic's batch
}

// NewBacklog returns an empty backlog. Under Latest it keeps one message for each topic.
// No policy makes it enforce a limit: the backlog's owner calls Shed.
func NewBacklog(policy message.Overflow, maxMarks int) Backlog {
	return Backlog{conflate: policy == message.Latest, marks: marks{limit: maxMarks}}
}

// Bytes returns the cost of the batches in the queue.
func (b *Backlog) Bytes() int { return b.bytes }

// Empty reports whether there is nothing to pop.
func (b *Backlog) Empty() bool { return b.batches.Len() == 0 && b.marks.len() == 0 }

// Contains reports whether any batch or mark is of the stream.
func (b *Backlog) Contains(stream StreamKey) bool {
	for batch := range b.All() {
		if batch.Stream.StreamKey == stream {
			return true
		}
	}
	return false
}

// Push adds a batch at the back, and retains its buffer. It returns how many messages
// conflation discarded.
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
	b.batches.Push(batch)
	return discarded
}

// Mark adds a mark ahead of all the batches.
func (b *Backlog) Mark(mark Batch) { b.marks.add(mark) }

// supersede cuts a batch down to its last message, and removes the topic's previous
// message. The new message goes to the back, to keep order across topics.
func (b *Backlog) supersede(batch *Batch) (discarded uint64) {
	if at, ok := b.newest[batch.Stream.Topic]; ok {
		old := b.batches.At(int(at - b.popped))
		b.bytes -= old.Cost()
		discarded = b.discard(*old)
		*old = Batch{}
		b.holes++
		b.dropLeadingHoles()
		if b.holes > b.batches.Len()/2 {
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
	b.newest[batch.Stream.Topic] = b.popped + uint64(b.batches.Len())
	return discarded
}

// discard turns a batch that has left the queue into a mark.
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
	for b.bytes > limit && b.batches.Len() > 1 && b.bytes-b.batches.At(0).Cost() >= limit {
		discarded += b.discard(b.popBatch())
	}
	var record wire.Record
	for b.bytes > limit {
		front := b.batches.At(0)
		switch {
		case front.Count > 1 && !front.Type.IsMark():
			b.marks.add(front.lost(1))
			b.takeRecord(front, &record)
			discarded++
		case b.batches.Len() > 1:
			discarded += b.discard(b.popBatch())
		default:
			return discarded
		}
	}
	return discarded
}

// ShedAll discards every message and returns how many there were.
func (b *Backlog) ShedAll() (discarded uint64) {
	for b.batches.Len() > 0 {
		discarded += b.discard(b.popBatch())
	}
	return discarded
}

// KeepOnly removes, with no mark, the batches of streams that are no longer wanted.
func (b *Backlog) KeepOnly(wanted func(*Stream) bool) {
	for n := b.batches.Len() - b.holes; n > 0; n-- {
		batch := b.popBatch()
		if batch.Type == wire.BatchDoubt || wanted(batch.Stream) {
			b.Push(batch)
		}
		batch.Buffer.Release()
	}
}

// Pop removes the next mark or batch. The caller takes over its buffer.
func (b *Backlog) Pop() Batch {
	if b.marks.len() > 0 {
		return b.marks.pop()
	}
	return b.popBatch()
}

// Take removes the next mark, or else the next single message, which it reads into
// record. It describes what it took in taken, which must be zero. The caller releases
// that batch's buffer once it has finished with the record.
func (b *Backlog) Take(taken *Batch, record *wire.Record) {
	if b.marks.len() > 0 || b.batches.At(0).Type.IsMark() {
		*taken = b.Pop()
		return
	}
	front := b.batches.At(0)
	taken.Stream, taken.Order, taken.Sequence, taken.Count, taken.Buffer = front.Stream, front.Order, front.Sequence, 1, front.Buffer
	b.takeRecord(front, record)
	if front.Count == 0 {
		b.popBatch()
	} else {
		taken.Buffer.Retain()
	}
}

func (b *Backlog) takeRecord(front *Batch, record *wire.Record) {
	size := record.Read(front.Body)
	front.advance(size)
	b.bytes -= size
}

func (b *Backlog) popBatch() Batch {
	batch := b.batches.Pop()
	b.popped++
	b.bytes -= batch.Cost()
	if b.conflate {
		delete(b.newest, batch.Stream.Topic)
		b.dropLeadingHoles()
	}
	return batch
}

func (b *Backlog) dropLeadingHoles() {
	for b.batches.Len() > 0 && b.batches.At(0).Stream == nil {
		b.batches.Pop()
		b.popped++
		b.holes--
	}
}

// All visits the marks and the batches in the order that Pop would give them.
func (b *Backlog) All() iter.Seq[*Batch] {
	return func(yield func(*Batch) bool) {
		for i := range b.marks.len() {
			if !yield(b.marks.at(i)) {
				return
			}
		}
		for i := range b.batches.Len() {
			if batch := b.batches.At(i); batch.Stream != nil && !yield(batch) {
				return
			}
		}
	}
}
