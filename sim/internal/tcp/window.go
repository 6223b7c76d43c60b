package tcp

import (
	"math"
	"time"
)

const (
	initialWindow  = 10
	leastThreshold = 2
	noThreshold    = math.MaxInt32
)

// window is the congestion window. It counts packets, however small, which
// is why one loss can hold back a thin stream of small messages.
type window struct {
	size      int
	threshold int // below it, slow start
	credit    int // acknowledgements towards the next increase

	// The window may grow only while it is being used (RFC 2861).
	wasFull   bool
	peak      int   // packets in flight, in the last round trip
	roundEnd  int64 // of that round trip
	idlePeak  int   // packets in flight, since checkedAt
	checkedAt time.Duration

	// Proportional rate reduction (RFC 6937).
	priorSize, priorThreshold         int
	reductionDelivered, reductionSent int
}

func (w *window) inUse() bool {
	return w.wasFull || (w.size < w.threshold && w.size < 2*w.peak)
}

// addOnePer grows the window by a packet for each step of those delivered.
func (w *window) addOnePer(step, delivered int) {
	if w.credit >= step { // The step has shrunk, and the credit is worth only one packet.
		w.size, w.credit = w.size+1, 0
	}
	w.credit += delivered
	w.size, w.credit = w.size+w.credit/step, w.credit%step
}

// restartAfter halves the window for each time-out that a silence has lasted.
func (w *window) restartAfter(idle, timeout time.Duration) {
	if idle <= timeout {
		return
	}
	w.threshold = max(w.threshold, w.size*3/4)
	for ; idle > timeout && w.size > initialWindow; idle -= timeout {
		w.size = max(w.size/2, initialWindow)
	}
}

// noteWindowUse shrinks a window that the writer has not been filling.
func (c *socket) noteWindowUse(full bool) {
	w, out, now := &c.window, len(c.segments), c.clock.Now()
	if full || c.confirmed >= w.roundEnd || (!w.wasFull && out > w.peak) {
		w.wasFull, w.peak, w.roundEnd = full, out, c.sent
	}
	w.idlePeak = max(w.idlePeak, out)
	if !w.inUse() {
		if now-w.checkedAt < c.rtt.timeout() {
			return
		}
		if used := max(w.idlePeak, initialWindow); used < w.size && c.loss.phase == steady && c.hasRoom() {
			w.threshold, w.size = max(w.threshold, w.size*3/4), (w.size+used)/2
		}
	}
	w.idlePeak, w.checkedAt = 0, now
}

// beginReduction has the congestion control answer a loss.
func (c *socket) beginReduction() {
	w := &c.window
	w.priorSize, w.priorThreshold = w.size, max(w.threshold, w.size*3/4)
	w.credit, w.reductionDelivered, w.reductionSent = 0, 0, 0
	c.control.onLoss()
}

func (c *socket) endReduction() {
	if c.followsLosses() {
		c.window.size = c.window.threshold
	}
}

// reduce sets the window during recovery, so that it ends at the threshold.
func (w *window) reduce(inFlight, delivered int, progress bool) {
	if delivered == 0 {
		return
	}
	w.reductionDelivered += delivered
	var allowed int
	if inFlight > w.threshold {
		allowed = (w.threshold*w.reductionDelivered+w.priorSize-1)/w.priorSize - w.reductionSent
	} else {
		allowed = max(w.reductionDelivered-w.reductionSent, delivered)
		if progress {
			allowed++
		}
		allowed = min(allowed, w.threshold-inFlight)
	}
	if w.reductionSent == 0 {
		allowed = max(allowed, 1) // The first loss is always resent at once.
	}
	w.size = inFlight + max(allowed, 0)
}

func (w *window) restore() {
	w.size, w.threshold = max(w.size, w.priorSize), max(w.threshold, w.priorThreshold)
}
