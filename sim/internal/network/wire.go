package network

import (
	"math/rand/v2"
	"time"

	"example.com/tandem/sim/internal/fifo"
	"example.com/tandem/sim/scenario"
)

// WireID names one direction of the link from a host or a switch to the switch above it.
type WireID struct {
	Name   string // of the host or the switch
	Switch bool
	Up     bool // towards the root
}

// WireLoad is what a wire has done so far.
type WireLoad struct {
	WireID
	Busy             time.Duration // spent on serialization
	Bytes, Packets   int64         // carried
	Lost, Overflowed int64         // packets dropped by chance, and at a full queue
	LongestWait      time.Duration // of a packet behind others
}

// Crossing is the time that a frame takes over a wire.
type Crossing struct {
	Propagation, Wait, Serialization time.Duration
}

// Total returns the whole time.
func (c Crossing) Total() time.Duration { return c.Propagation + c.Wait + c.Serialization }

// Wire is one direction of a link, shared by every stream that crosses it.
type Wire struct {
	WireLoad

	link        *scenario.Link
	inBurst     bool          // the next frame is lost
	lastArrival time.Duration // when the last frame had served its delay
	lastExit    time.Duration
	exits       fifo.Queue[time.Duration] // of the frames that it holds
}

// Carry takes a frame that enters at now, and returns how long it takes to come
// out, unless it is lost.
func (w *Wire) Carry(now time.Duration, bytes int, random *rand.Rand) (crossing Crossing, carried bool) {
	for w.exits.Len() > 0 && w.exits.Items()[0] <= now {
		w.exits.Drop(1)
	}
	if w.loses(random) {
		w.Lost++
		return crossing, false
	}
	if w.link.Queue > 0 && w.exits.Len() >= w.link.Queue {
		w.Overflowed++
		return crossing, false
	}
	crossing.Propagation, crossing.Serialization = w.delay(random), w.serialization(bytes)
	// A frame waits for the one before it, so jitter never reorders. The part of
	// the wait that is due to that frame's jitter is no sign of a queue.
	crossing.Propagation = max(crossing.Propagation, w.lastArrival-now)
	w.lastArrival = now + crossing.Propagation
	crossing.Wait = max(0, w.lastExit-w.lastArrival)
	w.lastExit = now + crossing.Total()
	w.exits.Push(w.lastExit)
	w.Busy += crossing.Serialization
	w.Bytes += int64(bytes)
	w.Packets++
	w.LongestWait = max(w.LongestWait, crossing.Wait)
	return crossing, true
}

// loses decides a frame's fate. Bursts follow Gilbert's model, which has one
// state that loses every frame and one that loses none.
func (w *Wire) loses(random *rand.Rand) bool {
	loss, burst := w.link.Loss, float64(w.link.LossBurst)
	if loss == 0 || burst < 2 {
		return loss > 0 && random.Float64() < loss
	}
	lost := w.inBurst
	if lost {
		w.inBurst = random.Float64() >= 1/burst
	} else {
		w.inBurst = random.Float64() < loss/(1-loss)/burst
	}
	return lost
}

func (w *Wire) delay(random *rand.Rand) time.Duration {
	if w.link.Jitter == 0 {
		return w.link.Delay
	}
	return max(0, w.link.Delay-w.link.Jitter+time.Duration(random.Int64N(int64(2*w.link.Jitter)+1)))
}

func (w *Wire) serialization(bytes int) time.Duration {
	if w.link.BitsPerSecond == 0 {
		return 0
	}
	return time.Duration(int64(bytes) * 8 * int64(time.Second) / w.link.BitsPerSecond)
}
