package reference

import (
	"cmp"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/status"
)

// CheckStatus asks the broker for the queues' part of its status, as a user would see it
// with at most so many rows, and compares that with the model.
func (w *Witness) CheckStatus(grant access.Grant, limit int) {
	t, section := w.leading(), w.service.Section(grant, limit)
	figures := map[string]int{"serving": 0}
	for _, name := range []string{"queued", "acked", "retried", "dead_lettered", "dropped", "refused", "schema_misfits", "schema_unchecked", "failed_pushes"} {
		figures[name] = w.counts[name]
	}
	if t != nil && t.period != nil {
		// A broker that nobody can replace keeps its state on a stuck disk. When it may call a disk that is gives-way's concern.
		if err := w.service.Health(); err != nil && !w.service.Stuck() {
			t.failf(LinearizableQueue, "a broker that serves says that it is not healthy: %v", err)
		}
		queues := t.visibleQueues(grant)
		slices.SortStableFunc(queues, func(a, b durable.QueueInfo) int { return cmp.Compare(b.Messages, a.Messages) })
		var rows [][]status.Text
		figures["serving"], figures["declared"] = 1, len(queues)
		for _, q := range queues {
			rows = append(rows, status.Row(q.Config.Name, q.Messages, q.Bytes, q.InFlight, q.Consumers, q.Totals.DeadLettered))
			figures["backlog_messages"] += int(q.Messages)
			figures["backlog_bytes"] += int(q.Bytes)
			figures["in_flight_messages"] += int(q.InFlight)
			figures["consumers"] += int(q.Consumers)
		}
		rows = rows[:min(limit, len(rows))]
		if !slices.EqualFunc(rows, section.Rows, slices.Equal) {
			t.failf(LinearizableQueue, "the status has the rows %v, and should have %v", section.Rows, rows)
		}
	}
	for _, figure := range section.Figures {
		if want, judged := figures[figure.Name]; judged && figure.Value != float64(want) {
			w.referee.failf(LinearizableQueue, "the status has %s %v, and should have %d", figure.Name, figure.Value, want)
		}
	}
}
