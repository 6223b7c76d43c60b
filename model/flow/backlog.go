package flow

import (
	"iter"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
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
	// batches has a hole, a batch with no Stream, wherever one was taken from the middle.
	// Its front is never a hole.
	batches ordered.Ring[Batch]
	holes   int
	bytes   int
	popped  uint64            // the position of the front of batches
	newest  map[string]uint64 // under conflation, the position of each topic's batch
	// expendable is the positions of the batches that never wait, which cost expendableBytes.
	expendable      ordered.Ring[uint64]
	expendableBytes int
	// streams is those that had batches when the queue was as streamsAt says.
	streams   map[StreamKey]bool
	streamsAt backlogShape
}

// backlogShape changes whenever a backlog's batches do.
type backlogShape struct {
	popped         uint64
	batches, bytes int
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

// Contains reports whether any batch or mark is of the stream. A publisher that comes
// back has this asked for each of its topics, so one pass serves until the queue changes.
func (b *Backlog) Contains(stream StreamKey) bool {
	if shape := (backlogShape{b.popped, b.batches.Len(), b.bytes}); shape != b.streamsAt {
		b.streams, b.streamsAt = map[StreamKey]bool{}, shape
		for batch := range b.queued() {
			b.streams[batch.Stream.StreamKey] = true
		}
	}
	_, marked := b.marks.newest[stream]
	return marked || b.streams[stream]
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
	batch.expendable = batch.Stream.NeverWaits && !b.conflate
	if batch.expendable {
		b.expendable.Push(b.popped + uint64(b.batches.Len()))
		b.expendableBytes += batch.Cost()
	}
	batch.Buffer.Retain()
	b.bytes += batch.Cost()
	b.batches.Push(batch)
	return discarded
}

// Mark adds a mark ahead of all the batches.
func (b *Backlog) Mark(mark Batch) { b.marks.add(mark) }

// KeepOnly removes, with no mark, the batches of streams that are no longer wanted. It takes bundles apart.
func (b *Backlog) KeepOnly(wanted func(*Stream) bool) {
	for n := b.batches.Len() - b.holes; n > 0; n-- {
		popped := b.popBatch()
		for batch := range popped.Batches() {
			if batch.Type == wire.BatchDoubt || wanted(batch.Stream) {
				b.Push(batch)
			}
		}
		popped.Buffer.Release()
	}
}

// MoveTo moves a stream's batches to the back of another backlog.
func (b *Backlog) MoveTo(other *Backlog, stream StreamKey) {
	for batch := range b.queued() {
		if batch.Stream.StreamKey == stream {
			other.Push(batch)
		}
	}
	b.KeepOnly(func(s *Stream) bool { return s.StreamKey != stream })
}

// Pop removes the next mark, batch or bundle. The caller takes over its buffer.
func (b *Backlog) Pop() Batch {
	if b.marks.len() > 0 {
		return b.marks.pop()
	}
	return b.popBatch()
}

// Expire discards the messages at the front that have expired, and returns how many there were.
func (b *Backlog) Expire(now machine.Time) (discarded uint64) {
	for b.batches.Len() > 0 && b.batches.At(0).Lifetime.Over(now) {
		discarded += b.discard(b.popBatch())
	}
	return discarded
}

// front returns what Pop would give.
func (b *Backlog) front() *Batch {
	if b.marks.len() > 0 {
		return b.marks.at(0)
	}
	return b.batches.At(0)
}

// NextTopic returns the topic of what Pop would give, if that has one.
func (b *Backlog) NextTopic() string {
	if stream := b.front().Stream; stream != nil {
		return stream.Topic
	}
	return ""
}

// HasMessageIn reports whether Take would give a message that has not expired, and is in that
// buffer. A nil buffer stands for the garbage collector's memory.
func (b *Backlog) HasMessageIn(buffer *Buffer, now machine.Time) bool {
	front := b.front()
	return !front.Type.IsMark() && front.Buffer == buffer && !front.Lifetime.Over(now)
}

// Messages counts the messages in the queue.
func (b *Backlog) Messages() (count uint64) {
	for batch := range b.All() {
		if !batch.Type.IsMark() {
			count += batch.Count
		}
	}
	return count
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
	taken.Stream, taken.Order, taken.Sequence, taken.Count = front.Stream, front.Order, front.Sequence, 1
	taken.Buffer, taken.Lifetime = front.Buffer, front.Lifetime
	b.takeRecord(front, record)
	switch {
	case front.Count > 0:
		taken.Buffer.Retain()
	case front.IsBundle():
		taken.Buffer.Retain()
		b.dropFirst(front)
	default:
		b.popBatch()
	}
}

// dropFirst removes the first batch of the bundle at the front.
func (b *Backlog) dropFirst(front *Batch) {
	b.shrink(front, len(front.Body)+wire.BatchOverhead)
	front.moveTo(int(front.next))
}

func (b *Backlog) takeRecord(front *Batch, record *wire.Record) {
	size := record.Read(front.Body)
	front.advance(size)
	b.shrink(front, size)
}

func (b *Backlog) shrink(front *Batch, cost int) {
	b.bytes -= cost
	if front.expendable {
		b.expendableBytes -= cost
	}
}

func (b *Backlog) popBatch() Batch {
	batch := b.batches.Pop()
	b.popped++
	b.forget(&batch)
	b.dropLeadingHoles()
	if b.streams != nil { // It is out of date, and may be large.
		b.streams, b.streamsAt = nil, backlogShape{}
	}
	return batch
}

// forget takes a batch that is leaving out of the counts and the indexes.
func (b *Backlog) forget(batch *Batch) {
	b.bytes -= batch.Cost()
	if batch.expendable {
		b.expendable.Pop()
		b.expendableBytes -= batch.Cost()
	}
	if b.conflate {
		delete(b.newest, batch.Stream.Topic)
	}
}

func (b *Backlog) dropLeadingHoles() {
	for b.holes > 0 && b.batches.At(0).Stream == nil {
		b.batches.Pop()
		b.popped++
		b.holes--
	}
}

// All visits the marks and the batches in the order that Take would give them.
func (b *Backlog) All() iter.Seq[*Batch] { return unbundled(b.entries()) }

// queued is All without the marks that go ahead of the batches.
func (b *Backlog) queued() iter.Seq[Batch] {
	return func(yield func(Batch) bool) {
		for i := range b.batches.Len() {
			for batch := range b.batches.At(i).Batches() {
				if batch.Stream != nil && !yield(batch) {
					return
				}
			}
		}
	}
}

// unbundled visits a bundle's batches in its place.
func unbundled(entries iter.Seq[*Batch]) iter.Seq[*Batch] {
	return func(yield func(*Batch) bool) {
		for entry := range entries {
			if !entry.IsBundle() {
				if !yield(entry) {
					return
				}
				continue
			}
			for batch := range entry.Batches() {
				if !yield(new(batch)) {
					return
				}
			}
		}
	}
}

// entries visits what Pop would give.
func (b *Backlog) entries() iter.Seq[*Batch] {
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
