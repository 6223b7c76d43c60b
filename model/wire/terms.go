package wire

import (
	"fmt"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// Terms are the timings and limits that the broker sets for all its clients,
// so that no two peers disagree about when the other is dead.
type Terms struct {
	// Heartbeat is the longest that a live peer stays quiet on a link.
	Heartbeat time.Duration
	// Lease is the silence after which a link, and a registration, is dead.
	Lease time.Duration
	// Reach is how long a call waits for a peer to connect. After that the call
	// reports the peer as interrupted, and succeeds without it.
	Reach time.Duration
	// Resume is how long messages are kept for a subscriber that has expired.
	Resume time.Duration

	PayloadBytes int // in one message
	TopicBytes   int // in a topic or a filter
	Levels       int // in a topic or a filter
	// Topics, Subscriptions and Filters are counted for each client.
	Topics        int
	Subscriptions int
	Filters       int
	// QueueBytes is the most that a subscription may ask a source to queue.
	QueueBytes int

	// Secured says that clients prove their IDs, and that links between them
	// are encrypted.
	Secured bool
}

// DefaultTerms returns the terms of a broker with no settings.
func DefaultTerms() Terms {
	names := topic.DefaultLimits()
	return Terms{
		Heartbeat: time.Second, Lease: 5 * time.Second, Reach: 2 * time.Second, Resume: time.Minute,
		PayloadBytes: 16 << 20, TopicBytes: names.TopicBytes, Levels: names.Levels,
		Topics: 1 << 16, Subscriptions: 1 << 14, Filters: 1 << 16, QueueBytes: 256 << 20,
	}
}

// The bounds on Terms themselves, which keep arithmetic on them from overflowing.
const (
	maxDuration   = 24 * time.Hour
	maxSize       = 1 << 30
	maxTopicBytes = 1<<16 - 1
)

// Check returns an error that names the first unusable term.
func (t Terms) Check() error {
	for _, d := range []struct {
		name         string
		value, least time.Duration
	}{
		{"heartbeat", t.Heartbeat, time.Millisecond},
		{"lease", t.Lease, 2 * t.Heartbeat},
		{"reach time", t.Reach, time.Millisecond},
		{"resume time", t.Resume, time.Millisecond},
	} {
		if d.value < d.least || d.value > maxDuration {
			return fmt.Errorf("%w: the %s is %v; it must be from %v to %v", message.ErrInvalid, d.name, d.value, d.least, maxDuration)
		}
	}
	for _, n := range []struct {
		name        string
		value, most int
	}{
		{"payload bytes", t.PayloadBytes, maxSize},
		{"topic bytes", t.TopicBytes, maxTopicBytes},
		{"topic levels", t.Levels, maxTopicBytes},
		{"topics per client", t.Topics, maxSize},
		{"subscriptions per client", t.Subscriptions, maxSize},
		{"filters per client", t.Filters, maxSize},
		{"queue bytes", t.QueueBytes, maxSize},
	} {
		if n.value < 1 || n.value > n.most {
			return fmt.Errorf("%w: the limit on %s is %d; it must be from 1 to %d", message.ErrInvalid, n.name, n.value, n.most)
		}
	}
	return nil
}

// Names returns the limits on the size of topics and filters. It sets none on
// the subscriptions that share a filter.
func (t Terms) Names() topic.Limits {
	return topic.Limits{TopicBytes: t.TopicBytes, Levels: t.Levels, MembersPerFilter: maxSize}
}

// controlFrameBytes is room for the largest frame that holds no payload, and
// for everything but the payload in any other frame.
const controlFrameBytes = 1 << 20

// FrameBytes returns the size of the largest frame that a peer may send.
func (t Terms) FrameBytes() int { return t.PayloadBytes + controlFrameBytes }

// Trust returns how long a direct link may go on while a secured broker does not vouch for
// it. That is at least a lease, since a peer can need as long to find a new broker.
func (t Terms) Trust() time.Duration { return max(t.Resume, t.Lease) }

// Resolution returns how coarse timers may be. Retries, delays and deadlines use them too, so a
// long heartbeat makes them no coarser than the default one does.
func (t Terms) Resolution() time.Duration { return min(t.Heartbeat, time.Second) / 50 }

func (t *Terms) fields(c *Codec) {
	for _, d := range []*time.Duration{&t.Heartbeat, &t.Lease, &t.Reach, &t.Resume} {
		Uint(c, d)
	}
	for _, n := range []*int{&t.PayloadBytes, &t.TopicBytes, &t.Levels, &t.Topics, &t.Subscriptions, &t.Filters, &t.QueueBytes} {
		Uint(c, n)
	}
	c.Bool(&t.Secured)
}
