package client

import (
	"context"
	"errors"
	"fmt"

	core "example.com/tandem/model/client"
	"example.com/tandem/model/machine"
)

// outcome is where a call's result arrives.
type outcome struct {
	done       chan struct{}
	result     core.Result
	usesQueues bool
}

// notify wakes whoever waits for a token. It runs under the host's lock.
func (c *Client) notify(token uint64) {
	if token == core.TokenEvents && c.eventsHandled == nil {
		c.eventsHandled = make(chan struct{})
	}
	if token == core.TokenResults {
		for result, ok := c.machine.PollResult(); ok; result, ok = c.machine.PollResult() {
			o := c.calls[result.Call]
			delete(c.calls, result.Call)
			o.result = result
			close(o.done)
		}
	} else if s := c.subscriptions[token]; s != nil {
		signal(s.readable)
	} else if notified := c.waiting[token]; notified != nil {
		close(notified)
		delete(c.waiting, token)
	}
}

// signal leaves a value in a channel that holds one.
func signal(channel chan struct{}) {
	select {
	case channel <- struct{}{}:
	default:
	}
}

// unlockAndWait releases the host's lock, and waits for a Notify with the token,
// or for stop.
func (c *Client) unlockAndWait(token uint64, stop <-chan struct{}) {
	notified := c.waiting[token]
	if notified == nil {
		notified = make(chan struct{})
		c.waiting[token] = notified
	}
	c.host.Unlock()
	c.host.Wait(notified, stop)
}

// retryQueued calls try under the host's lock, and again after each Notify with
// the token for as long as try returns ErrWait.
func (c *Client) retryQueued(ctx context.Context, token uint64, try func(machine.Time) error) error {
	for ctx.Err() == nil {
		if err := try(c.host.Lock()); err == nil || !errors.Is(err, core.ErrWait) {
			c.host.Unlock()
			return err
		}
		c.unlockAndWait(token, ctx.Done())
	}
	return c.explain(ctx, true)
}

// expect directs a call's result to o. It must run under the same hold of the
// host's lock that started the call.
func (c *Client) expect(id core.CallID, o *outcome, usesQueues bool) {
	o.done, o.result.Call, o.usesQueues = make(chan struct{}), id, usesQueues
	c.calls[id] = o
}

// call makes a call of the machine, and waits for its result.
func (c *Client) call(ctx context.Context, call core.Call) (core.Result, error) {
	var o outcome
	now := c.host.Lock()
	call.UnixNanos = c.host.Wall(now)
	if call.Op == core.OpRequest {
		expireWith(ctx, call.Message) // Reading the clock after now makes the expiry early, and never late.
	}
	c.expect(c.machine.Start(now, call), &o, call.Op.UsesQueues())
	c.host.Unlock()
	return c.await(ctx, &o)
}

// startUnawaited starts a call whose result nobody reads. It must run under the host's lock.
func (c *Client) startUnawaited(now machine.Time, call core.Call) {
	c.expect(c.machine.Start(now, call), new(outcome), true)
}

// finishes waits for a call's result or for ctx to end, and reports whether the result has come.
func (c *Client) finishes(ctx context.Context, o *outcome) bool {
	if !isClosed(o.done) {
		c.host.Wait(o.done, ctx.Done())
	}
	return isClosed(o.done)
}

// await cancels the call if ctx ends first.
func (c *Client) await(ctx context.Context, o *outcome) (core.Result, error) {
	if !c.finishes(ctx, o) {
		now := c.host.Lock()
		c.machine.Cancel(now, o.result.Call)
		c.host.Unlock()
		c.host.Wait(o.done, nil)
	}
	err := o.result.Err
	switch {
	case !errors.Is(err, core.ErrCanceled):
	case errors.Is(err, ErrInDoubt):
		err = fmt.Errorf("%w: %w", ErrInDoubt, c.explain(ctx, true))
	default:
		err = c.explain(ctx, o.usesQueues)
	}
	if o.result.Unconfirmed > 0 {
		err = &UnconfirmedError{Count: o.result.Unconfirmed, Err: err}
	}
	return o.result, err
}

// explain returns ctx's error, with the reason if the broker is out of reach or
// is not serving the queues that a call needs.
func (c *Client) explain(ctx context.Context, usesQueues bool) error {
	c.host.LockStale()
	defer c.host.Unlock()
	err := ctx.Err()
	if trouble := c.machine.BrokerTrouble(); trouble != "" {
		err = fmt.Errorf("%w while waiting for the broker (%s)", err, trouble)
	}
	if trouble := c.machine.QueueTrouble(); trouble != nil && usesQueues {
		err = fmt.Errorf("%w (%s)", err, trouble.Error())
	}
	return err
}
