package queue

import "example.com/tandem/model/queue/ledger"

// lane is the messages of one priority.
type lane struct {
	window   *window
	priority uint8
	// cursor is the first place not yet looked at, and end follows the last
	// that is known to have an entry.
	cursor, end uint64
	// foldedEnd follows the last that is known to have been folded.
	foldedEnd uint64
	reading   bool
	// readEnd is where the read in progress stops.
	readEnd uint64

	// heldBack is the messages that wait behind another with their ordering key.
	ready, delayed, heldBack messageHeap
	parking                  parking
	// fetching is the messages whose pointers have been passed and whose
	// bodies are being read.
	fetching ledger.Amount
}

func (l *lane) behind() bool { return l.reading || l.cursor < l.end }

func (l *lane) folded() bool { return l.foldedEnd > l.window.foldedFrom }

// loading reports whether more of the lane's messages are about to come from the disk.
func (l *lane) loading() bool {
	return (l.behind() || l.folded()) && l.hasRoom() || l.fetching.Messages > 0
}

// room returns how much more the lane may take into memory.
func (l *lane) room() ledger.Amount {
	w := l.window
	if int64(w.delayed.Len())+w.heldBack.Messages >= maxDelayed.Messages || w.delayed.bytes+w.heldBack.Bytes >= maxDelayed.Bytes {
		return ledger.Amount{}
	}
	limit := w.backlog.readAhead()
	return ledger.Amount{
		Messages: limit.Messages - int64(l.ready.Len()) - l.fetching.Messages,
		Bytes:    limit.Bytes - l.ready.bytes - l.fetching.Bytes,
	}
}

func (l *lane) hasRoom() bool {
	room := l.room()
	return room.Messages > 0 && room.Bytes > 0
}

// refill starts a read once the lane has more room than contents. A queue with no consumer
// expands its journal only as far as its oldest message.
func (l *lane) refill() {
	if l.reading || !l.behind() && !l.folded() {
		return
	}
	b, room := l.window.backlog, l.room()
	if room.Messages <= int64(l.ready.Len()) || room.Bytes <= l.ready.bytes {
		return
	}
	if !l.behind() {
		if b.expansions == 0 && (b.busy() || l.ready.Len() == 0 && l.fetching.Messages == 0) {
			b.expand(int(room.Messages), nil)
		}
		return
	}
	l.reading, l.readEnd = true, l.end
	// The read asks for one pair more, since a message with progress takes two.
	b.service.read(b.queue.LaneSpan(l.priority, l.cursor, l.end), int(room.Messages)+1, min(int(room.Bytes)+minPageBytes, pageBytes), l)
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
	l.cursor = item.Place + 1
	if item.Message.Key == "" {
		l.window.admit(item, nil)
	} else {
		l.passKeyed(item)
	}
}
