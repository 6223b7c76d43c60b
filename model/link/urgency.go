package link

import (
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// leastPieceBytes is the smallest size to which the simulator shrinks a piece.
const leastPieceBytes = 256

// Lane is a Source of one urgency, whose frames do not depend on later control frames
// arriving after them. Any other source has no urgency, and control frames wait for it.
type Lane interface {
	Source
	Urgency() message.Urgency
}

// scheduler takes the place of a link's single queue of sources once the link may have
// to carry something urgent. The most urgent frames go whole and at once. All others go in
// pieces, and only as many at a time as the pacer allows.
type scheduler struct {
	levels [message.MaxUrgency + 1]level
	// top is the highest urgency that the link expects.
	top message.Urgency
	// cuts says that the peer knows pieces. Until it has said so, frames go whole.
	cuts  bool
	pacer pacer
}

// level is the sources of one urgency, and the frames of theirs that are partly sent.
type level struct {
	sources ordered.Ring[Source]
	frames  machine.Outgoing
	// rest is the unsent part of frames, and inUse the memory that it refers to.
	rest  [][]byte
	inUse []Releaser
	// holdsControl says that control frames must not pass rest.
	holdsControl bool
}

// ExpectUrgency readies the link for frames of that urgency. It is best called well ahead
// of the first, which cannot pass what has been written by then.
func (l *Link) ExpectUrgency(urgency message.Urgency) {
	if urgency == 0 || l.closed {
		return
	}
	if l.scheduler == nil {
		l.scheduler = &scheduler{pacer: pacer{window: leastWindowBytes}}
		l.scheduler.levels[0].sources, l.sources = l.sources, ordered.Ring[Source]{}
		if l.carrier == nil {
			l.Send(&wire.Piece{})
			l.scheduler.pacer.wrote(l.env.Now, 0)
		} else {
			l.carrier.ExpectUrgency(urgency)
		}
	}
	l.scheduler.top = max(l.scheduler.top, urgency)
}

// sourcesFor returns the queue in which source takes its turns.
func (l *Link) sourcesFor(source Source) *ordered.Ring[Source] {
	if l.scheduler == nil {
		return &l.sources
	}
	if lane, ok := source.(Lane); ok {
		return &l.scheduler.levels[lane.Urgency()].sources
	}
	return &l.scheduler.levels[0].sources
}

// pollByUrgency is Poll for a link that has a scheduler.
func (l *Link) pollByUrgency(out *machine.Outgoing) {
	s := l.scheduler
	for out.Len() < l.env.Limit(writeBytes) {
		if !s.levels[0].holdsControl {
			l.writeControl(out)
		}
		switch urgency, ok := l.nextLevel(); {
		case !ok:
			return
		case s.goesWhole(urgency):
			takeTurn(l, &s.levels[urgency].sources, out)
		default:
			if l.writePiece(urgency, out) {
				return // The next piece gets a write of its own, so that the peer can confirm this one sooner.
			}
		}
	}
}

func (s *scheduler) goesWhole(urgency message.Urgency) bool { return !s.cuts || urgency == s.top }

// nextLevel returns the highest urgency that has something to send, if that may go now.
func (l *Link) nextLevel() (message.Urgency, bool) {
	s := l.scheduler
	urgency := s.top
	if s.levels[0].holdsControl && len(l.control) > 0 {
		urgency = 0 // An urgent batch may depend on the control frames.
	}
	for ; len(s.levels[urgency].rest) == 0 && s.levels[urgency].sources.Len() == 0; urgency-- {
		if urgency == 0 {
			return 0, false
		}
	}
	return urgency, s.goesWhole(urgency) || s.pacer.admits(urgency > 0)
}

// writePiece reports whether the level had anything to write.
func (l *Link) writePiece(urgency message.Urgency, out *machine.Outgoing) (wrote bool) {
	s := l.scheduler
	v, size := &s.levels[urgency], max(l.env.Limit(s.pacer.pieceBytes()), leastPieceBytes)
	if len(v.rest) == 0 {
		l.refill(v, size)
	}
	wrote = len(v.rest) > 0
	if wrote {
		var sent int
		out.Buffer, sent = v.appendPiece(out.Buffer, urgency, size)
		s.pacer.wrote(l.env.Now, sent)
	}
	if len(v.rest) == 0 {
		v.inUse, v.holdsControl = release(v.inUse), false
		v.frames.Reset()
	}
	return wrote
}

// refill has the level's sources make a piece's worth of frames, or one that is larger.
func (l *Link) refill(v *level, size int) {
	l.inUse, v.inUse = v.inUse, l.inUse // What these frames refer to outlasts the write.
	for v.sources.Len() > 0 && v.frames.Len() < size {
		_, isLane := (*v.sources.At(0)).(Lane)
		v.holdsControl = takeTurn(l, &v.sources, &v.frames) && !isLane || v.holdsControl
	}
	l.inUse, v.inUse = v.inUse, l.inUse
	v.rest = v.frames.AppendSegments(nil)
}

// appendPiece appends a Piece with up to size bytes of rest, and returns how many it took.
func (v *level) appendPiece(dst []byte, urgency message.Urgency, size int) ([]byte, int) {
	size = min(size, len(v.rest[0]))
	dst = wire.Append(dst, &wire.Piece{Urgency: urgency, Bytes: v.rest[0][:size]})
	v.rest[0] = v.rest[0][size:]
	if len(v.rest[0]) == 0 {
		v.rest = v.rest[1:]
	}
	return dst, size
}

// aheadOfControl returns the pieces that a closing link must send before its control frames.
func (s *scheduler) aheadOfControl() (pieces []byte) {
	for s != nil && s.levels[0].holdsControl && len(s.levels[0].rest) > 0 {
		pieces, _ = s.levels[0].appendPiece(pieces, 0, mostPieceBytes)
	}
	return pieces
}

func (l *Link) handlePieces(frame *wire.Pieces) {
	if s := l.scheduler; s != nil && l.carrier == nil {
		s.cuts = true
		s.pacer.confirm(l.env.Now, frame.Received)
		if _, ok := l.nextLevel(); ok {
			l.Wake()
		}
	}
}
