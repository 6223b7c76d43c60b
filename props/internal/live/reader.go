package live

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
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
	following     int
}

func (a *app) subscribe(call client.Call, step *Step, returned func()) {
	call.Overflow, call.QueueBytes, call.Borrow, call.Group = step.Overflow, step.QueueBytes, step.Borrow, step.Group
	r := &reader{app: a, following: step.Following, record: a.record.AddSubscription(fmt.Sprintf("%s/%d", a.record.Name, len(a.readers)+1), call)}
	r.record.Work, a.readers = step.Work.Duration(), append(a.readers, r)
	id, record := a.call(call, step, func() {
		if subscribe := r.record.Calls[0]; subscribe.Outcome == history.OK {
			r.started = true
			a.Do(r.read)
		} else {
			r.record.Ended = min(r.record.Ended, subscribe.End)
		}
		returned()
	})
	r.id, r.record.Calls = id, []*history.Call{record}
	a.Watch(id, r.read)
}

func (a *app) changeSubscription(call client.Call, step *Step, returned func()) {
	open := slices.DeleteFunc(slices.Clone(a.readers), func(r *reader) bool { return !r.started || r.record.Ended != history.Never })
	if len(open) == 0 || step.Do == Nap && a.run.calm || step.Do == RemoveFilter && open[step.Which%len(open)].record.Group != "" {
		returned()
		return
	}
	r := open[step.Which%len(open)]
	if step.Do == Nap {
		r.nap(step.For.Duration())
		returned()
		return
	}
	call.Subscription = r.id
	_, record := a.call(call, step, returned)
	r.record.Calls = append(r.record.Calls, record)
	if step.Do == Unsubscribe {
		r.record.Ended = record.Begin // The reader goes on, to catch a delivery that comes too late.
	}
}

func (r *reader) nap(d time.Duration) {
	now := r.app.run.trial.Now()
	r.record.Naps = append(r.record.Naps, history.Span{Begin: now, End: now + d + d/8})
	r.app.run.trial.Notef(r.app.record.Name, "%s is not read for %v", r.record.Name, d)
	r.rest(d)
}

func (r *reader) rest(d time.Duration) {
	until := max(r.wakeAt, r.app.run.Now()+d)
	r.busy, r.wakeAt = true, until
	r.app.After(until-r.app.run.Now(), func() {
		if r.wakeAt == until {
			r.wake()
		}
	})
}

// wakeReaders ends every reader's work or nap, for the calm phase.
func (a *app) wakeReaders() {
	for _, r := range a.readers {
		r.wake()
	}
}

func (r *reader) wake() {
	r.busy = false
	r.read()
}

func (r *reader) read() {
	a := r.app
	for r.started && !r.busy && a.Running() {
		var delivery client.Delivery
		err := a.Model.Next(a.Now(), r.id, &delivery)
		if errors.Is(err, client.ErrWait) {
			return
		} else if err != nil {
			r.judgeEnd(err)
			r.record.Ended, r.started = min(r.record.Ended, a.run.trial.Now()), false
			return
		}
		var following []message.Message
		if delivery.Event.Kind == 0 {
			a.Model.Following(a.Now(), r.id, r.following, &following)
		}
		r.see(&delivery)
		for _, m := range following {
			r.see(&client.Delivery{Message: m})
		}
		if r.record.Work > 0 && delivery.Event.Kind == 0 && !a.run.calm {
			r.rest(r.record.Work)
		}
	}
}

func (r *reader) see(delivery *client.Delivery) {
	a := r.app
	if a.record.Old {
		a.run.truePublisher(&delivery.Message.ID.Publisher)
		a.run.truePublisher(&delivery.Event.Peer)
	}
	seen := r.record.See(delivery, a.run.trial.Now())
	a.run.Mix(uint64(seen.Digest) ^ seen.ID.Sequence)
	if a.run.trial.Picture() != nil {
		a.run.trial.Notef(a.record.Name, "%s gets %v", r.record.Name, seen)
	}
	// A payload is the receiver's to keep, so nothing else may depend on it.
	clear(delivery.Message.Payload)
}
