package queue

import "example.com/tandem/model/queue/ledger"

// How much of each lane is read ahead. A queue with no consumer keeps just
// enough in memory to see its oldest messages expire.
var (
	busyReadAhead = ledger.Amount{Messages: 1024, Bytes: 4 << 20}
	idleReadAhead = ledger.Amount{Messages: 64, Bytes: 32 << 10}
	// maxDelayed bounds the messages that wait out a back-off. At the limit no
	// new ones are started until some are due.
	maxDelayed = ledger.Amount{Messages: 1 << 16, Bytes: 32 << 20}
)

// window is the part of a queue that is in memory and not with a consumer. It moves along
// each lane once, so whatever is behind a lane's cursor is either in memory, or waiting
// behind a message in memory with the same ordering key, or gone.
type window struct {
	backlog *backlog
	// abandoned says that another window has taken its place.
	abandoned bool
	// start is the first place that is known from arrivals, not from the disk.
	start uint64

	lanes [ledger.Priorities]lane
	// delayed is the messages of every lane that are in back-off.
	delayed messageHeap
	// chains has the ordering keys that have a message in memory or on its way.
	chains map[string]*chain
}

// cachedMessage is a message in memory.
type cachedMessage struct {
	ledger.Item
	window *window
	// positions are its places in the heaps that it is in.
	positions [heapOrders]int
	// returned says that some application may have seen it.
	returned bool
}

// lane is the messages of one priority.
type lane struct {
	window   *window
	priority uint8
	// cursor is the first place not yet looked at, and end follows the last
	// that is known to be in use.
	cursor, end uint64
	reading     bool
	// readEnd is where the read in progress stops.
	readEnd uint64

	ready, delayed messageHeap
	parking        parking
	// fetching is the messages whose pointers have been passed and whose
	// bodies are being read.
	fetching ledger.Amount
}

func newWindow(b *backlog) *window {
	q := b.queue
	w := &window{backlog: b, start: q.Next, delayed: messageHeap{order: soonestFirst}, chains: map[string]*chain{}}
	for i := range w.lanes {
		w.lanes[i] = lane{window: w, priority: uint8(i), cursor: q.Floor, end: q.Floor}
		w.lanes[i].parking.lane = &w.lanes[i]
		if q.Lanes&(1<<i) != 0 {
			w.lanes[i].end = q.Next
		}
	}
	return w
}

func (l *lane) behind() bool { return l.reading || l.cursor < l.end }

// loading reports whether more of the lane's messages are about to come from the disk.
func (l *lane) loading() bool { return l.behind() && l.hasRoom() || l.fetching.Messages > 0 }

// room returns how much more the lane may take into memory.
func (l *lane) room() ledger.Amount {
	w, limit := l.window, idleReadAhead
	if w.backlog.consumers.Len() > 0 || w.backlog.mustShed() {
		limit = busyReadAhead
	}
	if int64(w.delayed.Len()) >= maxDelayed.Messages || w.delayed.bytes >= maxDelayed.Bytes {
		return ledger.Amount{}
	}
	return ledger.Amount{
		Messages: w.shrunk(limit.Messages) - int64(l.ready.Len()) - l.fetching.Messages,
		Bytes:    w.shrunk(limit.Bytes) - l.ready.bytes - l.fetching.Bytes,
	}
}

func (w *window) shrunk(limit int64) int64 { return int64(w.backlog.env.Limit(int(limit))) }

func (l *lane) hasRoom() bool {
	room := l.room()
	return room.Messages > 0 && room.Bytes > 0
}

// arrive takes a new message. A lane that is keeping up never reads the disk.
func (w *window) arrive(arrival ledger.Arrival) {
	l := &w.lanes[arrival.Message.Priority]
	keepingUp := !l.behind()
	l.end = arrival.Place + 1
	switch {
	case keepingUp && l.hasRoom():
		l.pass(ledger.Item{Place: arrival.Place, Message: arrival.Message})
	case keepingUp:
		l.cursor = arrival.Place
	}
}

// refill starts a read once the lane has more room than contents.
func (l *lane) refill() {
	room := l.room()
	if l.reading || !l.behind() || room.Messages <= int64(l.ready.Len()) || room.Bytes <= l.ready.bytes {
		return
	}
	b := l.window.backlog
	l.reading, l.readEnd = true, l.end
	// The read asks for one pair more, since a message with progress takes two.
	b.service.read(ledger.LaneSpan(b.queue.ID, l.priority, l.cursor, l.end), int(room.Messages)+1, min(int(room.Bytes)+minPageBytes, pageBytes), l)
}

// minPageBytes keeps a page from ending at a message's progress.
const minPageBytes = 256

func (l *lane) take(page *ledger.Page, more bool) error {
	l.reading = false
	if l.window.abandoned {
		return nil
	}
	l.window.backlog.markDirty()
	for l.hasRoom() {
		item, err := page.Next()
		if err != nil || item.Message == nil {
			if !more {
				l.cursor = l.readEnd
			}
			return err
		}
		l.pass(item)
	}
	return nil
}

// pass moves the cursor past a message or a pointer to one.
func (l *lane) pass(item ledger.Item) {
	w, key := l.window, item.Message.Key
	l.cursor = item.Place + 1
	if key == "" {
		w.admit(item)
		return
	}
	if c := w.chains[key]; c != nil {
		c.passed = true
		l.parking.add(item.Place)
		return
	}
	c := &chain{window: w, key: key}
	w.chains[key] = c
	switch {
	case w.backlog.queue.KeysCrossLanes():
		c.fetch(0, &item.Message.Summary)
	case item.Pointer:
		c.fetch(item.Place, &item.Message.Summary)
	default:
		c.admit(item)
		return
	}
	l.parking.add(item.Place)
}

// admit takes in a whole message that may be delivered.
func (w *window) admit(item ledger.Item) {
	b := w.backlog
	m := &cachedMessage{Item: item, window: w, returned: item.HasProgress}
	if item.Message.Transient {
		if !b.payloads.Has(item.Place) {
			b.service.Cover("queue.transient-lost")
			b.remove(m, ledger.Drop)
			return
		}
		whole := *item.Message
		whole.Record.Payload, m.Message = b.payloads.Get(item.Place), &whole
	}
	if lease := item.Progress.Lease; lease > 0 {
		b.service.Cover("queue.lease-inherited")
		m.Progress.NotBefore = max(m.Progress.NotBefore, b.service.began.Add(lease))
	}
	w.enqueue(m)
}

// enqueue puts a message with those that wait for a consumer or for their time.
func (w *window) enqueue(m *cachedMessage) {
	b := w.backlog
	if m.Progress.NotBefore > b.service.wallNow() {
		m.Message = m.Message.Detached()
		w.delayed.add(m)
		w.lanes[m.Message.Priority].delayed.add(m)
		b.alarmAt(m.Progress.NotBefore)
	} else {
		w.lanes[m.Message.Priority].ready.add(m)
	}
	b.alarmAt(b.endOf(m))
	b.markDirty()
}

// withdraw reverses enqueue, and returns m.
func (w *window) withdraw(m *cachedMessage) *cachedMessage {
	if l := &w.lanes[m.Message.Priority]; !l.ready.remove(m) {
		l.delayed.remove(m)
		w.delayed.remove(m)
	}
	return m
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
