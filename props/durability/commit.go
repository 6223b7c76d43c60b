package durability

import (
	"errors"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/deploy"
)

func (d *taken) ackID() durable.AckID {
	return durable.AckID{Client: d.To.Client, Consumer: d.Consumer, Tag: d.Tag}
}

// transact acks deliveries and publishes the step's messages, together. A message that a
// transaction published leads to no more, so that the run ends.
func (w *worker) transact(batch []*taken) {
	r, frame := w.run, &durable.Commit{Verdict: durable.Ack}
	var messages []*sent
	for i := 0; i <= int(w.step.Outputs) && !batch[0].published.inTransaction; i++ {
		m := w.compose(w.step, (int(w.step.Queue)+i+1)%len(r.plan.Queues))
		w.sent, m.inTransaction = w.sent[:len(w.sent)-1], true // Close does not count it.
		publication, err := client.NewPublication(&m.content, durable.PublishOptions{Mandatory: !w.step.Optional})
		if err != nil {
			w.failf(reference.Transactions, "%v cannot be put in a transaction: %v", m, err)
		}
		messages, frame.Messages = append(messages, m), append(frame.Messages, publication)
	}
	w.commit(frame, batch, w.step, func(result client.Result) {
		for i, m := range messages {
			m.End, m.Outcome, m.ID, m.err = r.trial.Now(), OutcomeOf(result.Err), result.ID.Sequence+uint64(i), result.Err
		}
	})
}

// borrow puts deliveries on loan. Some client, on any connection, answers them later, perhaps
// too late, or else nobody does.
func (w *worker) borrow(batch []*taken, verdict durable.Verdict) {
	r, began := w.run, w.run.trial.Now()
	deadline := max(w.step.Deadline.Duration(), 100*time.Millisecond)
	w.commit(&durable.Commit{Verdict: durable.Extend, Deadline: deadline}, batch, w.step, func(result client.Result) {
		other := r.latest[r.Rand().IntN(len(r.latest))]
		if result.Err != nil {
			return
		}
		for _, d := range batch {
			d.until = began + deadline
		}
		if other == nil || !other.Running() || r.Rand().IntN(4) == 0 {
			return
		}
		frame := &durable.Commit{Verdict: choose(uint8(r.Rand().IntN(5)), verdict, verdict, verdict, verdict, durable.Extend), Deadline: deadline}
		other.After(r.UpTo(deadline*3/2), func() {
			if !other.closing {
				other.commit(frame, batch, &Step{}, func(client.Result) {})
			}
		})
	})
}

// commit makes the call, and compares its result with the one that a leader has made safe.
func (a *app) commit(frame *durable.Commit, batch []*taken, step *Step, then func(client.Result)) {
	r, began, verdict := a.run, a.run.trial.Now(), frame.Verdict
	for _, d := range batch {
		frame.Deliveries = append(frame.Deliveries, d.ackID())
		d.verdict, d.refused, d.until = verdict, false, min(d.until, began)
	}
	a.cancelLater(step, a.Call(client.Call{Op: client.OpCommit, Commit: frame, UnixNanos: int64(deploy.Epoch)}, func(result client.Result) {
		r.trial.Notef(a.Name(), "commit of verdict %d on message %s and %d more: error %v", verdict, batch[0].Label, len(batch)-1, result.Err)
		a.judgeCommit(result, batch, step, began)
		then(result)
	}))
}

func (a *app) judgeCommit(result client.Result, batch []*taken, step *Step, began history.Time) {
	err, due := result.Err, a.run.referee.Commits[reference.CallKey{Client: a.Model.ID(), Number: result.Call}]
	told := due != nil && due.Safe && isRefusal(err, due.Err)
	switch {
	case err == nil && (!told || result.ID.Sequence != due.FirstID || slices.ContainsFunc(batch, func(d *taken) bool { return d.Unsafe > 0 })):
		a.failf(reference.Transactions, "a commit succeeds with ID %d, and what is due is %+v", result.ID.Sequence, due)
	case told:
	case !a.explains(err, step, began) || due != nil && !errors.Is(err, durable.ErrInDoubt):
		a.failf(reference.Transactions, "a commit has the error %v, and what is due is %+v", err, due)
	}
	for _, d := range batch {
		d.refused = OutcomeOf(err) == Refused
		if d.refused && due == nil && d.worker.app == a {
			d.abandoned = true
			d.worker.noteFailure(d)
		}
	}
}
