package tcp

import "time"

type bbrMode uint8

const (
	startup   bbrMode = iota // doubles the rate in each round, until it stops rising
	drain                    // empties the queue that startup made
	probeRate                // cruises at the path's rate, and tries for more now and then
	probeRTT                 // all but stops, to see the round trip with no queue
)

// Gains are percentages of the path's rate, or of what the path holds.
const (
	startupGain = 289
	drainGain   = 34
	cruiseGain  = 200 // of the window
	// pacingShare keeps the pace just under the estimate, so that a queue drains.
	pacingShare = 99
)

// cycleGains are the paces of probeRate, for a round trip each.
var cycleGains = [...]int{125, 75, 100, 100, 100, 100, 100, 100}

const (
	leastBBRWindow = 4
	// Startup ends after flatRounds in which the rate has not reached riseGain.
	flatRounds, riseGain = 3, 125
	// A least round trip that has stood for rttLifetime is measured again, for probeRTTTime.
	rttLifetime  = 10 * time.Second
	probeRTTTime = 200 * time.Millisecond
)

// bbr is the first version of BBR, which is the one in Linux. It paces at the rate
// that it has measured, and a loss holds it back for only one round trip.
type bbr struct {
	*socket
	path path
	mode bbrMode

	full       bool // startup has found the path's rate
	fullRate   rate
	flatFor    int // rounds
	cycle      int // an index into cycleGains
	cycleBegan time.Duration

	probeEnd       time.Duration // 0 until probeRTT has emptied the path
	probeRoundDone bool
	resuming       bool // nothing has been delivered since the writer was idle

	lastPhase  phase
	conserving bool // in a recovery's first round, it sends one packet for each delivered
	savedSize  int  // the window before a recovery or probeRTT
}

func (b *bbr) onAck(a *ack) {
	if b.rtt.smoothed == 0 {
		return
	}
	if b.pacer.rate == 0 { // The handshake has given the first round trip.
		b.pacer.rate = rateOf(initialWindow, b.rtt.smoothed).times(startupGain).times(pacingShare)
		b.path.rtt, b.path.rttAt = b.rtt.least, b.clock.Now()
		return
	}
	newRound := b.path.update(b.socket, a)
	b.conserving = b.conserving && !newRound
	if b.mode == probeRate && b.cycleEnds(a) {
		b.cycle, b.cycleBegan = (b.cycle+1)%len(cycleGains), b.delivery.at
	}
	if newRound && !a.writerLimited() {
		b.checkFull()
	}
	if b.mode == drain && b.inPath(b.counts[outstanding]) <= b.budget(b.path.holds(100)) {
		b.beginCycles()
	}
	b.watchRTT(a, newRound)
	b.pace(b.pacingGain())
	b.setWindow(a)
}

func (b *bbr) pacingGain() int {
	return [...]int{startup: startupGain, drain: drainGain, probeRate: cycleGains[b.cycle], probeRTT: 100}[b.mode]
}

// pace sets the pacer's rate, which only rises until the path's own is known.
func (b *bbr) pace(gain int) {
	if pace := b.path.rate().times(gain).times(pacingShare); pace > b.pacer.rate || b.full {
		b.pacer.rate = max(pace, 1)
	}
}

func (b *bbr) cycleEnds(a *ack) bool {
	lasted, gain := b.delivery.at-b.cycleBegan > b.path.rtt, cycleGains[b.cycle]
	switch {
	case gain > 100:
		return lasted && (a.lost > 0 || b.inPath(a.priorInFlight) >= b.budget(b.path.holds(gain)))
	case gain < 100:
		return lasted || b.inPath(a.priorInFlight) <= b.budget(b.path.holds(100))
	default:
		return lasted
	}
}

// beginCycles starts at a random place, though never at the one that drains.
func (b *bbr) beginCycles() {
	b.mode, b.cycleBegan = probeRate, b.delivery.at
	b.cycle = (2 + b.Route.Network.Rand.IntN(len(cycleGains)-1)) % len(cycleGains)
}

func (b *bbr) checkFull() {
	switch {
	case b.full:
	case b.path.rate() >= b.fullRate.times(riseGain):
		b.fullRate, b.flatFor = b.path.rate(), 0
	default:
		b.flatFor++
		b.full = b.flatFor >= flatRounds
	}
	if b.full && b.mode == startup {
		b.mode = drain
	}
}

// watchRTT keeps the least round trip, and goes through probeRTT when that is stale.
func (b *bbr) watchRTT(a *ack, newRound bool) {
	now := b.clock.Now()
	stale := now > b.path.rttAt+rttLifetime
	if a.rtt > 0 && (a.rtt < b.path.rtt || stale && !a.maybeDelayed) {
		b.path.rtt, b.path.rttAt = a.rtt, now
	}
	if stale && !b.resuming && b.mode != probeRTT {
		b.mode, b.probeEnd = probeRTT, 0
		b.saveWindow()
	}
	b.resuming = b.resuming && a.delivered == 0
	if b.mode != probeRTT {
		return
	}
	b.noteWriterLimit()
	if b.probeEnd == 0 && b.counts[outstanding] <= leastBBRWindow {
		b.probeEnd, b.probeRoundDone, b.path.roundEnd = now+probeRTTTime, false, b.delivery.packets
	} else if b.probeRoundDone || newRound {
		b.probeRoundDone = true
		b.endProbeIfDue()
	}
}

func (b *bbr) endProbeIfDue() {
	if now := b.clock.Now(); b.probeEnd > 0 && now > b.probeEnd {
		b.path.rttAt, b.window.size, b.mode = now, max(b.window.size, b.savedSize), startup
		if b.full {
			b.beginCycles()
		}
	}
}

func (b *bbr) setWindow(a *ack) {
	w := &b.window
	if a.delivered > 0 {
		b.followRecovery(a)
	}
	if a.delivered > 0 && !b.conserving {
		gain := [...]int{startup: startupGain, drain: startupGain, probeRate: cruiseGain, probeRTT: 100}[b.mode]
		if target := b.path.holds(gain); b.full {
			w.size = min(w.size+a.delivered, b.budget(target+b.path.burstAllowance()))
		} else if w.size < b.budget(target) || b.delivery.packets < initialWindow {
			w.size += a.delivered
		}
		w.size = max(w.size, leastBBRWindow)
	}
	if b.mode == probeRTT {
		w.size = min(w.size, leastBBRWindow)
	}
}

// followRecovery takes losses off the window, and gives it back when the recovery ends.
func (b *bbr) followRecovery(a *ack) {
	w, phase, passing := &b.window, b.loss.phase, b.counts[outstanding]+a.delivered
	w.size = max(w.size-a.lost, 1)
	if phase == fastRecovery && b.lastPhase != fastRecovery {
		w.size, b.conserving, b.path.roundEnd = passing, true, b.delivery.packets
	} else if phase == steady && b.lastPhase != steady {
		w.size, b.conserving = max(w.size, b.savedSize), false
	}
	b.lastPhase = phase
	if b.conserving {
		w.size = max(w.size, passing)
	}
}

// budget adds to some packets the room for those inside both hosts, and makes the number even.
func (b *bbr) budget(packets int) int {
	packets += 3 * b.batchFor(0)
	if b.mode == probeRate && b.cycle == 0 {
		packets += 2
	}
	return packets + packets%2
}

// inPath returns how many packets will be in flight when the pacer next lets one go.
func (b *bbr) inPath(inFlight int) int {
	if b.pacingGain() > 100 {
		inFlight += b.batchFor(0)
	}
	return max(0, inFlight-b.path.rate().packetsIn(max(0, b.pacer.next-b.clock.Now())))
}

func (b *bbr) saveWindow() {
	if b.lastPhase == steady && b.mode != probeRTT {
		b.savedSize = 0
	}
	b.savedSize = max(b.savedSize, b.window.size)
}

func (b *bbr) onLoss()    { b.saveWindow() }
func (b *bbr) onTimeout() { b.lastPhase, b.fullRate = timedOut, 0 }
func (b *bbr) onUndo()    { b.fullRate, b.flatFor = 0, 0 }

func (b *bbr) onResume() {
	if b.delivery.limitedUntil == 0 {
		return
	}
	b.resuming, b.path.burstBegan, b.path.burstPackets = true, b.clock.Now(), 0
	switch b.mode {
	case probeRate:
		b.pace(100)
	case probeRTT:
		b.endProbeIfDue()
	}
}
