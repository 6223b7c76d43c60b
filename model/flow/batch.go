// Package flow moves messages one hop, from a source to a receiver, under
// credit and without silent loss. The broker, a direct publisher and a
// subscriber are all built from its parts:
//
//	Hub ──match──▶ Feed ═══ channel ═══▶ Intake ──▶ Backlog ──▶ caller
//	               (Backlog, then runs in flight)
//
// Whatever a Backlog discards leaves a mark that travels in its place, and a
// Feed resends whatever is unconfirmed on each new channel. Receivers discard
// repeats by sequence number, so resuming needs no negotiation.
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

// Stream is what all of a stream's runs share. It never changes.
type Stream struct {
	StreamKey
	Topic  string
	Sender string
}

// Batch is a wire.Run at rest. Copies share the body, and each may drop messages
// from its own front.
type Batch struct {
	Stream   *Stream
	Type     wire.BatchType
	Order    uint64
	Sequence uint64
	Count    uint64
	Body     []byte
	// Buffer holds Body, unless the collector does.
	Buffer *Buffer
}

// BatchOf returns the run that frame carries. Its body is still the frame's.
func BatchOf(stream *Stream, frame *wire.Batch) Batch {
	return Batch{Stream: stream, Type: frame.Type, Order: frame.Order, Sequence: frame.Sequence, Count: frame.Count, Body: frame.Body}
}

// Cost returns what the run takes of a queue's limit and of a channel's credit.
func (r *Batch) Cost() int { return len(r.Body) + wire.BatchOverhead }

// Skip drops the first n messages.
func (r *Batch) Skip(n uint64) {
	var record wire.Record
	for range n {
		r.advance(record.Read(r.Body))
	}
}

// advance drops the first message, whose record takes size bytes.
func (r *Batch) advance(size int) {
	r.Body = r.Body[size:]
	r.Order++
	r.Sequence++
	r.Count--
}

// lost returns the mark for the run's first count messages.
func (r *Batch) lost(count uint64) Batch {
	return Batch{Stream: r.Stream, Type: wire.BatchLost, Order: r.Order, Sequence: r.Sequence, Count: count}
}
