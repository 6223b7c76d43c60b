package stomp

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"example.com/tandem/model/gateway/stomp/frame"
)

type worker struct {
	*client
	plan     workerPlan
	thinking bool

	// These are the present connection's.
	subscribedAt time.Duration
	subscribed   bool
	held         []delivery
	// newest is the last job that has come as new, by its origin.
	newest map[string]int
}

type delivery struct {
	*job
	id string
}

func (r *run) startWorker(name string, p workerPlan) *worker {
	w := &worker{client: r.newClient(name, p.Version, p.Member), plan: p}
	w.onConnected, w.onMessage = w.subscribe, w.receive
	return w
}

func (w *worker) subscribe() {
	w.subscribedAt, w.subscribed, w.held, w.newest = w.run.Now(), false, nil, map[string]int{}
	w.run.subscriptions++
	mode := "client-individual"
	if w.plan.Cumulative {
		mode = "client"
	}
	headers := append([]string{"id", "jobs", "ack", mode, "prefetch-count", strconv.Itoa(int(w.plan.Prefetch))}, w.run.route.subscribe...)
	w.send(newFrame("SUBSCRIBE", headers...), func() { w.subscribed = true })
}

func (r *run) jobOf(who string, f *frame.Frame) *job {
	number, err := strconv.Atoi(f.Get("job"))
	r.require(err == nil && number >= 0 && number < len(r.jobs), Delivery, who, "nobody sent %v", f.Headers)
	return r.jobs[number]
}

func (w *worker) receive(f *frame.Frame) {
	r, j := w.run, w.run.jobOf(w.name, f)
	r.require(w.subscribed, Receipt, w.name, "job %d comes before the receipt for the SUBSCRIBE", j.number)
	r.require(bytes.Equal(f.Body, j.body) && f.Get("awkward") == awkward && f.Get("destination") == r.route.send && f.Get("persistent") == "true",
		Delivery, w.name, "job %d has changed on its way: %q", j.number, f.Headers)
	r.require(j.transaction == nil || j.transaction.commitSent, Transaction, w.name, "job %d is delivered, and its transaction has had no COMMIT", j.number)
	// A delivery to an older subscription may have been on its way for any time.
	r.require(j.doneAt == 0 || j.doneAt > w.subscribedAt, Receipt, w.name, "job %d is delivered after the receipt for its ACK", j.number)
	if f.Get("redelivered") == "false" {
		r.require(!j.deliveredAsNew, Delivery, w.name, "job %d comes again, and is not marked", j.number)
		// A message that was about to be written to another subscriber comes back unmarked, and late.
		r.require(r.subscriptions > 1 || j.number >= w.newest[j.origin], Delivery, w.name, "job %d comes after job %d", j.number, w.newest[j.origin])
		j.deliveredAsNew, w.newest[j.origin] = true, j.number
	}
	j.delivered, w.held = true, append(w.held, delivery{j, f.Get("message-id")})
	r.require(w.plan.Prefetch == 0 || len(w.held) <= int(w.plan.Prefetch), Delivery, w.name, "it holds %d messages, which is over its prefetch", len(w.held))
	w.think()
}

func (w *worker) think() {
	if w.thinking || len(w.held) == 0 {
		return
	}
	w.thinking = true
	w.run.After(w.plan.Think.Duration(), func() {
		w.thinking = false
		if w.ready() && len(w.held) > 0 {
			w.answer()
			w.think()
		}
	})
}

// answer deals with the middle one of the messages that the worker holds, so that the two modes differ.
func (w *worker) answer() {
	next := acknowledge
	if len(w.plan.Habits) > 0 {
		next, w.plan.Habits = w.plan.Habits[0], w.plan.Habits[1:]
	}
	from, to := len(w.held)/2, len(w.held)/2+1
	if w.plan.Cumulative {
		from = 0
	}
	covered, name := slices.Clone(w.held[from:to]), []string{"message-id", w.held[to-1].id}
	if w.version == frame.V12 {
		name[0] = "id"
	}
	switch next {
	case dropConnection:
		w.GiveUp()
		return
	case acknowledgeAndAbort:
		w.relay(covered, name)
		w.send(newFrame("ABORT", "transaction", "t"), nil)
		return
	case requeue:
		w.send(newFrame("NACK", name...), nil)
	default:
		w.acknowledge(covered, name)
	}
	w.held = slices.Delete(w.held, from, to)
}

func (w *worker) acknowledge(covered []delivery, name []string) {
	last := newFrame("ACK", name...)
	if w.run.Relay {
		w.relay(covered, name)
		last = newFrame("COMMIT", "transaction", "t")
	}
	for _, d := range covered {
		d.answered = true
	}
	w.send(last, func() {
		for _, d := range covered {
			d.doneAt = w.run.Now()
		}
	})
}

// relay sends all of a transaction but its end.
func (w *worker) relay(covered []delivery, name []string) {
	w.send(newFrame("BEGIN", "transaction", "t"), nil)
	for _, d := range covered {
		w.send(newFrame("SEND", "transaction", "t", "destination", results, "persistent", "true", "job", strconv.Itoa(d.number)), nil)
	}
	w.send(newFrame("ACK", append(name, "transaction", "t")...), nil)
}
