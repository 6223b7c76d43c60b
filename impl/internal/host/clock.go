package host

import (
	"time"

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
}

func newClock() clock {
	start := time.Now()
	return clock{start: start, wallAtStart: start.UnixNano()}
}

func (c *clock) read() machine.Time {
	c.now = machine.Time(time.Since(c.start))
	return c.now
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
