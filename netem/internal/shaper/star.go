package shaper

import (
	"container/heap"
	"math"
	"math/rand/v2"
	"time"
)

const never = time.Duration(math.MaxInt64)

// Counts says what a shaper did, and how well it kept time.
type Counts struct {
	Delivered     int
	Lost          int // by the links' chance of loss
	Overflowed    int // at a full queue
	Missed        int // dropped by the kernel because the shaper fell behind
	TotalLateness time.Duration
	WorstLateness time.Duration
}

type frame struct {
	at     time.Duration // when it reaches the end of the link that it is on
	serial uint64        // keeps frames with the same time in order
	to     int
	bytes  []byte
}

// star is a star topology: it holds the frames in flight through one switch. It works out
// every time from the moment when a frame was sent, so its caller's lateness
// never adds up from link to link or from frame to frame.
type star struct {
	up, down   []direction
	toSwitch   frameHeap
	toHost     frameHeap
	spare      []*frame
	leastDelay time.Duration // of any link
	serial     uint64
	random     *rand.Rand
	counts     Counts
}

func newStar(links []Link, seed uint64) *star {
	s := &star{leastDelay: time.Hour, random: rand.New(rand.NewPCG(seed, 0))}
	for _, link := range links {
		s.up = append(s.up, direction{Link: link})
		s.down = append(s.down, direction{Link: link})
		s.leastDelay = min(s.leastDelay, link.LeastDelay())
	}
	return s
}

// accept copies in a frame that a host sent at the given time.
func (s *star) accept(sent time.Duration, bytes []byte) {
	if len(bytes) < ethernetHeaderLen {
		return
	}
	from, to := hostOf(bytes[sourceOffset:]), hostOf(bytes)
	if from >= len(s.up) || to >= len(s.down) {
		return
	}
	if len(s.spare) == 0 {
		s.spare = append(s.spare, new(frame))
	}
	f := s.spare[len(s.spare)-1]
	s.spare = s.spare[:len(s.spare)-1]
	f.at, f.to, f.bytes = sent, to, append(f.bytes[:0], bytes...)
	f.bytes[aliasByte] = 0
	s.cross(f, &s.up[from], &s.toSwitch)
}

func (s *star) cross(f *frame, l *direction, next *frameHeap) {
	exit, result := l.enter(f.at, len(f.bytes), s.random)
	switch result {
	case carried:
		s.serial++
		f.at, f.serial = exit, s.serial
		heap.Push(next, f)
		return
	case lost:
		s.counts.Lost++
	case overflowed:
		s.counts.Overflowed++
	}
	s.spare = append(s.spare, f)
}

// take returns the next frame that has reached its host, or nil. The bytes are
// good until the next call of accept. Everything sent before now must have been
// accepted, since it might be ahead in a queue.
func (s *star) take(now time.Duration) []byte {
	for s.toSwitch.next() <= now {
		f := s.toSwitch.take()
		s.cross(f, &s.down[f.to], &s.toHost)
	}
	if s.toHost.next() > now {
		return nil
	}
	f := s.toHost.take()
	s.spare = append(s.spare, f)
	s.counts.Delivered++
	s.counts.TotalLateness += now - f.at
	s.counts.WorstLateness = max(s.counts.WorstLateness, now-f.at)
	return f.bytes
}

// wake returns the earliest time at which take could return a frame that is now
// in flight. Arrival at the switch is no reason to wake.
func (s *star) wake() time.Duration {
	if len(s.toSwitch) == 0 {
		return s.toHost.next()
	}
	return min(s.toHost.next(), s.toSwitch.next()+s.leastDelay)
}

// frameHeap is a heap of frames, the earliest first.
type frameHeap []*frame

func (t frameHeap) next() time.Duration {
	if len(t) == 0 {
		return never
	}
	return t[0].at
}

func (t *frameHeap) take() *frame { return heap.Pop(t).(*frame) }

func (t frameHeap) Len() int      { return len(t) }
func (t frameHeap) Swap(i, j int) { t[i], t[j] = t[j], t[i] }
func (t *frameHeap) Push(f any)   { *t = append(*t, f.(*frame)) }

func (t frameHeap) Less(i, j int) bool {
	if t[i].at != t[j].at {
		return t[i].at < t[j].at
	}
	return t[i].serial < t[j].serial
}

func (t *frameHeap) Pop() any {
	last := len(*t) - 1
	f := (*t)[last]
	*t = (*t)[:last]
	return f
}
