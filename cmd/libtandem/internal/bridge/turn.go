package bridge

import (
	"context"
	"sync"
	"sync/atomic"
)

// Turn is a caller's sole use of a source. It is a lock whose wait can be given up, and
// that costs no more than a mutex while nobody waits.
type Turn struct {
	// Result is what a receive gave, and is valid until the turn ends.
	Result
	// Lends says that the caller has asked to borrow payloads, by extending the turn.
	Lends bool

	taken   atomic.Bool
	waiting atomic.Int32
	// ended holds a value if a turn has ended since a waiter last looked.
	ended chan struct{}
}

func (t *Turn) take(ctx context.Context) error {
	if !t.taken.Swap(true) {
		return nil
	}
	t.waiting.Add(1)
	defer t.waiting.Add(-1)
	for t.taken.Swap(true) {
		select {
		case <-t.ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// End lets the next caller receive.
func (t *Turn) End() {
	t.taken.Store(false)
	if t.waiting.Load() > 0 {
		select {
		case t.ended <- struct{}{}:
		default:
		}
	}
}

// Extend returns a handle whose closing calls release and ends the turn.
func (t *Turn) Extend(release func()) Handle {
	return handles.add(extendedTurn(sync.OnceFunc(func() {
		release()
		t.End()
	})))
}

type extendedTurn func()

func (end extendedTurn) close(context.Context) error {
	end()
	return nil
}
