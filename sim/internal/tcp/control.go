package tcp

import "example.com/tandem/sim/scenario"

// control is a congestion control. It sets its socket's window, and may set a pace.
type control interface {
	// onAck is told of each acknowledgement, once recovery has acted on it.
	onAck(a *ack)
	// onLoss is told when a recovery begins, while the window is still whole.
	onLoss()
	// onTimeout is told of each time-out, after onLoss if that was the first.
	onTimeout()
	// onUndo is told that the last loss was none.
	onUndo()
	// onResume is told when a packet is about to leave with no other in flight.
	onResume()
}

func newControl(c *socket) control {
	switch c.Congestion {
	case scenario.BBR:
		return &bbr{socket: c}
	case scenario.Reno:
		return reno{c}
	default:
		return &cubic{socket: c}
	}
}

// followsLosses reports whether the window is of the classic kind, which is cut by
// each loss and decays when it is not used. BBR's follows its model of the path.
func (c *socket) followsLosses() bool { return c.Congestion != scenario.BBR }

// reno adds a packet to the window in each round trip, and halves it at a loss (RFC 5681).
type reno struct{ *socket }

func (r reno) onAck(a *ack) {
	if left := r.reduceOrSlowStart(a); left > 0 {
		r.window.addOnePer(r.window.size, left)
	}
}

func (r reno) onLoss()  { r.window.threshold = max(r.window.size/2, leastThreshold) }
func (r reno) onUndo()  { r.window.restore() }
func (reno) onTimeout() {}
func (reno) onResume()  {}

// reduceOrSlowStart is the part of an acknowledgement that Reno and CUBIC treat
// alike. It returns how many packets are left to count for congestion avoidance.
func (c *socket) reduceOrSlowStart(a *ack) int {
	w := &c.window
	switch {
	case c.loss.phase == fastRecovery:
		w.reduce(c.counts[outstanding], a.delivered, a.advanced && a.lost == 0)
		return 0
	case !a.advanced || !w.inUse():
		return 0
	default:
		step := min(a.delivered, max(0, w.threshold-w.size))
		w.size += step
		return a.delivered - step
	}
}
