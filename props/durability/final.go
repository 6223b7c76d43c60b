package durability

import (
	"cmp"
	"slices"
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
)

var (
	plainInOutage    = guarantee.NewExemption("plain-in-outage")
	plainWhileCutOff = guarantee.NewExemption("plain-while-cut-off")
)

// judgeEnd makes the checks that need a whole run: that what clients were told stayed true,
// and that brokers heard from them only what their applications said.
func (r *Workload) judgeEnd() {
	accepted, owners := r.referee.Accepted(), map[uint64]*sent{}
	last := map[*app]*sent{}
	for _, m := range r.sent {
		switch copies := accepted[m.label()]; {
		case m.Outcome == Refused && copies > 0:
			m.app.failf(reference.StoredOnce, "%v was refused, and is stored", m)
		case m.plain && m.Outcome == Confirmed:
			m.judgePlain(copies)
		case copies > 1:
			m.app.failf(reference.StoredOnce, "%v is stored %d times", m, copies)
		}
		// A repeat of a deduplication key has another's ID.
		if m.plain || m.Outcome != Confirmed || accepted[m.label()] == 0 && (m.step.Twice || m.step.SharedKey > 0) {
			continue
		}
		if other := owners[m.ID]; other != nil {
			m.app.failf(reference.StoredOnce, "%v and %v were both confirmed as %d", other, m, m.ID)
		}
		owners[m.ID] = m
		if m.inTransaction {
			continue // A transaction is not ordered with other publishes.
		}
		if before := last[m.app]; before != nil && before.ID > m.ID && !before.step.Plain {
			m.app.failf(reference.KeyOrder, "%v was published after %v and stored before it", m, before)
		}
		last[m.app] = m
	}
	for _, refused := range r.refusals {
		if slices.ContainsFunc(r.referee.Replies[refused.key], func(reply *reference.Reply) bool { return reply.Changed }) {
			refused.app.failf(reference.LinearizableQueue, "call %d failed with no doubt, and was carried out", refused.key.Number)
		}
	}
	for _, handout := range r.referee.Handouts {
		r.judgeVerdict(handout)
		r.judgePause(handout)
	}
	for _, a := range r.apps {
		for _, k := range r.referee.Attachments[a.Model.ID()] {
			if k.Lapsed > 0 && k.Deadline > r.promptly() && !a.disturbed(k.Lapsed-2*k.Deadline, k.Lapsed) {
				a.failf(reference.OnTime, "a lease on %s lapsed with no fault", k.Queue)
			}
		}
	}
}

// judgeVerdict checks that what a broker took as the fate of a delivery is what its application did.
func (r *Workload) judgeVerdict(handout *reference.Handout) {
	d, k := r.taken[handout], handout.To
	reported := handout.Tag <= k.Taken
	switch {
	case d == nil && handout.Follows && handout.Verdict == 0: // The client has judged what it skipped.
	case d == nil && (reported || handout.Verdict != 0), d != nil && k.Left && !reported:
		r.trial.Failf(reference.DeadLetters, "", "the broker was misinformed of whether message %s had been taken", handout.Label)
	case handout.Verdict == 0 || handout.Verdict == d.verdict && !d.refused:
	case handout.Verdict == durable.Nack && d.abandoned:
	case handout.Verdict == durable.Nack && d.worker != nil && d.worker.step.MaxHold > 0 && handout.AnsweredAt-d.at >= d.worker.step.MaxHold.Duration():
	default:
		r.trial.Failf(reference.ExactlyOnce, "", "the broker took verdict %d on message %s, which was not given or was called stale", handout.Verdict, handout.Label)
	}
}

// judgePlain checks that a plain message reached the queues that were bound to it, and
// that no leader took it twice.
func (m *sent) judgePlain(copies int) {
	r, receipts := m.app.run, m.receipts()
	for i, receipt := range receipts {
		if slices.ContainsFunc(receipts[:i], func(earlier *reference.Receipt) bool { return earlier.Term == receipt.Term }) {
			m.app.failf(reference.StoredOnce, "one leader took the plain %v twice", m)
		}
	}
	if copies > 1 {
		r.trial.Excuses(plainInOutage, true)
	}
	if copies > 0 || m.flushed == history.Never || slices.ContainsFunc(receipts, func(receipt *reference.Receipt) bool { return receipt.Safe }) {
		return
	}
	term := r.termThrough(m.Begin, m.flushed)
	if held := r.referee.HeldIn[m.label()]; held != nil && held.Ended != history.Never {
		term = nil // The leader stopped while the message waited for a schema check.
	}
	if r.trial.Excuses(plainInOutage, term == nil || len(receipts) > 0 && receipts[0].Term.Ended != history.Never) {
		return
	}
	bound := m.boundSince(term)
	switch indirect := r.plan.Mode != message.Routing; {
	case bound == nil:
	case bound != term.Bound[0] && m.Begin < bound.Answered: // The call that bound the queue had not returned.
	case r.trial.Excuses(plainInOutage, indirect && bound == term.Bound[0] && m.Begin < bound.Since+r.promptly()):
	case r.trial.Excuses(plainWhileCutOff, indirect && m.app.disturbed(bound.Since, min(bound.Since+r.promptly(), m.Begin))):
	default:
		m.app.failf(reference.NoConfirmedLoss, "the plain %v was flushed, and never reached its queues", m)
	}
}

// boundSince returns the settings since which some queue had been taking the message,
// without a break until it was flushed, or nil.
func (m *sent) boundSince(term *reference.Period) (since *reference.Bound) {
	for _, bound := range term.Bound {
		takes := slices.ContainsFunc(bound.Queues, func(q durable.QueueConfig) bool {
			return reference.Binds(&q, m.content.Topic, m.content.Attributes) || q.CatchAll && reference.Meets(&q, m.content.Attributes) && !strings.HasPrefix(m.content.Topic, "$")
		})
		switch {
		case bound.Since > m.flushed:
		case takes:
			since = cmp.Or(since, bound)
		default:
			since = nil
		}
	}
	return since
}
