package edge

import (
	"fmt"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/piece"
	"example.com/tandem/model/wire"
)

// A trunk is one link from a follower to the leader, which carries all of the
// follower's sessions. Each session has a lane, with its own queue and credit in
// both directions, so a session that is held back delays no other. A large frame
// crosses in pieces, between which the other lanes have their turns.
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
	// pieces says that the other end takes them. large is then the rest of the frames that
	// are being sent so, which come before those that wait.
	pieces bool
	large  piece.Sender
	joiner piece.Joiner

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

// hasFrames reports whether any frame, or part of one, has yet to be written.
func (l *lane) hasFrames() bool { return len(l.large)+len(l.waiting) > 0 }

// beginTurn adds a Select to a write, and then one piece of a large frame, or else the frames
// that wait ahead of the first large one.
func (l *lane) beginTurn(env *machine.Env, out *machine.Outgoing) {
	out.Buffer = wire.Append(out.Buffer, &Select{Session: l.number})
	if len(l.large) > 0 {
		l.large.Fill(env, out)
		return
	}
	small, large := len(l.waiting), 0
	if l.pieces && small > piece.Bytes(env) {
		small, large = findLarge(l.waiting, piece.Bytes(env))
	}
	if small == len(l.waiting) && small < shareBytes {
		out.Buffer, l.waiting = append(out.Buffer, l.waiting...), l.waiting[:0]
		return
	}
	out.AppendShared(l.waiting[:small])
	if large > 0 {
		l.large = append(l.large, l.waiting[small:small+large])
	}
	l.waiting = l.waiting[small+large:]
	if len(l.waiting) == 0 {
		l.waiting = nil
	}
}

// findLarge returns the size of the frames ahead of the first that has more than limit
// bytes, and the size of that one, which is zero if there is none.
func findLarge(frames []byte, limit int) (before, size int) {
	var splitter wire.Splitter
	for rest := frames; len(rest) > 0; before += size {
		_, _, _ = splitter.Next(&rest, len(frames)) // These are this end's own frames.
		size = len(frames) - before - len(rest)
		if size > limit {
			return before, size
		}
	}
	return before, 0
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
		frame.Publisher, frame.Order = batch.Stream.Origin(), batch.Order
	}
	return append(frame.AppendHead(dst, batch.Stream.Topic, batch.Stream.Sender), batch.Body...)
}

// readGreeting takes the first frame on a trunk.
func readGreeting(kind wire.Kind, fields []byte) (greeting Trunk, err error) {
	if kind != KindTrunk {
		return greeting, fmt.Errorf("%w: a trunk's first frame must be Trunk, not %s", wire.ErrMalformed, kind)
	}
	err = wire.Decode(fields, &greeting)
	if err == nil && greeting.Version != Version {
		err = fmt.Errorf("%w: one end of the trunk speaks version %d, and the other %d", message.ErrVersion, greeting.Version, Version)
	}
	return greeting, err
}
