// Package codec reads and writes AMQP 0-9-1 as RabbitMQ speaks it, in both directions:
// frames, methods, a message's properties and typed tables. It allocates in proportion
// to the bytes that it is given, never to a length that they claim.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ProtocolHeader is what a client sends first, and what a server answers to any other beginning.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// Everything after the protocol header is a frame. Numbers are big-endian.
//
//	+---------+------------+---------+---------+------+
//	| type: 1 | channel: 2 | size: 4 | payload | 0xCE |
//	+---------+------------+---------+---------+------+
const (
	// HeaderBytes is the size of what precedes a frame's payload.
	HeaderBytes = 7
	// Overhead is what a frame adds to its payload. A negotiated frame size includes it.
	Overhead = HeaderBytes + 1
	// MinFrameBytes is the least frame size that peers may agree on.
	MinFrameBytes = 4096
	// FrameEnd is the last byte of every frame.
	FrameEnd = 0xCE
)

// FrameType says what a frame's payload is.
type FrameType uint8

// The types of frame. A message is a method, a header, and as many bodies as it needs.
const (
	FrameMethod    FrameType = 1
	FrameHeader    FrameType = 2
	FrameBody      FrameType = 3
	FrameHeartbeat FrameType = 8
)

// The errors that decoding wraps.
var (
	// ErrFrame is a stream that cannot be split into frames.
	ErrFrame = errors.New("bad frame")
	// ErrSyntax is a payload whose fields cannot be read.
	ErrSyntax = errors.New("cannot decode")
	// ErrUnknownMethod is a method that RabbitMQ's dialect does not have.
	ErrUnknownMethod = errors.New("unknown method")
)

// Frame is one frame. Its payload points into the bytes that it was read from.
type Frame struct {
	Type    FrameType
	Channel uint16
	Payload []byte
}

// FrameSize returns the whole size of the frame that data begins with, or zero if data is too
// short to say.
func FrameSize(data []byte) int {
	if len(data) < HeaderBytes {
		return 0
	}
	return int(binary.BigEndian.Uint32(data[3:])) + Overhead
}

// ReadFrame returns the frame that data begins with, and its size. The size is zero if the
// frame is incomplete. A frame of more than limit bytes is refused as soon as its header is there.
func ReadFrame(data []byte, limit int) (frame Frame, size int, err error) {
	size = FrameSize(data)
	if size == 0 {
		return Frame{}, 0, nil
	}
	frame = Frame{Type: FrameType(data[0]), Channel: binary.BigEndian.Uint16(data[1:])}
	switch {
	case frame.Type != FrameHeartbeat && (frame.Type < FrameMethod || frame.Type > FrameBody):
		return Frame{}, 0, fmt.Errorf("%w: unknown type %d", ErrFrame, frame.Type)
	case size > limit:
		return Frame{}, 0, fmt.Errorf("%w: frame_too_large: it has %d bytes; the limit is %d", ErrFrame, size, limit)
	case size > len(data):
		return Frame{}, 0, nil
	case data[size-1] != FrameEnd:
		return Frame{}, 0, fmt.Errorf("%w: invalid_frame_end_marker %d", ErrFrame, data[size-1])
	}
	frame.Payload = data[HeaderBytes : size-1 : size-1]
	return frame, size, nil
}

// AppendFrameHeader appends what precedes a payload of the given size.
func AppendFrameHeader(dst []byte, kind FrameType, channel uint16, size int) []byte {
	return append(dst, byte(kind), byte(channel>>8), byte(channel), byte(size>>24), byte(size>>16), byte(size>>8), byte(size))
}

// AppendFrame appends a frame with any payload.
func AppendFrame(dst []byte, kind FrameType, channel uint16, payload []byte) []byte {
	return append(append(AppendFrameHeader(dst, kind, channel, len(payload)), payload...), FrameEnd)
}

// AppendHeartbeat appends a heartbeat frame.
func AppendHeartbeat(dst []byte) []byte { return AppendFrame(dst, FrameHeartbeat, 0, nil) }

// A header frame's payload is:
//
//	+----------+---------+--------------+------------+
//	| class: 2 | zero: 2 | body size: 8 | properties |
//	+----------+---------+--------------+------------+
const contentHeaderBytes = 12

// ReadContentHeader splits the payload of a header frame. DecodeProperties reads the properties.
func ReadContentHeader(payload []byte) (bodySize uint64, properties []byte, err error) {
	if len(payload) < contentHeaderBytes {
		return 0, nil, fmt.Errorf("%w a content header of %d bytes", ErrSyntax, len(payload))
	}
	if class := binary.BigEndian.Uint16(payload); class != ClassBasic {
		return 0, nil, fmt.Errorf("%w a content header of class %d", ErrSyntax, class)
	}
	return binary.BigEndian.Uint64(payload[4:]), payload[contentHeaderBytes:], nil
}

// AppendContentHeader appends the header frame of a message, whose properties are encoded.
func AppendContentHeader(dst []byte, channel uint16, bodySize uint64, properties []byte) []byte {
	dst = AppendFrameHeader(dst, FrameHeader, channel, contentHeaderBytes+len(properties))
	dst = binary.BigEndian.AppendUint64(append(dst, 0, ClassBasic, 0, 0), bodySize)
	return append(append(dst, properties...), FrameEnd)
}

// AppendContent appends the header frame and the body frames of a message. No body frame has
// more than frameBytes in all.
func AppendContent(dst []byte, channel uint16, properties, body []byte, frameBytes int) []byte {
	dst = AppendContentHeader(dst, channel, uint64(len(body)), properties)
	for len(body) > 0 {
		n := min(len(body), frameBytes-Overhead)
		dst, body = AppendFrame(dst, FrameBody, channel, body[:n]), body[n:]
	}
	return dst
}
