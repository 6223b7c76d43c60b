package client

import (
	"context"
	"time"

	core "example.com/tandem/model/client"
)

// handlerGrace is how long Unsubscribe and Close wait for a handler to return.
// What they promise is that no call starts afterwards, and a call that has been
// under way for so long has started. Waiting for ever would deadlock with a handler
// that is itself the caller, or that waits for the caller on a channel or a mutex.
const handlerGrace = 250 * time.Millisecond

// Close ends the subscriptions, flushes, leaves the registry and closes every
// connection. It returns nil only once the next hop has confirmed everything
// published. If ctx ends first it closes anyway, and the error is an
// *UnconfirmedError. It also waits for the commits in progress, whose own calls
// report their outcome. Later calls wait for the first and return the same.
func (c *Client) Close(ctx context.Context) error {
	c.closing.Do(func() {
		_, c.closeError = c.call(ctx, core.Call{Op: core.OpClose})
		close(c.closed)
		stopped := spawn(func() {
			c.host.Close()
			c.machine.Recorder.Close()
		})
		select {
		case <-stopped:
		case <-ctx.Done(): // The goodbyes go on in the background, as to a frozen peer.
		}
	})
	handlers := []<-chan struct{}{c.eventsDone}
	c.host.LockStale()
	for _, s := range c.subscriptions {
		handlers = append(handlers, s.handlerDone)
	}
	c.host.Unlock()
	awaitHandlers(handlers...)
	return c.closeError
}

// spawn runs work on a new goroutine, and returns a channel that closes at its end.
func spawn(work func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	return done
}

// awaitHandlers waits for goroutines that call handlers and have been told to
// stop. It skips nil channels.
func awaitHandlers(handlers ...<-chan struct{}) {
	grace := time.After(handlerGrace)
	for _, done := range handlers {
		if done != nil {
			select {
			case <-done:
			case <-grace:
				return
			}
		}
	}
}
