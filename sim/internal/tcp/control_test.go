package tcp

import (
	"testing"
	"time"

	"example.com/tandem/sim/scenario"
)

const endless = 1 << 40

// watch runs the clock, and calls see after every event.
func (h *host) watch(d time.Duration, see func(*socket)) {
	for end := h.clock.Now() + d; h.clock.Step(end); {
		see(h.socket.(*socket))
	}
}

func TestALossLeavesHalfOfRenosWindowAndMoreOfCUBICs(t *testing.T) {
	for congestion, want := range map[scenario.Congestion]int{scenario.Reno: 5, scenario.Cubic: 7, scenario.BBR: 10} {
		from, to := connectWith(congestion, 1, scenario.Link{})
		to.dropTo = 1
		from.write(5 * SegmentBytes)
		from.run(time.Second)
		// BBR's window may have grown, and must not have shrunk.
		if got := from.socket.(*socket).window.size; got != want && (congestion != scenario.BBR || got < want) {
			t.Errorf("%v: the window is %d, want %d", congestion, got, want)
		}
	}
}

func TestCUBICLevelsOffAtTheWindowOfItsLastLoss(t *testing.T) {
	from, to := connectWith(scenario.Cubic, 1, scenario.Link{})
	to.socket.(*socket).buffer.capacity, to.socket.(*socket).buffer.ceiling = maxReceiveBytes, maxReceiveBytes
	c := from.socket.(*socket)
	c.Route.From.Link.Delay = 45 * ms // On a shorter path, it would grow as Reno does.
	c.window.size, c.window.checkedAt, c.lastSentAt = 400, from.clock.Now(), from.clock.Now()
	c.beginReduction()
	c.endReduction()
	from.write(endless)
	// The curve takes the cube root of 120 ÷ 0.4, which is 6.7 seconds, to win 120 packets back.
	for _, step := range []struct {
		after       time.Duration
		least, most int
	}{{3350 * ms, 370, 390}, {3350 * ms, 395, 402}, {4000 * ms, 412, 430}} {
		from.run(step.after)
		if size := c.window.size; size < step.least || size > step.most {
			t.Errorf("at %v the window is %d, want %d to %d", from.clock.Now(), size, step.least, step.most)
		}
	}
}

func TestOnlyRenosSlowStartOverrunsADeepQueue(t *testing.T) {
	for congestion, overruns := range map[scenario.Congestion]bool{scenario.Reno: true, scenario.Cubic: false, scenario.BBR: false} {
		from, to := connectWith(congestion, 1, scenario.Link{BitsPerSecond: 20e6, Queue: 200})
		to.socket.(*socket).buffer.capacity = maxReceiveBytes
		from.write(1 << 20)
		from.run(time.Minute)
		if dropped := from.socket.(*socket).Route.Wires[0].Overflowed; (dropped > 0) != overruns || to.got != 1<<20+1 {
			t.Errorf("%v: %d packets were dropped, and %d bytes arrived", congestion, dropped, to.got)
		}
	}
}

func TestBBRFillsALinkAndKeepsItsQueueShort(t *testing.T) {
	from, to := connectWith(scenario.BBR, 1, scenario.Link{BitsPerSecond: 20e6})
	from.write(endless)
	from.run(time.Second)
	before, longest := to.got, time.Duration(0)
	from.watch(5*time.Second, func(c *socket) { longest = max(longest, c.rtt.smoothed) })
	const most = 5 * 20e6 / 8 * SegmentBytes / (SegmentBytes + HeaderBytes)
	if share := float64(to.got-before) / most; share < 0.97 || longest > 40*ms {
		t.Errorf("it used %.2f of the link, with round trips of up to %v", share, longest)
	}
}

func TestBBRAllButStopsForAMomentEveryTenSeconds(t *testing.T) {
	from, _ := connectWith(scenario.BBR, 1, scenario.Link{BitsPerSecond: 20e6})
	from.write(endless)
	var first, last time.Duration
	from.watch(15*time.Second, func(c *socket) {
		if c.window.size <= leastBBRWindow {
			last = c.clock.Now()
			if first == 0 {
				first = last
			}
		}
	})
	if first < rttLifetime || last-first < probeRTTTime || last-first > probeRTTTime+60*ms {
		t.Errorf("the window was least from %v to %v", first, last)
	}
}

func TestRandomLossSlowsRenoByTheKnownFormulaAndBBRFarLess(t *testing.T) {
	got := map[scenario.Congestion]int{}
	for _, congestion := range []scenario.Congestion{scenario.Reno, scenario.Cubic, scenario.BBR} {
		from, to := connectWith(congestion, 1, scenario.Link{BitsPerSecond: 50e6, Loss: 0.005})
		from.write(endless)
		from.run(20 * time.Second)
		got[congestion] = to.got
	}
	// Mathis's formula gives Reno 1.22 ÷ √0.01 packets in each round trip of 20.6 ms.
	const mathis = 20 / 0.0206 * 12.2 * SegmentBytes
	if share := float64(got[scenario.Reno]) / mathis; share < 0.8 || share > 1.2 || got[scenario.BBR] < 5*got[scenario.Cubic] {
		t.Errorf("Reno got %.2f of the formula's bytes, and all got %v", share, got)
	}
}

func TestOnlyBBRKeepsItsWindowWhenIdle(t *testing.T) {
	for congestion, keeps := range map[scenario.Congestion]bool{scenario.Reno: false, scenario.Cubic: false, scenario.BBR: true} {
		from, _ := connectWith(congestion, 1, scenario.Link{BitsPerSecond: 100e6})
		from.write(1 << 20)
		from.run(5 * time.Second)
		from.write(1)
		if size := from.socket.(*socket).window.size; (size > initialWindow) != keeps {
			t.Errorf("%v: the window is %d", congestion, size)
		}
	}
}

func TestATimeoutIsTakenBackIfThePacketsWereOnlyLate(t *testing.T) {
	from, to := connect(1, scenario.Link{})
	c, timeouts := from.socket.(*socket), 0
	c.Route.From.Link.Delay = 400 * ms
	from.write(8 * SegmentBytes)
	c.Route.From.Link.Delay = 5 * ms
	from.watch(time.Second, func(c *socket) { timeouts = max(timeouts, c.rtt.backoff) })
	// A probe and the time-out each resend one packet.
	if timeouts != 1 || c.window.size < initialWindow || c.window.threshold != noThreshold || to.packets != 8+2 {
		t.Errorf("after %d time-outs and %d packets, the window is %+v", timeouts, to.packets, c.window)
	}
}

func TestALostSYNCostsASecondAndNoneOfTheWindow(t *testing.T) {
	from, to := join(scenario.Cubic, 1, scenario.Link{})
	to.dropTo = 1
	from.write(1)
	expectArrivals(t, to, 10*ms) // That is after the first second.
	if w := from.socket.(*socket).window; w.size != initialWindow || w.threshold != noThreshold {
		t.Errorf("the window is %+v", w)
	}
}
