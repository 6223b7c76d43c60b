package edge

import (
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// A trunk is one link from a follower to the leader, which carries all of the
// follower's sessions. Each session has a lane, with its own queue and credit in
// both directions, so a session that is held back delays no other.
//
//	follower                                          leader
//	followerSession ── Open, Batch, requests, Close ─▶ leaderLane ─▶ localSession
//	                ◀─ PublishCredit ─────────────────
//	                ◀─ Batch, Deliver, answers, Ended ─
//	                ── Progress: credit and counts ──▶
//
// Credit counts the bytes of frames. The leader starts one only while the total
// that it has sent is below the follower's limit. The follower holds its peer back
// at the leader's limit, but sends at once whatever it has already read.
//
// Nothing is sent again. When a trunk breaks its sessions end, and whatever was in
// flight is lost, as it is when a peer's own connection breaks. So a member that
// shuts down first sends Stop on each lane, and the other end sends Stop back after
// its last Batch.

const (
	// windowBytes is how far a limit is set ahead of what has arrived.
	windowBytes = 512 << 10
	// maxWaitingBytes bounds, beyond the largest message, the frames that wait in
	// one lane. A peer that goes over it, by ignoring a hold or by flooding
	// requests, loses its session.
	maxWaitingBytes = 32 << 20
)

var errFlooded = fmt.Errorf("%w: more than %d bytes wait to cross between members for this peer", message.ErrLimit, maxWaitingBytes)

// stopState is how far a lane has come in the exchange of Stop.
type stopState uint8

const (
	flowing stopState = iota
	// stopSent waits for the other end's Stop.
	stopSent
	// stopOwed has the other end's Stop, and has batches to send before its own.
	stopOwed
	stopped
)

// lane is one session's place at one end of a trunk.
type lane struct {
	conn   *link.Conn
	number uint64
	stop   stopState
	// waiting is whole frames for the next write.
	waiting []byte

	// sent and sendLimit are the credit of this end, and received and
	// receiveLimit that of the other.
	sent, sendLimit        uint64
	received, receiveLimit uint64
	// reportDue says that a PublishCredit or a Progress is to be sent. It is made
	// only when the link can take it, so that many changes share one.
	reportDue bool
	offered   bool
}

// offer asks the link to call source's Fill, until that has nothing.
func (l *lane) offer(source link.Source) {
	if !l.offered {
		l.offered = true
		l.conn.Offer(source)
	}
}

// beginTurn adds a Select and the waiting frames to a write.
func (l *lane) beginTurn(out *machine.Outgoing) {
	out.Buffer = wire.Append(out.Buffer, &Select{Session: l.number})
	if len(l.waiting) >= shareBytes {
		out.AppendShared(l.waiting)
		l.waiting = nil
	} else {
		out.Buffer, l.waiting = append(out.Buffer, l.waiting...), l.waiting[:0]
	}
}

// chargeReceived counts a frame against the other end's credit.
func (l *lane) chargeReceived(fields []byte) {
	l.received, l.reportDue = l.received+uint64(wire.FrameBytes(fields)), true
}

// reopenWindow raises the other end's limit, if there is anything to raise it by.
func (l *lane) reopenWindow() {
	if limit := l.received + windowBytes; limit > l.receiveLimit {
		l.receiveLimit, l.reportDue = limit, true
	}
}

// batchEncoder writes a batch as a frame of a trunk. The frame names a publisher
// only if the batch has an order, by which the follower can recognize a repeat.
type batchEncoder struct{}

// Encode implements Encoder.
func (batchEncoder) Encode(dst []byte, batch flow.Batch) []byte {
	frame := wire.Batch{Order: 1, Sequence: 1, Count: batch.Count, Body: batch.Body}
	if batch.Order != 0 {
		frame.Publisher, frame.Order = batch.Stream.Publisher, batch.Order
	}
	return append(frame.AppendHead(dst, batch.Stream.Topic, batch.Stream.Sender), batch.Body...)
}

// checkGreeting takes the first frame on a trunk.
func checkGreeting(kind wire.Kind, fields []byte) error {
	if kind != KindTrunk {
		return fmt.Errorf("%w: a trunk's first frame must be Trunk, not %s", wire.ErrMalformed, kind)
	}
	return wire.Handle(fields, func(greeting *Trunk) error {
		if greeting.Version != Version {
			return fmt.Errorf("%w: one end of the trunk speaks version %d, and the other %d", message.ErrVersion, greeting.Version, Version)
		}
		return nil
	})
}
