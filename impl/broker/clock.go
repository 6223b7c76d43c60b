package broker

import (
	"time"

	"example.com/tandem/model/machine"
)

const (
	// clockCheckInterval is how long a step of the wall clock can go unnoticed.
	clockCheckInterval = 100 * time.Millisecond
	// smallestClockStep tells a step of the wall clock from the noise of reading it.
	smallestClockStep = 100 * time.Microsecond
)

// clocked gives a machine a Clock event first, and another after each step of
// the wall clock. It looks only when there is an input, so it costs an idle
// broker nothing.
type clocked struct {
	machine.Machine
	// started is when the machine's clock read zero, and wallAtZero is the Unix
	// time of that instant as the machine knows it.
	started    time.Time
	wallAtZero int64
	checkAt    machine.Time
}

// Handle implements machine.Machine.
func (c *clocked) Handle(now machine.Time, event machine.Event) {
	if now >= c.checkAt {
		c.checkAt = now.Add(clockCheckInterval)
		c.checkClock(now)
	}
	c.Machine.Handle(now, event)
}

func (c *clocked) checkClock(now machine.Time) {
	reading := time.Now()
	if c.started.IsZero() {
		c.started = reading.Add(-time.Duration(now))
	}
	wallAtZero := reading.UnixNano() - int64(reading.Sub(c.started))
	if time.Duration(wallAtZero-c.wallAtZero).Abs() >= smallestClockStep {
		c.wallAtZero = wallAtZero
		c.Machine.Handle(now, machine.Event{Kind: machine.Clock, Wall: wallAtZero + int64(now)})
	}
}
