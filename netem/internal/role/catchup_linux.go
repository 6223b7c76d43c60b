package role

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/sim/scenario"
)

// retryInterval is how often a host that waits for room on one topic looks for room on its others.
const retryInterval = time.Millisecond

// catchUp publishes the plain messages that had to wait. As in the simulator, the oldest that has room goes
// first. With a goroutine for each stream, one with large messages could take all the room whenever there was any.
func (a *application) catchUp() error {
	plain := slices.DeleteFunc(slices.Clone(a.streams), func(s *stream) bool { return s.Call != scenario.Publish })
	var waiting []*stream
	for range a.handedOn {
		for waiting = appendWaiting(waiting[:0], plain); len(waiting) > 0; waiting = appendWaiting(waiting[:0], plain) {
			s, err := publishOne(waiting, len(plain) > 1)
			if errors.Is(err, context.DeadlineExceeded) {
				continue
			}
			if err != nil {
				return err
			}
			s.rest.first++
			if s.rest.first == s.rest.end {
				s.behind.Add(-1)
			}
		}
	}
	return nil
}

// appendWaiting appends the streams that have a message waiting, the oldest first.
func appendWaiting(waiting, streams []*stream) []*stream {
	for _, s := range streams {
		if s.rest.first == s.rest.end && len(s.overdue) > 0 {
			s.rest = <-s.overdue
		}
		if s.rest.first < s.rest.end {
			waiting = append(waiting, s)
		}
	}
	slices.SortStableFunc(waiting, func(a, b *stream) int { return cmp.Compare(a.rest.due, b.rest.due) })
	return waiting
}

// publishOne publishes the message of the first stream that has room. If none has, it waits
// for the first stream, and if the host has others it gives up after retryInterval.
func publishOne(waiting []*stream, hasOthers bool) (*stream, error) {
	for _, s := range waiting {
		if err := s.try(s.rest); !errors.Is(err, client.ErrWouldBlock) {
			return s, err
		}
	}
	ctx := context.Background()
	if hasOthers {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, retryInterval)
		defer cancel()
	}
	return waiting[0], waiting[0].call(ctx, waiting[0].rest)
}
