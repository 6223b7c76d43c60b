package queue

import (
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// longestAlarm keeps far-off times from overflowing the machine's clock.
const longestAlarm = time.Hour

// endOf returns when a message stops waiting, by its expiry or by retention.
// Neither cuts short a lease that an earlier leader gave.
func (b *backlog) endOf(m *cachedMessage) ledger.WallTime {
	stay := b.queue.Config.Retention
	if expiry := b.expiryOf(m); expiry > 0 {
		stay = min(stay, expiry)
	}
	end := m.Message.Queued.Add(stay)
	if m.Progress.Lease > 0 {
		return max(end, m.Progress.NotBefore)
	}
	return end
}

// expiryOf returns the shorter of the message's expiry and the queue's, or zero if neither has one.
func (b *backlog) expiryOf(m *cachedMessage) time.Duration {
	own, ttl := m.Message.Expiry, b.queue.Traits.MessageTTL
	if own == 0 || ttl == 0 {
		return max(own, ttl)
	}
	return min(own, ttl)
}

// hasItsMoment reports whether a message with the expiry durable.Momentary may still be delivered.
// The Tick that follows its arrival expires it.
func (b *backlog) hasItsMoment(m *cachedMessage) bool {
	return b.queue.Traits.Protocol.IsGateway() && b.expiryOf(m) == durable.Momentary && !m.returned && b.arrivedAt == b.service.Now
}

// expire removes a message whose expiry or retention has passed.
func (b *backlog) expire(m *cachedMessage) {
	if expiry := b.expiryOf(m); expiry > 0 && expiry <= b.queue.Config.Retention {
		b.deadLetter(m, durable.Expired)
		return
	}
	b.service.Cover("queue.retention")
	b.remove(m, ledger.Drop)
}

func (b *backlog) alarmAt(at ledger.WallTime) {
	s := b.service
	b.env.WakeAt(s.Now.Add(min(time.Duration(at-s.wallNow()), longestAlarm)))
}

// Tick implements machine.Part. It ends the back-offs and the messages whose time is up,
// and leaves deliveries to the next Advance.
func (b *backlog) Tick() {
	b.markDirty()
	w := b.window
	if w == nil {
		return
	}
	for w.delayed.Len() > 0 && w.delayed.first().Progress.NotBefore <= b.service.wallNow() {
		due := w.delayed.first()
		w.unfile(due)
		w.file(due, false)
	}
	if w.firstEnd <= b.service.wallNow() {
		w.firstEnd = never
		b.expireFrom(&w.delayed)
		for i := range w.lanes {
			b.expireFrom(&w.lanes[i].ready)
			b.expireFrom(&w.lanes[i].heldBack)
		}
	} else if w.firstEnd != never {
		b.alarmAt(w.firstEnd)
	}
	if w.delayed.Len() > 0 {
		b.alarmAt(w.delayed.first().Progress.NotBefore)
	}
}

// noteEnd asks for a look at the waiting messages when the time of one is up.
func (w *window) noteEnd(end ledger.WallTime) {
	w.firstEnd = min(w.firstEnd, end)
	w.backlog.alarmAt(end)
}

// expireFrom expires the waiting messages whose time is up, oldest first.
func (b *backlog) expireFrom(waiting *messageHeap) {
	var over []*cachedMessage
	for _, m := range waiting.items {
		if end := b.endOf(m); end <= b.service.wallNow() {
			over = append(over, m)
		} else {
			b.window.noteEnd(end)
		}
	}
	slices.SortFunc(over, byPlace)
	for _, m := range over {
		b.expire(b.window.withdraw(m))
	}
}
