package queue

import (
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/queue/ledger"
)

// How much of each lane is read ahead. A queue with no consumer keeps just
// enough in memory to see its oldest messages expire.
var (
	busyReadAhead = ledger.Amount{Messages: 1024, Bytes: 4 << 20}
	idleReadAhead = ledger.Amount{Messages: 64, Bytes: 32 << 10}
	// Many queues get less each. The busy ones share totalReadAhead, and so do the idle ones.
	totalReadAhead = ledger.Amount{Messages: 1 << 16, Bytes: 32 << 20}
	// maxDelayed bounds the messages that wait out a back-off, or wait behind one that does.
	// At the limit no new ones are started until some are due.
	maxDelayed = ledger.Amount{Messages: 1 << 16, Bytes: 32 << 20}
)

// window is the part of a queue that is in memory and not with a consumer. It moves along
// each lane once, so whatever is behind a lane's cursor is either in memory, or waiting
// behind a message in memory with the same ordering key, or gone.
type window struct {
	backlog *backlog
	// abandoned says that another window has taken its place.
	abandoned bool
	// resets is the queue's when the window began.
	resets int
	// start is the first place that is known from arrivals, not from the disk.
	start uint64
	// foldedFrom is no later than the first place that has no entry yet.
	foldedFrom uint64

	lanes []lane
	// delayed is the messages of every lane that are in back-off.
	delayed messageHeap
	// firstEnd is no later than the expiry or retention of any waiting message.
	firstEnd ledger.WallTime
	// chains has the ordering keys that have a message in memory or on its way.
	chains map[string]*chain
	// dirtyChains have changed since they were arranged.
	dirtyChains ordered.Map[*chain, *chain]
	// ahead adds up what the chains have read ahead, and heldBack what the lanes hold back.
	ahead, heldBack ledger.Amount
}

// cachedMessage is a message in memory.
type cachedMessage struct {
	ledger.Item
	window *window
	// chain is nil for a message with no ordering key.
	chain *chain
	// body is set while a consumer holds a message that needs one.
	body *body
	// positions are its places in the heaps that it is in.
	positions [heapOrders]int
	// returned says that some application may have seen it.
	returned bool
	// lost says that it is transient, and that its payload is gone.
	lost bool
}

func newWindow(b *backlog) *window {
	q := b.queue
	w := &window{backlog: b, resets: q.Resets, start: q.Next, foldedFrom: q.FoldedFrom(), delayed: messageHeap{order: soonestFirst}, chains: map[string]*chain{}}
	w.lanes = make([]lane, q.LaneCount())
	for i := range w.lanes {
		w.lanes[i] = lane{window: w, priority: uint8(i), cursor: q.Floor, end: q.Floor}
		w.lanes[i].parking.lane = &w.lanes[i]
		if q.Lanes&(1<<i) != 0 {
			w.lanes[i].end = w.foldedFrom
		}
		if end := q.Journal.LaneEnds[i]; end > q.Journal.Cursor {
			w.lanes[i].foldedEnd = w.foldedFrom + (end - q.Journal.Cursor)
		}
	}
	return w
}

func (b *backlog) busy() bool { return b.consumers.Len() > 0 || b.mustShed() }

func (b *backlog) readAhead() ledger.Amount {
	s := b.service
	switch {
	case b.consumers.Len() > 0:
		return s.shareOf(busyReadAhead, s.consumed)
	case b.mustShed():
		return s.shareOf(busyReadAhead, s.backlogs.Len())
	default:
		return s.shareOf(idleReadAhead, s.backlogs.Len())
	}
}

// shareOf returns a limit, or less if there are so many queues that it must be.
func (s *Service) shareOf(limit ledger.Amount, queues int) ledger.Amount {
	share := func(limit, total int64) int64 { return int64(s.Limit(int(min(limit, total/int64(max(queues, 1)))))) }
	return ledger.Amount{Messages: share(limit.Messages, totalReadAhead.Messages), Bytes: share(limit.Bytes, totalReadAhead.Bytes)}
}

// arrive takes a new message. A lane that is keeping up never reads the disk.
func (w *window) arrive(arrival ledger.Arrival) {
	l := &w.lanes[arrival.Message.Priority]
	if arrival.Folded {
		l.foldedEnd = arrival.Place + 1
		return
	}
	w.foldedFrom = arrival.Place + 1
	keepingUp := !l.behind()
	l.end = arrival.Place + 1
	switch {
	case keepingUp && l.hasRoom():
		l.pass(ledger.Item{Place: arrival.Place, Message: arrival.Message})
	case keepingUp:
		l.cursor = arrival.Place
	}
}

// expanded takes the messages that have been given entries.
func (w *window) expanded(outcome *ledger.Outcome) {
	for _, arrival := range outcome.Expanded {
		if arrival.Place >= w.foldedFrom {
			w.arrive(arrival)
		}
	}
	w.foldedFrom = max(w.foldedFrom, outcome.FoldedFrom)
}

// admit takes in a whole message, which is the next of its chain if it has one.
func (w *window) admit(item ledger.Item, c *chain) {
	b := w.backlog
	m := &cachedMessage{Item: item, window: w, chain: c, returned: item.HasProgress}
	if item.Message.Transient {
		if !b.transients.Has(item.Place) {
			b.service.Cover("queue.transient-lost")
			m.lost = true
			b.remove(m, ledger.Drop)
			return
		}
		whole := *item.Message
		whole.Record, m.Message = b.transients.Get(item.Place).record, &whole
	}
	if lease := item.Progress.Lease; lease > 0 {
		b.service.Cover("queue.lease-inherited")
		m.Progress.NotBefore = max(m.Progress.NotBefore, b.service.began.Add(lease))
	}
	w.enqueue(m)
}

// comeBack takes a message that a consumer has had.
func (w *window) comeBack(m *cachedMessage) {
	if m.chain != nil {
		m.chain.holder = nil
	}
	w.enqueue(m)
}

// enqueue puts a message with those that wait for a consumer, for their time or for their key.
func (w *window) enqueue(m *cachedMessage) {
	w.file(m, m.chain != nil)
	if m.chain != nil {
		m.chain.wait(m)
	}
	w.noteEnd(w.backlog.endOf(m))
	w.backlog.markDirty()
}

// withdraw reverses enqueue, and returns m.
func (w *window) withdraw(m *cachedMessage) *cachedMessage {
	w.unfile(m)
	if m.chain != nil {
		m.chain.stopWaiting(m)
	}
	return m
}

// holdBack says whether a waiting message is behind another with its key.
func (w *window) holdBack(m *cachedMessage, held bool) {
	if held != w.lanes[m.Message.Priority].heldBack.has(m) {
		w.unfile(m)
		w.file(m, held)
	}
}

// file puts a waiting message in the heaps that it belongs in.
func (w *window) file(m *cachedMessage, heldBack bool) {
	switch b, l := w.backlog, &w.lanes[m.Message.Priority]; {
	case heldBack:
		l.heldBack.add(m)
		w.heldBack.Add(1, m.Message.Size)
	case m.Progress.NotBefore > b.service.wallNow():
		m.detach()
		w.delayed.add(m)
		l.delayed.add(m)
		b.alarmAt(m.Progress.NotBefore)
	default:
		l.ready.add(m)
	}
}

func (w *window) unfile(m *cachedMessage) {
	switch l := &w.lanes[m.Message.Priority]; {
	case l.ready.remove(m):
	case l.heldBack.remove(m):
		w.heldBack.Add(-1, m.Message.Size)
	default:
		l.delayed.remove(m)
		w.delayed.remove(m)
	}
}

// detach keeps a message that may wait long from keeping a page or a command alive. A
// transient record is shared, and keeps nothing else.
func (m *cachedMessage) detach() {
	if !m.Message.Transient && m.Message.Body == 0 {
		m.Message = m.Message.Detached()
	}
}

// empty reports whether no message is ready, or about to come from the disk.
func (w *window) empty() bool {
	for i := range w.lanes {
		if l := &w.lanes[i]; l.ready.Len() > 0 || l.loading() {
			return false
		}
	}
	return true
}

// next returns the lane whose first message should go next, or nil. It waits
// for a lane that is being read, so that no lower priority overtakes it.
func (w *window) next() *lane {
	for i := len(w.lanes) - 1; i >= 0; i-- {
		l := &w.lanes[i]
		if l.ready.Len() > 0 {
			return l
		}
		if l.loading() {
			return nil
		}
	}
	return nil
}
