package bridge

import (
	"context"
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"example.com/tandem/impl/client"
)

// Seconds is a duration as callers give it. As a timeout, a negative one never ends.
type Seconds float64

// Duration keeps the sign of a duration that is too short to count, since zero
// often stands for a default. One that is too long to count is client.Forever.
func (s Seconds) Duration() time.Duration {
	nanoseconds := math.Abs(float64(s)) * float64(time.Second)
	length := client.Forever
	switch {
	case s == 0:
		return 0
	case nanoseconds < float64(client.Forever):
		length = max(1, time.Duration(math.Round(nanoseconds)))
	}
	if s < 0 {
		return -length
	}
	return length
}

func secondsOf(d time.Duration) Seconds { return Seconds(d.Seconds()) }

func (s Seconds) check() error {
	if math.IsNaN(float64(s)) {
		return fmt.Errorf("%w: the timeout is not a number", client.ErrInvalid)
	}
	return nil
}

// context returns a context that ends after s.
func (s Seconds) context() (context.Context, context.CancelFunc, error) {
	if err := s.check(); err != nil {
		return nil, nil, err
	}
	if s == 0 {
		return &withoutWaiting{Context: context.Background()}, func() {}, nil
	}
	if s < 0 || s.Duration() == client.Forever {
		ctx, cancel := context.WithCancel(context.Background())
		return ctx, cancel, nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), s.Duration())
	return ctx, cancel, nil
}

// withoutWaiting is the context for a timeout of zero. It ends as soon as anybody would wait
// for it, so a call does what it can do at once. A deadline in the past would refuse even that.
type withoutWaiting struct {
	context.Context
	ended atomic.Bool
}

var closedChannel = func() chan struct{} {
	channel := make(chan struct{})
	close(channel)
	return channel
}()

func (w *withoutWaiting) Done() <-chan struct{} {
	w.ended.Store(true)
	return closedChannel
}

func (w *withoutWaiting) Err() error {
	if w.ended.Load() {
		return context.DeadlineExceeded
	}
	return nil
}

func mayWait(ctx context.Context) bool {
	_, without := ctx.(*withoutWaiting)
	return !without
}
