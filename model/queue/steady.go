package queue

import (
	"math"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/queue/ledger"
)

// A gateway's consumers are called steady. durable.Adjust says how they differ from native ones.

func (c *consumer) steady() bool { return c.session.user.Gateway }

// pool is a limit on what several of a session's consumers hold together.
type pool struct {
	limit, held int
	members     ordered.Map[*consumer, *consumer]
}

// poolOf returns one of the session's pools, or nil for the number zero.
func (c *Session) poolOf(number uint64) *pool {
	if number != 0 && !c.pools.Has(number) {
		c.pools.Put(number, &pool{limit: math.MaxInt})
	}
	return c.pools.Get(number)
}

// room returns how many more messages the members may take. A nil pool has no limit.
func (p *pool) room() int {
	if p == nil {
		return math.MaxInt
	}
	return p.limit - p.held
}

// change adds to what the members hold, and sets their limit.
func (p *pool) change(held, limit int) {
	hadRoom := p.room() > 0
	p.held, p.limit = p.held+held, limit
	if hadRoom == (p.room() > 0) {
		return
	}
	for member := range p.members.All() {
		member.relist()
		member.backlog.markDirty()
	}
}

// leavePool follows the end of a consumer. A pool with no limit goes with its last member.
func (c *consumer) leavePool() {
	if p := c.pool; p != nil {
		p.members.Delete(c)
		c.session.forgetIdlePool(c.Pool)
	}
}

func (c *Session) forgetIdlePool(number uint64) {
	if p := c.pools.Get(number); p.members.Len() == 0 && p.limit == math.MaxInt {
		c.pools.Delete(number)
	}
}

func (c *Session) adjust(frame *durable.Adjust) {
	if frame.Consumer == 0 {
		if p := c.poolOf(frame.Pool); p != nil {
			p.change(0, frame.Limit)
			c.forgetIdlePool(frame.Pool)
		}
		return
	}
	k := c.consumers.Get(frame.Consumer)
	if k == nil {
		return // The request crossed a Cancelled.
	}
	if frame.Lease > 0 {
		k.setLease(frame.Lease, frame.Tags)
		return
	}
	k.Prefetch = min(frame.Limit, durable.MaxGatewayPrefetch)
	if frame.Stop {
		k.stop()
	}
	k.relist()
	k.backlog.markDirty()
}

func (c *consumer) setLease(lease time.Duration, tags []uint64) {
	if len(tags) == 0 {
		c.deadline = lease
	}
	for _, tag := range tags {
		if m := c.unacked.Get(tag); m != nil && c.backlog.queue.Config.ExactlyOnce && m.Progress.Lease < lease {
			m.Progress.Lease = lease
			c.backlog.saveProgress(m, ledger.SaveProgress)
		}
	}
}

// stop gives back what has not been taken, unless NoAck has removed it from the queue.
func (c *consumer) stop() {
	if u := &c.backlog.usage; !c.stopped {
		c.stopped = true
		u.stopped++
		u.touch()
	}
	c.state = finishing
	c.setListed(impatient, false)
	var untaken []uint64
	for tag := range c.unacked.All() {
		if tag > c.taken && !c.NoAck {
			untaken = append(untaken, tag)
		}
	}
	slices.Sort(untaken)
	for _, tag := range untaken {
		c.backlog.putBack(c.takeBack(tag))
	}
	c.session.recall(c)
}

// take notes that the gateway has a delivery.
func (c *consumer) take(tag uint64) {
	c.taken = max(c.taken, tag)
	if c.NoAck {
		c.takeBack(tag)
	}
}

// release ends a steady consumer. Its messages keep their order. They count an attempt only where
// attempts are limited, since that costs a write for each.
func (c *consumer) release() {
	b := c.backlog
	taken, buffered := c.end()
	b.usage.closed = b.usage.closed || !c.NoWait
	for _, m := range taken {
		if b.queue.Config.MaxAttempts > 0 {
			b.applyVerdict(m, durable.Requeue)
		} else {
			m.returned = true
			b.putBack(m)
		}
	}
	for _, m := range buffered {
		b.putBack(m)
	}
}
