package queue

import "iter"

// A queue lists its consumers by what they are waiting for, so that a delivery costs nothing
// for those that are busy.

// listKind names one of a queue's lists of consumers.
type listKind uint8

const (
	// withRoom is those that are short of their limits, in the order of their turns.
	withRoom listKind = iota
	// idle is those of them that hold nothing.
	idle
	// batching is those of them for which ordering keys have more to send ahead.
	batching
	// impatient is the consumers with NoWait that have yet to be given a message.
	impatient
	listKinds
)

// consumerList is doubly linked, through the links that its consumers have for its kind.
type consumerList struct{ first, last *consumer }

type link struct {
	previous, next *consumer
	listed         bool
}

// setListed adds the consumer to a list, unless it is in it, or else takes it out. It goes behind
// all of its own priority, and so usually at the end.
func (c *consumer) setListed(kind listKind, listed bool) {
	list, at := &c.backlog.lists[kind], &c.links[kind]
	if at.listed == listed {
		return
	}
	if listed {
		*at = link{previous: list.last, listed: true}
		for at.previous != nil && at.previous.Priority < c.Priority {
			at.next, at.previous = at.previous, at.previous.links[kind].previous
		}
	}
	forward, backward := &list.first, &list.last
	if at.previous != nil {
		forward = &at.previous.links[kind].next
	}
	if at.next != nil {
		backward = &at.next.links[kind].previous
	}
	if listed {
		*forward, *backward = c, c
	} else {
		*forward, *backward, *at = at.next, at.previous, link{}
	}
}

// listed visits a list, which must not change meanwhile.
func (b *backlog) listed(kind listKind) iter.Seq[*consumer] {
	return func(yield func(*consumer) bool) {
		c := b.lists[kind].first
		for c != nil && yield(c) {
			c = c.links[kind].next
		}
	}
}

// relist follows any change to the consumer's state, to what it holds, or to wantRoom.
func (c *consumer) relist() {
	free := c.capacity() > 0
	c.setListed(withRoom, free)
	c.setListed(idle, free && c.unacked.Len() == 0)
	c.setListed(batching, free && c.wantRoom.Len() > 0)
}

// nextInTurn returns the first consumer in a list that has room, and sends it to the end of
// the turns. Taking turns is what shares a queue fairly.
func (b *backlog) nextInTurn(kind listKind) *consumer {
	if b.loansFull() {
		return nil
	}
	for c := range b.listed(kind) {
		if c.room() > 0 {
			c.setListed(withRoom, false)
			c.relist()
			return c
		}
	}
	return nil
}

// hasSpareRoom reports whether the queue's consumers could take a new message at once,
// beyond those that they have been promised.
func (b *backlog) hasSpareRoom() bool {
	if b.window == nil || !b.window.empty() {
		return false
	}
	total := 0
	for c := range b.listed(withRoom) {
		total += c.room()
		if total > b.promised {
			return true
		}
	}
	return false
}

// awaitRoom says which consumer the chain has more for, once that has room. It may be nil.
func (c *chain) awaitRoom(k *consumer) {
	if last := c.awaited; last != nil && last != k {
		last.wantRoom.Delete(c)
		last.relist()
	}
	c.awaited = k
	if k != nil {
		k.wantRoom.Put(c, c)
		k.relist()
	}
}

// resumeBatches has the chains arranged whose holders now have room.
func (b *backlog) resumeBatches() {
	for k := range b.listed(batching) {
		for c := range k.wantRoom.All() {
			if c.open() {
				c.markDirty()
			}
		}
	}
}
