package tape

import (
	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// ClientTarget is the target of a client's calls.
const ClientTarget = "client"

// Client is a client's machine with the calls of its user recorded. With no
// Recorder, a call costs one comparison more.
//
// Arguments that a call only fills in come last, and are not recorded. Arguments
// that are pointers are copied, so that they need not live on the heap. Times are
// put in UTC, because a replay may be in another zone.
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
func (c Client) Publish(now machine.Time, m *message.Message, unixNanos int64) (sequence uint64, confirm client.CallID, err error) {
	if c.Recorder == nil {
		return c.Client.Publish(now, m, unixNanos)
	}
	c.Recorder.around(ClientTarget, "Publish", []any{now, *m, unixNanos}, func() []any {
		sequence, confirm, err = c.Client.Publish(now, m, unixNanos)
		return []any{sequence, confirm, err}
	})
	return sequence, confirm, err
}

// TryPublish records client.Client.TryPublish.
func (c Client) TryPublish(now machine.Time, m *message.Message, unixNanos int64) (sequence uint64, err error) {
	if c.Recorder == nil {
		return c.Client.TryPublish(now, m, unixNanos)
	}
	c.Recorder.around(ClientTarget, "TryPublish", []any{now, *m, unixNanos}, func() []any {
		sequence, err = c.Client.TryPublish(now, m, unixNanos)
		return []any{sequence, err}
	})
	return sequence, err
}

// PublishConfirmed records client.Client.PublishConfirmed.
func (c Client) PublishConfirmed(now machine.Time, m *message.Message, unixNanos int64, options durable.PublishOptions) (client.CallID, error) {
	if c.Recorder != nil {
		c.Recorder.In(ClientTarget, "PublishConfirmed", now, *m, unixNanos, options)
	}
	return c.Client.PublishConfirmed(now, m, unixNanos, options)
}

// Next records client.Client.Next.
func (c Client) Next(now machine.Time, id client.CallID, into *client.Delivery) (err error) {
	if c.Recorder == nil {
		return c.Client.Next(now, id, into)
	}
	c.Recorder.around(ClientTarget, "Next", []any{now, id}, func() []any {
		err = c.Client.Next(now, id, into)
		return delivered(&into.Message, into.Event, err)
	})
	return err
}

// Following records client.Client.Following.
func (c Client) Following(now machine.Time, id client.CallID, limit int, into *[]message.Message) {
	if c.Recorder == nil {
		c.Client.Following(now, id, limit, into)
		return
	}
	c.Recorder.around(ClientTarget, "Following", []any{now, id, limit}, func() (outputs []any) {
		c.Client.Following(now, id, limit, into)
		for _, m := range *into {
			outputs = append(outputs, inUTC(m))
		}
		return outputs
	})
}

// NextQueued records client.Client.NextQueued.
func (c Client) NextQueued(now machine.Time, id client.CallID, into *client.QueueDelivery) (err error) {
	if c.Recorder == nil {
		return c.Client.NextQueued(now, id, into)
	}
	c.Recorder.around(ClientTarget, "NextQueued", []any{now, id}, func() []any {
		err = c.Client.NextQueued(now, id, into)
		return delivered(&into.Message, message.Event{}, err)
	})
	return err
}

func delivered(m *message.Message, event message.Event, err error) []any {
	if err != nil {
		return []any{err}
	}
	return []any{client.Delivery{Message: inUTC(*m), Event: event}}
}

func inUTC(m message.Message) message.Message {
	m.Time = m.Time.UTC()
	return m
}

// Ack records client.Client.Ack.
func (c Client) Ack(now machine.Time, consumer client.CallID, lease client.Lease) error {
	if c.Recorder != nil {
		c.Recorder.In(ClientTarget, "Ack", now, consumer, lease)
	}
	return c.Client.Ack(now, consumer, lease)
}

// PollResult records client.Client.PollResult.
func (c Client) PollResult() (client.Result, bool) {
	result, ok := c.Client.PollResult()
	if c.Recorder != nil {
		recorded := result
		recorded.Managed = nil // It holds times, and is only a frame that was recorded as an input.
		if result.Reply != nil {
			recorded.Reply = new(inUTC(*result.Reply))
		}
		c.Recorder.In(ClientTarget, "PollResult")
		c.Recorder.Out(recorded, result.Err)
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
