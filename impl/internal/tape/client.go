package tape

import (
	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// The targets of a client's recording.
const (
	ClientTarget  = "client"
	DurableTarget = "durable"
)

// Client is a client's machine with the calls of its user recorded. With no
// Recorder, a call costs one comparison more.
//
// Arguments that a call only fills in come last, and are not recorded. Those
// that are pointers are copied, so that they need not live on the heap.
type Client struct {
	*client.Client
	Recorder *Recorder
}

// Start records client.Client.Start.
func (c Client) Start(now machine.Time, call client.Call) (id client.CallID) {
	if c.Recorder == nil {
		return c.Client.Start(now, call)
	}
	c.Recorder.around(ClientTarget, "Start", []any{now, call}, func() []any {
		id = c.Client.Start(now, call)
		return []any{id}
	})
	return id
}

// Cancel records client.Client.Cancel.
func (c Client) Cancel(now machine.Time, id client.CallID) {
	c.Recorder.In(ClientTarget, "Cancel", now, id)
	c.Client.Cancel(now, id)
}

// Publish records client.Client.Publish.
func (c Client) Publish(now machine.Time, m *message.Message, unixNanos int64, demand bool) (sequence uint64, err error) {
	if c.Recorder == nil {
		return c.Client.Publish(now, m, unixNanos, demand)
	}
	c.Recorder.around(ClientTarget, "Publish", []any{now, *m, unixNanos, demand}, func() []any {
		sequence, err = c.Client.Publish(now, m, unixNanos, demand)
		return []any{sequence, err}
	})
	return sequence, err
}

// Next records client.Client.Next.
func (c Client) Next(now machine.Time, id client.CallID, into *client.Delivery) (err error) {
	if c.Recorder == nil {
		return c.Client.Next(now, id, into)
	}
	c.Recorder.around(ClientTarget, "Next", []any{now, id}, func() []any {
		if err = c.Client.Next(now, id, into); err != nil {
			return []any{err}
		}
		delivery := *into
		delivery.Message.Time = delivery.Message.Time.UTC() // a replay may be in another zone
		return []any{delivery}
	})
	return err
}

// PollResult records client.Client.PollResult.
func (c Client) PollResult() (client.Result, bool) {
	result, ok := c.Client.PollResult()
	if c.Recorder != nil {
		c.Recorder.In(ClientTarget, "PollResult")
		c.Recorder.Out(result, result.Err)
	}
	return result, ok
}

// PollEvent records client.Client.PollEvent.
func (c Client) PollEvent() (message.Event, bool) {
	event, ok := c.Client.PollEvent()
	if c.Recorder != nil {
		c.Recorder.In(ClientTarget, "PollEvent")
		c.Recorder.Out(event)
	}
	return event, ok
}

// Durable is a client's durable half, with its calls recorded.
type Durable struct {
	*client.Durable
	recorder *Recorder
}

// Durable records client.Client.Durable, the first call of which makes the half.
func (c Client) Durable() Durable {
	c.Recorder.In(ClientTarget, "Durable")
	return Durable{c.Client.Durable(), c.Recorder}
}

// PollResult records client.Durable.PollResult.
func (d Durable) PollResult() (client.DurableResult, bool) {
	result, ok := d.Durable.PollResult()
	if d.recorder != nil {
		d.recorder.In(DurableTarget, "PollResult")
		d.recorder.Out(result.Call, result.ID, result.Err)
	}
	return result, ok
}

// Cancel records client.Durable.Cancel.
func (d Durable) Cancel(now machine.Time, id client.CallID) {
	d.recorder.In(DurableTarget, "Cancel", now, id)
	d.Durable.Cancel(now, id)
}

// Consume records client.Durable.Consume.
func (d Durable) Consume(now machine.Time, config client.ConsumeConfig) client.CallID {
	d.recorder.In(DurableTarget, "Consume", now, config)
	return d.Durable.Consume(now, config)
}

// Leave records client.Durable.Leave.
func (d Durable) Leave(now machine.Time, id client.CallID) client.CallID {
	d.recorder.In(DurableTarget, "Leave", now, id)
	return d.Durable.Leave(now, id)
}

// Manage records client.Durable.Manage.
func (d Durable) Manage(now machine.Time, request durable.Manage) client.CallID {
	d.recorder.In(DurableTarget, "Manage", now, request)
	return d.Durable.Manage(now, request)
}

// Publish records client.Durable.Publish.
func (d Durable) Publish(now machine.Time, m *message.Message, unixNanos int64, options durable.PublishOptions) (client.CallID, error) {
	if d.recorder != nil {
		d.recorder.In(DurableTarget, "Publish", now, *m, unixNanos, options)
	}
	return d.Durable.Publish(now, m, unixNanos, options)
}

// Answer records client.Durable.Answer.
func (d Durable) Answer(now machine.Time, id client.CallID, verdict durable.Verdict, confirm bool, leases ...client.Lease) (client.CallID, error) {
	if d.recorder != nil {
		d.recorder.In(DurableTarget, "Answer", now, id, verdict, confirm, append([]client.Lease{}, leases...))
	}
	return d.Durable.Answer(now, id, verdict, confirm, leases...)
}

// Next records client.Durable.Next.
func (d Durable) Next(now machine.Time, id client.CallID, into *client.QueueDelivery) error {
	if d.recorder == nil {
		return d.Durable.Next(now, id, into)
	}
	d.recorder.In(DurableTarget, "Next", now, id)
	err := d.Durable.Next(now, id, into)
	if err != nil {
		d.recorder.Out(err)
	} else {
		d.recorder.Out(into.Message.ID, into.Message.Payload)
	}
	return err
}
