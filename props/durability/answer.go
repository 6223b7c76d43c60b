package durability

import (
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/props/history"
)

// finish answers a delivery and, for a worker that answers in batches, all the others in progress.
func (w *worker) finish(d *taken) {
	if !slices.Contains(w.inProgress, d) {
		return
	}
	if len(w.inProgress) > int(w.step.Concurrency) {
		w.freeSince = w.run.trial.Now()
	}
	batch := []*taken{d}
	if w.step.Batch {
		batch = slices.Clone(w.inProgress)
	}
	w.inProgress = slices.DeleteFunc(w.inProgress, func(held *taken) bool { return slices.Contains(batch, held) })
	if !w.step.NoAck {
		w.answer(batch)
	} else if err := w.Model.Ack(w.Now(), w.id, client.Lease{Number: d.Consumer, Tag: d.Tag}); err == nil {
		w.failf(reference.ExactlyOnce, "a no-ack delivery takes an ack")
	}
	w.take()
}

func (w *worker) answer(batch []*taken) {
	r, verdict := w.run, durable.Ack
	switch percentile := r.Rand().IntN(100); {
	case percentile < int(w.step.RejectPercent):
		verdict = durable.Reject
	case percentile < int(w.step.RejectPercent)+int(w.step.NackPercent):
		verdict = durable.Nack
	}
	if verdict == durable.Nack && w.step.Requeue {
		verdict = durable.Requeue
	}
	switch {
	case w.step.LoanPercent > 0 && r.Rand().IntN(100) < int(w.step.LoanPercent):
		w.borrow(batch, verdict)
		return
	case w.step.CommitPercent > 0 && verdict == durable.Ack && r.Rand().IntN(100) < int(w.step.CommitPercent):
		w.transact(batch)
		return
	}
	var leases []client.Lease
	for _, d := range batch {
		d.verdict, d.until, leases = verdict, min(d.until, r.trial.Now()), append(leases, client.Lease{Number: d.Consumer, Tag: d.Tag})
	}
	if d := batch[0]; w.step.Async && verdict == durable.Ack && len(batch) == 1 {
		err := w.Model.Ack(w.Now(), w.id, leases[0])
		d.async, d.refused = err == nil, err != nil
		return
	}
	began := r.trial.Now()
	for _, d := range batch {
		if verdict == durable.Nack || verdict == durable.Requeue {
			w.noteFailure(d)
			d.recalls = true
		}
	}
	w.cancelLater(w.step, w.Call(client.Call{Op: client.OpAnswer, Consumer: w.id, Verdict: verdict, Leases: leases}, func(result client.Result) {
		r.trial.Notef(w.Name(), "verdict %d on message %s and %d more: error %v", verdict, batch[0].Label, len(batch)-1, result.Err)
		w.judgeAnswer(batch, began, result.Err)
	}))
}

func (w *worker) judgeAnswer(batch []*taken, began history.Time, err error) {
	first, hold := batch[0], w.step.MaxHold.Duration()
	for _, d := range batch {
		d.refused = OutcomeOf(err) == Refused
		d.recalls = d.recalls && !d.refused
		if err == nil && !d.Recalled && (d.Verdict != d.verdict || d.Unsafe > 0) {
			w.failf(reference.ExactlyOnce, "the answer to message %s succeeds, and the broker has not made it safe", d.Label)
		}
	}
	held, disturbed := began-first.at, w.disturbed(first.SafeAt-first.To.Deadline, w.run.trial.Now()) || w.disturbed(first.at, began)
	switch {
	case err == nil && hold > 0 && held > hold+first.To.Deadline/3+w.run.promptly() && !disturbed:
		w.failf(reference.OnTime, "message %s was held for %v, and the client did not nack it", first.Label, held)
	case err == nil || w.explains(err, w.step, first.at):
	case !isRefusal(err, durable.ErrStaleAck):
		w.failf(reference.ExactlyOnce, "the answer to message %s fails, and not as stale: %v", first.Label, err)
	case slices.ContainsFunc(batch, func(d *taken) bool { return w.mayBeRecalled(d.Handout) }):
	case first.To.Err == nil && !w.ended && (hold == 0 || held < hold) && !disturbed:
		w.failf(reference.ExactlyOnce, "the answer to message %s is called stale, and its lease is valid", first.Label)
	}
}
