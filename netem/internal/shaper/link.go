// Package shaper delays, paces and loses Ethernet frames in user space, for
// kernels that have no netem. It follows netem's arithmetic, so a scenario
// means the same on both. It is what the simulator gets judged against, and so
// shares no code with the simulator.
package shaper

import (
	"math/rand/v2"
	"time"
)

// Link describes the cable between a host and the switch. It applies to each
// direction separately.
type Link struct {
	Delay         time.Duration
	Jitter        time.Duration // uniform within plus or minus this
	Loss          float64       // the chance, from 0 to 1, that a frame is lost
	BitsPerSecond int64         // 0 for no limit
	Queue         int           // frames that it holds, waiting or in flight; it drops any more
}

// LeastDelay is the time before which no frame can have crossed the link.
func (l Link) LeastDelay() time.Duration {
	return max(0, l.Delay-l.Jitter)
}

// outcome is what a link does with a frame.
type outcome int

const (
	carried outcome = iota
	lost
	overflowed
)

// direction is one way of a link.
type direction struct {
	Link
	exits []time.Duration // when each frame in flight comes out, in order
}

// enter takes a frame at the time now, and says when it comes out.
func (l *direction) enter(now time.Duration, size int, random *rand.Rand) (time.Duration, outcome) {
	if l.Loss > 0 && random.Float64() < l.Loss {
		return 0, lost
	}
	for len(l.exits) > 0 && l.exits[0] <= now {
		l.exits = l.exits[1:]
	}
	if len(l.exits) >= l.Queue {
		return 0, overflowed
	}
	delay := l.Delay
	if l.Jitter > 0 {
		delay += time.Duration(random.Int64N(2*int64(l.Jitter)+1)) - l.Jitter
	}
	exit := now + max(0, delay)
	if len(l.exits) > 0 {
		exit = max(exit, l.exits[len(l.exits)-1])
	}
	if l.BitsPerSecond > 0 {
		exit += time.Duration(int64(size) * 8 * int64(time.Second) / l.BitsPerSecond)
	}
	l.exits = append(l.exits, exit)
	return exit, carried
}
