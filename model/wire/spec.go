package wire

import (
	"fmt"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// Spec is everything that a source must know to serve a subscription.
type Spec struct {
	// Subscription is the subscriber's number for the subscription, never reused.
	Subscription uint64
	// Version rises with every change to Filters.
	Version    uint64
	Filters    []topic.Filter
	Overflow   message.Overflow
	QueueBytes int
	// Stall is how long a Block subscriber may consume nothing and still hold
	// publishers back.
	Stall time.Duration
	// Rejoin says that the subscription was served on an earlier connection,
	// so a source that does not remember it should say where its streams stand.
	Rejoin bool
	// Group, unless it is empty, names the subscriptions that share their messages.
	Group string
	// NoRetained declines the retained values. It concerns only the broker.
	NoRetained bool
	// Features is what the subscriber knows. The broker sets it, from Hello.
	Features Features
	// Within is the topics that the subscriber may read. Only the broker sets
	// it, so it is a field of Expect and not of Subscribe.
	Within access.Bounds
}

// maxFilterBytes bounds one subscription's filters, so that they fit a frame.
const maxFilterBytes = controlFrameBytes / 2

// maxGroupBytes bounds the name of a group.
const maxGroupBytes = 255

// Check returns an error that names what is wrong with s under terms.
func (s *Spec) Check(terms Terms) error {
	switch {
	case len(s.Filters) == 0:
		return fmt.Errorf("%w: a subscription needs at least one filter", message.ErrInvalid)
	case !s.Overflow.Valid():
		return fmt.Errorf("%w: overflow policy %v", message.ErrInvalid, s.Overflow)
	case s.QueueBytes < 1:
		return fmt.Errorf("%w: the queue size must be positive", message.ErrInvalid)
	case s.QueueBytes > terms.QueueBytes:
		return fmt.Errorf("%w: a queue of %d bytes is over the limit of %d", message.ErrLimit, s.QueueBytes, terms.QueueBytes)
	case s.Stall < time.Millisecond || s.Stall > maxDuration:
		return fmt.Errorf("%w: the stall time is %v; it must be from 1ms to %v", message.ErrInvalid, s.Stall, maxDuration)
	case len(s.Group) > maxGroupBytes:
		return fmt.Errorf("%w: a group's name may have %d bytes", message.ErrLimit, maxGroupBytes)
	case s.Group != "" && s.Overflow == message.Latest:
		return fmt.Errorf("%w: a member of a group cannot keep only the latest messages", message.ErrInvalid)
	}
	const filterOverheadBytes = 8
	total := 0
	for _, filter := range s.Filters {
		if err := terms.Names().CheckFilter(filter); err != nil {
			return err
		}
		total += len(filter.Pattern) + filterOverheadBytes
	}
	if total > maxFilterBytes {
		return fmt.Errorf("%w: a subscription's filters take %d bytes; the limit is %d", message.ErrLimit, total, maxFilterBytes)
	}
	return nil
}

// Matches reports whether any of the filters matches name, and the subscriber
// may read it.
func (s *Spec) Matches(name string) bool {
	return topic.AnyMatches(s.Filters, name) && s.Within.Permits(name)
}

func (s *Spec) fields(c *Codec) {
	Uint(c, &s.Subscription)
	Uint(c, &s.Version)
	List(c, &s.Filters, (*Codec).Filter)
	Uint(c, &s.Overflow)
	Uint(c, &s.QueueBytes)
	Uint(c, &s.Stall)
	c.Bool(&s.Rejoin)
}
