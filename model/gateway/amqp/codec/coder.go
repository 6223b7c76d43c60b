package codec

import (
	"encoding/binary"
	"fmt"
)

// MaxShortString is the most bytes in a name, a routing key or a reply text. Encoding cuts a
// longer one short.
const MaxShortString = 255

// coder either appends fields to its buffer or reads them from it, so that one list of a
// method's fields serves both directions. After a fault it reads only zeros.
type coder struct {
	buffer   []byte
	decoding bool
	fault    string
}

func (c *coder) fail(fault string) {
	if c.fault == "" {
		c.fault = fault
	}
	c.buffer = nil
}

// finish returns what was wrong with the thing that has been decoded, or nil.
func (c *coder) finish(what string) error {
	if len(c.buffer) > 0 {
		c.fail("bytes follow the last field")
	}
	if c.fault != "" {
		return fmt.Errorf("%w %s: %s", ErrSyntax, what, c.fault)
	}
	return nil
}

func (c *coder) take(n uint64) []byte {
	if n > uint64(len(c.buffer)) {
		c.fail("a field is cut short")
		return nil
	}
	taken := c.buffer[:n:n]
	c.buffer = c.buffer[n:]
	return taken
}

// number reads an unsigned integer of size bytes.
func (c *coder) number(size uint64) (n uint64) {
	for _, b := range c.take(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (c *coder) octet(n *uint8) {
	if c.decoding {
		*n = uint8(c.number(1))
	} else {
		c.buffer = append(c.buffer, *n)
	}
}

func (c *coder) short(n *uint16) {
	if c.decoding {
		*n = uint16(c.number(2))
	} else {
		c.buffer = binary.BigEndian.AppendUint16(c.buffer, *n)
	}
}

func (c *coder) long(n *uint32) {
	if c.decoding {
		*n = uint32(c.number(4))
	} else {
		c.buffer = binary.BigEndian.AppendUint32(c.buffer, *n)
	}
}

func (c *coder) longLong(n *uint64) {
	if c.decoding {
		*n = c.number(8)
	} else {
		c.buffer = binary.BigEndian.AppendUint64(c.buffer, *n)
	}
}

// bits codes up to eight flags in one byte, the first in its lowest bit.
func (c *coder) bits(flags ...*bool) {
	var packed uint8
	for i, flag := range flags {
		if *flag {
			packed |= 1 << i
		}
	}
	c.octet(&packed)
	if c.decoding {
		for i, flag := range flags {
			*flag = packed&(1<<i) != 0
		}
	}
}

func (c *coder) shortString(s *string) {
	if !c.decoding {
		n := min(len(*s), MaxShortString)
		c.buffer = append(append(c.buffer, byte(n)), (*s)[:n]...)
		return
	}
	// A publisher repeats its exchange and its key, which then cost no allocation.
	if text := c.take(c.number(1)); *s != string(text) {
		*s = string(text)
	}
}

func (c *coder) longString(s *string) {
	if c.decoding {
		*s = string(c.take(c.number(4)))
	} else {
		c.buffer = appendLong(c.buffer, *s)
	}
}

func appendLong[T string | []byte](dst []byte, text T) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(text))), text...)
}

func (c *coder) table(t *Table) {
	if c.decoding {
		*t = c.readTable(0)
	} else {
		c.buffer = AppendTable(c.buffer, *t)
	}
}

// The standard keeps some fields that no longer have a meaning.
func (c *coder) reservedShort()       { c.short(new(uint16)) }
func (c *coder) reservedShortString() { c.shortString(new(string)) }
func (c *coder) reservedLongString()  { c.longString(new(string)) }
