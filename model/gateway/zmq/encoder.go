package zmq

import (
	"example.com/tandem/model/flow"
	"example.com/tandem/model/wire"
)

// encoder writes messages as ZeroMQ frames. One that came from a stock socket
// leaves byte for byte as it came. It implements edge.Encoder.
type encoder struct {
	// extra is scratch for one message's frames after its payload.
	extra [][]byte
}

// Encode implements edge.Encoder.
func (e *encoder) Encode(dst []byte, batch flow.Batch) []byte {
	name := batch.Stream.Topic
	var record wire.Record
	for body := batch.Body; len(body) > 0; {
		body = body[record.Read(body):]
		framing, extra := record.Shape(e.extra)
		if separator, shared := framing.Separator(); shared {
			dst = wire.AppendHeader(dst, moreIf(len(extra) > 0), len(name)+len(separator)+len(record.Payload))
			dst = append(append(dst, name...), separator...)
		} else {
			dst = append(wire.AppendHeader(dst, wire.FlagMore, len(name)), name...)
			dst = wire.AppendHeader(dst, moreIf(len(extra) > 0), len(record.Payload))
		}
		dst = append(dst, record.Payload...)
		if len(extra) > 0 {
			dst = appendExtra(dst, extra)
			clear(extra)
			e.extra = extra[:0]
		}
	}
	return dst
}

func appendExtra(dst []byte, extra [][]byte) []byte {
	for i, frame := range extra {
		dst = append(wire.AppendHeader(dst, moreIf(i < len(extra)-1), len(frame)), frame...)
	}
	return dst
}

func moreIf(more bool) byte {
	if more {
		return wire.FlagMore
	}
	return 0
}
