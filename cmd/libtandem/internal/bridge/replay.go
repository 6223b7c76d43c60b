package bridge

import (
	"context"
	"fmt"
	"time"

	"example.com/tandem/impl/client"
)

// maxPeeked bounds one peek, whose messages are all in memory at once.
const maxPeeked = 1000

type peekArguments struct {
	queueArguments
	Limit int `json:"limit"`
}

// peekQueue gives the messages, and as its value what else is known of each.
func (c *connection) peekQueue(ctx context.Context, a peekArguments) (Result, error) {
	if a.Limit < 1 || a.Limit > maxPeeked {
		return Result{}, fmt.Errorf("%w: the limit of a peek is from 1 to %d, not %d", client.ErrInvalid, maxPeeked, a.Limit)
	}
	var messages []client.Message
	var queued []Queued
	details := []map[string]int64{}
	for m, err := range c.client.PeekQueue(ctx, a.Queue) {
		if err != nil {
			return Result{}, err
		}
		messages, queued = append(messages, m.Message), append(queued, queuedOf(m.Attempt, m.DeadLetter))
		details = append(details, map[string]int64{"payload_bytes": int64(m.PayloadBytes), "queued_ns": m.Queued.UnixNano()})
		if len(messages) == a.Limit {
			break
		}
	}
	result, err := valued(details, nil)
	result.Messages, result.Queued = messages, queued
	return result, err
}

type seekArguments struct {
	queueArguments
	Start    bool       `json:"start"`
	End      bool       `json:"end"`
	TimeNS   *int64     `json:"time_ns"`
	ID       *messageID `json:"id"`
	Snapshot string     `json:"snapshot"`
}

func (c *connection) seekQueue(ctx context.Context, a seekArguments) (Result, error) {
	var positions []client.Position
	if a.Start {
		positions = append(positions, client.AtStart())
	}
	if a.End {
		positions = append(positions, client.AtEnd())
	}
	if a.TimeNS != nil {
		positions = append(positions, client.AtTime(time.Unix(0, *a.TimeNS)))
	}
	if a.ID != nil {
		positions = append(positions, client.AtID(client.MessageID{Publisher: client.PeerID(a.ID.Publisher), Sequence: a.ID.Sequence}))
	}
	if a.Snapshot != "" {
		positions = append(positions, client.AtSnapshot(a.Snapshot))
	}
	if len(positions) != 1 {
		return Result{}, fmt.Errorf("%w: a seek takes one position, and was given %d", client.ErrInvalid, len(positions))
	}
	return valued(c.client.SeekQueue(ctx, a.Queue, positions[0]))
}

type snapshotArguments struct {
	queueArguments
	Name string `json:"name"`
}

func (c *connection) createSnapshot(ctx context.Context, a snapshotArguments) (Result, error) {
	return Result{}, c.client.CreateSnapshot(ctx, a.Queue, a.Name)
}

func (c *connection) deleteSnapshot(ctx context.Context, a snapshotArguments) (Result, error) {
	return Result{}, c.client.DeleteSnapshot(ctx, a.Queue, a.Name)
}

func (c *connection) snapshots(ctx context.Context, a queueArguments) (Result, error) {
	found, err := c.client.Snapshots(ctx, a.Queue)
	snapshots := make([]map[string]any, len(found))
	for i, snapshot := range found {
		snapshots[i] = map[string]any{"name": snapshot.Name, "created_ns": snapshot.Created.UnixNano()}
	}
	return valued(snapshots, err)
}
