package broker

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

const (
	// loopTimeout is how long the state machine may be out of reach, or behind with its
	// timers, before the broker counts as stuck.
	loopTimeout = 3 * time.Second
	// loopRetry is the pause between looks at a machine that is behind with its timers.
	loopRetry = 50 * time.Millisecond
)

var errStuck = fmt.Errorf("the broker is stuck: its event loop has not answered for %v", loopTimeout)

func (b *Broker) serveHealth(w http.ResponseWriter, r *http.Request) {
	if err := b.health(r.Context()); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// health answers within loopTimeout, whatever the machine is doing. The wait for its lock
// cannot be cancelled, so only one goroutine at a time is spent on that.
func (b *Broker) health(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, loopTimeout)
	defer cancel()
	select {
	case b.healthTurn <- struct{}{}:
	case <-ctx.Done():
		return errStuck
	}
	verdict := make(chan error, 1)
	go func() {
		defer func() { <-b.healthTurn }()
		for ctx.Err() == nil && !b.askHealth(verdict) {
			time.Sleep(loopRetry)
		}
	}()
	select {
	case err := <-verdict:
		return err
	case <-ctx.Done():
		return errStuck
	}
}

// askHealth sends the machine's verdict, unless its timers have stopped.
func (b *Broker) askHealth(verdict chan<- error) (sent bool) {
	now := b.host.Lock()
	defer b.host.Unlock()
	if b.server.Deadline() < now.Add(-loopTimeout) {
		return false
	}
	verdict <- b.server.Health()
	return true
}
