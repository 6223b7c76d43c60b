package history

import (
	"cmp"
	"errors"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
)

var ops = map[client.Op]Op{
	client.OpRegister: Register, client.OpUnregister: Unregister, client.OpLookup: Lookup,
	client.OpSubscribe: Subscribe, client.OpUnsubscribe: Unsubscribe,
	client.OpAddFilters: AddFilters, client.OpRemoveFilters: RemoveFilters,
	client.OpFlush: Flush, client.OpClose: Close,
}

// BeginCall records that a call is about to be made.
func (c *Client) BeginCall(call client.Call, at Time) *Call {
	record := &Call{Span: Span{Begin: at, End: Never}, Op: ops[call.Op], Topic: call.Topic, Filters: slices.Clone(call.Filters)}
	c.Calls = append(c.Calls, record)
	return record
}

// Finish records the call's result.
func (c *Call) Finish(result client.Result, at Time) {
	c.End, c.Outcome, c.Unconfirmed, c.Found = at, outcome(result.Err), result.Unconfirmed, result.Found
	if result.Err != nil {
		c.Error = result.Err.Error()
	}
}

// BeginPublish records that m is about to be published.
func (c *Client) BeginPublish(m *message.Message, at Time) *Publish {
	const headerBytes = 32
	record := &Publish{Span: Span{Begin: at, End: Never}, Topic: m.Topic, Bytes: len(m.Payload) + headerBytes, Digest: Digest(m), Expiry: m.Expiry}
	c.Published = append(c.Published, record)
	return record
}

// Finish records what Publish returned.
func (p *Publish) Finish(sequence uint64, err error, at Time) {
	p.End, p.Outcome, p.Sequence = at, outcome(err), sequence
}

// AddSubscription records the subscription that a call of Subscribe asks for.
func (c *Client) AddSubscription(name string, call client.Call) *Subscription {
	s := &Subscription{Name: name, Overflow: call.Overflow, QueueBytes: cmp.Or(call.QueueBytes, client.DefaultQueueBytes), Stall: client.DefaultStall, Group: call.Group, Ended: Never}
	c.Subscriptions = append(c.Subscriptions, s)
	return s
}

// See records a delivery.
func (s *Subscription) See(delivery *client.Delivery, at Time) *Seen {
	seen := Seen{At: at, Event: delivery.Event}
	if seen.IsMessage() {
		seen = SeenMessage(at, &delivery.Message)
	}
	s.Seen = append(s.Seen, seen)
	return &s.Seen[len(s.Seen)-1]
}

func outcome(err error) Outcome {
	switch {
	case err == nil:
		return OK
	case errors.Is(err, client.ErrCanceled):
		return TimedOut
	case errors.Is(err, message.ErrWouldBlock):
		return WouldBlock
	default:
		return Refused
	}
}
