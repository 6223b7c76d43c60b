// Package scribe writes what a client's state machine is asked, and what it
// answers, into a history.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package scribe

import (
	"errors"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/props/history"
)

var ops = map[client.Op]history.Op{
	client.OpRegister: history.Register, client.OpUnregister: history.Unregister, client.OpLookup: history.Lookup,
	client.OpSubscribe: history.Subscribe, client.OpUnsubscribe: history.Unsubscribe,
	client.OpAddFilters: history.AddFilters, client.OpRemoveFilters: history.RemoveFilters,
	client.OpFlush: history.Flush, client.OpClose: history.Close,
}

// Begin records that a call is about to be made.
func Begin(c *history.Client, call client.Call, at history.Time) *history.Call {
	record := &history.Call{Span: history.Span{Begin: at, End: history.Never}, Op: ops[call.Op], Topic: call.Topic, Filters: slices.Clone(call.Filters)}
	c.Calls = append(c.Calls, record)
	return record
}

// End records its result.
func End(record *history.Call, result client.Result, at history.Time) {
	record.End, record.Outcome, record.Unconfirmed, record.Found = at, outcome(result.Err), result.Unconfirmed, result.Found
	if result.Err != nil {
		record.Error = result.Err.Error()
	}
}

// BeginPublish records that m is about to be published.
func BeginPublish(c *history.Client, m *message.Message, at history.Time) *history.Publish {
	const headerBytes = 32
	record := &history.Publish{Span: history.Span{Begin: at, End: history.Never}, Topic: m.Topic, Bytes: len(m.Payload) + headerBytes, Digest: history.Digest(m)}
	c.Published = append(c.Published, record)
	return record
}

// EndPublish records what Publish returned.
func EndPublish(record *history.Publish, sequence uint64, err error, at history.Time) {
	record.End, record.Outcome, record.Sequence = at, outcome(err), sequence
}

// See records a delivery.
func See(sub *history.Subscription, delivery *client.Delivery, at history.Time) *history.Seen {
	seen := history.Seen{At: at, Event: delivery.Event}
	if seen.IsMessage() {
		seen = history.SeenMessage(at, &delivery.Message)
	}
	sub.Seen = append(sub.Seen, seen)
	return &sub.Seen[len(sub.Seen)-1]
}

func outcome(err error) history.Outcome {
	switch {
	case err == nil:
		return history.OK
	case errors.Is(err, client.ErrCanceled):
		return history.TimedOut
	default:
		return history.Refused
	}
}
