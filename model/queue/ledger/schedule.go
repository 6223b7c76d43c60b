package ledger

import "cmp"

// A delayed message waits in its queues' schedules, in order of the time at which it is
// due. Its label there has that time as Queued. It takes a place only when it is released,
// so however many wait, they cost no memory and hold up no other message.

// ScheduleArea returns the number in the keys of the queue's schedule, which a purge changes.
func (q *Queue) ScheduleArea() uint64 { return cmp.Or(q.schedule, q.ID) }

func (l *Ledger) scheduleKey(q *Queue, m *Message) []byte {
	return append(numberKey(l.key[:0], schedulePrefix, q.ScheduleArea(), uint64(m.Queued), m.Body), byte(messagePart))
}

func (l *Ledger) delay(m *Message, due WallTime, targets []*Queue, outcome *Outcome) {
	if len(targets) == 0 {
		return
	}
	m.Queued = due
	m = l.storeBody(m)
	for _, q := range targets {
		put(l, l.scheduleKey(q, m), m, entryFields)
		l.refer(m.Body, 1, m.Size)
		q.Delayed.Add(1, m.Size)
		q.Totals.Queued++
		l.markDirty(q)
		outcome.Delayed = append(outcome.Delayed, Arrival{Queue: q.ID, Message: m})
	}
}

// release moves messages from the schedule to the tail of the queue.
func (l *Ledger) release(q *Queue, command *Command, outcome *Outcome) {
	if command.Area != q.ScheduleArea() {
		return // The queue was purged after the leader had read them.
	}
	for _, m := range command.Labels {
		l.erase(l.scheduleKey(q, m))
		l.refer(m.Body, -1, m.Size)
		q.Delayed.Add(-1, m.Size)
		q.Totals.Queued-- // It was counted when it was published.
		m.Queued = command.Time
		outcome.Arrivals = append(outcome.Arrivals, l.enqueue(q, m, 1, false))
	}
}

func (l *Ledger) dropSchedule(q *Queue) {
	if q.Delayed.Messages > 0 {
		q.Totals.Dropped += q.Delayed.Messages
		q.Delayed, q.schedule = Amount{}, l.abandon(Area{schedulePrefix, q.ScheduleArea()}, 0)
	}
}
