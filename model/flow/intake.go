package flow

import (
	"fmt"

	"example.com/tandem/model/link"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// Intake is the receiving end of one lane of a channel. It counts what has arrived,
// and confirms and grants lazily: a report goes out for each quarter of the window,
// and otherwise when the intake's owner or the source asks.
type Intake struct {
	channel uint64
	urgency message.Urgency

	received  uint64
	confirmed uint64
	limit     uint64
}

// MaxUplinkWindows is the most windows of credit that a broker gives a publisher at once.
const MaxUplinkWindows = 4

// Intakes is the receiving end of a channel, by urgency.
type Intakes []Intake

// NewIntakes returns the end of a channel whose source has been granted limit for messages that are not urgent.
func NewIntakes(channel, limit uint64) Intakes { return Intakes{{channel: channel, limit: limit}} }

// Channel returns the channel's number.
func (all Intakes) Channel() uint64 { return all[0].channel }

// Lane returns the intake for an urgency that the source has named.
func (all *Intakes) Lane(urgency message.Urgency) (*Intake, error) {
	if urgency > message.MaxUrgency {
		return nil, fmt.Errorf("%w: a lane of urgency %d", wire.ErrMalformed, urgency)
	}
	for len(*all) <= int(urgency) {
		*all = append(*all, Intake{channel: all.Channel(), urgency: message.Urgency(len(*all))})
	}
	return &(*all)[urgency], nil
}

// ErrNoCredit is a source's breach of flow control.
var ErrNoCredit = fmt.Errorf("%w: a batch was sent with no credit", wire.ErrMalformed)

// Admit returns the intake for a batch or a bundle, or refuses one that had no credit.
// Marks need none: a closing source sends them to a receiver that has stalled.
func (all *Intakes) Admit(urgency message.Urgency, needsCredit bool) (*Intake, error) {
	in, err := all.Lane(urgency)
	if err == nil && in.Starved() && needsCredit {
		return nil, ErrNoCredit
	}
	return in, err
}

// Count follows Admit, for each batch that the frame holds.
func (in *Intake) Count(batch *wire.Batch) {
	in.received += uint64(len(batch.Body) + wire.BatchOverhead)
}

// Unconfirmed reports whether anything has arrived on any lane since its last report.
func (all Intakes) Unconfirmed() bool {
	for i := range all {
		if all[i].received > all[i].confirmed {
			return true
		}
	}
	return false
}

// Starved reports whether the source has used all its credit on any lane.
func (all Intakes) Starved() bool {
	for i := range all {
		if all[i].Starved() {
			return true
		}
	}
	return false
}

// Starved reports whether the source has used all its credit.
func (in *Intake) Starved() bool { return in.received >= in.limit }

// Due reports whether there is enough to confirm, or to grant out of room free
// bytes, to be worth a frame.
func (in *Intake) Due(room, window int) bool {
	step := uint64(max(1, window/4))
	return in.received-in.confirmed >= step || room > 0 && in.received+uint64(room) >= in.limit+step
}

// Report confirms all that has arrived and lets the source send room more bytes. Load is as in wire.Credit.
func (in *Intake) Report(l *link.Link, room int, consuming bool, load int) {
	in.confirmed = in.received
	in.limit = max(in.limit, in.received+uint64(room))
	l.Send(&wire.Credit{Channel: in.channel, Received: in.received, Limit: in.limit, Consuming: consuming, Urgency: in.urgency, Load: uint64(load)})
}
