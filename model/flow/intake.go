package flow

import (
	"fmt"

	"example.com/tandem/model/link"
	"example.com/tandem/model/wire"
)

// Intake is the receiving end of a channel. It counts what has arrived, and
// confirms and grants lazily: a report goes out for each quarter of the window,
// and otherwise when the intake's owner or the source asks.
type Intake struct {
	Channel uint64

	received  uint64
	confirmed uint64
	limit     uint64
}

// NewIntake returns an intake whose source has been granted limit.
func NewIntake(channel, limit uint64) Intake { return Intake{Channel: channel, limit: limit} }

// Accept counts a batch, or refuses one that had no credit. Marks need none: a
// closing source sends them to a receiver that has stalled.
func (in *Intake) Accept(batch *wire.Batch) error {
	if in.Starved() && !batch.Type.IsMark() {
		return fmt.Errorf("%w: a batch was sent with no credit", wire.ErrMalformed)
	}
	in.received += uint64(len(batch.Body) + wire.BatchOverhead)
	return nil
}

// Starved reports whether the source has used all its credit.
func (in *Intake) Starved() bool { return in.received >= in.limit }

// Unconfirmed reports whether anything has arrived since the last report.
func (in *Intake) Unconfirmed() bool { return in.received > in.confirmed }

// Due reports whether there is enough to confirm, or to grant out of room free
// bytes, to be worth a frame.
func (in *Intake) Due(room, window int) bool {
	step := uint64(max(1, window/4))
	return in.received-in.confirmed >= step || room > 0 && in.received+uint64(room) >= in.limit+step
}

// Report confirms all that has arrived and lets the source send room more bytes.
func (in *Intake) Report(l *link.Link, room int, consuming bool) {
	in.confirmed = in.received
	in.limit = max(in.limit, in.received+uint64(room))
	l.Send(&wire.Credit{Channel: in.Channel, Received: in.received, Limit: in.limit, Consuming: consuming})
}
