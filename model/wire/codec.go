package wire

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/topic"
)

// Frame is one of Tandem's frames. On the wire it is a single ZMTP frame whose
// body is the kind's byte and then the fields.
type Frame interface {
	Kind() Kind
	// Fields passes each field to c in wire order. The one list serves both
	// encoding and decoding, so the two cannot drift apart.
	Fields(c *Codec)
}

// Append appends frame, with its ZMTP header, to dst.
func Append(dst []byte, frame Frame) []byte {
	start := len(dst)
	c := Codec{buffer: append(dst, 0, 0, byte(frame.Kind()))}
	frame.Fields(&c)
	return patchHeader(c.buffer, start, 0)
}

// AppendHead is Append for a frame that ends with an empty byte string and then a flag. The
// string is given a size. The caller sends that many bytes next, and then the flag.
func AppendHead(dst []byte, frame Frame, size int) (head []byte, flag byte) {
	start := len(dst)
	c := Codec{buffer: append(dst, 0, 0, byte(frame.Kind()))}
	frame.Fields(&c)
	const lengthAndFlag = 2
	head, flag = c.buffer[:len(c.buffer)-lengthAndFlag], c.buffer[len(c.buffer)-1]
	return patchHeader(binary.AppendUvarint(head, uint64(size)), start, size+1), flag
}

// patchHeader turns the two bytes at dst[start] into the header of a frame
// that holds the rest of dst and then extra more bytes.
func patchHeader(dst []byte, start, extra int) []byte {
	var scratch [longHeaderBytes]byte
	header := AppendHeader(scratch[:0], 0, len(dst)-start-shortHeaderBytes+extra)
	return slices.Replace(dst, start, start+shortHeaderBytes, header...)
}

// Decode fills frame from the bytes that followed its kind. Bytes after the
// last known field are ignored, which lets later versions add fields.
func Decode(fields []byte, frame Frame) error {
	c := Codec{buffer: fields, decoding: true}
	frame.Fields(&c)
	return c.result(frame.Kind())
}

// Handle decodes fields as the kind of frame that handler takes, and calls it.
func Handle[T any, F interface {
	*T
	Frame
}](fields []byte, handler func(F) error) error {
	frame := F(new(T))
	if err := Decode(fields, frame); err != nil {
		return err
	}
	return handler(frame)
}

// Apply is Handle for a handler that cannot fail.
func Apply[T any, F interface {
	*T
	Frame
}](fields []byte, handler func(F)) error {
	frame := F(new(T))
	if err := Decode(fields, frame); err != nil {
		return err
	}
	handler(frame)
	return nil
}

// AppendFields appends a value's fields to dst with no frame around them, as
// they are kept on disk and in the log of commands.
func AppendFields[T any](dst []byte, value *T, code func(*Codec, *T)) []byte {
	c := Codec{buffer: dst}
	code(&c, value)
	return c.buffer
}

// DecodeFields reverses AppendFields. Byte strings point into data.
func DecodeFields[T any](data []byte, value *T, code func(*Codec, *T)) error {
	c := Codec{buffer: data, decoding: true}
	code(&c, value)
	if c.failed {
		return fmt.Errorf("%w: a field of a %T is cut short or out of range", ErrMalformed, *value)
	}
	return nil
}

// Codec either encodes or decodes the fields that it is given. A number is an
// unsigned LEB128 varint, and a string or list is its length and its content.
// Encoding writes to no field.
type Codec struct {
	buffer   []byte
	decoding bool
	failed   bool
}

func (c *Codec) result(kind Kind) error {
	if c.failed {
		return fmt.Errorf("%w: a field of a %s frame is cut short or out of range", ErrMalformed, kind)
	}
	return nil
}

func (c *Codec) fail() { c.buffer, c.failed = nil, true }

// Number is any of the integer types that fields have. None may be negative.
type Number interface {
	~uint8 | ~uint32 | ~uint64 | ~int | ~int64
}

// Uint codes a number.
func Uint[T Number](c *Codec, field *T) {
	if !c.decoding {
		c.buffer = binary.AppendUvarint(c.buffer, uint64(*field))
		return
	}
	if value := c.number(); c.failed || T(value) < 0 || uint64(T(value)) != value {
		c.fail()
	} else {
		*field = T(value)
	}
}

// number decodes a number. One of up to 63 bits needs no check for overflow.
func (c *Codec) number() (value uint64) {
	const mostUnchecked = binary.MaxVarintLen64 - 1
	for i, b := range c.buffer[:min(len(c.buffer), mostUnchecked)] {
		value |= uint64(b&0x7f) << (7 * i & 63)
		if b < 0x80 {
			c.buffer = c.buffer[i+1:]
			return value
		}
	}
	value, n := binary.Uvarint(c.buffer)
	if n <= 0 {
		c.fail()
		return 0
	}
	c.buffer = c.buffer[n:]
	return value
}

func (c *Codec) bytes() []byte {
	size := c.number()
	if size > uint64(len(c.buffer)) {
		c.fail()
		return nil
	}
	value := c.buffer[:size:size]
	c.buffer = c.buffer[size:]
	return value
}

// Trailing codes a frame's last number, which is left out if it is zero. Peers that are
// older than the field never send it.
func Trailing[T Number](c *Codec, field *T) {
	if c.More(*field != 0) {
		Uint(c, field)
	}
}

// More reports whether to code a frame's last fields, which older peers neither send nor
// read. An encoder codes them if they are wanted, and a decoder if they are there.
func (c *Codec) More(wanted bool) bool {
	if c.decoding {
		return len(c.buffer) > 0
	}
	return wanted
}

// Later is More for fields that an encoder always sends, so that yet later ones can follow.
func (c *Codec) Later() bool { return c.More(true) }

// Bool codes a flag as the number 0 or 1.
func (c *Codec) Bool(field *bool) {
	var value uint8
	if *field {
		value = 1
	}
	Uint(c, &value)
	if c.decoding {
		*field = value != 0
	}
}

// Flags codes a few flags as the low bits of one number. While the others are false, that is the
// same as Bool for the first, so flags can be added to a field that is already stored.
func (c *Codec) Flags(flags ...*bool) {
	var value uint8
	for i, flag := range flags {
		if *flag {
			value |= 1 << i
		}
	}
	Uint(c, &value)
	for i := 0; c.decoding && i < len(flags); i++ {
		*flags[i] = value&(1<<i) != 0
	}
}

// Bits codes a number that may be negative, as the unsigned number with the same bits.
func (c *Codec) Bits(field *int64) {
	value := uint64(*field)
	Uint(c, &value)
	if c.decoding {
		*field = int64(value)
	}
}

// Bytes codes a byte string. A decoded one points into the frame.
func (c *Codec) Bytes(field *[]byte) {
	if c.decoding {
		*field = c.bytes()
	} else {
		c.buffer = append(binary.AppendUvarint(c.buffer, uint64(len(*field))), *field...)
	}
}

// String codes a string.
func (c *Codec) String(field *string) {
	if !c.decoding {
		c.buffer = append(binary.AppendUvarint(c.buffer, uint64(len(*field))), *field...)
		return
	}
	var raw []byte
	c.Bytes(&raw)
	*field = string(raw)
}

// Filter codes a dialect and a pattern.
func (c *Codec) Filter(field *topic.Filter) {
	Uint(c, &field.Dialect)
	c.String(&field.Pattern)
}

// Bounds codes a list of scopes, each a list of allowed and of denied filters.
func (c *Codec) Bounds(field *access.Bounds) { List(c, (*[]access.Scope)(field), (*Codec).Scope) }

// Scope codes the filters that a scope allows, and then those that it denies.
func (c *Codec) Scope(field *access.Scope) {
	List(c, &field.Allow, (*Codec).Filter)
	List(c, &field.Deny, (*Codec).Filter)
}

// MaxListLength bounds every list in a frame.
const MaxListLength = 1 << 16

// List codes a slice, each element with code.
func List[T any](c *Codec, field *[]T, code func(*Codec, *T)) {
	length := len(*field)
	Uint(c, &length)
	if c.decoding {
		// Every element takes at least a byte, so a peer cannot make the decoder
		// allocate more elements than it has sent bytes.
		if length > min(len(c.buffer), MaxListLength) {
			c.fail()
			return
		}
		*field = slices.Grow([]T(nil), length)[:length]
	}
	for i := range *field {
		code(c, &(*field)[i])
	}
}

func varintBytes(value int) int { return (bits.Len(uint(value)|1) + 6) / 7 }
