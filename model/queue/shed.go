package queue

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// A drop-oldest queue that is over its limit drops the oldest message of its lowest
// priority that no consumer holds. That message may be ready, in back-off, or parked.

// maxParkedPairs bounds one read of parked messages. It is several publishers' windows,
// so that dropping keeps up with publishing.
const maxParkedPairs = 1 << 14

// parking is the part of a lane that may hold parked messages: those that the cursor has
// passed and left on the disk, because of their ordering keys.
type parking struct {
	lane *lane
	// Every message of the lane before from is in memory, with a consumer, or removed.
	from, end uint64
	// removed is nil unless a read is in progress. It then has the places whose removal
	// has become safe since the read was asked for, which the page may still show.
	removed map[uint64]bool
	// readEnd is where that read stops.
	readEnd uint64
}

func (p *parking) add(place uint64) {
	if p.from >= p.end {
		p.from = place
	}
	p.end = place + 1
}

func (b *backlog) mustShed() bool {
	if b.queue.Traits.LimitsWaiting {
		return b.queue.Config.DropOldest && b.queue.Over(b.amount.Minus(b.held))
	}
	return b.queue.Config.DropOldest && b.queue.Over(b.amount)
}

// shed drops messages until the queue is within its limit, or the next one to drop must
// be read first.
func (b *backlog) shed() {
	for i := 0; i < len(b.window.lanes) && b.mustShed(); {
		l := &b.window.lanes[i]
		switch oldest, p := l.oldest(), &l.parking; {
		case p.from < p.end && (oldest == nil || p.from < oldest.Place):
			p.read()
			return
		case oldest != nil:
			b.drop(b.window.withdraw(oldest))
		case l.loading():
			return
		default:
			i++
		}
	}
}

func (b *backlog) drop(m *cachedMessage) {
	b.service.Cover("queue.shed")
	if b.queue.Traits.DeadOnOverflow {
		b.deadLetter(m, durable.Overflowed)
	} else {
		b.remove(m, ledger.Drop)
	}
}

// oldest returns the lane's oldest waiting message that is in memory, or nil.
func (l *lane) oldest() (oldest *cachedMessage) {
	for _, m := range [...]*cachedMessage{l.ready.first(), l.delayed.first(), l.heldBack.first()} {
		if oldest == nil || m != nil && m.Place < oldest.Place {
			oldest = m
		}
	}
	return oldest
}

func (p *parking) read() {
	if p.removed != nil {
		return
	}
	b := p.lane.window.backlog
	p.removed, p.readEnd = map[uint64]bool{}, p.end
	pairs := maxParkedPairs
	if limit := b.queue.Config.MaxMessages; limit > 0 {
		pairs = int(min(max(b.amount.Messages-limit, 0)+idleReadAhead.Messages, maxParkedPairs))
	}
	b.service.read(b.queue.LaneSpan(p.lane.priority, p.from, p.end), pairs, pageBytes, p)
}

// take drops the parked messages of a page, each after the older ones that are in memory.
func (p *parking) take(page *ledger.Page, more bool) error {
	w, removed := p.lane.window, p.removed
	b := w.backlog
	p.removed = nil
	if w.abandoned {
		return nil
	}
	b.markDirty()
	for {
		item, err := page.Next()
		if err != nil || item.Message == nil {
			if !more {
				p.from = p.readEnd
			}
			return err
		}
		if item.Pointer && !removed[item.Place] && !w.admitted(item) && !p.dropInTurn(item) {
			return nil
		}
		p.from = item.Place + 1
	}
}

// dropInTurn drops a parked message, unless dropping older ones is enough or a lower
// priority has gained a message during the read. It reports whether it did.
func (p *parking) dropInTurn(item ledger.Item) bool {
	w := p.lane.window
	b := w.backlog
	for i := range p.lane.priority {
		if l := &w.lanes[i]; l.oldest() != nil || l.loading() || l.parking.from < l.parking.end {
			return false
		}
	}
	for m := p.lane.oldest(); m != nil && m.Place < item.Place && b.mustShed(); m = p.lane.oldest() {
		b.drop(w.withdraw(m))
	}
	if !b.mustShed() {
		return false
	}
	b.service.Cover("queue.shed-parked")
	item.HasProgress = true // The pointer does not say, and erasing what is not there does no harm.
	b.removeItem(&item, ledger.Drop)
	return true
}
