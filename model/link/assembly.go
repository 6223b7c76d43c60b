package link

import (
	"fmt"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// assembly puts together the frames that arrive in pieces, each urgency's apart.
type assembly struct {
	splitters [message.MaxUrgency + 1]wire.Splitter
	received  uint64
	// owesCount says that a piece has arrived since the last Pieces.
	owesCount bool
}

func (l *Link) splitterFor(urgency message.Urgency) *wire.Splitter {
	if l.assembly == nil {
		l.assembly = &assembly{}
	}
	return &l.assembly.splitters[urgency]
}

// ReadAs says, for a carrier, which urgency the data of the next calls of Receive has.
func (l *Link) ReadAs(urgency message.Urgency) { l.reading = urgency }

func (l *Link) handlePiece(fields []byte, handle func(wire.Kind, []byte) error) error {
	var piece wire.Piece
	if err := wire.Decode(fields, &piece); err != nil {
		return err
	}
	if piece.Urgency > message.MaxUrgency || l.carrier != nil {
		return fmt.Errorf("%w: a piece of urgency %d that this link cannot have", wire.ErrMalformed, piece.Urgency)
	}
	splitter := l.splitterFor(piece.Urgency)
	l.assembly.received += uint64(len(piece.Bytes))
	l.assembly.owesCount = true
	l.ExpectUrgency(1) // The counts must not wait behind this end's own messages.
	l.Wake()
	return l.split(splitter, piece.Bytes, handle)
}

// writeCount goes ahead of everything, since the peer's pieces wait for it.
func (a *assembly) writeCount(out *machine.Outgoing) {
	if a != nil && a.owesCount {
		a.owesCount = false
		out.Buffer = wire.Append(out.Buffer, &wire.Pieces{Received: a.received})
	}
}

func (a *assembly) midFrame() bool {
	for i := 0; a != nil && i < len(a.splitters); i++ {
		if a.splitters[i].Buffered() > 0 {
			return true
		}
	}
	return false
}

func (a *assembly) trim() {
	for i := 0; a != nil && i < len(a.splitters); i++ {
		a.splitters[i].Trim()
	}
}
