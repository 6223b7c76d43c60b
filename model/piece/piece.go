// Package piece carries large frames between the members of a cluster a piece at a time, so
// that heartbeats and other sessions' frames can pass between the pieces.
//
// The pieces of one stream, end to end, are whole frames with their ZMTP headers. A link
// between members has one such stream each way, and a trunk has one for each lane. Pieces
// are sent only to a peer whose greeting says that it takes them.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package piece

import (
	"encoding/binary"
	"fmt"
	"slices"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// Kind is that of a Piece.
const Kind wire.Kind = 108

// Piece is the next bytes of a stream of frames.
type Piece struct{ Data []byte }

func (*Piece) Kind() wire.Kind { return Kind }

func (f *Piece) Fields(c *wire.Codec) { c.Bytes(&f.Data) }

// Bytes returns the most that a piece holds. A frame of up to that size is sent whole.
func Bytes(env *machine.Env) int {
	const usual, leastSimulated = 128 << 10, 128
	return max(env.Limit(usual), leastSimulated)
}

// Sender is the bytes that have yet to be sent in pieces, in any number of parts. They
// are not copied, and must not change until the write that has the last piece is over.
type Sender [][]byte

// Fill adds the next piece to a write. The sender must not be empty.
func (s *Sender) Fill(env *machine.Env, out *machine.Outgoing) {
	env.Cover("piece.sent")
	part := (*s)[0]
	size := min(len(part), Bytes(env))
	head := binary.AppendUvarint([]byte{byte(Kind)}, uint64(size))
	out.Buffer = append(wire.AppendHeader(out.Buffer, 0, len(head)+size), head...)
	out.AppendShared(part[:size])
	(*s)[0] = part[size:]
	if size == len(part) {
		*s = slices.Delete(*s, 0, 1)
	}
}

// Joiner puts the pieces of one stream together again.
type Joiner struct{ splitter wire.Splitter }

// Add takes the fields of a Piece, and passes each frame that it completes to handle, which
// may keep the frame's fields. A frame may have up to maxBytes.
func (j *Joiner) Add(fields []byte, maxBytes int, handle func(wire.Kind, []byte) error) error {
	var piece Piece
	err := wire.Decode(fields, &piece)
	for err == nil && len(piece.Data) > 0 {
		begun := j.splitter.Buffered() > 0
		frame, whole, splitErr := j.splitter.Next(&piece.Data, maxBytes)
		if !whole {
			return splitErr
		}
		if frame.Flags&^wire.FlagLong != 0 || len(frame.Body) == 0 || wire.Kind(frame.Body[0]) == Kind {
			return fmt.Errorf("%w: pieces must make up ordinary frames", wire.ErrMalformed)
		}
		j.splitter.Trim() // The splitter's buffer now belongs to the frame.
		if !begun {
			frame.Body = slices.Clone(frame.Body)
		}
		err = handle(wire.Kind(frame.Body[0]), frame.Body[1:])
	}
	return err
}
