package client

import (
	"cmp"
	"context"
	"fmt"

	core "example.com/tandem/model/client"
	"example.com/tandem/model/durable"
)

type (
	// QueueConfig describes a durable subscription: a named queue on the broker
	// that keeps matching messages until a consumer acknowledges them. Its
	// fields are described at [durable.QueueConfig].
	QueueConfig = durable.QueueConfig
	// Binding chooses messages for a queue, by topic and by attributes. Its
	// fields are described at [durable.Binding].
	Binding = durable.Binding
	// QueueInfo is a queue's settings and its state: see [durable.QueueInfo].
	QueueInfo = durable.QueueInfo
	// QueueTotals count what has happened to a queue's messages: see
	// [durable.QueueTotals].
	QueueTotals = durable.QueueTotals
)

// Forever is a QueueConfig.Retention that never ends.
const Forever = durable.Forever

// The errors that durable calls wrap, for use with errors.Is.
var (
	// ErrNotFound is a queue, snapshot, topic or schema that does not exist.
	ErrNotFound = durable.ErrNotFound
	// ErrExists is a name that is taken, with other settings.
	ErrExists = durable.ErrExists
	// ErrInUse is a queue or schema that something else has a claim on.
	ErrInUse = durable.ErrInUse
	// ErrUnroutable is a mandatory message that no queue matches.
	ErrUnroutable = durable.ErrUnroutable
	// ErrNoConsumer is an immediate message that no consumer is ready for.
	ErrNoConsumer = durable.ErrNoConsumer
	// ErrQueueFull is a message for a queue that is at its size limit.
	ErrQueueFull = durable.ErrQueueFull
	// ErrDiskFull is a message for a broker that is short of disk space.
	ErrDiskFull = durable.ErrDiskFull
	// ErrSchema is a message that does not fit its topic's schema.
	ErrSchema = durable.ErrSchema
	// ErrStaleAck is an answer to a delivery whose lease has ended. It had no
	// effect: the message is, or will be, delivered again.
	ErrStaleAck = durable.ErrStaleAck
	// ErrUnavailable is a call that had no effect, because the broker cannot
	// serve durable subscriptions, or is too old for the call.
	ErrUnavailable = durable.ErrUnavailable
	// ErrInDoubt is a call that may or may not have taken effect. After any
	// other error, a durable call has had none.
	ErrInDoubt = durable.ErrInDoubt
	// ErrEmpty is a Take from a queue that has no message ready.
	ErrEmpty = durable.ErrEmpty
)

// CreateQueue makes a durable subscription, and returns its settings with the
// defaults, and any generated name, filled in. If one exists with the same
// settings, that is success; with others, it is ErrExists.
func (c *Client) CreateQueue(ctx context.Context, config QueueConfig) (QueueConfig, error) {
	info, err := one(ctx, c, durable.Manage{Operation: durable.CreateQueue, Queue: config}, queuesOf)
	return info.Config, err
}

// UpdateQueue replaces a queue's settings, and keeps its messages.
func (c *Client) UpdateQueue(ctx context.Context, config QueueConfig) error {
	_, err := c.manage(ctx, durable.Manage{Operation: durable.UpdateQueue, Queue: config})
	return err
}

// Queue describes one queue.
func (c *Client) Queue(ctx context.Context, name string) (QueueInfo, error) {
	return one(ctx, c, durable.Manage{Operation: durable.ShowQueue, Name: name}, queuesOf)
}

// Queues describes, in order of name, the queues that the client may see.
func (c *Client) Queues(ctx context.Context) ([]QueueInfo, error) {
	return list(ctx, c, durable.ListQueues, queuesOf)
}

// PurgeQueue deletes a queue's messages, even those that consumers hold, and
// returns how many there were.
func (c *Client) PurgeQueue(ctx context.Context, name string) (int64, error) {
	answer, err := c.manage(ctx, durable.Manage{Operation: durable.PurgeQueue, Name: name})
	return answer.Count, err
}

// RedriveQueue sends dead letters back to the queues that they came from, with
// their attempts reset, and returns how many. The name is that of a queue which
// holds dead letters, or else of the queue whose dead letters are wanted back.
// If it fails part-way nothing is lost, and it can be called again.
func (c *Client) RedriveQueue(ctx context.Context, name string) (int64, error) {
	answer, err := c.manage(ctx, durable.Manage{Operation: durable.RedriveQueue, Name: name})
	return answer.Count, err
}

// DeleteQueue deletes a queue, and returns how many messages went with it.
func (c *Client) DeleteQueue(ctx context.Context, name string) (int64, error) {
	answer, err := c.manage(ctx, durable.Manage{Operation: durable.DeleteQueue, Name: name})
	return answer.Count, err
}

func queuesOf(answer *durable.Managed) []QueueInfo { return answer.Queues }

// manage never returns a nil answer.
func (c *Client) manage(ctx context.Context, request durable.Manage) (*durable.Managed, error) {
	result, err := c.call(ctx, core.Call{Op: core.OpManage, Manage: &request})
	return cmp.Or(result.Managed, &durable.Managed{}), err
}

func one[T any](ctx context.Context, c *Client, request durable.Manage, itemsOf func(*durable.Managed) []T) (item T, err error) {
	answer, err := c.manage(ctx, request)
	switch items := itemsOf(answer); {
	case err != nil:
		return item, err
	case len(items) != 1:
		return item, fmt.Errorf("the broker answered with %d items in place of one", len(items))
	default:
		return items[0], nil
	}
}

func list[T any](ctx context.Context, c *Client, operation durable.Operation, itemsOf func(*durable.Managed) []T) ([]T, error) {
	var items []T
	for after := ""; ; {
		answer, err := c.manage(ctx, durable.Manage{Operation: operation, Name: after})
		if err != nil {
			return nil, err
		}
		items = append(items, itemsOf(answer)...)
		if answer.Next <= after {
			return items, nil
		}
		after = answer.Next
	}
}
