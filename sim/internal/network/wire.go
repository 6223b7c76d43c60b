package network

import (
	"math/rand/v2"
	"time"

	"example.com/tandem/sim/internal/fifo"
	"example.com/tandem/sim/scenario"
)

// Wire is one direction of a link, shared by every stream that crosses it.
type Wire struct {
	link     *scenario.Link
	inBurst  bool // the next frame is lost
	lastExit time.Duration
	exits    fifo.Queue[time.Duration] // of the frames that it holds
}

// Carry takes a frame that enters at now, and returns when it comes out,
// unless it is lost.
func (w *Wire) Carry(now time.Duration, bytes int, random *rand.Rand) (exit time.Duration, carried bool) {
	for w.exits.Len() > 0 && w.exits.Items()[0] <= now {
		w.exits.Drop(1)
	}
	if w.loses(random) || (w.link.Queue > 0 && w.exits.Len() >= w.link.Queue) {
		return 0, false
	}
	// A frame waits for the one before it, so jitter never reorders.
	w.lastExit = max(now+w.delay(random), w.lastExit) + w.serialization(bytes)
	w.exits.Push(w.lastExit)
	return w.lastExit, true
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
