package flow

import "example.com/tandem/model/wire"

// The ways in which a backlog discards messages. Each leaves a mark.

// supersede cuts a batch down to its last message, and removes the topic's previous
// message. The new message goes to the back, to keep order across topics.
func (b *Backlog) supersede(batch *Batch) (discarded uint64) {
	if at, ok := b.newest[batch.Stream.Topic]; ok {
		discarded = b.discardAt(at)
	}
	if older := batch.Count - 1; older > 0 {
		b.marks.add(batch.Lost(older))
		batch.Skip(older)
		discarded += older
	}
	if b.newest == nil {
		b.newest = map[string]uint64{}
	}
	b.newest[batch.Stream.Topic] = b.popped + uint64(b.batches.Len())
	return discarded
}

// discardAt discards the batch at a position, which must be the oldest of its stream.
func (b *Backlog) discardAt(position uint64) (discarded uint64) {
	old := b.batches.At(int(position - b.popped))
	b.forget(old)
	discarded = b.discard(*old)
	*old = Batch{}
	b.holes++
	b.dropLeadingHoles()
	if b.holes > b.batches.Len()/2 {
		b.KeepOnly(everyStream)
	}
	return discarded
}

func everyStream(*Stream) bool { return true }

// shedExpendable is Shed for the batches that never wait, as if there were no others.
func (b *Backlog) shedExpendable(limit int) (discarded uint64) {
	for b.expendableBytes > limit && b.expendable.Len() > 1 {
		discarded += b.discardAt(*b.expendable.At(0))
	}
	return discarded
}

// shedAhead discards the message that a mark would pass under conflation. Whoever saw the
// mark first would take that message for a repeat.
func (b *Backlog) shedAhead(mark *Batch) (discarded uint64) {
	if at, ok := b.newest[mark.Stream.Topic]; ok {
		if old := b.batches.At(int(at - b.popped)); old.Stream.StreamKey == mark.Stream.StreamKey && old.Sequence < mark.Sequence {
			return b.discardAt(at)
		}
	}
	return 0
}

// discard turns a batch or a bundle that has left the queue into marks.
func (b *Backlog) discard(batch Batch) (discarded uint64) {
	if batch.Type.IsMark() {
		b.marks.add(batch)
		return 0
	}
	for lost := range batch.Batches() {
		b.marks.add(lost.Lost(lost.Count))
		discarded += lost.Count
	}
	batch.Buffer.Release()
	return discarded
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
			b.marks.add(front.Lost(1))
			b.takeRecord(front, &record)
			discarded++
		case front.IsBundle():
			b.marks.add(front.Lost(1))
			b.dropFirst(front)
			discarded++
		case b.batches.Len()-b.holes > 1:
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
