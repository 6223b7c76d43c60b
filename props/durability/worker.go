package durability

import (
	"bytes"
	"errors"
	"slices"
	"strconv"
	"strings"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/props/history"
)

// worker is the application code behind one consumer.
type worker struct {
	app        *app
	id         client.CallID
	queue      string
	step       *Step
	inProgress []*Delivery
}

// consume starts a worker, and calls failed if the broker refuses it.
func (a *app) consume(queue string, step *Step, failed func()) {
	w := &worker{app: a, queue: queue, step: step}
	config := client.ConsumeConfig{Queue: queue, Prefetch: int(step.More) + 1, NoAck: step.NoAck, MaxHold: step.MaxHold.Duration()}
	w.id = a.Call(client.Call{Op: client.OpConsume, Consume: config}, func(result client.Result) {
		if result.Err != nil {
			failed()
		}
		w.take()
	})
	a.workers = append(a.workers, w)
	a.Watch(w.id, w.take)
}

// release notes that workers give up what they hold.
func (a *app) release(workers ...*worker) {
	for _, w := range workers {
		for _, d := range w.inProgress {
			d.Answer.Begin = min(d.Answer.Begin, a.run.trial.Now())
		}
	}
}

func (w *worker) take() {
	a, r := w.app, w.app.run
	for len(w.inProgress) <= int(w.step.Concurrency) {
		var next client.QueueDelivery
		now := a.Now()
		if a.Model.NextQueued(now, w.id, &next) != nil {
			return
		}
		d := &Delivery{Consumer: a.Name(), History: next.Dead, ID: next.Message.ID.Sequence, Attempt: next.Attempt, NoAck: w.step.NoAck}
		r.delivered(d, w.queue, next.Message.Payload)
		if hold := w.step.MaxHold.Duration(); !d.NoAck {
			d.Until = r.Now() + next.ValidUntil.Sub(now)
			if hold > 0 {
				d.Until = min(d.Until, r.Now()+hold)
			}
		}
		w.inProgress = append(w.inProgress, d)
		a.After(r.UpTo(w.step.For.Duration()), func() {
			w.inProgress = slices.DeleteFunc(w.inProgress, func(held *Delivery) bool { return held == d })
			if !d.NoAck {
				w.answer(d, next.Lease)
			}
			w.take()
		})
	}
}

func (w *worker) answer(d *Delivery, lease client.Lease) {
	a, r := w.app, w.app.run
	switch percentile := r.Rand().IntN(100); {
	case percentile < int(w.step.RejectPercent):
		d.Verdict = durable.Reject
	case percentile < int(w.step.RejectPercent)+int(w.step.NackPercent):
		d.Verdict = durable.Nack
	default:
		d.Verdict = durable.Ack
	}
	d.Answer.Begin = min(d.Answer.Begin, r.trial.Now())
	then := func(result client.Result) {
		d.Answer.End, d.Outcome = r.trial.Now(), outcomeOf(result.Err)
		r.trial.Notef(a.Name(), "%s of %v: error %v", verdictNames[d.Verdict], d.Message, result.Err)
		if d.Outcome == Refused && !errors.Is(result.Err, durable.ErrStaleAck) {
			r.trial.Failf(ExactlyOnce, a.Name(), "an answer was refused, and not as stale: %v", result.Err)
		}
	}
	a.Call(client.Call{Op: client.OpAnswer, Consumer: w.id, Verdict: d.Verdict, Leases: []client.Lease{lease}}, then)
}

var verdictNames = map[durable.Verdict]string{durable.Ack: "ack", durable.Nack: "nack", durable.Reject: "reject"}

// delivered adds to the history a delivery of some payload from a named queue.
func (r *Workload) delivered(d *Delivery, queue string, payload []byte) {
	h := r.history
	name, dead := strings.CutSuffix(queue, durable.DeadSuffix)
	d.Queue, _ = strconv.Atoi(name[1:])
	d.Dead, d.At, d.Answer = dead, r.trial.Now(), history.Span{Begin: history.Never, End: history.Never}
	number, err := strconv.Atoi(string(bytes.TrimSpace(payload)))
	if err != nil || number >= len(h.Messages) || !bytes.Equal(payload, payloadOf(h.Messages[number])) {
		r.trial.Failf(StoredOnce, d.Consumer, "%s gave out %.20q, which nobody published", queue, payload)
	}
	d.Message = h.Messages[number]
	h.Deliveries = append(h.Deliveries, d)
	r.trial.Notef(d.Consumer, "takes %v from %s, attempt %d", d.Message, queue, d.Attempt)
}
