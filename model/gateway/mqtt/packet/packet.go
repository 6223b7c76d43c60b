// Package packet encodes and decodes the packets of MQTT 3.1, 3.1.1 and 5, in both directions.
//
//	+-------------+--------------------------+------------------------------+
//	| type, flags | length of the body: 1 to | body: fields, in MQTT 5 then |
//	| 4 bits each | 4 bytes of 7 bits each   | properties, then a payload   |
//	+-------------+--------------------------+------------------------------+
//
// A decoder checks all that the standards ask of one packet taken alone. It allocates nothing
// that a length merely claims, and its byte slices point into the frame.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package packet

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// Version is a protocol level.
type Version uint8

// The versions.
const (
	V31  Version = 3
	V311 Version = 4
	V5   Version = 5
)

func (v Version) String() string {
	return [...]string{V31: "3.1", V311: "3.1.1", V5: "5"}[v]
}

// Type is the kind of a packet.
type Type uint8

// The types, under the standards' names.
const (
	CONNECT Type = iota + 1
	CONNACK
	PUBLISH
	PUBACK
	PUBREC
	PUBREL
	PUBCOMP
	SUBSCRIBE
	SUBACK
	UNSUBSCRIBE
	UNSUBACK
	PINGREQ
	PINGRESP
	DISCONNECT
	AUTH
)

func (t Type) String() string {
	return [...]string{
		"a packet of type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
		"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
	}[t]
}

// fixedFlags returns the flags that every packet of a type other than PUBLISH has.
func (t Type) fixedFlags() byte {
	if t == PUBREL || t == SUBSCRIBE || t == UNSUBSCRIBE {
		return 0x02
	}
	return 0
}

const (
	maxVarintBytes = 4
	// MaxBytes is the size of the largest packet that the format allows.
	MaxBytes = 1 + maxVarintBytes + 1<<(7*maxVarintBytes) - 1
	// MaxTextBytes bounds a string, and binary data other than a payload.
	MaxTextBytes = 1<<16 - 1
)

// Frame is a whole packet whose body has not been decoded.
type Frame struct {
	Type  Type
	Flags byte
	Body  []byte
	// padded says that the length took more bytes than it needs.
	padded bool
}

// Split returns the packet at the front of data, and its size. The size is zero if the packet
// is incomplete. One that is larger than limit is refused as soon as its length has come.
func Split(data []byte, limit int) (frame Frame, size int, err error) {
	if len(data) < 2 {
		return Frame{}, 0, nil
	}
	length, lengthBytes := readVarint(data[1:])
	size = 1 + lengthBytes + length
	switch {
	case lengthBytes == 0 && len(data) > maxVarintBytes:
		return Frame{}, 0, Errorf(Malformed, "a packet's length takes more than %d bytes", maxVarintBytes)
	case lengthBytes > 0 && size > limit:
		return Frame{}, 0, Errorf(TooLarge, "a packet has %d bytes; the limit is %d", size, limit)
	case lengthBytes == 0 || size > len(data):
		return Frame{}, 0, nil
	}
	return Frame{Type(data[0] >> 4), data[0] & 0x0f, data[1+lengthBytes : size : size], lengthBytes > varintBytes(length)}, size, nil
}

// CheckEmpty is the decoder of PINGREQ and PINGRESP.
func (f Frame) CheckEmpty(v Version) error {
	r := f.open(v)
	return r.finish()
}

// AppendEmpty is the encoder of PINGREQ and PINGRESP.
func AppendEmpty(dst []byte, t Type) []byte { return append(dst, byte(t)<<4, 0) }

// readVarint returns a size of zero if data does not begin with a whole number.
func readVarint(data []byte) (value, size int) {
	for i, b := range data[:min(len(data), maxVarintBytes)] {
		value |= int(b&0x7f) << (7 * i)
		if b < 0x80 {
			return value, i + 1
		}
	}
	return 0, 0
}

func varintBytes(value int) int { return (bits.Len(uint(value)|1) + 6) / 7 }

func appendVarint(dst []byte, value int) []byte { return binary.AppendUvarint(dst, uint64(value)) }

func appendUint16(dst []byte, value uint16) []byte { return binary.BigEndian.AppendUint16(dst, value) }

func appendSized[T string | []byte](dst []byte, value T) []byte {
	return append(appendUint16(dst, uint16(len(value))), value...)
}

// frameFrom puts a header in front of the body that begins at dst[start].
func frameFrom(dst []byte, start int, t Type) []byte {
	var header [1 + maxVarintBytes]byte
	return slices.Insert(dst, start, appendVarint(append(header[:0], byte(t)<<4|t.fixedFlags()), len(dst)-start)...)
}

func bitIf(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}
