// Package flow moves messages one hop, from a source to a receiver, under
// credit and without silent loss. The broker, a direct publisher and a
// subscriber are all built from its parts:
//
//	Hub ──match──▶ Feed ═══ channel ═══▶ Intake ──▶ Backlog ──▶ caller
//	               (Backlog, then batches in flight)
//
// A channel is one feed's numbered share of a link. Whatever a Backlog discards
// leaves a mark, which is a batch with no body that names the lost messages. A Feed
// resends whatever is unconfirmed on each new channel. Receivers discard repeats by
// sequence number, so resuming needs no negotiation.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package flow

import (
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// StreamKey names a stream: one registration of one topic by one publisher.
type StreamKey struct {
	Publisher message.PeerID
	Number    uint64
}

// Stream is what all of a stream's batches share. It never changes.
type Stream struct {
	StreamKey
	Topic  string
	Sender string
}

// Batch is a wire.Batch in a queue: consecutive messages of one stream, or a mark. Copies
// share the body, and each may drop messages from its own front.
type Batch struct {
	Stream   *Stream
	Type     wire.BatchType
	Order    uint64
	Sequence uint64
	Count    uint64
	Body     []byte
	// Buffer owns Body. It is nil if Body is left to the garbage collector.
	Buffer *Buffer
}

// BatchOf returns the batch that frame carries. Its body is still the frame's.
func BatchOf(stream *Stream, frame *wire.Batch) Batch {
	return Batch{Stream: stream, Type: frame.Type, Order: frame.Order, Sequence: frame.Sequence, Count: frame.Count, Body: frame.Body}
}

// Cost returns what the batch takes of a queue's limit and of a channel's credit.
func (b *Batch) Cost() int { return len(b.Body) + wire.BatchOverhead }

// Skip drops the first n messages.
func (b *Batch) Skip(n uint64) {
	var record wire.Record
	for range n {
		b.advance(record.Read(b.Body))
	}
}

// advance drops the first message, whose record takes size bytes.
func (b *Batch) advance(size int) {
	b.Body = b.Body[size:]
	b.Order++
	b.Sequence++
	b.Count--
}

// lost returns the mark for the batch's first count messages.
func (b *Batch) lost(count uint64) Batch {
	return Batch{Stream: b.Stream, Type: wire.BatchLost, Order: b.Order, Sequence: b.Sequence, Count: count}
}
