package rabbit

import (
	"errors"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
)

// blockedPoll is how often a blocked publisher looks at the disk again.
const blockedPoll = 250 * time.Millisecond

// deferral is the publishes that were in flight when the disk filled. RabbitMQ refuses none for
// that, so they are sent again once there is room. The connection is blocked meanwhile, which bounds them.
type deferral struct {
	deferred []sentPart
	refusal  error
	resendAt machine.Time
	// resent counts those that have been sent again and have no result yet.
	resent int
	// resendings counts the times that this has been done.
	resendings uint64
}

// Blocked reports whether the disk is full, so that the protocol must not publish until a Wake.
func (c *Connection) Blocked() bool {
	blocked := c.Deferring() || c.broker.host.Catalog.DiskLow()
	if blocked {
		c.env.WakeAt(c.env.Now.Add(blockedPoll))
	}
	return blocked
}

// Deferring reports whether messages that have been published wait for room on the disk. A Wake
// marks each change.
func (c *Connection) Deferring() bool { return len(c.deferred)+c.resent > 0 }

// deferIfDiskFull takes each result of a publish, and reports whether the publish will be sent again.
func (c *Connection) deferIfDiskFull(sent sentPart, err error) bool {
	wasDeferring, full := c.Deferring(), err != nil && errors.Is(err, durable.ErrDiskFull) && !c.closed
	c.resent = max(0, c.resent-1)
	if full {
		c.env.Cover("rabbit.deferred")
		c.deferred, c.refusal, c.resendAt = append(c.deferred, sent), err, c.env.Now.Add(blockedPoll)
		c.env.WakeAt(c.resendAt)
	}
	if wasDeferring != c.Deferring() {
		c.broker.host.Later(c.wake)
	}
	return full
}

func (c *Connection) giveUpDeferred() {
	deferred := c.deferred
	c.deferred = nil
	for _, sent := range deferred {
		c.finishPart(sent.outcome, c.refusal)
	}
}

func (c *Connection) resend() {
	switch deferred := c.deferred; {
	case len(deferred) == 0 || !c.env.Due(c.resendAt):
	case c.sent.Len() > 0 || c.broker.host.Catalog.DiskLow():
		c.env.WakeAt(c.env.Now.Add(blockedPoll))
	default:
		c.deferred, c.resent, c.resendings = nil, len(deferred), c.resendings+1
		for _, sent := range deferred {
			c.send(sent)
		}
	}
}
