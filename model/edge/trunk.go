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
// follower's sessions. Each has its own credit in both directions, so a session
// that is held back delays no other.
//
//	follower                                           leader
//	carriedSession ── Open, Batch, requests, Close ─▶ remoteSession ─▶ localSession
//	               ◀─ PublishCredit ─────────────────
//	               ◀─ Batch, Deliver, answers, Ended ─
//	               ── Progress: credit, and counts ─▶
//
// Credit counts the bytes of frames. The leader starts one only while the total
// that it has sent is below the follower's limit. The follower holds its peer back
// at the leader's limit, but sends at once whatever it has already read.
//
// Nothing is sent again. When a trunk breaks its sessions end, and whatever was in
// flight is lost, as it is when a peer's own connection breaks. A leader that shuts
// down first exchanges Stop with each session, so that nothing is in flight.

// windowBytes is how far a limit is set ahead of what has arrived.
const windowBytes = 512 << 10

// lane is one session's place at one end of a trunk.
type lane struct {
	conn   *link.Conn
	number uint64

	// sent and sendLimit are the credit of this end, and received and
	// receiveLimit that of the other.
	sent, sendLimit        uint64
	received, receiveLimit uint64
	// reportDue says that a PublishCredit or a Progress is to be sent. It is made only when
	// the link can take it, so that many changes share one.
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

// begin adds a Select to a write, and returns the length that the write then has.
func (l *lane) begin(out *machine.Outgoing) int {
	out.Buffer = wire.Append(out.Buffer, &Select{Session: l.number})
	return out.Len()
}

// receive charges a frame to the other end's credit.
func (l *lane) receive(fields []byte) {
	l.received, l.reportDue = l.received+uint64(wire.FrameBytes(fields)), true
}

// reopenWindow raises the other end's limit, if there is anything to raise it by.
func (l *lane) reopenWindow() {
	if limit := l.received + windowBytes; limit > l.receiveLimit {
		l.receiveLimit, l.reportDue = limit, true
	}
}

// batchEncoder writes a batch as a frame of a trunk. A session needs no place in
// a stream, so the numbers that give it are all 1.
type batchEncoder struct{}

// Encode implements Encoder.
func (batchEncoder) Encode(dst []byte, batch flow.Batch) []byte {
	frame := wire.Batch{Order: 1, Sequence: 1, Count: batch.Count, Body: batch.Body}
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
