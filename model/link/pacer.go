package link

import (
	"time"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
)

const (
	// queueingTarget is how long the pieces on their way should hold an urgent frame up.
	queueingTarget = 3 * time.Millisecond
	// The window stays within these bounds.
	leastWindowBytes, mostWindowBytes = 8 << 10, 64 << 20
	// remeasureAfter is how long even the least window must stay slow before the pacer asks
	// whether the path has become longer, or others are filling it.
	remeasureAfter = 500 * time.Millisecond
	// piecesPerWindow keeps the link busy while the first piece of a window is being confirmed.
	piecesPerWindow = 4
	// mostPieceBytes bounds a piece, however wide the window.
	mostPieceBytes = 64 << 10
)

// pacer limits the pieces that are on their way. Nothing can pass bytes that a socket has
// taken, and TCP takes enough to fill every buffer on the path. So the pacer lets out only
// what the path itself holds, and queueingTarget more. It tells the two apart by how much
// longer than the quickest a round trip takes.
type pacer struct {
	// sent and received count the bytes in pieces.
	sent, received uint64
	window         int
	// quickest is the round trip with no queue, or zero before the first.
	quickest time.Duration
	// queued says that the window has at some time been wide enough to build a queue.
	queued bool
	// roomyAt is when the window was last more than the least, or about to grow.
	roomyAt machine.Time
	// remeasuring says that the pacer is letting the path drain, to time one piece alone.
	remeasuring bool
	writes      ordered.Ring[pacedWrite]
}

// pacedWrite is a write whose round trip is being timed.
type pacedWrite struct {
	at machine.Time
	// end is the pacer's sent after the write, and inFlight was then unconfirmed.
	end      uint64
	inFlight int
	// alone says that no other piece was on its way.
	alone bool
}

func (p *pacer) inFlight() int { return int(p.sent - p.received) }

func (p *pacer) pieceBytes() int { return min(p.window/piecesPerWindow, mostPieceBytes) }

// admits reports whether another piece may go. An urgent one may go a piece beyond the
// window, so that a window full of others does not stop it.
func (p *pacer) admits(urgent bool) bool {
	switch {
	case p.remeasuring:
		return p.inFlight() == 0
	case urgent:
		return p.inFlight() < p.window+p.pieceBytes()
	default:
		return p.inFlight() < p.window
	}
}

// wrote follows a piece of that size.
func (p *pacer) wrote(now machine.Time, bytes int) {
	p.sent += uint64(bytes)
	p.writes.Push(pacedWrite{now, p.sent, p.inFlight(), p.inFlight() == bytes})
}

// confirm takes the peer's count, and adjusts the window.
func (p *pacer) confirm(now machine.Time, received uint64) {
	received = min(received, p.sent)
	if p.writes.Len() == 0 || received < p.writes.At(0).end {
		return
	}
	confirmed := int(received - p.received)
	p.received = received
	var last pacedWrite
	for p.writes.Len() > 0 && p.writes.At(0).end <= received {
		last = p.writes.Pop()
	}
	trip := max(now.Sub(last.at), time.Microsecond)
	if p.window > leastWindowBytes || trip <= p.quickest+queueingTarget {
		p.roomyAt = now
	}
	switch {
	case p.remeasuring && last.alone:
		p.quickest, p.remeasuring, p.roomyAt = trip, false, now
	case p.quickest == 0 || trip < p.quickest:
		p.quickest = trip
	case now.Sub(p.roomyAt) > max(remeasureAfter, 2*trip):
		p.remeasuring = true
	}
	const cautiousGrowth = 8
	switch allowed := p.quickest + queueingTarget; {
	case trip > allowed:
		p.window, p.queued = min(p.window, int(float64(last.inFlight)*float64(allowed)/float64(trip))), true
	case last.inFlight < p.window/2: // The sender had no use for a wider window.
	case p.queued:
		p.window += confirmed / cautiousGrowth
	default:
		p.window += confirmed
	}
	p.window = min(max(p.window, leastWindowBytes), mostWindowBytes)
}
