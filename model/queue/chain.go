package queue

import (
	"slices"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/queue/ledger"
)

const (
	// maxChainPairs bounds one read of an ordering key's messages.
	maxChainPairs = 256
	// progressAndMessage is the most pairs that one entry takes.
	progressAndMessage = 2
)

// chain is an ordering key that has a message in memory or being read. The key's next
// message may go once the removal of the last is safe. With KeyBatches it may go as soon as
// the last has been answered or, to the consumer that holds that one, at once.
type chain struct {
	window *window
	key    string

	// waiting is the key's messages in memory that nobody holds, in order. Only the first
	// can be ready. There are several only after a batch has come back.
	waiting []*cachedMessage
	// out counts those that are held, and removing those whose removal is not yet safe.
	out, removing int
	// lost counts, among the latter, the transient ones that nobody can be given again. The key does not wait for those.
	lost int
	// holder is the consumer to which more may be sent ahead, or nil.
	holder *consumer
	// awaited is the consumer in whose wantRoom the chain is, or nil.
	awaited *consumer
	// admittedEnd follows the place of the last message that was taken into memory.
	admittedEnd uint64

	// ahead is a copy of what follows on the disk, where those messages still count as
	// parked. unread follows it.
	ahead  ordered.Ring[ledger.Item]
	unread uint64
	// passed says that the lanes' cursors may have passed more of the key's messages,
	// either since the last read was asked for or beyond what that read found.
	passed, reading bool
	// expected is the message that a read is counted as, in its lane's fetching.
	expected ledger.Summary
}

// passKeyed takes note of a message or a pointer that a lane's cursor has passed.
func (l *lane) passKeyed(item ledger.Item) {
	w, key := l.window, item.Message.Key
	crossing := w.backlog.queue.KeysCrossLanes()
	c, known := w.chains[key]
	if !known {
		c = &chain{window: w, key: key, unread: item.Place, expected: item.Message.Summary}
		w.chains[key] = c
		if crossing {
			c.unread = w.backlog.queue.Floor
		}
	}
	whole := !item.Pointer && !crossing
	if whole && !known {
		c.admit(item)
		return
	}
	l.parking.add(item.Place)
	if whole && !c.passed && !c.reading && c.roomAhead().Messages > 0 {
		c.keep(item)
	} else {
		c.passed = true
	}
	c.arrange()
}

// arrange does what the key's state calls for. It makes the first waiting message ready, or
// holds it back, or brings in the next.
func (c *chain) arrange() {
	w := c.window
	if c.out == 0 {
		c.holder = nil
	}
	open := c.open()
	if open || c.holder == nil || len(c.waiting)+c.ahead.Len() == 0 && !c.passed {
		c.awaitRoom(nil)
	} else {
		c.awaitRoom(c.holder)
	}
	switch {
	case len(c.waiting) > 0:
		w.holdBack(c.waiting[0], !c.admits(c.waiting[0]))
	case open:
		c.bringNext()
	}
}

// open reports whether the key's next message may go.
func (c *chain) open() bool {
	batches := c.window.backlog.keyBatches
	if c.out == 0 {
		return batches || c.removing == c.lost
	}
	return batches && c.holder != nil && c.holder.room() > 0
}

// admits is open for a particular message. One that has lost a consumer follows no other.
func (c *chain) admits(m *cachedMessage) bool {
	return c.open() && (c.out == 0 || m.Progress.Losses == 0)
}

// markDirty has the chain arranged before the next delivery.
func (c *chain) markDirty() {
	c.window.dirtyChains.Put(c, c)
	c.window.backlog.markDirty()
}

// arrangeChains arranges the chains that have changed.
func (w *window) arrangeChains() {
	for w.dirtyChains.Len() > 0 {
		c := w.dirtyChains.At(0)
		w.dirtyChains.Delete(c)
		if w.chains[c.key] == c {
			c.arrange()
		}
	}
}

// wait takes a message that is new or has come back. Whatever else is out must be answered
// before the key goes on.
func (c *chain) wait(m *cachedMessage) {
	at, _ := slices.BinarySearchFunc(c.waiting, m, byPlace)
	if at == 0 && len(c.waiting) > 0 {
		c.window.holdBack(c.waiting[0], true)
	}
	c.waiting = slices.Insert(c.waiting, at, m)
	c.out--
	c.markDirty()
}

func (c *chain) stopWaiting(m *cachedMessage) {
	if at, _ := slices.BinarySearchFunc(c.waiting, m, byPlace); at == 0 {
		c.waiting[0], c.waiting = nil, c.waiting[1:]
	} else {
		c.waiting = slices.Delete(c.waiting, at, at+1)
	}
	c.out++
	c.markDirty()
}

func (c *chain) bringNext() {
	w := c.window
	for c.ahead.Len() > 0 {
		item := c.ahead.Pop()
		w.ahead.Add(-1, item.Message.Size)
		if !w.dropped(&item) {
			c.admit(item)
			return
		}
	}
	switch {
	case c.reading:
	case c.passed:
		c.fetch()
	case c.out+c.removing == 0:
		delete(w.chains, c.key)
	}
}

// dropped reports whether drop-oldest has taken a message since a chain read it ahead.
func (w *window) dropped(item *ledger.Item) bool {
	return item.Place < w.lanes[item.Message.Priority].parking.from
}

func (c *chain) admit(item ledger.Item) {
	c.admittedEnd, c.unread, c.expected = item.Place+1, max(c.unread, item.Place+1), item.Message.Summary
	c.out++
	c.window.admit(item, c)
	if len(c.waiting) > 0 {
		c.arrange()
	}
}

// roomAhead returns how much more the chain may copy from the disk. The keys share one read-ahead.
func (c *chain) roomAhead() ledger.Amount {
	w := c.window
	limit := w.backlog.readAhead()
	share := min(limit.Messages/int64(len(w.chains)), maxChainPairs) - int64(c.ahead.Len())
	if w.ahead.Bytes >= limit.Bytes {
		return ledger.Amount{}
	}
	return ledger.Amount{Messages: min(share, limit.Messages-w.ahead.Messages), Bytes: limit.Bytes - w.ahead.Bytes}
}

func (c *chain) keep(item ledger.Item) {
	c.ahead.Push(item)
	c.window.ahead.Add(1, item.Message.Size)
	c.unread = item.Place + 1
}

// fetch reads the key's next messages.
func (c *chain) fetch() {
	w := c.window
	b, room := w.backlog, c.roomAhead()
	if c.admittedEnd > 0 {
		b.service.Cover("queue.key-passed-on")
	}
	c.reading, c.passed = true, false
	w.lanes[c.expected.Priority].fetching.Add(1, c.expected.Size)
	bytes := int(min(room.Bytes/int64(len(w.chains)), pageBytes)) + minPageBytes + len(c.key)
	b.service.read(b.queue.ChainSpan(c.key, c.unread, ^uint64(0)), max(int(room.Messages), progressAndMessage), bytes, c)
}

func (c *chain) take(page *ledger.Page, more bool) error {
	w := c.window
	if w.abandoned {
		return nil
	}
	c.reading = false
	w.lanes[c.expected.Priority].fetching.Add(-1, c.expected.Size)
	w.backlog.markDirty()
	defer c.arrange()
	for {
		item, err := page.Next()
		switch {
		case err != nil || item.Message == nil:
			c.passed = c.passed || more
			return err
		case item.Place >= w.lanes[item.Message.Priority].cursor:
			// The lane's cursor will reach the message in its turn. A busy key must not get
			// ahead of the rest of the queue.
			return nil
		}
		c.keep(item)
	}
}

// admitted reports whether a message with an ordering key has been taken into memory.
// The answer holds only until the message's removal is safe.
func (w *window) admitted(item ledger.Item) bool {
	c := w.chains[item.Message.Key]
	return c != nil && item.Place < c.admittedEnd
}

// beginRemoval follows the decision to remove a message that is out.
func (c *chain) beginRemoval(removed *cachedMessage) {
	c.out--
	c.removing++
	if removed.lost {
		c.lost++
	}
	c.markDirty()
}

// endRemoval follows once that is safe.
func (c *chain) endRemoval(removed *cachedMessage) {
	if during := c.window.lanes[removed.Message.Priority].parking.removed; during != nil {
		during[removed.Place] = true
	}
	c.removing--
	if removed.lost {
		c.lost--
	}
	c.markDirty()
}
