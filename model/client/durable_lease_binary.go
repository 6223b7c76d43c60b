package client

import (
	"encoding/binary"
	"fmt"

	"example.com/tandem/model/message"
)

// MarshalBinary lets a recording keep a lease that a caller has handed back.
func (l Lease) MarshalBinary() ([]byte, error) {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, l.attachment), l.tag), nil
}

// UnmarshalBinary reverses MarshalBinary.
func (l *Lease) UnmarshalBinary(data []byte) error {
	const half = 8
	if len(data) != 2*half {
		return fmt.Errorf("%w: a lease of %d bytes", message.ErrInvalid, len(data))
	}
	l.attachment, l.tag = binary.BigEndian.Uint64(data), binary.BigEndian.Uint64(data[half:])
	return nil
}
