package packet

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"
)

// reader takes fields from the front of a body. After the first fault it gives zero values.
type reader struct {
	version Version
	of      Type
	rest    []byte
	err     error
}

// open checks the frame's header, and returns a reader of its body.
func (f Frame) open(v Version) reader {
	r, flags := reader{version: v, of: f.Type, rest: f.Body}, f.Flags
	if v == V31 && f.Type.fixedFlags() != 0 {
		flags &^= flagDuplicate // MQTT 3.1 marks the resending of these packets too.
	}
	if f.Type != PUBLISH && flags != f.Type.fixedFlags() {
		r.fail(Malformed, "has the reserved flags %04b", f.Flags)
	}
	if f.padded && v == V5 {
		r.fail(Malformed, "has a length that takes more bytes than it needs")
	}
	return r
}

// fail takes a complaint that goes on from the name of the packet.
func (r *reader) fail(reason Reason, format string, args ...any) {
	if r.err == nil {
		r.rest, r.err = nil, &Error{reason, r.of.String() + " " + fmt.Sprintf(format, args...)}
	}
}

func (r *reader) finish() error {
	if len(r.rest) > 0 {
		r.fail(Malformed, "has %d bytes after its last field", len(r.rest))
	}
	return r.err
}

func (r *reader) take(size int) []byte {
	if size > len(r.rest) {
		r.fail(Malformed, "is cut short")
		return nil
	}
	taken := r.rest[:size:size]
	r.rest = r.rest[size:]
	return taken
}

func (r *reader) byte() byte {
	if taken := r.take(1); taken != nil {
		return taken[0]
	}
	return 0
}

func (r *reader) uint16() uint16 {
	if taken := r.take(2); taken != nil {
		return binary.BigEndian.Uint16(taken)
	}
	return 0
}

func (r *reader) uint32() uint32 { return uint32(r.uint16())<<16 | uint32(r.uint16()) }

func (r *reader) varint() int {
	value, size := readVarint(r.rest)
	if size != varintBytes(value) {
		r.fail(Malformed, "has a number that is cut short, or takes more bytes than it needs")
		return 0
	}
	r.rest = r.rest[size:]
	return value
}

func (r *reader) binary() []byte { return r.take(int(r.uint16())) }

func (r *reader) text() []byte {
	text := r.binary()
	if !IsText(text) {
		r.fail(Malformed, "has a string that is not UTF-8, or contains NUL")
		return nil
	}
	return text
}

func (r *reader) packetID() uint16 {
	id := r.uint16()
	if id == 0 {
		r.fail(ProtocolError, "has the packet identifier 0")
	}
	return id
}

// IsText reports whether a string of MQTT can hold these bytes.
func IsText(text []byte) bool {
	var bits byte
	for _, c := range text {
		if c == 0 {
			return false
		}
		bits |= c
	}
	return len(text) <= MaxTextBytes && (bits < utf8.RuneSelf || utf8.Valid(text))
}

// HasWildcard reports whether a name has a character that only a filter may have.
func HasWildcard(name []byte) bool {
	for _, c := range name {
		if c == '+' || c == '#' {
			return true
		}
	}
	return false
}
