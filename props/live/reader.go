package live

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/props/history"
	"example.com/tandem/props/scribe"
)

// reader consumes one subscription.
type reader struct {
	app    *app
	id     client.CallID
	record *history.Subscription
	// started says that Subscribe has returned, and busy that the reader is at
	// work or asleep. wakeAt is when that ends.
	started, busy bool
	wakeAt        time.Duration
}

func (a *app) subscribe(call client.Call, step *Step, returned func()) {
	call.Overflow, call.QueueBytes, call.Borrow = step.Overflow, step.QueueBytes, step.Borrow
	r := &reader{app: a, record: &history.Subscription{
		Name:     fmt.Sprintf("%s/%d", a.record.Name, len(a.readers)+1),
		Overflow: step.Overflow, QueueBytes: cmp.Or(step.QueueBytes, client.DefaultQueueBytes), Stall: client.DefaultStall,
		Work: step.Work.duration(), Ended: history.Never,
	}}
	a.readers, a.record.Subscriptions = append(a.readers, r), append(a.record.Subscriptions, r.record)
	id, record := a.call(client.OpSubscribe, call, step, func() {
		if subscribe := r.record.Calls[0]; subscribe.Outcome == history.OK {
			r.started = true
			a.process.Do(r.read)
		} else {
			r.record.Ended = min(r.record.Ended, subscribe.End)
		}
		returned()
	})
	r.id, r.record.Calls = id, []*history.Call{record}
}

func (a *app) changeSubscription(call client.Call, step *Step, returned func()) {
	open := slices.DeleteFunc(slices.Clone(a.readers), func(r *reader) bool { return !r.started || r.record.Ended != history.Never })
	if len(open) == 0 || step.Do == Nap && a.run.calm {
		returned()
		return
	}
	r := open[step.Which%len(open)]
	if step.Do == Nap {
		r.nap(step.For.duration())
		returned()
		return
	}
	op := map[Action]client.Op{AddFilter: client.OpAddFilters, RemoveFilter: client.OpRemoveFilters, Unsubscribe: client.OpUnsubscribe}[step.Do]
	call.Subscription = r.id
	_, record := a.call(op, call, step, returned)
	r.record.Calls = append(r.record.Calls, record)
	if op == client.OpUnsubscribe {
		r.record.Ended = record.Begin // but it reads on, in case there is more
	}
}

func (r *reader) nap(d time.Duration) {
	now := r.app.run.now()
	r.record.Naps = append(r.record.Naps, history.Span{Begin: now, End: now + d + d/8})
	r.app.run.trial.Notef(r.app.record.Name, "%s is not read for %v", r.record.Name, d)
	r.rest(d)
}

func (r *reader) rest(d time.Duration) {
	until := max(r.wakeAt, r.app.run.world.Now()+d)
	r.busy, r.wakeAt = true, until
	r.app.process.After(until-r.app.run.world.Now(), func() {
		if r.wakeAt == until {
			r.wake()
		}
	})
}

func (r *reader) wake() {
	r.busy = false
	r.read()
}

func (r *reader) read() {
	a := r.app
	for r.started && !r.busy && a.alive() {
		var delivery client.Delivery
		if err := a.model.Next(a.process.Now(), r.id, &delivery); errors.Is(err, client.ErrWait) {
			return
		} else if err != nil {
			r.record.Ended, r.started = min(r.record.Ended, a.run.now()), false
			return
		}
		seen := scribe.See(r.record, &delivery, a.run.now())
		a.run.world.Mix(uint64(seen.Digest) ^ seen.ID.Sequence)
		if a.run.trial.Picture() != nil {
			a.run.trial.Notef(a.record.Name, "%s gets %v", r.record.Name, seen)
		}
		// A payload is the receiver's to keep, so nothing else may depend on it.
		clear(delivery.Message.Payload)
		if r.record.Work > 0 && seen.IsMessage() && !a.run.calm {
			r.rest(r.record.Work)
		}
	}
}
