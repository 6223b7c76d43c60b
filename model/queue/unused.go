package queue

import (
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
)

// longestUnused, which is a century, keeps DeleteUnused from overflowing the clock.
const longestUnused = 100 * 365 * 24 * time.Hour

// usage decides when a queue with AutoDelete or DeleteUnused goes. Its times start again
// with each term, which leaves consumers time to find the new leader.
type usage struct {
	backlog *backlog
	// consumers counts those that wait for messages, which one with NoWait does not.
	consumers int
	// stopped counts the gateways' consumers that only hold messages. They do not keep a queue from expiring.
	stopped int
	// usedAt is when the queue was last taken from or declared, and consumedAt when one of
	// those consumers last ended. closed says that it did so at its own request.
	usedAt, consumedAt machine.Time
	closed             bool
	// proposing says that a command about this is on its way through the log.
	proposing bool
}

func (u *usage) touch() {
	u.usedAt = u.backlog.service.Now
	u.backlog.markDirty()
}

func (u *usage) add(c *consumer) {
	if !c.NoWait {
		u.consumers++
	}
}

func (u *usage) remove(c *consumer) {
	u.touch()
	if c.stopped {
		u.stopped--
	}
	if !c.NoWait {
		u.consumers--
		u.consumedAt, u.closed = u.usedAt, false
	}
}

// check proposes whatever the queue's use calls for.
func (u *usage) check() {
	b := u.backlog
	q := b.queue
	switch config := &q.Config; {
	case u.proposing:
	case config.AutoDelete && !q.Used && u.consumers > 0:
		u.propose(ledger.Use)
	case b.consumers.Len()-u.stopped+b.loans.Len()+b.committing > 0 || b.window == nil:
	case config.AutoDelete && q.Used && u.stopped == 0 && (u.closed || b.env.Due(u.consumedAt.Add(config.AckDeadline))),
		config.DeleteUnused > 0 && b.env.Due(u.usedAt.Add(min(config.DeleteUnused, longestUnused))):
		b.service.Cover("queue.retired")
		u.propose(ledger.Retire)
	}
}

func (u *usage) propose(kind ledger.CommandKind) {
	q := u.backlog.queue
	u.proposing = true
	u.backlog.service.propose(&proposal{mustSync: true, then: u}, &ledger.Command{Kind: kind, Queue: q.ID, Revision: q.Revision})
}

func (u *usage) safe(*ledger.Outcome) {
	u.proposing = false
	u.backlog.markDirty()
}
