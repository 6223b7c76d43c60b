package bridge

import (
	"runtime"
	"sync/atomic"
	"time"
)

// A thread that C started is slow to sleep and wake inside Go, since the scheduler has to pass its
// processor through two other threads. That is much of a short round trip. So a caller who has
// just published, and is likely to be waiting for the answer, polls for a moment before it sleeps.
const (
	// spinLimit is enough for a round trip on loopback to a peer that has to be woken.
	spinLimit = 250 * time.Microsecond
	// maxSpinBytes is the largest message after which to poll. A larger one needs the processors to move it.
	maxSpinBytes = 16 << 10
	// maxSkippedSpins bounds the back-off, so that answers which have become quick are noticed.
	maxSkippedSpins = 1 << 10
)

// spinning lets one thread spin at a time, which leaves Go a processor for the sockets.
var spinning atomic.Bool

// spinner decides, for one client, whether a wait begins with polling.
type spinner struct {
	enabled bool
	// asked says that a small message has been published since the last wait.
	asked atomic.Bool
	// The variable spinning guards the rest. Each failure doubles the waits that go without a spin.
	skip, backoff int
}

func (s *spinner) published(payloadBytes int) {
	if asked := payloadBytes <= maxSpinBytes; s.asked.Load() != asked {
		s.asked.Store(asked)
	}
}

// until polls for a moment, if that is likely to pay, and reports whether ready came true.
func (s *spinner) until(ready func() bool) bool {
	asked := s.asked.Swap(false)
	if !canYield || !s.enabled || !asked || runtime.GOMAXPROCS(0) == 1 || spinning.Swap(true) {
		return false
	}
	defer spinning.Store(false)
	if s.skip > 0 {
		s.skip--
		return false
	}
	// The time is checked first, so that a yield which lost the processor to other work counts as a failure.
	for began := time.Now(); ; {
		yield()
		if time.Since(began) > spinLimit {
			s.backoff = min(2*s.backoff+1, maxSkippedSpins)
			s.skip = s.backoff
			return false
		}
		if ready() {
			s.backoff /= 2
			return true
		}
	}
}
