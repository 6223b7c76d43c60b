package inspection

import (
	"math"

	"example.com/tandem/model/status"
)

// counter is a true count of messages. The broker reads it at some instant between
// a question and its answer, so the checker knows a range that the reading must be in.
type counter struct {
	now uint64
	// least is the count when its owner was last asked and able to report.
	least uint64
	// base is the count at the last survey in which its owner could report. Missed says
	// that there has been another survey since.
	base   uint64
	missed bool
}

// responds reports whether the broker can learn the peer's counts.
func (p *peer) responds() bool { return p.state == status.OK || p.state == status.Held }

func (p *peer) published() (all []*counter) {
	for _, s := range p.streams {
		all = append(all, &s.published)
	}
	return all
}

func (p *peer) delivered() (all []*counter) {
	for _, sub := range p.subscriptions {
		all = append(all, &sub.delivered)
	}
	return all
}

func (p *peer) counters() []*counter { return append(p.published(), p.delivered()...) }

// beginWindow precedes a question. If it is fresh, rates are measured from now.
func (r *run) beginWindow(fresh bool) {
	if fresh {
		r.surveyed = r.Now()
	}
	for _, p := range r.peers {
		for _, c := range p.counters() {
			c.missed = c.missed && !fresh || !p.responds() && p.state != gone
			if p.responds() {
				c.least = c.now
			}
			if fresh {
				c.base = c.now
			}
		}
	}
}

// endWindow follows an answer, which is the base for the next rates.
func (r *run) endWindow() {
	r.surveyed = r.Now()
	for _, p := range r.peers {
		for _, c := range p.counters() {
			if p.responds() || p.state == gone {
				c.base, c.missed = c.now, false
			}
		}
	}
}

// reading is what the status may show for a sum of counters.
type reading struct {
	least, most uint64
	// risen is the range of the rise since the last survey.
	risen [2]float64
}

// add takes counters into the sum. While the ticker runs, one of its messages may be
// on its way at either end of the window, and so be on either side of that end.
func (s *reading) add(r *run, counters ...*counter) {
	for _, c := range counters {
		rise, inFlight := float64(c.now-c.base), uint64(status.OneIf(r.Ticker && c.now > c.base))
		s.least, s.most = s.least+c.least-min(c.least, inFlight), s.most+c.now
		s.risen[1] += rise + float64(inFlight)
		if !c.missed {
			s.risen[0] += rise - float64(inFlight)
		}
	}
}

func (r *run) read(counters ...*counter) (s reading) {
	s.add(r, counters...)
	return s
}

func (s reading) allows(count uint64) bool { return count >= s.least && count <= s.most }

// allowsRate allows for the round trip of a probe, which is under a hundredth of a window.
func (r *run) allowsRate(s reading, rate float64) bool {
	rise := rate * (r.Now() - r.surveyed).Seconds()
	return !math.IsNaN(rate) && rate >= 0 && rise >= 0.99*s.risen[0] && rise <= 1.01*s.risen[1]
}

func (s reading) plus(more reading) reading {
	return reading{s.least + more.least, s.most + more.most, [2]float64{s.risen[0] + more.risen[0], s.risen[1] + more.risen[1]}}
}
