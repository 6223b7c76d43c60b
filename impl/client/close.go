package client

import (
	"context"

	core "example.com/tandem/model/client"
)

// Close ends the subscriptions, flushes, leaves the registry and closes every
// connection. It returns nil only once the next hop has confirmed everything
// published. If ctx ends first it closes anyway, and the error is an
// *UnconfirmedError. Later calls wait for the first and return the same.
func (c *Client) Close(ctx context.Context) error {
	c.closing.Do(func() {
		_, c.closeError = c.call(ctx, core.Call{Op: core.OpClose})
		close(c.closed)
		c.stopHost(ctx)
	})
	workers := []*worker{c.events}
	c.host.LockStale()
	for _, s := range c.subscriptions {
		workers = append(workers, s.handler)
	}
	c.host.Unlock()
	awaitWorkers(workers...)
	return c.closeError
}

// stopHost lets the goodbyes linger in the background if ctx cannot wait for
// them, as when a peer is frozen.
func (c *Client) stopHost(ctx context.Context) {
	stopping := startWorker(func() {
		c.host.Close()
		c.machine.Recorder.Close()
	})
	select {
	case <-stopping.done:
	case <-ctx.Done():
	}
}
