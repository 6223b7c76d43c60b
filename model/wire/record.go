package wire

import (
	"encoding/binary"
	"fmt"
	"time"

	"example.com/tandem/model/message"
)

// A record is one message in a batch's body:
//
//	+-------------------+-------------------------+--------------------+---------+
//	| time: 8 bytes, LE | varint: 2*payload + has | if has: varint n,  | payload |
//	| Unix nanoseconds  | (has is 0 or 1)         | n bytes of headers |         |
//	+-------------------+-------------------------+--------------------+---------+
const timeBytes = 8

// Record is a message's parts, still encoded.
type Record struct {
	UnixNanos int64
	Headers   []byte
	Payload   []byte
}

// Size returns the length of the encoding.
func (r *Record) Size() int {
	size := timeBytes + varintBytes(2*len(r.Payload)) + len(r.Payload)
	if len(r.Headers) > 0 {
		size += varintBytes(len(r.Headers)) + len(r.Headers)
	}
	return size
}

// Append appends the encoding to dst.
func (r *Record) Append(dst []byte) []byte {
	dst = binary.LittleEndian.AppendUint64(dst, uint64(r.UnixNanos))
	if len(r.Headers) == 0 {
		dst = binary.AppendUvarint(dst, 2*uint64(len(r.Payload)))
	} else {
		dst = binary.AppendUvarint(dst, 2*uint64(len(r.Payload))+1)
		dst = append(binary.AppendUvarint(dst, uint64(len(r.Headers))), r.Headers...)
	}
	return append(dst, r.Payload...)
}

// Read fills r, in place, from the front of body. It returns the record's
// size, or zero if body does not begin with a whole one.
func (r *Record) Read(body []byte) int {
	if len(body) <= timeBytes {
		return 0
	}
	r.UnixNanos = int64(binary.LittleEndian.Uint64(body))
	word, n := binary.Uvarint(body[timeBytes:])
	if n <= 0 {
		return 0
	}
	at := timeBytes + n
	r.Headers = nil
	if word&1 != 0 {
		c := Codec{buffer: body[at:], decoding: true}
		c.Bytes(&r.Headers)
		if c.failed {
			return 0
		}
		at = len(body) - len(c.buffer)
	}
	if word/2 > uint64(len(body)-at) {
		return 0
	}
	end := at + int(word/2)
	r.Payload = body[at:end:end]
	return end
}

// Fill sets m's payload, time and headers from r. The payload is not copied.
func (r *Record) Fill(m *message.Message) {
	m.Payload, m.Time = r.Payload, time.Unix(0, r.UnixNanos)
	if len(r.Headers) > 0 {
		r.fillHeaders(m)
	}
}

// Sizes returns what the record takes of the limits on payload and on headers.
// An extra frame's content counts as payload, and its tag and length as header.
func (r *Record) Sizes() (payload, headers int) {
	extra := 0
	for tag, value := range allHeaders(r.Headers) {
		if tag == tagExtra {
			extra += len(value)
		}
	}
	return len(r.Payload) + extra, len(r.Headers) - extra
}

// Fits reports whether the record is within both limits.
func (r *Record) Fits(maxPayloadBytes int) bool {
	return len(r.Payload)+len(r.Headers) <= maxPayloadBytes && len(r.Headers) <= MaxHeaderBytes || r.fitsExactly(maxPayloadBytes)
}

func (r *Record) fitsExactly(maxPayloadBytes int) bool {
	payload, headers := r.Sizes()
	return payload <= maxPayloadBytes && headers <= MaxHeaderBytes
}

// Check returns an error if a record from a peer is too large or malformed.
func (r *Record) Check(maxPayloadBytes int) error {
	if !r.Fits(maxPayloadBytes) {
		return fmt.Errorf("%w: a message is over the limit of %d bytes of payload or %d of headers",
			ErrMalformed, maxPayloadBytes, MaxHeaderBytes)
	}
	for rest := r.Headers; len(rest) > 0; {
		var ok bool
		_, _, rest, ok = nextHeader(rest)
		if !ok {
			return fmt.Errorf("%w: a message's header is cut short", ErrMalformed)
		}
	}
	return nil
}

func checkRecords(body []byte, count uint64, maxPayloadBytes int) error {
	var r Record
	for ; count > 0; count-- {
		size := r.Read(body)
		if size == 0 {
			return fmt.Errorf("%w: a batch's record is cut short", ErrMalformed)
		}
		if err := r.Check(maxPayloadBytes); err != nil {
			return err
		}
		body = body[size:]
	}
	if len(body) > 0 {
		return fmt.Errorf("%w: a batch has more records than its count", ErrMalformed)
	}
	return nil
}
