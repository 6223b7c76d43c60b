package tcp

import (
	"sort"
	"time"
)

const (
	// A loss leaves cubicKeep 1024ths of the window, which is 70%.
	cubicKeep, cubicWhole = 717, 1024
	// millisecondsCubedPerPacket is the inverse of the curve's constant, 0.4 packets a second cubed.
	millisecondsCubedPerPacket = 2_500_000_000
	// longestCurve keeps the cube of a time within 64 bits.
	longestCurve = 1_000_000 // milliseconds
	// replanEvery is how long Linux goes on at one rate of growth while the window stands.
	replanEvery = time.Second / 32
	// Before any loss the window grows by at least one packet for this many acknowledged.
	slowestBeforeLoss = 20
)

// cubic grows the window along a cubic curve in time, which is flat at the size
// that the last loss came at (RFC 9438). It leaves slow start early, by HyStart.
type cubic struct {
	*socket
	cubicState
}

// cubicState is what a time-out erases.
type cubicState struct {
	lossSize int           // the window at the last loss, or 0
	leastRTT time.Duration // 0 until the first sample
	hystart  hystart

	// The curve begins with the first growth after a loss.
	onCurve   bool
	began     time.Duration
	plateau   int   // the window at which the curve is flat
	toPlateau int64 // milliseconds from began

	// renoSize is the window that Reno would have, and CUBIC is never slower than that.
	renoSize, renoCredit int

	step        int // the packets to be acknowledged for each that is added
	plannedAt   time.Duration
	plannedSize int
}

func (c *cubic) onAck(a *ack) {
	// Samples are ignored for a second after a recovery, which they may still show.
	if a.rtt > 0 && (!c.onCurve || c.clock.Now()-c.began >= time.Second) {
		if c.leastRTT == 0 || a.rtt < c.leastRTT {
			c.leastRTT = a.rtt
		}
		if w := &c.window; w.size < w.threshold && c.hystart.isFull(c.socket, a.rtt, c.leastRTT) {
			w.threshold = w.size
		}
	}
	if left := c.reduceOrSlowStart(a); left > 0 {
		c.renoCredit += left
		if c.window.size != c.plannedSize || c.clock.Now()-c.plannedAt > replanEvery {
			c.plan(left)
		}
		c.window.addOnePer(c.step, left)
	}
}

// plan sets the step that takes the window to where the curve is a round trip from now.
func (c *cubic) plan(delivered int) {
	now, size := c.clock.Now(), c.window.size
	c.plannedAt, c.plannedSize = now, size
	if !c.onCurve {
		c.onCurve, c.began, c.plateau = true, now, max(size, c.lossSize)
		c.renoSize, c.renoCredit = size, delivered
		c.toPlateau = int64(sort.Search(longestCurve, func(t int) bool {
			return cube(int64(t)) >= int64(c.plateau-size)*millisecondsCubedPerPacket
		}))
	}
	beyond := min((now+c.leastRTT-c.began).Milliseconds()-c.toPlateau, longestCurve)
	c.step = 100 * size // On the plateau the window all but stands.
	if target := int64(c.plateau) + cube(beyond)/millisecondsCubedPerPacket; target > int64(size) {
		c.step = int(int64(size) / (target - int64(size)))
	}
	if c.lossSize == 0 {
		c.step = min(c.step, slowestBeforeLoss)
	}
	// To match Reno while giving up less at a loss, it adds a packet every 15/8 round trips.
	for perPacket := size * 15 / 8; c.renoCredit > perPacket; c.renoCredit -= perPacket {
		c.renoSize++
	}
	if c.renoSize > size {
		c.step = min(c.step, size/(c.renoSize-size))
	}
	c.step = max(c.step, 2)
}

func cube(n int64) int64 { return n * n * n }

func (c *cubic) onLoss() {
	size := c.window.size
	c.window.threshold = max(size*cubicKeep/cubicWhole, leastThreshold)
	if size < c.lossSize {
		// Losses come sooner than before, so the flow aims lower to leave room for a new one.
		size = size * (cubicWhole + cubicKeep) / (2 * cubicWhole)
	}
	c.lossSize, c.onCurve, c.plannedSize = size, false, 0
}

func (c *cubic) onTimeout() { c.cubicState = cubicState{} }
func (c *cubic) onUndo()    { c.window.restore() }

// onResume stops the curve's clock for the time in which nothing was sent.
func (c *cubic) onResume() {
	now := c.clock.Now()
	c.began = min(c.began+now-c.lastSentAt, now)
}
