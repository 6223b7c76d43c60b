package tally

import (
	"cmp"
	"time"
)

// A stream is cut into ten stretches, or one for each burst if it has fewer, and the last four
// decide whether a backlog grows. Behind a backlog even the fastest delivery of a stretch is later
// than that of the stretch before, which loss, jitter and bursts do not cause.
const (
	stretches     = 10
	lastStretches = 4
	// leastGrowth is the least rise in latency that counts, as a share of the time that passed.
	leastGrowth = 0.002
	// A stretch with fewer bursts than enoughBursts may be slow by chance, so it takes leastSparseGrowth.
	enoughBursts      = 5
	leastSparseGrowth = 0.1
)

// Backlog is messages that pile up on their way to a subscriber.
type Backlog struct {
	// Receiver is the host for which they pile up fastest.
	Receiver string
	// Growth is the seconds by which latency rises in each second.
	Growth float64
}

// pair is a stream, by its number, and a host that gets it.
type pair struct {
	stream   int
	receiver string
}

// trend is the end of what a pair delivered.
type trend struct {
	topic     string
	least     float64 // the growth that counts
	stretches [lastStretches]stretch
}

type stretch struct {
	count int
	// fastest is the least latency, and due is when that message was due.
	fastest, due time.Duration
	totalSeconds float64
}

func (r *Run) follow(d Delivery) {
	bursts := d.Stream.Bursts()
	count := min(stretches, bursts)
	place := d.Stream.BurstOf(d.Index)*count/bursts - (count - lastStretches)
	if count < lastStretches || place < 0 {
		return
	}
	key := pair{d.Stream.Number, d.Receiver}
	t := r.trends[key]
	if t == nil {
		t = &trend{topic: d.Stream.Topic, least: leastGrowth}
		if bursts < enoughBursts*stretches {
			t.least = leastSparseGrowth
		}
		r.trends[key] = t
	}
	s := &t.stretches[place]
	if s.count == 0 || d.Latency < s.fastest {
		s.fastest, s.due = d.Latency, d.Due
	}
	s.count++
	s.totalSeconds += d.Latency.Seconds()
}

// growth returns how fast latency rose, or 0 unless it did so from each stretch to the next.
func (t *trend) growth() float64 {
	first, last := t.stretches[0], t.stretches[lastStretches-1]
	if first.count == 0 || last.due == first.due || last.fastest.Seconds() <= first.totalSeconds/float64(first.count) {
		return 0
	}
	for i, s := range t.stretches[1:] {
		before := t.stretches[i]
		if s.count == 0 || float64(s.fastest-before.fastest) <= t.least*float64(s.due-before.due) {
			return 0
		}
	}
	return float64(last.fastest-first.fastest) / float64(last.due-first.due)
}

func (r *Run) findBacklogs() {
	for key, trend := range r.trends {
		t, found := r.byName[trend.topic], Backlog{Receiver: key.receiver, Growth: trend.growth()}
		// The names break a tie, so that the map's order does not show.
		if found.Growth > 0 && (t.Backlog == nil || cmp.Or(cmp.Compare(found.Growth, t.Backlog.Growth), cmp.Compare(t.Backlog.Receiver, found.Receiver)) > 0) {
			t.Backlog = &found
		}
	}
	r.trends = nil
}
