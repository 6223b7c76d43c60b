package wire

import "example.com/tandem/model/message"

// The frames that a link answers by itself, whatever it is used for.

// Piece is the next bytes of the frames of one urgency. Frames that travel in pieces
// can be passed by more urgent ones. An empty Piece asks whether the peer knows them.
type Piece struct {
	Urgency message.Urgency
	Bytes   []byte
}

func (*Piece) Kind() Kind { return KindPiece }

func (f *Piece) Fields(c *Codec) {
	Uint(c, &f.Urgency)
	c.Bytes(&f.Bytes)
}

// Pieces answers Piece, with the sum of the bytes in all that have arrived.
type Pieces struct {
	Received uint64
}

func (*Pieces) Kind() Kind { return KindPieces }

func (f *Pieces) Fields(c *Codec) {
	Uint(c, &f.Received)
}

// Clock asks for a reading of the peer's monotonic clock, or gives one.
type Clock struct {
	Answer bool
	// Nanoseconds counts from any moment that the sender likes.
	Nanoseconds int64
}

func (*Clock) Kind() Kind { return KindClock }

func (f *Clock) Fields(c *Codec) {
	c.Bool(&f.Answer)
	Uint(c, &f.Nanoseconds)
}
