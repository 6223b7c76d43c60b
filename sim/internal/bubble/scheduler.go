package bubble

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing/synctest"
	"time"
)

// maxCallsAtOnce is the number of calls at one instant that is taken for an endless loop.
const maxCallsAtOnce = 200_000

// Scheduler lets one goroutine at a time use the simulation, which otherwise belongs
// to the owner: the goroutine that Run gave the Scheduler to. A goroutine gets its turn
// in Enter, and keeps it until everything in the bubble is blocked.
type Scheduler struct {
	owner   goroutine
	random  *rand.Rand
	arrived chan struct{}
	// steps shows that the owner is getting on, and inUse that it has company.
	steps atomic.Uint64
	inUse atomic.Bool

	mutex   sync.Mutex
	turn    string // a goroutine's ID
	waiting []*waiter
	// ranks orders the goroutines that wait at the same time. Each draws its rank once.
	ranks       map[string]uint64
	callsAtOnce int
}

type waiter struct {
	id      string
	callers []uintptr // only for a goroutine that has no rank yet
	ready   func() bool
	granted chan struct{}
}

func newScheduler(seed uint64) *Scheduler {
	return &Scheduler{owner: currentGoroutine(), random: rand.New(rand.NewPCG(seed, 3)), arrived: make(chan struct{}, 1), ranks: map[string]uint64{}}
}

// Enter returns when the calling goroutine has the turn and ready is true. Ready
// may read the simulation.
func (s *Scheduler) Enter(ready func() bool) {
	id := currentGoroutine().id
	if id == s.owner.id {
		panic("a real client can be used only by a program that System.Run has started, and not by setup, a check or a callback")
	}
	s.mutex.Lock()
	s.callsAtOnce++
	if id == s.turn && s.callsAtOnce < maxCallsAtOnce && ready() {
		s.mutex.Unlock()
		return
	}
	w := &waiter{id: id, ready: ready, granted: make(chan struct{})}
	if _, ranked := s.ranks[id]; !ranked {
		w.callers = make([]uintptr, 64)
		runtime.Callers(0, w.callers)
	}
	s.waiting = append(s.waiting, w)
	s.mutex.Unlock()
	s.Wake()
	<-w.granted
}

// Wake ends the owner's Sleep.
func (s *Scheduler) Wake() {
	s.inUse.Store(true)
	select {
	case s.arrived <- struct{}{}:
	default:
	}
}

// Serve gives out turns until no goroutine that waits for one is ready. It is for the owner.
func (s *Scheduler) Serve() error {
	for {
		synctest.Wait()
		s.steps.Add(1)
		w, err := s.next()
		if w == nil {
			return err
		}
		close(w.granted)
	}
}

func (s *Scheduler) next() (*waiter, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.turn = ""
	if s.callsAtOnce >= maxCallsAtOnce {
		s.callsAtOnce = 0
		return nil, fmt.Errorf("%d calls of the client took no time, since no goroutine waited; a loop that polls or retries must sleep", maxCallsAtOnce)
	}
	// The order of arrival is the Go runtime's, so it must not count. New goroutines draw
	// in the order of the code that they run, and then of their IDs, which rise as they start.
	slices.SortFunc(s.waiting, func(a, b *waiter) int {
		return cmp.Or(slices.Compare(a.callers, b.callers), cmp.Compare(len(a.id), len(b.id)), cmp.Compare(a.id, b.id))
	})
	var first *waiter
	for _, w := range s.waiting {
		if w.callers != nil {
			s.ranks[w.id], w.callers = s.random.Uint64(), nil
		}
		if w.ready() && (first == nil || s.ranks[w.id] < s.ranks[first.id]) {
			first = w
		}
	}
	if first != nil {
		s.turn = first.id
		s.waiting = slices.DeleteFunc(s.waiting, func(w *waiter) bool { return w == first })
	}
	return first, nil
}

// Sleep lets d pass, or less if Wake is called or a goroutine comes to wait for its turn.
// It returns with all other goroutines blocked. It is for the owner.
func (s *Scheduler) Sleep(d time.Duration) {
	if d <= 0 {
		return
	}
	before, timer := time.Now(), time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-s.arrived:
	}
	synctest.Wait()
	if time.Since(before) > 0 {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.callsAtOnce = 0
	}
}
