package reference

import (
	"slices"
	"time"

	"example.com/tandem/model/queue/ledger"
)

// release queues delayed messages. One that a purge has taken stays gone.
func (s *store) release(q *queue, command *ledger.Command, e *effect) {
	for _, label := range command.Labels {
		at := slices.IndexFunc(q.delayed, func(m *stored) bool { return m.id == label.ID })
		if at < 0 {
			continue
		}
		m := q.delayed[at]
		if m.queued > command.Time {
			s.failf(OnTime, "%v is queued %v before its delay ends", m, time.Duration(m.queued-command.Time))
		}
		if sooner := find(q.delayed[:at], func(other *stored) bool { return other.queued <= m.queued }); sooner != nil {
			s.failf(DeliveryOrder, "%v is queued before %v, which was published and due no later", m, sooner)
		}
		q.delayed = slices.Delete(q.delayed, at, at+1)
		q.totals.Queued--
		q.add(stored{content: m.content, queued: command.Time, expiry: m.expiry}, e)
	}
}

func (l *line) checkDelayed() {
	if m := find(l.delayed, func(m *stored) bool { return m.queued <= l.term.caughtUp }); m != nil {
		l.term.failf(OnTime, "%v still waits %v after its delay has ended", m, time.Duration(l.term.now()-m.queued))
	}
}
