package tcp

import (
	"slices"
	"time"
)

const (
	// rateRounds is how many round trips a sample of the rate counts for.
	rateRounds = 10
	// burstRounds is the length of each of the two periods over which bursts are remembered.
	burstRounds = 5
	// longestBurst bounds the allowance for bursts, as a time at the path's rate.
	longestBurst = 100 * time.Millisecond
)

// path is BBR's model of the network.
type path struct {
	rtt, rttAt time.Duration // the least round trip of late, and when it was seen

	rounds   int
	roundEnd int          // a round ends with the delivery of a packet that left at this count
	samples  []rateSample // each later and slower than the one before

	// Acknowledgements come in bursts, beyond what the rate explains, and the window must cover the gaps.
	burstBegan   time.Duration
	burstPackets int
	excess       [2]int
}

type rateSample struct {
	round int
	rate  rate
}

// rate returns the highest rate of late.
func (p *path) rate() rate {
	if len(p.samples) == 0 {
		return 0
	}
	return p.samples[0].rate
}

// holds returns a percentage of the packets that fill the path without a queue, rounded up.
func (p *path) holds(gain int) int { return p.rate().times(gain).packetsIn(p.rtt) + 1 }

func (p *path) burstAllowance() int {
	return min(max(p.excess[0], p.excess[1]), p.rate().packetsIn(longestBurst))
}

// update takes in an acknowledgement, and reports whether it begins a round.
func (p *path) update(c *socket, a *ack) (newRound bool) {
	if a.rate == 0 {
		return false
	}
	if a.newest.delivery.packets >= p.roundEnd {
		newRound, p.roundEnd = true, c.delivery.packets
		p.rounds++
	}
	// A writer that had too little to send shows only that the path is at least so fast.
	if !a.writerLimited() || a.rate >= p.rate() {
		p.addSample(a.rate)
	}
	excess := &p.excess[p.rounds/burstRounds%2]
	if newRound && p.rounds%burstRounds == 0 {
		*excess = 0
	}
	expected := p.rate().packetsIn(c.delivery.at - p.burstBegan)
	if p.burstPackets <= expected {
		p.burstBegan, p.burstPackets, expected = c.delivery.at, 0, 0
	}
	p.burstPackets += a.delivered
	*excess = max(*excess, min(p.burstPackets-expected, c.window.size))
	return newRound
}

func (p *path) addSample(r rate) {
	p.samples = slices.DeleteFunc(p.samples, func(s rateSample) bool { return s.rate <= r || p.rounds-s.round > rateRounds })
	if last := len(p.samples) - 1; last < 0 || p.samples[last].round < p.rounds {
		p.samples = append(p.samples, rateSample{p.rounds, r})
	}
}
