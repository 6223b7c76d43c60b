package client

import (
	"context"
	"fmt"
	"iter"
	"time"

	"example.com/tandem/model/durable"
)

// Position is a place in a queue, for SeekQueue. The zero value is not a position.
type Position struct {
	target durable.Target
	err    error
}

// AtStart is the oldest message that the queue still has.
func AtStart() Position { return Position{target: durable.Target{Kind: durable.Start}} }

// AtEnd follows the newest message.
func AtEnd() Position { return Position{target: durable.Target{Kind: durable.End}} }

// AtTime is the first message that the broker queued at or after t, by the broker's clock.
func AtTime(t time.Time) Position {
	// Sub saturates, where UnixNano is undefined for a time that is centuries away.
	nanos := max(t.Sub(time.Unix(0, 0)), 0)
	return Position{target: durable.Target{Kind: durable.AtTime, UnixNanos: int64(nanos)}}
}

// AtID is the first message with that ID or a later one. The ID must be the broker's,
// as from PublishConfirmed, a Delivery or PeekQueue.
func AtID(id MessageID) Position {
	if id.Publisher != 0 {
		return Position{err: fmt.Errorf("%w: %s is a publisher's ID for a message, and a queue knows only the broker's", ErrInvalid, id)}
	}
	return Position{target: durable.Target{Kind: durable.AtID, ID: id.Sequence}}
}

// AtSnapshot is the position that CreateSnapshot gave that name.
func AtSnapshot(name string) Position {
	return Position{target: durable.Target{Kind: durable.AtSnapshot, Snapshot: name}}
}

// SeekQueue makes the messages before a position acknowledged and those from there on
// unacknowledged, and returns the new backlog. Only a queue with KeepAcked can go back.
// Consumers carry on from the position, and the deliveries that they hold become stale.
func (c *Client) SeekQueue(ctx context.Context, queue string, to Position) (int64, error) {
	if to.err != nil {
		return 0, to.err
	}
	answer, err := c.manage(ctx, durable.Manage{Operation: durable.SeekQueue, Name: queue, Target: to.target})
	return answer.Count, err
}

// Snapshot is a named position in a queue.
type Snapshot struct {
	Name string
	// Created is by the broker's clock.
	Created time.Time
}

// CreateSnapshot names the position of the oldest unacknowledged message of a queue that
// has KeepAcked. A name that is taken is ErrExists. A name that the command line would
// read as another kind of position, such as "end" or "10m", is ErrInvalid.
func (c *Client) CreateSnapshot(ctx context.Context, queue, name string) error {
	_, err := c.manage(ctx, durable.Manage{Operation: durable.CreateSnapshot, Name: queue, Target: durable.Target{Snapshot: name}})
	return err
}

// Snapshots lists a queue's snapshots in order of name.
func (c *Client) Snapshots(ctx context.Context, queue string) ([]Snapshot, error) {
	answer, err := c.manage(ctx, durable.Manage{Operation: durable.ListSnapshots, Name: queue})
	var snapshots []Snapshot
	for _, s := range answer.Snapshots {
		snapshots = append(snapshots, Snapshot{Name: s.Name, Created: time.Unix(0, s.CreatedUnixNanos)})
	}
	return snapshots, err
}

// DeleteSnapshot deletes a snapshot, and no message.
func (c *Client) DeleteSnapshot(ctx context.Context, queue, name string) error {
	_, err := c.manage(ctx, durable.Manage{Operation: durable.DeleteSnapshot, Name: queue, Target: durable.Target{Snapshot: name}})
	return err
}

// PeekedMessage is a message that is still in its queue.
type PeekedMessage struct {
	// Message has at most the first 256 KiB of the payload, whose whole length is PayloadBytes.
	Message
	PayloadBytes int
	// Queued is when the message entered the queue, by the broker's clock.
	Queued time.Time
	// Attempt is 1, plus the deliveries that have failed.
	Attempt int
	// DeadLetter is set on a message that was dead-lettered.
	DeadLetter *DeadLetter
}

// PeekQueue yields a queue's unacknowledged messages in order of arrival, and takes none.
// It includes those that consumers hold, but not those that wait for their delay. Each
// step asks the broker for one message. An error is the last thing that it yields.
func (c *Client) PeekQueue(ctx context.Context, queue string) iter.Seq2[PeekedMessage, error] {
	return func(yield func(PeekedMessage, error) bool) {
		for from := uint64(0); ; {
			answer, err := c.manage(ctx, durable.Manage{Operation: durable.PeekQueue, Name: queue, From: from})
			if err != nil {
				yield(PeekedMessage{}, err)
				return
			}
			if len(answer.Peeked) == 0 || !yield(newPeekedMessage(&answer.Peeked[0]), nil) {
				return
			}
			from = answer.Peeked[0].Next
		}
	}
}

func newPeekedMessage(p *durable.Peeked) PeekedMessage {
	m := PeekedMessage{
		Message:      Message{Topic: p.Topic, Sender: p.Sender, ID: MessageID{Sequence: p.ID}},
		PayloadBytes: p.PayloadBytes, Queued: time.Unix(0, p.QueuedUnixNanos), Attempt: p.Attempts + 1, DeadLetter: deadLetterOf(p.Dead),
	}
	p.Record.Fill(&m.Message)
	return m
}
