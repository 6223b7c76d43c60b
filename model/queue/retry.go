package queue

import (
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// A consumer that dies holding several messages does not say which one killed
// it. So none is dead-lettered for it; all become suspects, and each is next
// given to a consumer by itself, where the blame is plain. A consumer that
// works in batches would wait for ever that way, so solitude has a time limit,
// which grows with every loss until it outlasts the handler.
const (
	firstSolitude   = 250 * time.Millisecond
	solitudeGrowth  = 4
	longestSolitude = time.Hour
)

func solitude(losses int) time.Duration {
	limit := firstSolitude
	for ; losses > 1 && limit < longestSolitude; losses-- {
		limit *= solitudeGrowth
	}
	return min(limit, longestSolitude)
}

// choose returns the consumer that should have h now, or nil.
func (b *backlog) choose(h *held) *consumer {
	now := b.service.Now
	if h.Progress.Losses == 0 {
		b.suspectWaited = 0
		return b.nextInTurn(false)
	}
	limit := now.Add(solitude(h.Progress.Losses))
	if c := b.nextInTurn(true); c != nil {
		b.service.Cover("queue.suspect-alone")
		c.aloneUntil, b.suspectWaited = limit, 0
		return c
	}
	if b.suspectWaited == 0 {
		b.suspectWaited = limit
	}
	if now < b.suspectWaited {
		b.env.WakeAt(b.suspectWaited)
		return nil
	}
	return b.nextInTurn(false)
}

func (b *backlog) judge(h *held, verdict durable.Verdict) {
	switch verdict {
	case durable.Ack:
		b.remove(h, ledger.Acknowledge)
	case durable.Nack:
		h.Progress.Losses = 0 // It was handled, and killed nobody.
		b.fail(h, true)
	case durable.Reject:
		h.Progress.Attempts++
		b.deadLetter(h, durable.Rejected)
	}
}

// fail counts an attempt. Only one that was surely the message's own failure
// can be its last.
func (b *backlog) fail(h *held, surely bool) {
	h.Progress.Attempts++
	if limit := b.queue.Config.MaxAttempts; surely && limit > 0 && h.Progress.Attempts-h.Progress.Excused >= limit {
		b.deadLetter(h, durable.Exhausted)
		return
	}
	b.backOff(h)
}

func (b *backlog) backOff(h *held) {
	config := &b.queue.Config
	wait := config.MinBackoff
	for n := h.Progress.Attempts; n > 1 && wait < config.MaxBackoff; n-- {
		wait *= 2
	}
	h.Progress.NotBefore, h.Progress.Lease = b.service.moment().Add(min(wait, config.MaxBackoff)), 0
	h.returned = true
	b.mark(h, ledger.Retry)
	h.window.shelve(h)
}

func (b *backlog) deadLetter(h *held, reason durable.Reason) {
	config := &b.queue.Config
	if h.Message.Dead.Reason != "" && config.DeadLetter == config.Name {
		b.backOff(h) // It has nowhere further to go, and must not be lost.
		return
	}
	b.service.Cover("queue.dead-letter")
	dead := *h.Message
	dead.Dead = durable.DeadLetter{Reason: reason, Queue: config.Name, Attempts: h.Progress.Attempts}
	h.Message = &dead
	b.remove(h, ledger.DeadLetter)
}

// putBack returns a message with nothing counted against it.
func (b *backlog) putBack(h *held) {
	if h.Progress.Lease > 0 {
		h.Progress.Lease = 0
		b.mark(h, ledger.SaveProgress)
	}
	h.window.shelve(h)
}

// end removes the consumer, and returns what it held that must go back: those
// messages that its application had taken, and those that it had not.
func (c *consumer) end() (taken, buffered []*held) {
	c.detach()
	c.backlog.consumers.Delete(c)
	for tag := range c.lent.All() {
		switch h := c.reclaim(tag); {
		case c.NoAck || h.window.abandoned:
		case tag <= c.taken:
			taken = append(taken, h)
		default:
			buffered = append(buffered, h)
		}
	}
	slices.SortFunc(taken, byPlace)
	return taken, buffered
}

// leave is a consumer's own, orderly end.
func (c *consumer) leave() {
	taken, buffered := c.end()
	for _, h := range taken {
		c.backlog.judge(h, durable.Nack)
	}
	for _, h := range buffered {
		c.backlog.putBack(h)
	}
}

// lose is any other end. The last report may be out of date, so a message that
// seems only to have been buffered is a suspect too.
func (c *consumer) lose() {
	b := c.backlog
	taken, buffered := c.end()
	if len(taken)+len(buffered) == 1 {
		h := slices.Concat(taken, buffered)[0]
		h.Progress.Losses++
		b.fail(h, true)
		return
	}
	for _, h := range taken {
		h.Progress.Losses++
		if len(taken) > 1 {
			h.Progress.Excused++
		}
		b.fail(h, false)
	}
	for _, h := range buffered {
		h.Progress.Losses++
		h.returned = true
		b.putBack(h)
	}
}
