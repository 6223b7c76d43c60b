package client

import (
	"context"
	"errors"
	"fmt"

	"example.com/tandem/model/durable"
)

// QueueChange is the difference between a declared queue and the broker's.
type QueueChange struct {
	// Old is nil if the queue does not exist. Both have their defaults filled in.
	Old *QueueConfig
	New QueueConfig
}

// DiffQueues returns what ApplyQueues would change, and changes nothing.
func (c *Client) DiffQueues(ctx context.Context, declared []QueueConfig) ([]QueueChange, error) {
	c.host.LockStale()
	names := c.machine.Terms().Names()
	c.host.Unlock()
	var changes []QueueChange
	seen := map[string]bool{}
	for _, config := range declared {
		config = durable.WithDefaults(config)
		if err := durable.CheckQueue(&config, names); err != nil {
			return nil, fmt.Errorf("queue %.80q: %w", config.Name, err)
		}
		if seen[config.Name] || config.Exclusive {
			return nil, fmt.Errorf("%w: queue %q is exclusive, or is declared twice", ErrInvalid, config.Name)
		}
		seen[config.Name] = true
		switch info, err := c.Queue(ctx, config.Name); {
		case errors.Is(err, ErrNotFound):
			changes = append(changes, QueueChange{New: config})
		case err != nil:
			return nil, err
		case !durable.SameQueue(&info.Config, &config):
			changes = append(changes, QueueChange{Old: &info.Config, New: config})
		}
	}
	return changes, nil
}

// ApplyQueues creates the declared queues that are missing and updates those
// that differ. It deletes none, and checks all before it changes any. It returns
// the changes that it made, even with an error.
func (c *Client) ApplyQueues(ctx context.Context, declared []QueueConfig) ([]QueueChange, error) {
	changes, err := c.DiffQueues(ctx, declared)
	for i, change := range changes {
		if change.Old == nil {
			_, err = c.CreateQueue(ctx, change.New)
		} else {
			err = c.UpdateQueue(ctx, change.New)
		}
		if err != nil {
			return changes[:i], err
		}
	}
	return changes, err
}
