package stock

import (
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/wire"
)

// encoded is the last native run that a sink was given, as frames. The broker
// gives a run to one sink after another, and they share the work and the memory.
type encoded struct {
	stream   *flow.Stream
	sequence uint64
	order    uint64
	framed

	// The rest is scratch.
	frames []byte
	extra  [][]byte
	found  []*sink
}

// Deliver implements broker.Tap.
func (k *sink) Deliver(batch flow.Batch) {
	s, e := k.service, &k.service.encoded
	switch {
	case s.relay.publishing: // the sinks have these frames as they came
	case !s.readable.IsAll() && !s.readable.Permits(batch.Stream.Topic):
	case batch.Type.IsMark():
		k.counts.Dropped += batch.Count
	case k.spaced > 0:
		if own := s.encode(batch, k); own.count > 0 {
			k.push(own)
			own.buffer.Release()
		}
	default:
		if e.stream != batch.Stream || e.sequence != batch.Sequence || e.order != batch.Order {
			e.buffer.Release()
			e.stream, e.sequence, e.order, e.framed = batch.Stream, batch.Sequence, batch.Order, s.encode(batch, nil)
		}
		k.push(e.framed)
	}
}

// encode returns a run's messages as frames: all of them, or those whose first
// frame matches a prefix of only's.
func (s *Service) encode(batch flow.Batch, only *sink) (b framed) {
	e := &s.encoded
	var record wire.Record
	for body := batch.Body; len(body) > 0; {
		body = body[record.Read(body):]
		framing, extra := record.Shape(e.extra)
		start := len(e.frames)
		e.frames = appendFrames(e.frames, batch.Stream.Topic, record.Payload, framing, extra)
		clear(extra)
		e.extra = extra[:0]
		if only != nil && !s.matches(only, e.frames[start:]) {
			e.frames = e.frames[:start]
			continue
		}
		b.count++
	}
	if b.count > 0 {
		b.buffer = s.broker.Hub().Pool.Copy(e.frames)
	}
	e.frames = modest(e.frames)
	return b
}

func (s *Service) matches(k *sink, frames []byte) bool {
	e, first := &s.encoded, nextFrame(&frames)
	e.found = s.prefixes.Match(view(first[:min(len(first), s.longest)]), e.found[:0])
	defer clear(e.found)
	return slices.Contains(e.found, k)
}
