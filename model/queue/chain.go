package queue

import (
	"example.com/tandem/model/queue/ledger"
)

// chain is an ordering key that has a message in memory or being read. Only the key's
// oldest message is ever in memory. The next is read once the removal of that message is
// safe.
type chain struct {
	window *window
	key    string
	// passed says that the lanes' cursors may have passed more of the key's messages,
	// either since the last read was asked for or beyond what that read found.
	passed bool
	// admittedEnd follows the place of the last message that was taken into memory.
	admittedEnd uint64

	// from is where the read in progress starts, and expected is the message that its lane
	// has counted in fetching.
	from     uint64
	expected ledger.Summary
}

// fetch reads the key's first message at or after a place.
func (c *chain) fetch(from uint64, expected *ledger.Summary) {
	w := c.window
	c.from, c.expected, c.passed = from, *expected, false
	w.lanes[expected.Priority].fetching.Add(1, expected.Size)
	const progressAndBody = 2
	w.backlog.service.read(ledger.ChainSpan(w.backlog.queue.ID, c.key, from, ^uint64(0)), progressAndBody, minPageBytes, c)
}

func (c *chain) take(page *ledger.Page, more bool) error {
	w := c.window
	if w.abandoned {
		return nil
	}
	w.lanes[c.expected.Priority].fetching.Add(-1, c.expected.Size)
	w.backlog.markDirty()
	item, err := page.Next()
	switch {
	case err != nil:
		return err
	case item.Message == nil && c.passed:
		c.fetch(c.from, &c.expected)
	case item.Message != nil && item.Place < w.lanes[item.Message.Priority].parking.from:
		c.fetch(item.Place+1, &c.expected) // The message was dropped after the disk had read it.
	case item.Message == nil || item.Place >= w.lanes[item.Message.Priority].cursor:
		// The lane's cursor will reach the message in its turn. A busy key must not get
		// ahead of the rest of the queue.
		delete(w.chains, c.key)
	default:
		c.passed = c.passed || more || len(page.Pairs) > 0
		c.admit(item)
	}
	return nil
}

func (c *chain) admit(item ledger.Item) {
	c.admittedEnd = item.Place + 1
	c.window.admit(item)
}

// admitted reports whether a message with an ordering key has been taken into memory.
// The answer holds only until the message's removal is safe.
func (w *window) admitted(item ledger.Item) bool {
	c := w.chains[item.Message.Key]
	return c != nil && item.Place < c.admittedEnd
}

// passKeyOn lets the next message with the same ordering key follow one that
// has been removed, for whatever reason.
func (w *window) passKeyOn(removed *cachedMessage) {
	if during := w.lanes[removed.Message.Priority].parking.removed; during != nil {
		during[removed.Place] = true
	}
	switch c := w.chains[removed.Message.Key]; {
	case w.abandoned:
	case c.passed:
		w.backlog.service.Cover("queue.key-passed-on")
		c.fetch(removed.Place+1, &removed.Message.Summary)
	default:
		delete(w.chains, c.key)
	}
}
