package exhaustive

import (
	"errors"

	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// opPublish stands for Publish in a script, on the call's Topic.
const opPublish client.Op = 0

// observation is an entry for the history: a call's beginning or end, or a delivery.
type observation struct {
	call     *client.Call
	result   *client.Result
	delivery *client.Delivery
}

// app follows a script, one call at a time, and reads whatever comes at once.
type app struct {
	*actor
	model *client.Client
	// made counts the calls that have begun.
	made         int
	waiting      bool
	subscription client.CallID

	observed []observation
}

func (a *app) call(now machine.Time) {
	call := a.script[a.made]
	a.made, a.waiting = a.made+1, true
	a.observed = append(a.observed, observation{call: &call})
	if call.Op == opPublish {
		return
	}
	call.Subscription = a.subscription
	id := a.model.Start(now, call)
	if call.Op == client.OpSubscribe {
		a.subscription = id
	}
}

// react takes whatever the client has for its caller, and reports whether there was any.
func (a *app) react(now machine.Time) bool {
	before := len(a.observed)
	if a.waiting && a.script[a.made-1].Op == opPublish {
		sequence, _, err := a.model.Publish(now, &message.Message{Topic: a.script[a.made-1].Topic}, 0)
		if !errors.Is(err, client.ErrWait) {
			a.returned(client.Result{Call: sequence, Err: err})
		}
	}
	for result, ok := a.model.PollResult(); ok; result, ok = a.model.PollResult() {
		a.returned(result)
	}
	for _, ok := a.model.PollEvent(); ok; _, ok = a.model.PollEvent() {
	}
	for a.subscription != 0 && (!a.waiting || a.script[a.made-1].Op != client.OpSubscribe) {
		delivery := &client.Delivery{}
		if a.model.Next(now, a.subscription, delivery) != nil {
			break
		}
		a.observed = append(a.observed, observation{delivery: delivery})
	}
	if a.noPause && !a.waiting && a.made > 0 && a.made < len(a.script) {
		a.call(now)
	}
	return len(a.observed) > before
}

func (a *app) returned(result client.Result) {
	a.waiting, a.observed = false, append(a.observed, observation{result: &result})
}

func (a *app) closed() bool {
	return a.made > 0 && !a.waiting && a.script[a.made-1].Op == client.OpClose
}

// milestones counts what makes a later message owed: a call that has returned,
// or an interruption that has ended.
func (a *app) milestones(everyCall bool) (count uint8) {
	var op client.Op
	for _, h := range a.observed {
		switch {
		case h.call != nil:
			op = h.call.Op
		case h.result != nil && (everyCall || op == client.OpSubscribe || op == client.OpAddFilters),
			h.delivery != nil && h.delivery.Event.Kind == message.Resumed:
			count++
		}
	}
	return count
}
