package wire

import (
	"encoding/binary"
	"fmt"
	"time"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
)

// A record is one message in a run's body:
//
//	+-------------------+-------------------------+--------------------+---------+
//	| time: 8 bytes, LE | varint: 2*payload + has | if has: varint n,  | payload |
//	| Unix nanoseconds  | (has is 0 or 1)         | n bytes of headers |         |
//	+-------------------+-------------------------+--------------------+---------+
//
// The headers are a series of a tag byte and a length-prefixed value. Unknown
// tags are skipped.
const timeBytes = 8

// The tags of headers. An attribute is a key followed by a value.
const (
	tagContentType byte = iota + 1
	tagContentEncoding
	tagReplyTo
	tagCorrelationID
	tagAttributeKey
	tagAttributeValue
	tagOrderingKey
	tagExpiry    // a varint of nanoseconds
	tagPriority  // one byte
	tagTransient // empty
	tagFraming   // one byte
	tagExtra     // one of Message.Extra
)

// MaxHeaderBytes bounds the encoded headers of one message, apart from the
// content of its extra frames.
const MaxHeaderBytes = 64 << 10

// AppendHeaders appends the encoding of everything in m that a publisher sets,
// other than the topic and the payload. For a plain message that is nothing.
func AppendHeaders(dst []byte, m *message.Message) []byte {
	dst = appendText(dst, tagContentType, m.ContentType)
	dst = appendText(dst, tagContentEncoding, m.ContentEncoding)
	dst = appendText(dst, tagReplyTo, m.ReplyTo)
	dst = appendText(dst, tagCorrelationID, m.CorrelationID)
	if len(m.Attributes) > 0 {
		for _, key := range ordered.SortedKeys(m.Attributes) {
			dst = appendHeader(dst, tagAttributeKey, key)
			dst = appendHeader(dst, tagAttributeValue, m.Attributes[key])
		}
	}
	dst = appendText(dst, tagOrderingKey, m.OrderingKey)
	if m.Expiry > 0 {
		dst = appendHeader(dst, tagExpiry, string(binary.AppendUvarint(nil, uint64(m.Expiry))))
	}
	if m.Priority > 0 {
		dst = append(dst, tagPriority, 1, m.Priority)
	}
	if m.Transient {
		dst = append(dst, tagTransient, 0)
	}
	return AppendShape(dst, m.Framing, m.Extra)
}

func appendText(dst []byte, tag byte, text string) []byte {
	if text == "" {
		return dst
	}
	return appendHeader(dst, tag, text)
}

func appendHeader[T string | []byte](dst []byte, tag byte, value T) []byte {
	return append(binary.AppendUvarint(append(dst, tag), uint64(len(value))), value...)
}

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
		if c.Bytes(&r.Headers); c.failed {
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
	if len(r.Headers) == 0 {
		return
	}
	m.Framing, m.Extra = r.Shape(nil)
	var key string
	for rest := r.Headers; len(rest) > 0; {
		var tag byte
		var value []byte
		switch tag, value, rest, _ = nextHeader(rest); tag {
		case tagContentType:
			m.ContentType = string(value)
		case tagContentEncoding:
			m.ContentEncoding = string(value)
		case tagReplyTo:
			m.ReplyTo = string(value)
		case tagCorrelationID:
			m.CorrelationID = string(value)
		case tagAttributeKey:
			key = string(value)
		case tagAttributeValue:
			if m.Attributes == nil {
				m.Attributes = map[string]string{}
			}
			m.Attributes[key] = string(value)
		case tagOrderingKey:
			m.OrderingKey = string(value)
		case tagExpiry:
			Uint(&Codec{buffer: value, decoding: true}, &m.Expiry)
		case tagPriority:
			if len(value) > 0 {
				m.Priority = value[0]
			}
		case tagTransient:
			m.Transient = true
		}
	}
}

func nextHeader(headers []byte) (tag byte, value, rest []byte, ok bool) {
	c := Codec{buffer: headers[1:], decoding: true}
	c.Bytes(&value)
	return headers[0], value, c.buffer, !c.failed
}

func checkRecords(body []byte, count uint64, maxPayloadBytes int) error {
	var r Record
	for ; count > 0; count-- {
		size := r.Read(body)
		if size == 0 {
			return fmt.Errorf("%w: a run's record is cut short", ErrMalformed)
		}
		if err := r.Check(maxPayloadBytes); err != nil {
			return err
		}
		body = body[size:]
	}
	if len(body) > 0 {
		return fmt.Errorf("%w: a run has more records than its count", ErrMalformed)
	}
	return nil
}
