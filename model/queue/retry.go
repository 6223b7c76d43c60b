package queue

import (
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// A consumer that dies with several unacknowledged messages does not say which one
// crashed it. None is dead-lettered for that. Instead each is isolated: it is next given
// to a consumer alone, so that another crash shows its cause. A consumer that works in
// batches would wait for ever that way, so isolation has a time limit, which grows with
// every lost consumer until it outlasts the handler.
const (
	firstIsolation   = 250 * time.Millisecond
	isolationGrowth  = 4
	longestIsolation = time.Hour
)

func isolationLimit(losses int) time.Duration {
	limit := firstIsolation
	for ; losses > 1 && limit < longestIsolation; losses-- {
		limit *= isolationGrowth
	}
	return min(limit, longestIsolation)
}

// choose returns the consumer that should have m now, or nil.
func (b *backlog) choose(m *cachedMessage) *consumer {
	now := b.service.Now
	if m.Progress.Losses == 0 {
		b.isolationWait = 0
		return b.nextInTurn(withRoom)
	}
	limit := now.Add(isolationLimit(m.Progress.Losses))
	if c := b.nextInTurn(idle); c != nil {
		b.service.Cover("queue.suspect-alone")
		c.isolatedUntil, b.isolationWait = limit, 0
		return c
	}
	if b.isolationWait == 0 {
		b.isolationWait = limit
	}
	if now < b.isolationWait {
		b.env.WakeAt(b.isolationWait)
		return nil
	}
	return b.nextInTurn(withRoom)
}

func (b *backlog) applyVerdict(m *cachedMessage, verdict durable.Verdict) {
	switch verdict {
	case durable.Ack:
		b.remove(m, ledger.Acknowledge)
	case durable.Nack:
		m.Progress.Losses = 0 // The consumer answered, so this message did not crash it.
		b.fail(m, true)
	case durable.Requeue:
		m.Progress.Losses = 0
		if !b.exhaust(m, true) {
			b.retryAt(m, 0)
		}
	case durable.Reject:
		m.Progress.Attempts++
		b.deadLetter(m, durable.Rejected)
	}
}

func (b *backlog) fail(m *cachedMessage, surely bool) {
	if !b.exhaust(m, surely) {
		b.backOff(m)
	}
}

// exhaust counts an attempt, and reports whether it was the last. It can be so only if the
// failure was surely the message's own.
func (b *backlog) exhaust(m *cachedMessage, surely bool) bool {
	m.Progress.Attempts++
	limit := b.queue.Config.MaxAttempts
	last := surely && limit > 0 && m.Progress.Attempts-m.Progress.Excused >= limit
	if last {
		b.deadLetter(m, durable.Exhausted)
	}
	return last
}

func (b *backlog) backOff(m *cachedMessage) {
	config := &b.queue.Config
	wait := config.MinBackoff
	for n := m.Progress.Attempts; n > 1 && wait < config.MaxBackoff; n-- {
		wait *= 2
	}
	b.retryAt(m, b.service.wallNow().Add(min(wait, config.MaxBackoff)))
}

func (b *backlog) retryAt(m *cachedMessage, at ledger.WallTime) {
	m.Progress.NotBefore, m.Progress.Lease, m.returned = at, 0, true
	b.saveProgress(m, ledger.Retry)
	m.window.comeBack(m)
}

func (b *backlog) deadLetter(m *cachedMessage, reason durable.Reason) {
	config := &b.queue.Config
	if b.queue.Traits.DiscardDead {
		b.remove(m, ledger.Drop)
		return
	}
	if m.Message.Dead.Reason != "" && config.DeadLetter == config.Name {
		b.backOff(m) // The message has no further queue to go to, and must not be lost.
		return
	}
	b.service.Cover("queue.dead-letter")
	dead := *m.Message
	dead.Dead = durable.DeadLetter{Reason: reason, Queue: config.Name, Attempts: m.Progress.Attempts}
	m.Message = &dead
	b.remove(m, ledger.DeadLetter)
}

// putBack returns a message with nothing counted against it.
func (b *backlog) putBack(m *cachedMessage) {
	if m.Progress.Lease > 0 {
		m.Progress.Lease = 0
		b.saveProgress(m, ledger.SaveProgress)
	}
	m.window.comeBack(m)
}

// end removes the consumer, and returns its messages that must go back to the queue:
// those that its application had taken, and those that it had not.
func (c *consumer) end() (taken, buffered []*cachedMessage) {
	c.detach()
	c.env.Retire()
	b := c.backlog
	b.consumers.Delete(c)
	if b.consumers.Len() == 0 {
		b.service.consumed--
	}
	b.usage.remove(c)
	for tag := range c.unacked.All() {
		switch m := c.takeBack(tag); {
		case c.NoAck || m.window.abandoned:
		case tag <= c.taken:
			taken = append(taken, m)
		default:
			buffered = append(buffered, m)
		}
	}
	c.leavePool()
	slices.SortFunc(taken, byPlace)
	return taken, buffered
}

// leave ends a consumer at its own request.
func (c *consumer) leave() {
	if c.steady() {
		c.release()
		return
	}
	taken, buffered := c.end()
	c.backlog.usage.closed = c.backlog.usage.closed || !c.NoWait
	for _, m := range taken {
		c.backlog.applyVerdict(m, durable.Nack)
	}
	for _, m := range buffered {
		c.backlog.putBack(m)
	}
}

// lose ends a consumer for any other reason. Its last report may be out of date, so a
// message that seems only to have been buffered is isolated too.
func (c *consumer) lose() {
	if c.steady() {
		c.release()
		return
	}
	b := c.backlog
	taken, buffered := c.end()
	if len(taken)+len(buffered) == 1 {
		m := slices.Concat(taken, buffered)[0]
		m.Progress.Losses++
		b.fail(m, true)
		return
	}
	for _, m := range taken {
		m.Progress.Losses++
		if len(taken) > 1 {
			m.Progress.Excused++
		}
		b.fail(m, false)
	}
	for _, m := range buffered {
		m.Progress.Losses++
		m.returned = true
		b.putBack(m)
	}
}
