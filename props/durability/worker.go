package durability

import (
	"errors"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/props/durability/reference"
	"example.com/tandem/props/history"
)

// worker is the application code behind one consumer.
type worker struct {
	*app
	id    client.CallID
	queue string
	step  *Step
	// began is when it was started, and freeSince is when it last had room after having none.
	began, freeSince  history.Time
	taken, inProgress []*taken
	// ended says that it has left, or was never attached.
	ended bool
}

// taken is a delivery that an application took, and what it did with it.
type taken struct {
	*reference.Handout
	// worker is nil for a post.
	worker *worker
	// at is when it was taken. Its lease then ran at least to until, unless it was let go sooner.
	at, until history.Time
	verdict   durable.Verdict
	// async says that it was acked with no wait, and refused that the answer was called stale.
	async, refused bool
	// recalls says that the client took a Nack or a Requeue for it, and abandoned that the
	// client nacks it because its commit was never sent.
	recalls, abandoned bool
	published          *sent
	// pauseEnds is the soonest that the broker may nack a post which the endpoint was too busy for.
	pauseEnds history.Time
}

// consume starts a worker, and calls failed if the broker refuses it.
func (a *app) consume(queue string, step *Step, failed func()) {
	w := &worker{app: a, queue: queue, step: step, began: a.run.trial.Now()}
	config := client.ConsumeConfig{Queue: queue, Prefetch: int(step.More) + 1, NoAck: step.NoAck, MaxHold: step.MaxHold.Duration(), Limit: uint64(step.Limit)}
	if step.NoWait {
		w.step = new(*step)
		w.step.More, w.step.Limit, config.NoWait = 0, 1, true
	}
	if step.Flaw > 0 && !step.NoWait {
		config.Prefetch = choose(step.Flaw, -1, durable.MaxPrefetch+1)
	}
	w.id = a.Call(client.Call{Op: client.OpConsume, Consume: config}, func(result client.Result) {
		w.judgeStart(result.Err)
		if result.Err != nil {
			w.ended, a.workers = true, slices.DeleteFunc(a.workers, func(other *worker) bool { return other == w })
			failed()
		}
		w.take()
	})
	a.workers = append(a.workers, w)
	a.Watch(w.id, w.take)
	a.cancelLater(step, w.id)
}

// endedWith reports whether a leader has granted, or refused with err, such a consumer as this.
func (w *worker) endedWith(err error) bool {
	return slices.ContainsFunc(w.attachments(w.queue), func(k *reference.Attachment) bool {
		return k.Prefetch == int(w.step.More)+1 && k.NoAck == w.step.NoAck && (err == nil && k.Granted || k.Err != nil && errors.Is(err, k.Err))
	})
}

func (w *worker) judgeStart(err error) {
	switch flawed := w.step.Flaw > 0 && !w.step.NoWait; {
	case flawed && errors.Is(err, message.ErrInvalid), !flawed && w.endedWith(err):
	case w.step.NoWait && err == nil && w.endedWith(durable.ErrEmpty):
	case w.ended && errors.Is(err, message.ErrClosed), w.explains(err, w.step, w.began):
	default:
		w.failf(reference.LinearizableQueue, "Consume of %s has the error %v, which no leader gave", w.queue, err)
	}
}

// release notes that the worker gives up what it holds.
func (w *worker) release() {
	w.ended = true
	for _, d := range w.inProgress {
		d.until = min(d.until, w.run.trial.Now())
	}
}

// leave closes the consumer, which must fail exactly when an ack with no wait may be lost.
func (w *worker) leave() {
	w.release()
	w.workers = slices.DeleteFunc(w.workers, func(other *worker) bool { return other == w })
	w.Call(client.Call{Op: client.OpCloseConsumer, Consumer: w.id}, func(result client.Result) {
		lost := slices.ContainsFunc(w.taken, func(d *taken) bool { return d.async && (d.Verdict != durable.Ack || d.Unsafe > 0) })
		switch {
		case result.Err == nil && lost:
			w.failf(reference.HonestClose, "a consumer of %s closes with no error, and one of its acks is not safe", w.queue)
		case result.Err == nil:
			w.judgeLeft()
		case !lost && !w.explains(result.Err, &Step{}, w.began):
			w.failf(reference.HonestClose, "a consumer of %s lost no ack, and closes with the error %v", w.queue, result.Err)
		}
	})
}

// judgeLeft checks that a consumer which has closed holds nothing at the broker.
func (w *worker) judgeLeft() {
	if len(w.taken) == 0 {
		return
	}
	if last := w.taken[len(w.taken)-1]; !last.To.Left && last.To.Err == nil && !w.closing && !w.disturbed(last.SafeAt, w.run.trial.Now()) {
		w.failf(reference.HonestClose, "a consumer of %s has closed, and the broker does not know", w.queue)
	}
}

func (w *worker) take() {
	for !w.ended && len(w.inProgress) <= int(w.step.Concurrency) {
		var next client.QueueDelivery
		now := w.Now()
		err := w.Model.NextQueued(now, w.id, &next)
		if full := w.step.Limit > 0 && len(w.taken) >= int(w.step.Limit); full != errors.Is(err, message.ErrClosed) && (full || w.step.Timeout == 0) {
			w.failf(reference.QueueLimits, "a consumer with a limit of %d has taken %d, and gets the error %v", w.step.Limit, len(w.taken), err)
		}
		if err != nil {
			if errors.Is(err, durable.ErrStaleAck) {
				w.failf(reference.OnTime, "a consumer of %s has lost its lease, and does not attach again", w.queue)
			}
			if !errors.Is(err, client.ErrWait) && !errors.Is(err, message.ErrClosed) && !w.endedWith(err) {
				w.failf(reference.LinearizableQueue, "a consumer of %s ends with the error %v, which no leader gave", w.queue, err)
			}
			return
		}
		d := w.judgeDelivery(&next, next.ValidUntil.Sub(now))
		w.taken, w.inProgress = append(w.taken, d), append(w.inProgress, d)
		w.After(w.run.UpTo(w.step.For.Duration()), func() { w.finish(d) })
	}
}

// judgeDelivery checks that a delivery is the next that the broker lent, and comes in time.
func (w *worker) judgeDelivery(next *client.QueueDelivery, valid time.Duration) *taken {
	r := w.run
	attachments := w.attachments(w.queue)
	at := slices.IndexFunc(attachments, func(k *reference.Attachment) bool { return k.Consumer == next.Lease.Number })
	if at < 0 || next.Lease.Tag == 0 || next.Lease.Tag > uint64(len(attachments[at].Handouts)) {
		w.failf(reference.ExactlyOnce, "the client gives out %+v, which no leader lent", next.Lease)
	}
	k := attachments[at]
	m, d := r.judgeContent(w.Name(), &next.Message), r.take(w.Name(), k.Handouts[next.Lease.Tag-1])
	d.worker, d.until, d.published = w, d.at+valid, m
	w.judgeOrder(d)
	if hold := w.step.MaxHold.Duration(); hold > 0 {
		d.until = min(d.until, d.at+hold)
	}
	got, due := &next.Message, max(d.SafeAt, w.freeSince, k.LateRenewal, r.referee.BodiesReadAt)
	switch {
	case m.label() != d.Label || got.ID.Sequence != d.ID || got.Sender != m.app.Program.Identity || got.Priority != m.content.Priority ||
		got.Expiry != m.content.Expiry || got.Delay != m.content.Delay || next.Attempt != d.Attempt || next.Redelivered != d.Redelivered || next.Dead != d.Dead:
		w.failf(reference.StoredOnce, "the client gives out %v in another form than it was lent", m)
	case k.Lapsed > 0 && !k.NoAck:
		w.failf(reference.ExactlyOnce, "the client gives out %v under a lease that has lapsed", m)
	case d.at-due > r.promptly() && k.Deadline > 5*r.promptly() && !w.disturbed(d.SafeAt, d.at):
		w.failf(reference.OnTime, "%v waited in the client for %v, beside an idle reader", m, d.at-due)
	}
	return d
}

// promptly is longer than an undisturbed exchange between a client and a leader takes.
func (r *Workload) promptly() time.Duration {
	return 100*time.Millisecond + 20*(r.plan.Delay+r.plan.Lag).Duration()
}

// take notes that an application has a handout. No other may still have a valid lease on it.
func (r *Workload) take(reader string, handout *reference.Handout) *taken {
	d := &taken{Handout: handout, at: r.trial.Now()}
	r.trial.Notef(reader, "takes message %s from %s, attempt %d", d.Label, d.To.Queue, d.Attempt)
	switch earlier := r.leases[d.Lease]; {
	case r.taken[handout] != nil:
		r.trial.Failf(reference.ExactlyOnce, reader, "one delivery of message %s is given out twice", d.Label)
	case d.Unsafe > 0:
		r.trial.Failf(reference.ExactlyOnce, reader, "message %s is given out before its lease or removal is safe", d.Label)
	case earlier != nil && d.at < earlier.until && !earlier.Recalled:
		r.trial.Failf(reference.ExactlyOnce, reader, "message %s is delivered again while an earlier lease is valid", d.Label)
	}
	r.taken[handout] = d
	if d.Lease != (reference.Lease{}) {
		r.leases[d.Lease] = d
	}
	return d
}
