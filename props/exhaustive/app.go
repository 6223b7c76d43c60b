package exhaustive

import (
	"errors"
	"math"

	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// In a script, these stand for Publish and PublishConfirmed, on the call's Topic.
const (
	opPublish client.Op = 0
	opConfirm client.Op = math.MaxUint8
)

// observation is an entry for the history: a call's beginning or end, or a delivery.
type observation struct {
	call     *client.Call
	result   *client.Result
	delivery *client.Delivery
	// queued is a delivery from a queue, which the application acks at once, and acked is
	// the result of that.
	queued *queued
	acked  *client.Result
}

// app follows a script, one call at a time, and reads whatever comes at once.
type app struct {
	*actor
	model *client.Client
	// made counts the calls that have begun.
	made         int
	waiting      bool
	subscription client.CallID
	consumer     client.CallID

	observed []observation
}

func (a *app) call(now machine.Time) {
	call := a.script[a.made]
	a.made, a.waiting = a.made+1, true
	a.observed = append(a.observed, observation{call: &call})
	call.Subscription = a.subscription
	switch call.Op {
	case opPublish:
	case opConfirm:
		a.publishConfirmed(now, call.Topic)
	case client.OpSubscribe:
		a.subscription = a.model.Start(now, call)
	case client.OpConsume:
		a.consumer = a.model.Start(now, call)
	default:
		a.model.Start(now, call)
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
		if a.consumer != 0 && result.Call != a.consumer {
			a.observed = append(a.observed, observation{acked: &result})
		} else {
			a.returned(result)
		}
	}
	if a.consumer != 0 && !a.waiting {
		a.work(now)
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
// an interruption that has ended, or a delivery from a queue and its ack.
func (a *app) milestones(everyCall bool) (count uint8) {
	var op client.Op
	for _, h := range a.observed {
		switch {
		case h.call != nil:
			op = h.call.Op
		case h.result != nil && (everyCall || op == client.OpSubscribe || op == client.OpAddFilters),
			h.delivery != nil && h.delivery.Event.Kind == message.Resumed, h.queued != nil, h.acked != nil:
			count++
		}
	}
	return count
}
