package ledger

import (
	"fmt"
	"strconv"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// A queue, and all that it stores, counts against the user who created it. The sums are not
// stored, since they follow from the catalog. The limits are a broker's settings, so each
// command carries those that it needs.

// Creator is the user who created a queue. It is zero for a queue that was created before
// format 3, or on a broker that had no users.
type Creator struct {
	Known bool
	// Name is empty for an anonymous client.
	Name string
}

func (c Creator) String() string {
	if c.Name == "" {
		return "the anonymous user"
	}
	return "user " + strconv.Quote(c.Name)
}

func creatorFields(c *wire.Codec, creator *Creator) {
	c.Bool(&creator.Known)
	c.String(&creator.Name)
}

// Quota is what format 3 adds to a command.
type Quota struct {
	// Present is false in a command of an earlier format.
	Present bool

	// These are for a Manage that creates or updates a queue. MaxQueues is zero for no limit.
	Creator   Creator
	ByReader  bool
	MaxQueues int
	// PushedFor is the user who asks, if the queue is to have a push endpoint.
	PushedFor Creator

	// Allowances has the limits of the creators whose queues the offers may go to.
	Allowances []Allowance
	// SpareDisk and SpareMemory are the bytes that are left for lasting and for transient messages.
	SpareDisk, SpareMemory int64
}

// Allowance is a user's limit on stored bytes.
type Allowance struct {
	Creator Creator
	Bytes   int64
}

func quotaFields(c *wire.Codec, q *Quota) {
	c.Bool(&q.Present)
	creatorFields(c, &q.Creator)
	c.Bool(&q.ByReader)
	creatorFields(c, &q.PushedFor)
	wire.Uint(c, &q.MaxQueues)
	wire.List(c, &q.Allowances, func(c *wire.Codec, a *Allowance) {
		creatorFields(c, &a.Creator)
		wire.Uint(c, &a.Bytes)
	})
	wire.Uint(c, &q.SpareDisk)
	wire.Uint(c, &q.SpareMemory)
}

// usage is what a queue, or all of one creator's, take up.
type usage struct {
	// queues leaves out those that are hidden.
	queues, hidden, bytes int64
	// readerBytes is the part of bytes in queues with ByReader, and readerMemory the part of
	// that in transient messages.
	readerBytes, readerMemory int64
}

func (u usage) plus(sign int64, v usage) usage {
	return usage{u.queues + sign*v.queues, u.hidden + sign*v.hidden, u.bytes + sign*v.bytes, u.readerBytes + sign*v.readerBytes, u.readerMemory + sign*v.readerMemory}
}

// cost counts each message's overhead too, so that empty ones are not free.
func (a Amount) cost() int64 { return a.Bytes + a.Messages*storedOverheadBytes }

// usageOf returns what it takes for q to store so many bytes, of which some are transient.
func (q *Queue) usageOf(bytes, transient int64) usage {
	if q.ByReader {
		return usage{bytes: bytes, readerBytes: bytes, readerMemory: transient}
	}
	return usage{bytes: bytes}
}

func (q *Queue) usage() usage {
	held := q.cost()
	if j := &q.Journal; q.Config.KeepAcked {
		held = max(held, j.Total().cost()-j.beforeKept.cost())
	}
	u := q.usageOf(held+q.Delayed.cost(), q.transient.cost())
	if q.Hidden() {
		u.hidden = 1
	} else {
		u.queues = 1
	}
	return u
}

// charge replaces what a queue contributes to its creator's account.
func (l *Ledger) charge(q *Queue, now usage) {
	if now == q.charged {
		return
	}
	sum := l.accounts[q.Creator].plus(-1, q.charged).plus(1, now)
	l.accounts[q.Creator], q.charged = sum, now
	if sum.queues+sum.hidden == 0 {
		delete(l.accounts, q.Creator)
	}
}

// chargeLater is for a queue that has changed, or is about to.
func (l *Ledger) chargeLater(q *Queue) {
	if !q.uncharged {
		q.uncharged, l.uncharged = true, append(l.uncharged, q)
	}
}

// updateAccounts precedes any use of them, and follows every command.
func (l *Ledger) updateAccounts() {
	for _, q := range l.uncharged {
		q.uncharged = false
		if q.installed {
			l.charge(q, q.usage())
		}
	}
	l.uncharged = emptied(l.uncharged)
}

// checkQueueLimits returns why a user may not create another queue, or nil. A reader and its
// dead-letter queues always leave some of the broker's limit to others.
func (l *Ledger) checkQueueLimits(quota *Quota, hidden bool) error {
	l.updateAccounts()
	if hidden {
		return l.checkHiddenLimit(quota.Creator)
	}
	switch has, free := l.accounts[quota.Creator].queues, int64(maxQueues-l.queues.Len()+l.hiddenQueues); {
	case free <= 0:
		return limitError("queues", maxQueues)
	case quota.MaxQueues > 0 && has >= int64(quota.MaxQueues), quota.ByReader && 2*has >= free:
		return fmt.Errorf("%w: %v has as many queues as one user may: %d", message.ErrLimit, quota.Creator, has)
	}
	return nil
}

// checkHiddenLimit lets no one user take all the hidden queues.
func (l *Ledger) checkHiddenLimit(creator Creator) error {
	if free := int64(maxHiddenQueues - l.hiddenQueues); free <= 0 || creator.Known && l.accounts[creator].hidden >= keyShare*free {
		return fmt.Errorf("%w: the broker keeps %d sessions and other such queues, and one user may not take them all", message.ErrLimit, maxHiddenQueues)
	}
	return nil
}

// keySender returns the quoted sender in the name of a deduplication key, or nothing for a
// publisher's name.
func keySender(name string) string {
	sender, _ := strconv.QuotedPrefix(name)
	return sender
}

// countKey follows the remembering or the forgetting of a name.
func (l *Ledger) countKey(name string, change int) {
	sender := keySender(name)
	l.keyCounts[sender] += change
	if l.keyCounts[sender] == 0 {
		delete(l.keyCounts, sender)
	}
}

// keyShare is how many times as many deduplication keys, hidden queues or bytes of records one user may have as are left for others.
const keyShare = 16

// mayRememberKey reports whether there is room for another deduplication key.
func (l *Ledger) mayRememberKey(name string, quota *Quota) bool {
	free := maxPublishers - l.publishers.Len()
	return free > 0 && (!quota.Present || l.keyCounts[keySender(name)] < keyShare*free)
}
