package wire

import (
	"encoding/binary"

	"example.com/tandem/model/machine"
)

// These headers are written by gateways. Native clients skip them, as they do any unknown tag.

// AppendPrivate appends a header for what only one protocol has, such as a typed AMQP table.
// A native publisher can forge one, so its reader must check it like any other input.
func AppendPrivate(dst []byte, protocol machine.Port, value []byte) []byte {
	dst = binary.AppendUvarint(append(dst, tagPrivate), uint64(1+len(value)))
	return append(append(dst, byte(protocol)), value...)
}

// Private returns a protocol's own header without copying it, or nil if there is none.
func (r *Record) Private(protocol machine.Port) []byte {
	for tag, value := range allHeaders(r.Headers) {
		if tag == tagPrivate && len(value) > 0 && value[0] == byte(protocol) {
			return value[1:]
		}
	}
	return nil
}

// AppendAtMostOnce appends the header by which a publisher says that a subscriber who is away
// need not get the message.
func AppendAtMostOnce(dst []byte) []byte { return append(dst, tagAtMostOnce, 0) }

// AtMostOnce reports whether the record has that header.
func (r *Record) AtMostOnce() bool {
	for tag := range allHeaders(r.Headers) {
		if tag == tagAtMostOnce {
			return true
		}
	}
	return false
}
