// Package shaper delays, paces and loses Ethernet frames in user space, for
// kernels that have no netem. It follows netem's arithmetic, so a scenario
// means the same on both. It is what the simulator gets judged against, and so
// shares no code with the simulator.
package shaper

import (
	"math/rand/v2"
	"time"
)

// Link describes the cable from a host or a switch to the switch above it. It applies to each
// direction separately.
type Link struct {
	Delay         time.Duration
	Jitter        time.Duration // uniform within plus or minus this
	Loss          float64       // the chance, from 0 to 1, that a frame is lost
	LossBurst     int           // the mean number of frames lost in a row; below 2, losses are independent
	BitsPerSecond int64         // 0 for no limit
	Queue         int           // frames that it holds, waiting or in flight; it drops any more
}

// LeastDelay is the time before which no frame can have crossed the link.
func (l Link) LeastDelay() time.Duration {
	return max(0, l.Delay-l.Jitter)
}

// BurstChances returns the chances, at each frame, that a burst of loss begins
// and that it ends. Both are 0 if losses are independent.
func (l Link) BurstChances() (begin, end float64) {
	if l.Loss == 0 || l.LossBurst < 2 {
		return 0, 0
	}
	end = 1 / float64(l.LossBurst)
	return end * l.Loss / (1 - l.Loss), end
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
	exits   []time.Duration // when each frame in flight comes out, in order
	inBurst bool
}

// loses follows netem's Gilbert model, in which a frame meets the state that the frame before it left.
func (l *direction) loses(random *rand.Rand) bool {
	begin, end := l.BurstChances()
	switch {
	case end == 0:
		return l.Loss > 0 && random.Float64() < l.Loss
	case l.inBurst:
		l.inBurst = random.Float64() >= end
		return true
	default:
		l.inBurst = random.Float64() < begin
		return false
	}
}

// enter takes a frame at the time now, and says when it comes out.
func (l *direction) enter(now time.Duration, size int, random *rand.Rand) (time.Duration, outcome) {
	if l.loses(random) {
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
