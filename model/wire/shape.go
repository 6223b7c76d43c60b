package wire

import "example.com/tandem/model/message"

// AppendShape appends the headers that keep a ZeroMQ message's frames. The usual
// two, a topic and a payload, need none.
func AppendShape(dst []byte, framing message.Framing, extra [][]byte) []byte {
	if framing != message.Multipart {
		dst = append(dst, tagFraming, 1, byte(framing))
	}
	for _, frame := range extra {
		dst = appendHeader(dst, tagExtra, frame)
	}
	return dst
}

// Shape reverses AppendShape. It appends the extra frames, in place, to extra.
func (r *Record) Shape(extra [][]byte) (message.Framing, [][]byte) {
	framing := message.Multipart
	for rest := r.Headers; len(rest) > 0; {
		var tag byte
		var value []byte
		switch tag, value, rest, _ = nextHeader(rest); {
		case tag == tagExtra:
			extra = append(extra, value)
		case tag == tagFraming && len(value) > 0:
			framing = message.Framing(value[0])
		}
	}
	return framing, extra
}

// Sizes returns what the record takes of the limits on payload and on headers.
// An extra frame's content counts as payload, and its tag and length as header.
func (r *Record) Sizes() (payload, headers int) {
	extra := 0
	for rest := r.Headers; len(rest) > 0; {
		var tag byte
		var value []byte
		if tag, value, rest, _ = nextHeader(rest); tag == tagExtra {
			extra += len(value)
		}
	}
	return len(r.Payload) + extra, len(r.Headers) - extra
}

// Fits reports whether the record is within both limits.
func (r *Record) Fits(maxPayloadBytes int) bool {
	return len(r.Headers) == 0 && len(r.Payload) <= maxPayloadBytes || r.fitsWithHeaders(maxPayloadBytes)
}

func (r *Record) fitsWithHeaders(maxPayloadBytes int) bool {
	payload, headers := r.Sizes()
	return payload <= maxPayloadBytes && headers <= MaxHeaderBytes
}
