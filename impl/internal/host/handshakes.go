package host

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"
)

// handshakeGrace is how long a handshake is safe from eviction, so that many good
// peers that arrive together wait in turn instead of evicting one another.
const handshakeGrace = 500 * time.Millisecond

var errEvicted = errors.New("its handshake was the slowest when the limit on handshakes in progress was reached")

// handshakes bounds the handshakes in progress. Refusing newcomers at the limit
// would let silent peers lock everyone out, so the oldest is evicted instead.
type handshakes struct {
	slots chan struct{}
	mutex sync.Mutex
	byAge list.List // of handshake
}

type handshake struct {
	began  time.Time
	cancel context.CancelCauseFunc
}

func newHandshakes(limit int) *handshakes {
	return &handshakes{slots: make(chan struct{}, limit)}
}

// enter waits for a slot. The context ends if the slot is taken away.
func (s *handshakes) enter(parent context.Context) (ctx context.Context, leave func()) {
	s.waitForSlot()
	ctx, cancel := context.WithCancelCause(parent)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	entry := s.byAge.PushBack(handshake{began: time.Now(), cancel: cancel})
	return ctx, func() {
		cancel(nil)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.byAge.Remove(entry)
		<-s.slots
	}
}

func (s *handshakes) waitForSlot() {
	select {
	case s.slots <- struct{}{}:
		return
	default:
	}
	for {
		select {
		case s.slots <- struct{}{}:
			return
		case <-time.After(s.evictOldest()):
		}
	}
}

// evictOldest returns how long to wait for a slot before trying again.
func (s *handshakes) evictOldest() time.Duration {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if entry := s.byAge.Front(); entry != nil {
		oldest := entry.Value.(handshake)
		if left := handshakeGrace - time.Since(oldest.began); left > 0 {
			return left
		}
		oldest.cancel(errEvicted)
	}
	return handshakeGrace
}
