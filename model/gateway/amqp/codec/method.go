package codec

import (
	"encoding/binary"
	"fmt"
)

// The classes of method.
const (
	ClassConnection = 10
	ClassChannel    = 20
	ClassAccess     = 30
	ClassExchange   = 40
	ClassQueue      = 50
	ClassBasic      = 60
	ClassConfirm    = 85
	ClassTx         = 90
)

// MethodID is a method's class, and its number in that class.
type MethodID struct{ Class, Method uint16 }

// String returns the standard's name for the method, such as "basic.publish".
func (id MethodID) String() string {
	if known, ok := methods[id]; ok {
		return known.name
	}
	return fmt.Sprintf("%d.%d", id.Class, id.Method)
}

// Method is a pointer to one of this package's methods. A method frame's payload is its ID and
// then its fields.
type Method interface {
	ID() MethodID
	fields(c *coder)
}

// PeekMethod returns the ID in a method frame's payload, or zero if that is too short.
func PeekMethod(payload []byte) MethodID {
	if len(payload) < 4 {
		return MethodID{}
	}
	return MethodID{binary.BigEndian.Uint16(payload), binary.BigEndian.Uint16(payload[2:])}
}

// DecodeMethod reads the payload of a method frame. The result shares no memory with it.
func DecodeMethod(payload []byte) (Method, error) { return new(Decoder).Decode(payload) }

// Decoder is DecodeMethod for a busy connection. It reuses one value for each of the methods
// that come with every message, so its result is valid only until the next call.
type Decoder struct {
	coder   coder
	publish BasicPublish
	deliver BasicDeliver
	ack     BasicAck
}

// Decode reads the payload of a method frame.
func (d *Decoder) Decode(payload []byte) (Method, error) {
	var m Method
	id := PeekMethod(payload)
	switch id {
	case d.publish.ID():
		m = &d.publish
	case d.deliver.ID():
		m = &d.deliver
	case d.ack.ID():
		m = &d.ack
	default:
		known, ok := methods[id]
		if !ok {
			return nil, fmt.Errorf("%w %v", ErrUnknownMethod, id)
		}
		m = known.make()
	}
	d.coder = coder{buffer: payload[4:], decoding: true}
	m.fields(&d.coder)
	if len(d.coder.buffer) > 0 || d.coder.fault != "" {
		return nil, d.coder.finish(id.String())
	}
	d.coder.buffer = nil
	return m, nil
}

// AppendMethod appends a method frame.
func AppendMethod(dst []byte, channel uint16, m Method) []byte {
	return new(Encoder).Append(dst, channel, m)
}

// Encoder is AppendMethod without its allocation.
type Encoder struct{ coder coder }

// Append appends a method frame.
func (e *Encoder) Append(dst []byte, channel uint16, m Method) []byte {
	id := m.ID()
	e.coder.buffer = AppendFrameHeader(dst, FrameMethod, channel, 0)
	e.coder.short(&id.Class)
	e.coder.short(&id.Method)
	m.fields(&e.coder)
	frame := setLength(e.coder.buffer, len(dst)+HeaderBytes-4)
	e.coder.buffer = nil
	return append(frame, FrameEnd)
}

type knownMethod struct {
	name string
	make func() Method
}

var methods = map[MethodID]knownMethod{}

// register makes a method known to the decoder.
func register[T any, P interface {
	*T
	Method
}](name string) {
	methods[P(nil).ID()] = knownMethod{name, func() Method { return P(new(T)) }}
}
