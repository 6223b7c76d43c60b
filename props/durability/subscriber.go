package durability

import (
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/props/history"
)

// subscriber is a live subscription to everything, beside the queues. It must get each
// confirmed message once, after that is safe, unless it is told of an interruption or a gap.
type subscriber struct {
	// since is when it was in effect, or last had an event.
	since history.Time
	got   map[*sent]uint64
	awake bool
}

func (a *app) subscribe(step *Step) {
	r, s := a.run, &subscriber{since: history.Never, got: map[*sent]uint64{}}
	r.subscribers = append(r.subscribers, s)
	var id client.CallID
	read := func() {
		var delivery client.Delivery
		for s.awake && a.Model.Next(a.Now(), id, &delivery) == nil {
			if got := &delivery.Message; delivery.Event.Kind != 0 {
				s.since = r.trial.Now()
			} else if m := r.judgeContent(a.Name(), got); got.ID.Publisher == 0 {
				if !m.isSafe(got.ID.Sequence) || s.got[m] == got.ID.Sequence {
					a.failf(reference.StoredOnce, "a live subscriber gets %v twice, or before it is safe", m)
				}
				s.got[m] = got.ID.Sequence
			}
		}
	}
	// Its queue is small, so that it holds publishers back while it sleeps.
	id = a.Call(client.Call{Op: client.OpSubscribe, Filters: []topic.Filter{access.Everything}, QueueBytes: 1024}, func(result client.Result) {
		if result.Err == nil {
			s.since = r.trial.Now()
		}
		a.After(min(step.For.Duration(), time.Second), func() {
			s.awake = true
			read()
		})
	})
	a.Watch(id, read)
}

// isSafe reports whether a leader has made the message safe under an ID, or has found it
// on its disk after a write that failed.
func (m *sent) isSafe(id uint64) bool {
	referee := m.app.run.referee
	latest := referee.Terms[len(referee.Terms)-1]
	return slices.ContainsFunc(m.receipts(), func(receipt *reference.Receipt) bool {
		return receipt.Safe && receipt.ID == id || !receipt.Safe && receipt.Term != latest && referee.Accepted()[m.label()] > 0
	})
}

func (r *Workload) awaitSubscribers() {
	for _, s := range r.subscribers {
		accepted := r.referee.Accepted()
		missing := func(m *sent) bool {
			return !m.plain && m.Outcome == Confirmed && accepted[m.label()] > 0 && m.Begin > s.since && s.got[m] == 0
		}
		if !r.RunUntil(recoveryLimit, func() bool { return !slices.ContainsFunc(r.sent, missing) }) {
			r.trial.Failf(reference.NoConfirmedLoss, "", "a live subscriber has missed %v, and was not told", r.sent[slices.IndexFunc(r.sent, missing)])
		}
	}
}
