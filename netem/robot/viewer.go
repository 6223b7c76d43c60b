package robot

import (
	"context"
	"errors"
	"time"

	"example.com/tandem/impl/client"
)

// Viewer watches the robot, and can command it.
type Viewer struct {
	client *client.Client
	feed   *client.Subscription
	seen   Seen
}

// Seen is what a viewer has had.
type Seen struct {
	Config string
	// Frames and Poses count messages, and Lost counts gaps by topic.
	Frames, Poses int
	Lost          map[string]uint64
	// Passed counts the frames that came after a pose which was published later.
	Passed int
	// Delays is how long each pose took. It is right only if both ends share a clock.
	Delays []time.Duration

	newestPose uint64
}

// Watch returns a viewer whose subscription is in effect.
func Watch(ctx context.Context, broker string, options ...client.Option) (*Viewer, error) {
	c, err := client.Connect(ctx, broker, append(options, client.WithUrgency(2, Move))...)
	if err != nil {
		return nil, err
	}
	v := &Viewer{client: c}
	v.Reset()
	v.feed, err = c.Subscribe(ctx, Camera, client.WithFilters(client.Filter{Pattern: Pose}, client.Filter{Pattern: Config}),
		client.OnEvent(func(event client.Event) { v.seen.Lost[event.Topic] += event.Count }))
	if err != nil {
		return nil, errors.Join(err, c.Close(ctx))
	}
	return v, nil
}

// Reset forgets what the viewer has counted.
func (v *Viewer) Reset() { v.seen = Seen{Config: v.seen.Config, Lost: map[string]uint64{}} }

// View takes messages until it has seen enough, and spends perFrame on each frame.
func (v *Viewer) View(ctx context.Context, perFrame time.Duration, enough func(*Seen) bool) (Seen, error) {
	for seen := &v.seen; !enough(seen); {
		m, err := v.feed.Receive(ctx)
		if err != nil {
			return *seen, err
		}
		switch m.Topic {
		case Config:
			seen.Config = m.Text()
		case Pose:
			seen.Poses, seen.newestPose = seen.Poses+1, m.ID.Sequence
			seen.Delays = append(seen.Delays, time.Since(m.Time))
		case Camera:
			seen.Frames++
			if m.ID.Sequence < seen.newestPose {
				seen.Passed++
			}
			time.Sleep(perFrame)
		}
	}
	return v.seen, nil
}

// Command has the robot move, and returns its answer. The robot is not handed the command after ctx's deadline.
func (v *Viewer) Command(ctx context.Context, move string) (string, error) {
	reply, err := v.client.Request(ctx, Move, []byte(move))
	return reply.Text(), err
}

// Close disconnects.
func (v *Viewer) Close(ctx context.Context) error { return v.client.Close(ctx) }
