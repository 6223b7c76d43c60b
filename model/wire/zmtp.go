// Package wire encodes and decodes everything that follows the ZMTP handshake:
// ZMTP's own framing, Tandem's frames inside it, and the messages inside
// those. docs/reference/wire-protocol.md is the same in prose.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package wire

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// ErrMalformed is wrapped by every error about bytes from a peer.
var ErrMalformed = errors.New("malformed input")

// The flags of a ZMTP frame, which is laid out as:
//
//	+-------+----------------------------------+------+
//	| flags | size: 1 byte, or 8 with FlagLong | body |
//	+-------+----------------------------------+------+
const (
	FlagMore    byte = 1
	FlagLong    byte = 2
	FlagCommand byte = 4
)

const (
	shortHeaderBytes = 2
	longHeaderBytes  = 9
	maxShortBytes    = 255
)

// AppendHeader appends the header of a ZMTP frame with a body of size bytes.
func AppendHeader(dst []byte, flags byte, size int) []byte {
	if size <= maxShortBytes {
		return append(dst, flags, byte(size))
	}
	return binary.BigEndian.AppendUint64(append(dst, flags|FlagLong), uint64(size))
}

// FrameBytes returns the size on the wire of one of Tandem's frames with these fields.
func FrameBytes(fields []byte) int {
	var header [longHeaderBytes]byte
	return len(AppendHeader(header[:0], 0, 1+len(fields))) + 1 + len(fields)
}

// RawFrame is one ZMTP frame.
type RawFrame struct {
	Flags byte
	Body  []byte
}

// Splitter cuts a byte stream into ZMTP frames. Frames that arrive whole are
// returned in place. Memory grows with the bytes that have arrived, never with
// the size that a header claims.
type Splitter struct {
	partial []byte
}

// Next takes one frame from the front of *data. If *data runs out first, it
// keeps what there was and returns false. The body is valid until the next call.
func (s *Splitter) Next(data *[]byte, maxBodyBytes int) (RawFrame, bool, error) {
	if len(s.partial) == 0 {
		header, total, err := measure(*data, maxBodyBytes)
		if err != nil {
			return RawFrame{}, false, err
		}
		if total <= len(*data) {
			frame := RawFrame{(*data)[0], (*data)[header:total:total]}
			*data = (*data)[total:]
			return frame, true, nil
		}
	}
	for {
		header, total, err := measure(s.partial, maxBodyBytes)
		if err != nil {
			return RawFrame{}, false, err
		}
		if total == len(s.partial) {
			frame := RawFrame{s.partial[0], s.partial[header:total:total]}
			s.partial = s.partial[:0]
			return frame, true, nil
		}
		if len(*data) == 0 {
			return RawFrame{}, false, nil
		}
		n := min(total-len(s.partial), len(*data))
		s.grow(len(s.partial)+n, total)
		s.partial = append(s.partial, (*data)[:n]...)
		*data = (*data)[n:]
	}
}

// grow makes room for needed bytes of a frame of total. The buffer grows fourfold and ends at
// exactly the total, so a large frame leaves little garbage and is seldom copied.
func (s *Splitter) grow(needed, total int) {
	const factor = 4
	if needed <= cap(s.partial) {
		return
	}
	for total/factor >= needed {
		total /= factor
	}
	s.partial = append(make([]byte, 0, total), s.partial...)
}

// Buffered returns how many bytes of an unfinished frame are held.
func (s *Splitter) Buffered() int { return len(s.partial) }

// Trim frees the buffer unless it holds part of a frame.
func (s *Splitter) Trim() {
	if len(s.partial) == 0 {
		s.partial = nil
	}
}

// measure returns the sizes of the header and of the whole frame that b
// begins. If b is too short to tell, both results are the length that it needs.
func measure(b []byte, maxBodyBytes int) (header, total int, err error) {
	if len(b) < shortHeaderBytes {
		return shortHeaderBytes, shortHeaderBytes, nil
	}
	if b[0]&^(FlagMore|FlagLong|FlagCommand) != 0 {
		return 0, 0, fmt.Errorf("%w: unknown ZMTP flags %#x", ErrMalformed, b[0])
	}
	header, size := shortHeaderBytes, uint64(b[1])
	if b[0]&FlagLong != 0 {
		if len(b) < longHeaderBytes {
			return longHeaderBytes, longHeaderBytes, nil
		}
		header, size = longHeaderBytes, binary.BigEndian.Uint64(b[1:])
	}
	if size > uint64(maxBodyBytes) {
		return 0, 0, fmt.Errorf("%w: a frame of %d bytes is over the limit of %d", ErrMalformed, size, maxBodyBytes)
	}
	return header, header + int(size), nil
}

// AppendPong answers a ZMTP command: it appends a PONG to dst if command is a
// PING, and otherwise nothing.
func AppendPong(dst, command []byte) []byte {
	const (
		ping            = "\x04PING"
		pong            = "\x04PONG"
		contextAt       = len(ping) + 2 // after the time to live
		maxContextBytes = 16
	)
	if len(command) < contextAt || string(command[:len(ping)]) != ping {
		return dst
	}
	context := command[contextAt:min(len(command), contextAt+maxContextBytes)]
	dst = AppendHeader(dst, FlagCommand, len(pong)+len(context))
	return append(append(dst, pong...), context...)
}
