package wire

import "fmt"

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
	if code(&c, value); c.failed {
		return fmt.Errorf("%w: a field of a %T is cut short or out of range", ErrMalformed, *value)
	}
	return nil
}

// Check returns why a record that came in pieces could not be part of a run.
func (r *Record) Check(maxPayloadBytes int) error {
	if !r.Fits(maxPayloadBytes) {
		return fmt.Errorf("%w: a message is over the limit of %d bytes of payload or %d of headers",
			ErrMalformed, maxPayloadBytes, MaxHeaderBytes)
	}
	for rest := r.Headers; len(rest) > 0; {
		var ok bool
		if _, _, rest, ok = nextHeader(rest); !ok {
			return fmt.Errorf("%w: a message's header is cut short", ErrMalformed)
		}
	}
	return nil
}
