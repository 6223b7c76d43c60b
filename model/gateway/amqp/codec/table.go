package codec

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
)

// MaxDepth is how deep tables and arrays may lie in one another.
const MaxDepth = 64

// Table is a list of named values, in the order in which they were written.
type Table []Field

// Field is one entry of a Table. The type of its Value decides the tag on the wire, which is
// the one in RabbitMQ's errata and not the standard's:
//
//	t bool     b int8     s int16     I int32     l int64     f float32    S string    F Table
//	V nil      B uint8    u uint16    i uint32    T Timestamp d float64    x []byte    A []any
//	D Decimal
//
// An int is written as an int64, and so is what was read with the tag L.
type Field struct {
	Name  string
	Value any
}

// Timestamp is a number of seconds since 1970.
type Timestamp uint64

// Decimal is Value divided by ten to the power of Scale.
type Decimal struct {
	Scale uint8
	Value int32
}

// Get returns the first value that has the name.
func (t Table) Get(name string) (value any, found bool) {
	for i := range t {
		if t[i].Name == name {
			return t[i].Value, true
		}
	}
	return nil, false
}

// With returns a copy of the table in which the name has the value.
func (t Table) With(name string, value any) Table { return append(t.Without(name), Field{name, value}) }

// Without returns a copy of the table that lacks the name.
func (t Table) Without(name string) Table {
	return slices.DeleteFunc(slices.Clone(t), func(f Field) bool { return f.Name == name })
}

// Integer returns a value of any of the integer types.
func Integer(value any) (n int64, ok bool) {
	switch v := value.(type) {
	case int:
		return int64(v), true
	case int8:
		return int64(v), true
	case uint8:
		return int64(v), true
	case int16:
		return int64(v), true
	case uint16:
		return int64(v), true
	case int32:
		return int64(v), true
	case uint32:
		return int64(v), true
	case int64:
		return v, true
	}
	return 0, false
}

// Text returns a string, a number or a boolean as text, for a protocol that has no types.
func Text(value any) (text string, ok bool) {
	switch v := value.(type) {
	case string:
		return v, true
	case bool:
		return strconv.FormatBool(v), true
	case Timestamp:
		return strconv.FormatUint(uint64(v), 10), true
	case float32:
		return strconv.FormatFloat(float64(v), 'g', -1, 32), true
	case float64:
		return strconv.FormatFloat(v, 'g', -1, 64), true
	}
	if n, ok := Integer(value); ok {
		return strconv.FormatInt(n, 10), true
	}
	return "", false
}

// AppendTable appends a table, after its length. It panics if a value has a type that Field does not list.
func AppendTable(dst []byte, t Table) []byte {
	c := coder{buffer: append(dst, 0, 0, 0, 0)}
	for i := range t {
		c.shortString(&t[i].Name)
		c.buffer = AppendValue(c.buffer, t[i].Value)
	}
	return setLength(c.buffer, len(dst))
}

// setLength fills the four bytes at a position with the length of what follows them.
func setLength(buffer []byte, at int) []byte {
	binary.BigEndian.PutUint32(buffer[at:], uint32(len(buffer)-at-4))
	return buffer
}

// AppendValue appends one value of a table, after its tag.
func AppendValue(dst []byte, value any) []byte {
	order := binary.BigEndian
	switch v := value.(type) {
	case nil:
		return append(dst, 'V')
	case bool:
		if v {
			return append(dst, 't', 1)
		}
		return append(dst, 't', 0)
	case int8:
		return append(dst, 'b', byte(v))
	case uint8:
		return append(dst, 'B', v)
	case int16:
		return order.AppendUint16(append(dst, 's'), uint16(v))
	case uint16:
		return order.AppendUint16(append(dst, 'u'), v)
	case int32:
		return order.AppendUint32(append(dst, 'I'), uint32(v))
	case uint32:
		return order.AppendUint32(append(dst, 'i'), v)
	case int:
		return order.AppendUint64(append(dst, 'l'), uint64(v))
	case int64:
		return order.AppendUint64(append(dst, 'l'), uint64(v))
	case Timestamp:
		return order.AppendUint64(append(dst, 'T'), uint64(v))
	case float32:
		return order.AppendUint32(append(dst, 'f'), math.Float32bits(v))
	case float64:
		return order.AppendUint64(append(dst, 'd'), math.Float64bits(v))
	case Decimal:
		return order.AppendUint32(append(dst, 'D', v.Scale), uint32(v.Value))
	case string:
		return appendLong(append(dst, 'S'), v)
	case []byte:
		return appendLong(append(dst, 'x'), v)
	case Table:
		return AppendTable(append(dst, 'F'), v)
	case []any:
		array := append(dst, 'A', 0, 0, 0, 0)
		for _, item := range v {
			array = AppendValue(array, item)
		}
		return setLength(array, len(dst)+1)
	}
	panic(fmt.Sprintf("codec: a table cannot hold a %T", value))
}

// DecodeTable reverses AppendTable. The table shares no memory with data.
func DecodeTable(data []byte) (Table, error) {
	c := coder{buffer: data, decoding: true}
	t := c.readTable(0)
	return t, c.finish("a table")
}

// readNested calls item until a table's or an array's bytes are used up.
func (c *coder) readNested(depth int, item func()) {
	if depth >= MaxDepth {
		c.fail("tables and arrays are nested more than " + strconv.Itoa(MaxDepth) + " deep")
	}
	content := c.take(c.number(4))
	rest := c.buffer
	c.buffer = content
	for len(c.buffer) > 0 {
		item()
	}
	if c.fault == "" {
		c.buffer = rest
	}
}

func (c *coder) readTable(depth int) (t Table) {
	c.readNested(depth, func() {
		name := string(c.take(c.number(1)))
		t = append(t, Field{name, c.readValue(depth + 1)})
	})
	return t
}

func (c *coder) readValue(depth int) any {
	tag := byte(c.number(1))
	switch tag {
	case 'V':
		return nil
	case 't':
		return c.number(1) != 0
	case 'b':
		return int8(c.number(1))
	case 'B':
		return uint8(c.number(1))
	case 's':
		return int16(c.number(2))
	case 'u':
		return uint16(c.number(2))
	case 'I':
		return int32(c.number(4))
	case 'i':
		return uint32(c.number(4))
	case 'l', 'L':
		return int64(c.number(8))
	case 'T':
		return Timestamp(c.number(8))
	case 'f':
		return math.Float32frombits(uint32(c.number(4)))
	case 'd':
		return math.Float64frombits(c.number(8))
	case 'D':
		return Decimal{Scale: uint8(c.number(1)), Value: int32(c.number(4))}
	case 'S':
		return string(c.take(c.number(4)))
	case 'x':
		return slices.Clone(c.take(c.number(4)))
	case 'F':
		return c.readTable(depth)
	case 'A':
		var array []any
		c.readNested(depth, func() { array = append(array, c.readValue(depth+1)) })
		return array
	}
	c.fail(fmt.Sprintf("a value has the unknown type %q", tag))
	return nil
}
