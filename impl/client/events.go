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
		c.host.LockStale()
		if event, ok := c.machine.PollEvent(); ok {
			c.host.Unlock()
			handler(event)
			continue
		}
		c.unlockAndWait(core.TokenEvents, c.closed)
		select {
		case <-c.closed:
			return
		default:
		}
	}
}

func (c *Client) logEvent(event Event, attrs ...any) {
	level := slog.LevelDebug
	attrs = append(attrs, "peer", event.Peer)
	if event.Address != "" {
		attrs = append(attrs, "address", event.Address)
	}
	switch event.Kind {
	case Gap:
		level, attrs = slog.LevelWarn, append(attrs, "topic", event.Topic, "count", event.Count)
	case Interrupted:
		level, attrs = slog.LevelWarn, append(attrs, "cause", event.Cause)
	case Resumed:
		level = slog.LevelInfo
	default:
	}
	c.logger.Log(context.Background(), level, "tandem: "+event.Kind.String(), attrs...)
}
