package client

import (
	"context"
	"log/slog"

	core "example.com/tandem/model/client"
)

// deliverEvents passes the client's own events to handler until it has closed.
func (c *Client) deliverEvents(handler func(Event)) {
	if handler == nil {
		handler = func(event Event) { c.logEvent(event) }
	}
	for {
		closed := isClosed(c.closed) // The events of a Close are queued by then.
		c.host.LockStale()
		if event, ok := c.machine.PollEvent(); ok {
			c.host.Unlock()
			handler(event)
			continue
		}
		if c.eventsHandled != nil {
			close(c.eventsHandled)
			c.eventsHandled = nil
		}
		c.unlockAndWait(core.TokenEvents, c.closed)
		if closed {
			return
		}
	}
}

func isClosed(channel <-chan struct{}) bool {
	select {
	case <-channel:
		return true
	default:
		return false
	}
}

// awaitEvents gives the handler time for the events that are queued, since they may
// qualify the result of a call that is about to return.
func (c *Client) awaitEvents() {
	c.host.LockStale()
	handled := c.eventsHandled
	c.host.Unlock()
	if handled != nil {
		c.awaitHandlers(handled)
	}
}

func (c *Client) logEvent(event Event, attrs ...any) {
	level := slog.LevelDebug
	attrs = append(attrs, "peer", event.Peer)
	if event.Name != "" {
		attrs = append(attrs, "name", event.Name)
	}
	if event.Address != "" {
		attrs = append(attrs, "address", event.Address)
	}
	switch event.Kind {
	case Gap:
		level, attrs = slog.LevelWarn, append(attrs, "topic", event.Topic, "count", event.Count)
		if event.Cause != "" {
			attrs = append(attrs, "cause", event.Cause)
		}
	case Interrupted:
		level, attrs = slog.LevelWarn, append(attrs, "cause", event.Cause)
	case Resumed:
		level = slog.LevelInfo
	default:
	}
	c.logger.Log(context.Background(), level, "tandem: "+event.Kind.String(), attrs...)
}
