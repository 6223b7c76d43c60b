package host

import (
	"time"

	"example.com/tandem/impl/driver"
	"example.com/tandem/model/machine"
)

const (
	// wallCheckInterval is how long a step of the wall clock can go unnoticed.
	wallCheckInterval = 100 * time.Millisecond
	// smallestWallStep tells a step from the noise of reading two clocks.
	smallestWallStep = 100 * time.Microsecond
)

// clock reads only the monotonic clock, at half the cost of time.Now, and
// derives wall time from it.
type clock struct {
	start         time.Time
	now           machine.Time
	wallAtStart   int64
	nextWallCheck machine.Time
	drift         driver.Drift
}

func newClock(drift driver.Drift) clock {
	start := time.Now()
	return clock{start: start, wallAtStart: start.UnixNano(), drift: drift}
}

func (c *clock) read() machine.Time {
	now := machine.Time(time.Since(c.start))
	if c.drift != nil {
		now = max(now.Add(c.drift()), c.now)
	}
	c.now = now
	return now
}

// until returns how long a timer may sleep without missing a deadline.
func (c *clock) until(deadline machine.Time) time.Duration {
	left := deadline.Sub(c.read())
	if c.drift != nil {
		return left / 2 // A timer that ends early is set again.
	}
	return left
}

func (c *clock) wall(t machine.Time) int64 {
	if c.now >= c.nextWallCheck {
		c.nextWallCheck = c.now.Add(wallCheckInterval)
		both := time.Now()
		wallAtStart := both.UnixNano() - int64(both.Sub(c.start))
		if time.Duration(wallAtStart-c.wallAtStart).Abs() >= smallestWallStep {
			c.wallAtStart = wallAtStart
		}
	}
	return c.wallAtStart + int64(t)
}
