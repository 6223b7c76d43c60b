package world

import (
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/sim/internal/agenda"
)

const million = 1_000_000

// clock is a process's view of the time. It showed reading at the true time
// since, and has gained drift parts in a million from then on.
type clock struct {
	since   time.Duration
	reading machine.Time
	drift   int64
}

func (c *clock) read(now time.Duration) machine.Time {
	if c.drift == 0 {
		return c.reading.Add(now - c.since)
	}
	return c.reading.Add(scale(now-c.since, million+c.drift, million))
}

// when returns a true time at which the clock has just reached reading.
func (c *clock) when(reading machine.Time) time.Duration {
	const century = 100 * 365 * 24 * time.Hour
	switch {
	case reading <= c.reading:
		return c.since
	case reading > c.reading.Add(century):
		return agenda.Never
	case c.drift == 0:
		return c.since + reading.Sub(c.reading)
	}
	return c.since + scale(reading.Sub(c.reading), million, million+c.drift) + 1
}

// scale returns d * up / down, rounded down, without overflowing on the way.
func scale(d time.Duration, up, down int64) time.Duration {
	return time.Duration(int64(d)/down*up + int64(d)%down*up/down)
}
