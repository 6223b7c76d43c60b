package client

import (
	"example.com/tandem/impl/driver"
	"example.com/tandem/impl/internal/host"
	"example.com/tandem/model/machine"
)

// sockets is the driver for the real world.
type sockets struct{ *host.Host }

func (sockets) Go(work func()) { go work() }

func (sockets) Wait(ready, stop <-chan struct{}) {
	select {
	case <-ready:
	case <-stop:
	}
}

// start drives m in the world that the broker's address belongs to.
func (s *settings) start(m machine.Machine, options host.Options) driver.Driver {
	if s.simulator != nil {
		return s.simulator.Start(m, options.Notify)
	}
	options.Dialer, options.Congestion = s.dialer, s.congestion
	return sockets{host.New(m, options)}
}

// spawn runs work on a new goroutine, and returns a channel that closes at its end.
func (c *Client) spawn(work func()) <-chan struct{} {
	done := make(chan struct{})
	c.host.Go(func() {
		defer close(done)
		work()
	})
	return done
}
