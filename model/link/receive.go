package link

import (
	"fmt"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Receive passes each whole frame in data to handle, until one of them fails
// or closes the link. It deals with heartbeats itself, and returns a Goodbye
// as an error. The fields are valid only during the call.
func (l *Link) Receive(data []byte, handle func(kind wire.Kind, fields []byte) error) error {
	l.Heard = l.env.Now
	if l.reading > 0 {
		return l.split(l.splitterFor(l.reading), data, handle)
	}
	return l.split(&l.splitter, data, handle)
}

func (l *Link) split(splitter *wire.Splitter, data []byte, handle func(wire.Kind, []byte) error) error {
	for !l.closed {
		limit := greetingBytes
		if l.greeted {
			limit = l.terms.FrameBytes()
		}
		frame, ok, err := splitter.Next(&data, limit)
		if !ok {
			return err
		}
		if err := l.dispatch(frame, splitter != &l.splitter, handle); err != nil {
			return err
		}
	}
	return nil
}

func (l *Link) dispatch(frame wire.RawFrame, inPiece bool, handle func(wire.Kind, []byte) error) error {
	if frame.Flags&wire.FlagCommand != 0 {
		l.command(frame.Body)
		return nil
	}
	if frame.Flags&wire.FlagMore != 0 || len(frame.Body) == 0 {
		return fmt.Errorf("%w: a native message is one frame, and not empty", wire.ErrMalformed)
	}
	switch kind, fields := wire.Kind(frame.Body[0]), frame.Body[1:]; {
	case kind == wire.KindHeartbeat:
		return nil
	case kind == wire.KindPiece && inPiece:
		return fmt.Errorf("%w: a piece inside a piece", wire.ErrMalformed)
	case kind == wire.KindPiece && (l.greeted || l.scheduler != nil):
		return l.handlePiece(fields, handle)
	case kind == wire.KindPieces && l.scheduler != nil:
		return wire.Apply(fields, l.handlePieces)
	case kind == wire.KindClock && (l.greeted || l.clock != nil):
		return wire.Apply(fields, l.handleClock)
	case kind == wire.KindGoodbye:
		return wire.Handle(fields, func(f *wire.Goodbye) error {
			if err := f.Reason.Err(); err != nil {
				return fmt.Errorf("closed by the peer: %w", err)
			}
			return ErrLeft
		})
	default:
		return handle(kind, fields)
	}
}

// ErrLeft is a Goodbye that gave no reason.
var ErrLeft = fmt.Errorf("%w by the peer", message.ErrClosed)
