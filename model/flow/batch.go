// Package flow moves messages one hop, from a source to a receiver, under
// credit and without silent loss. The broker, a direct publisher and a
// subscriber are all built from its parts:
//
//	Hub ──match──▶ Feed ═══ channel ═══▶ Intake ──▶ Backlog ──▶ caller
//	               (Backlog, then batches in flight)
//
// A channel is one feed's numbered share of a link, and has a lane for each urgency. Whatever a Backlog discards
// leaves a mark, which is a batch with no body that names the lost messages. A Feed
// resends whatever is unconfirmed on each new channel. Receivers discard repeats by
// sequence number, so resuming needs no negotiation.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package flow

import (
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// Lifetime is how long a batch is of use. The batch's copies share it.
type Lifetime struct {
	// Ends is when the messages expire, or Never.
	Ends machine.Time
	// Withdrawn says that the publisher has taken the batch back, and Sent that a copy has left.
	Withdrawn, Sent bool
}

// LifetimeUntil returns the lifetime for a frame's deadline, or nil if the frame has none.
func LifetimeUntil(deadline int64) *Lifetime {
	if deadline == 0 {
		return nil
	}
	return &Lifetime{Ends: machine.Time(deadline)}
}

// Over reports whether the messages must not be handed over any more. A nil Lifetime has no end.
func (l *Lifetime) Over(now machine.Time) bool { return l != nil && (l.Withdrawn || now >= l.Ends) }

// Batch is a wire.Batch in a queue: consecutive messages of one stream, or a mark. Copies
// share the body, and each may drop messages from its own front. In a queue, it may also be a bundle.
type Batch struct {
	Stream *Stream
	Type   wire.BatchType
	// expendable is the stream's NeverWaits, as it was when a backlog took the batch.
	expendable bool
	// next is, in a bundle, the position in Buffer of the batch that follows. Otherwise it is zero.
	next     uint32
	Order    uint64
	Sequence uint64
	Count    uint64
	Body     []byte
	// Buffer owns Body. It is nil if Body is left to the garbage collector.
	Buffer *Buffer
	// Lifetime is nil unless the batch can expire or be withdrawn.
	Lifetime *Lifetime
}

// BatchOf returns the batch that frame carries. Its body is still the frame's.
func BatchOf(stream *Stream, frame *wire.Batch) Batch {
	batch := Batch{Stream: stream, Type: frame.Type, Order: frame.Order, Sequence: frame.Sequence, Count: frame.Count, Body: frame.Body}
	if !frame.Type.IsMark() {
		batch.Lifetime = LifetimeUntil(frame.Deadline)
	}
	return batch
}

// Cost returns what the batch takes of a queue's limit and of a channel's credit.
func (b *Batch) Cost() int {
	if b.IsBundle() {
		return len(b.Body) + wire.BatchOverhead + b.followingCost()
	}
	return len(b.Body) + wire.BatchOverhead
}

// Skip drops the first n messages.
func (b *Batch) Skip(n uint64) {
	var record wire.Record
	for range n {
		b.advance(record.Read(b.Body))
	}
}

// cut removes the first n messages, and returns them as a batch that shares the buffer.
func (b *Batch) cut(n uint64) Batch {
	front := *b
	b.Skip(n)
	front.Count, front.Body = n, front.Body[:len(front.Body)-len(b.Body)]
	return front
}

// advance drops the first message, whose record takes size bytes.
func (b *Batch) advance(size int) {
	b.Body = b.Body[size:]
	b.Order++
	b.Sequence++
	b.Count--
}

// Lost returns the mark for the batch's first count messages.
func (b *Batch) Lost(count uint64) Batch {
	return Batch{Stream: b.Stream, Type: wire.BatchLost, Order: b.Order, Sequence: b.Sequence, Count: count}
}
