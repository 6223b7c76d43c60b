package wire

import (
	"encoding/binary"
	"iter"
	"time"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
)

// A record's headers are a series of a tag byte and a length-prefixed value.
// Unknown tags are skipped. An attribute is two headers: its key, then its value.
const (
	tagContentType byte = iota + 1
	tagContentEncoding
	tagReplyTo
	tagCorrelationID
	tagAttributeKey
	tagAttributeValue
	tagOrderingKey
	tagExpiry     // a varint of nanoseconds
	tagPriority   // one byte
	tagTransient  // empty
	tagFraming    // one byte
	tagExtra      // one of Message.Extra
	tagDelay      // a varint of nanoseconds
	tagRetain     // empty
	tagPrivate    // a protocol's port, in one byte, and then whatever that protocol likes
	tagAtMostOnce // empty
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
	if m.Delay > 0 {
		dst = appendHeader(dst, tagDelay, string(binary.AppendUvarint(nil, uint64(m.Delay))))
	}
	if m.Priority > 0 {
		dst = append(dst, tagPriority, 1, m.Priority)
	}
	if m.Transient {
		dst = append(dst, tagTransient, 0)
	}
	if m.Retain {
		dst = append(dst, tagRetain, 0)
	}
	return AppendShape(dst, m.Framing, m.Extra)
}

// AppendShape appends the headers that say how a ZeroMQ message is split into
// frames. The usual shape, a topic and then a payload, needs none.
func AppendShape(dst []byte, framing message.Framing, extra [][]byte) []byte {
	if framing != message.Multipart {
		dst = append(dst, tagFraming, 1, byte(framing))
	}
	for _, frame := range extra {
		dst = appendHeader(dst, tagExtra, frame)
	}
	return dst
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

func nextHeader(headers []byte) (tag byte, value, rest []byte, ok bool) {
	if len(headers) > 1 && headers[1] < 0x80 && 2+int(headers[1]) <= len(headers) { // Most values are short.
		end := 2 + int(headers[1])
		return headers[0], headers[2:end:end], headers[end:], true
	}
	c := Codec{buffer: headers[1:], decoding: true}
	value = c.bytes()
	return headers[0], value, c.buffer, !c.failed
}

// allHeaders yields each header's tag and value. A header that is cut short has
// an empty value, and is the last.
func allHeaders(headers []byte) iter.Seq2[byte, []byte] {
	return func(yield func(byte, []byte) bool) {
		for len(headers) > 0 {
			tag, value, rest, _ := nextHeader(headers)
			if !yield(tag, value) {
				return
			}
			headers = rest
		}
	}
}

// HeadersWithin returns a copy of the record's headers, less its extra frames if those would
// take it beyond limit.
func (r *Record) HeadersWithin(limit int) (headers []byte) {
	for tag, value := range allHeaders(r.Headers) {
		if tag != tagExtra || len(r.Headers) <= limit {
			headers = appendHeader(headers, tag, value)
		}
	}
	return headers
}

// Shape reverses AppendShape. It appends the extra frames to extra without
// copying their bytes.
func (r *Record) Shape(extra [][]byte) (message.Framing, [][]byte) {
	framing := message.Multipart
	for tag, value := range allHeaders(r.Headers) {
		switch {
		case tag == tagExtra:
			extra = append(extra, value)
		case tag == tagFraming && len(value) > 0:
			framing = message.Framing(value[0])
		}
	}
	return framing, extra
}

// sharedTextBytes is the most that one kept attribute can keep in memory.
const sharedTextBytes = 512

// fillHeaders reverses AppendHeaders.
func (r *Record) fillHeaders(m *message.Message) {
	m.Framing, m.Extra = message.Multipart, nil
	var key, all string
	for rest := r.Headers; len(rest) > 0; {
		tag, value, after, _ := nextHeader(rest)
		rest = after
		// The strings share one copy of the headers, if those are short.
		text := func() string {
			if len(r.Headers) > sharedTextBytes {
				return string(value)
			}
			if all == "" {
				all = string(r.Headers)
			}
			end := len(all) - len(after)
			return all[end-len(value) : end]
		}
		switch tag {
		case tagExtra:
			m.Extra = append(m.Extra, value)
		case tagFraming:
			if len(value) > 0 {
				m.Framing = message.Framing(value[0])
			}
		case tagContentType:
			m.ContentType = text()
		case tagContentEncoding:
			m.ContentEncoding = text()
		case tagReplyTo:
			m.ReplyTo = text()
		case tagCorrelationID:
			m.CorrelationID = text()
		case tagAttributeKey:
			key = text()
		case tagAttributeValue:
			if m.Attributes == nil {
				m.Attributes = map[string]string{}
			}
			m.Attributes[key] = text()
		case tagOrderingKey:
			m.OrderingKey = text()
		case tagExpiry:
			Uint(&Codec{buffer: value, decoding: true}, &m.Expiry)
		case tagDelay:
			Uint(&Codec{buffer: value, decoding: true}, &m.Delay)
		case tagPriority:
			if len(value) > 0 {
				m.Priority = value[0]
			}
		case tagTransient:
			m.Transient = true
		case tagRetain:
			m.Retain = true
		}
	}
}

// Expiry returns the message's expiry, or zero.
func (r *Record) Expiry() (expiry time.Duration) {
	for tag, value := range allHeaders(r.Headers) {
		if tag == tagExpiry {
			Uint(&Codec{buffer: value, decoding: true}, &expiry)
		}
	}
	return expiry
}

// Framing returns how the message's topic and payload lie in ZeroMQ's frames.
func (r *Record) Framing() message.Framing {
	for rest := r.Headers; len(rest) > 0; {
		tag, value, after, _ := nextHeader(rest)
		if tag == tagFraming && len(value) > 0 {
			return message.Framing(value[0])
		}
		rest = after
	}
	return message.Multipart
}
