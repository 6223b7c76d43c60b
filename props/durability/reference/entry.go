package reference

import (
	"fmt"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// entry is a message as its leader knows it.
type entry struct {
	*stored
	line     *line
	progress ledger.Progress
	// holder is nil unless a consumer has it, and leaving is the step that removes it, if
	// that has been decided.
	holder  *consumer
	leaving ledger.Action
	// aside says that it is on loan, or in a transaction.
	aside bool
	// returned says that an application may have seen it, and lent that this leader has
	// given it out, and so has it in memory.
	returned, lent bool
	// owed is the step that the leader must decide next, and handout is what waits for that step.
	owed    *decision
	handout *Handout
}

// decision is the part of a step that a leader chooses.
type decision struct {
	action   ledger.Action
	progress ledger.Progress
	dead     durable.DeadLetter
}

func (d decision) String() string {
	names := [...]string{"", "acknowledge", "drop", "save", "retry", "dead-letter", "redrive"}
	return fmt.Sprintf("%s %+v %+v", names[d.action], d.progress, d.dead)
}

func guaranteeOf(action ledger.Action) string {
	if action == ledger.Acknowledge || action == ledger.SaveProgress {
		return ExactlyOnce
	}
	return DeadLetters
}

func (e *entry) waiting() bool { return !e.out() && e.leaving == 0 && !e.lost }

// out reports whether the message has been delivered and may yet come back.
func (e *entry) out() bool { return (e.holder != nil || e.aside) && e.leaving == 0 }

// goesBefore orders messages for delivery: by priority, and then by age.
func (e *entry) goesBefore(other *entry) bool {
	return e.priority > other.priority || e.priority == other.priority && e.place < other.place
}

// end returns when the message may wait no longer, and whether it is then dead-lettered
// or deleted. A lease from an earlier leader is not cut short.
func (e *entry) end() (at ledger.WallTime, expires bool) {
	at, expires = e.queued.Add(e.line.Retention), e.expiry > 0 && e.expiry <= e.line.Retention
	if expires {
		at = e.queued.Add(e.expiry)
	}
	if e.progress.Lease > 0 {
		at = max(at, e.progress.NotBefore)
	}
	return at, expires
}

func (e *entry) owe(d decision) {
	t := e.line.term
	if e.owed != nil {
		t.failf(guaranteeOf(e.owed.action), "the broker has not taken the step %v for %v", e.owed, e)
	}
	e.owed, t.owed = &d, append(t.owed, e)
}

// answer applies a consumer's verdict.
func (e *entry) answer(verdict durable.Verdict) {
	switch verdict {
	case durable.Ack:
		e.owe(decision{action: ledger.Acknowledge})
	case durable.Nack:
		e.progress.Losses = 0
		e.fail(true)
	case durable.Requeue:
		e.progress.Losses = 0
		if !e.exhaust(true) {
			e.retryAt(0)
		}
	case durable.Reject:
		e.progress.Attempts++
		e.deadLetter(durable.Rejected)
	}
}

func (e *entry) fail(surely bool) {
	if !e.exhaust(surely) {
		e.backOff()
	}
}

// exhaust counts an attempt, which can be the last only if it was surely this message's fault.
func (e *entry) exhaust(surely bool) (last bool) {
	e.progress.Attempts++
	last = surely && e.line.MaxAttempts > 0 && e.progress.Attempts-e.progress.Excused >= e.line.MaxAttempts
	if last {
		e.deadLetter(durable.Exhausted)
	}
	return last
}

func (e *entry) backOff() {
	const mostDoublings = 30
	wait := min(float64(e.line.MinBackoff)*float64(int(1)<<min(e.progress.Attempts-1, mostDoublings)), float64(e.line.MaxBackoff))
	e.retryAt(e.line.term.now().Add(time.Duration(wait)))
}

func (e *entry) retryAt(at ledger.WallTime) {
	e.progress.NotBefore, e.progress.Lease, e.returned = at, 0, true
	delete(e.line.holders, e.key)
	e.owe(decision{action: ledger.Retry, progress: e.progress})
}

// deadLetter keeps a dead letter that has no further queue to go to.
func (e *entry) deadLetter(reason durable.Reason) {
	if e.dead.Reason != "" && e.line.DeadLetter == e.line.Name {
		e.backOff()
	} else {
		e.owe(decision{action: ledger.DeadLetter, dead: durable.DeadLetter{Reason: reason, Queue: e.line.Name, Attempts: e.progress.Attempts}})
	}
}

// putBack returns a message with nothing counted against it.
func (e *entry) putBack() {
	delete(e.line.holders, e.key)
	if e.progress.Lease > 0 {
		e.progress.Lease = 0
		e.owe(decision{action: ledger.SaveProgress, progress: e.progress})
	}
}

// decided judges a step. It must be the one that is owed, or else the queue's settings
// must call for it.
func (t *term) decided(step *ledger.Step) {
	l, d := t.lineOf(step.Queue), decision{action: step.Action, progress: step.Progress}
	if step.Message != nil {
		d.dead = step.Message.Dead
	}
	t.counts[[...]string{ledger.Acknowledge: "acked", ledger.Drop: "dropped", ledger.Retry: "retried", ledger.DeadLetter: "dead_lettered"}[d.action]]++
	e := l.at(step.Place)
	switch {
	case l.lost[step.Place] && d.action == ledger.Drop:
		delete(l.lost, step.Place)
		return
	case e == nil || e.leaving != 0:
		t.failf(ExactlyOnce, "the step %v is for place %d of %s, whose message has gone", d, step.Place, l.Name)
	case e.owed == nil:
		e.checkUnasked(d)
	case *e.owed != d:
		t.failf(guaranteeOf(e.owed.action), "the step for %v is %v, and should be %v", e, d, e.owed)
	}
	if e.handout != nil {
		t.next.handouts = append(t.next.handouts, e.handout)
	}
	e.owed, e.handout, l.stalledSince = nil, nil, 0
	if d.action != ledger.SaveProgress && d.action != ledger.Retry {
		e.leaving = d.action
	}
}

// checkUnasked judges a step that no consumer caused.
func (e *entry) checkUnasked(d decision) {
	l := e.line
	end, expires := e.end()
	over := e.waiting() && end <= l.term.now()
	switch {
	case over && expires && d == decision{action: ledger.DeadLetter, dead: durable.DeadLetter{Reason: durable.Expired, Queue: l.Name, Attempts: e.progress.Attempts}}:
	case d.action != ledger.Drop:
		l.term.failf(DeadLetters, "nothing calls for the step %v for %v", d, e)
	case over && !expires:
	case l.victim() == nil:
		l.term.failf(NoConfirmedLoss, "%v is dropped, and neither retention nor the size limit calls for that", e)
	case l.victim() != e:
		l.term.failf(QueueLimits, "%v is dropped in place of %v", e, l.victim())
	}
}
