package client

import (
	"context"
	"maps"
	"slices"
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
// report their outcome. A will is withdrawn, and counts as a message to be confirmed.
// Later calls wait for the first and return the same.
func (c *Client) Close(ctx context.Context) error {
	c.host.LockStale()
	first := c.firstClose == nil
	if first {
		c.firstClose = make(chan struct{})
	}
	c.host.Unlock()
	if first {
		c.stop(ctx)
	}
	c.host.Wait(c.firstClose, nil)
	handlers := []<-chan struct{}{c.eventsDone}
	c.host.LockStale()
	for _, id := range slices.Sorted(maps.Keys(c.subscriptions)) {
		handlers = append(handlers, c.subscriptions[id].handlerDone)
	}
	c.host.Unlock()
	c.awaitHandlers(handlers...)
	return c.closeError
}

func (c *Client) stop(ctx context.Context) {
	defer close(c.firstClose)
	_, c.closeError = c.call(ctx, core.Call{Op: core.OpClose})
	close(c.closed)
	stopped := c.spawn(func() {
		c.host.Close()
		c.machine.Recorder.Close()
	})
	c.host.Wait(stopped, ctx.Done()) // If ctx ends, the goodbyes go on in the background, as to a frozen peer.
}

// awaitHandlers waits for goroutines that call handlers and have been told to
// stop. It skips nil channels.
func (c *Client) awaitHandlers(handlers ...<-chan struct{}) {
	grace, cancel := context.WithTimeout(context.Background(), handlerGrace)
	defer cancel()
	for _, done := range handlers {
		if done != nil {
			c.host.Wait(done, grace.Done())
		}
	}
}
