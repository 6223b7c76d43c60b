package host

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"
)

// handshakeGrace is how long a handshake is safe from being pushed out, so that a
// crowd of good peers queues up instead of evicting one another.
const handshakeGrace = 500 * time.Millisecond

var errPushedOut = errors.New("its handshake was the slowest when the limit on handshakes in progress was reached")

// handshakes bounds the handshakes in progress. Refusing newcomers at the limit
// would let silent peers lock everyone out, so the oldest gives way instead.
type handshakes struct {
	places chan struct{}
	mutex  sync.Mutex
	byAge  list.List // of handshake
}

type handshake struct {
	began  time.Time
	cancel context.CancelCauseFunc
}

func newHandshakes(limit int) *handshakes {
	return &handshakes{places: make(chan struct{}, limit)}
}

// enter waits for a place. The context ends if the place is taken away.
func (s *handshakes) enter(parent context.Context) (ctx context.Context, leave func()) {
	s.waitForPlace()
	ctx, cancel := context.WithCancelCause(parent)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	entry := s.byAge.PushBack(handshake{began: time.Now(), cancel: cancel})
	return ctx, func() {
		cancel(nil)
		s.mutex.Lock()
		defer s.mutex.Unlock()
		s.byAge.Remove(entry)
		<-s.places
	}
}

func (s *handshakes) waitForPlace() {
	select {
	case s.places <- struct{}{}:
		return
	default:
	}
	for {
		select {
		case s.places <- struct{}{}:
			return
		case <-time.After(s.pushOutOldest()):
		}
	}
}

// pushOutOldest returns how long to wait for a place before trying again.
func (s *handshakes) pushOutOldest() time.Duration {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if entry := s.byAge.Front(); entry != nil {
		oldest := entry.Value.(handshake)
		if left := handshakeGrace - time.Since(oldest.began); left > 0 {
			return left
		}
		oldest.cancel(errPushedOut)
	}
	return handshakeGrace
}
