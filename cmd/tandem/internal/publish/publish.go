// Package publish sends a stream of payloads at a set rate, live or confirmed.
package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"example.com/tandem/cmd/tandem/internal/supervise"
	"example.com/tandem/impl/client"
)

// watchInterval is how often a live job looks at its own progress.
const watchInterval = 100 * time.Millisecond

// Job is a stream of messages to publish.
type Job struct {
	Client *client.Client
	// Message holds what all the messages have in common.
	Message  client.Message
	Payloads Source
	// Count, Rate and Timeout are unlimited if zero. Timeout bounds each wait for the broker.
	Count   int
	Rate    float64
	Timeout time.Duration
	// Grace is how long confirmations are still awaited once the context has ended.
	Grace time.Duration
	// Warn is told of failed confirmations after the first.
	Warn func(format string, args ...any)

	published atomic.Int64
	// publishing is set during a Publish, as opposed to a wait for input.
	publishing atomic.Bool
}

func (j *Job) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, cmp.Or(j.Timeout, client.Forever))
}

// Live publishes until the payloads run out or parent ends, which is not an error.
// It fails if one message waits for Timeout while brokerAway is set.
func (j *Job) Live(parent context.Context, brokerAway *atomic.Bool, progress func(published int64)) error {
	registering, cancel := j.bounded(parent)
	defer cancel()
	if err := j.Client.Register(registering, j.Message.Topic); err != nil {
		return err
	}
	ctx, giveUp := context.WithCancelCause(parent)
	var watcher sync.WaitGroup
	watcher.Go(func() { giveUp(j.watch(ctx, brokerAway, progress)) })
	err := supervise.Abandonable(ctx, 0, func() error {
		return j.eachMessage(ctx, func(_ int, message *client.Message) error {
			j.publishing.Store(true)
			_, err := j.Client.PublishMessage(ctx, *message)
			j.publishing.Store(false)
			if err == nil {
				j.published.Add(1)
			}
			return err
		})
	})
	giveUp(nil)
	watcher.Wait()
	if !errors.Is(err, context.Canceled) {
		return err
	}
	if parent.Err() != nil {
		return nil // A signal is the normal end of an endless input.
	}
	return context.Cause(ctx)
}

// eachMessage calls send with each message and its number from 1, at Rate, until
// the payloads or Count run out.
func (j *Job) eachMessage(ctx context.Context, send func(int, *client.Message) error) (err error) {
	pace, message := NewPacer(j.Rate), j.Message
	for n := 1; j.Count == 0 || n <= j.Count; n++ {
		message.Payload, err = j.Payloads()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		pace.Wait(ctx)
		if err := send(n, &message); err != nil {
			return fmt.Errorf("message %d: %w", n, err)
		}
	}
	return nil
}

// watch applies Timeout from another goroutine, so that a message needs no timer of
// its own. Time spent waiting for a slow subscriber does not count.
func (j *Job) watch(ctx context.Context, brokerAway *atomic.Bool, progress func(int64)) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for before, stuck := int64(0), time.Duration(0); j.Timeout == 0 || stuck < j.Timeout; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		published := j.published.Load()
		stuck += watchInterval
		if published != before || !brokerAway.Load() || !j.publishing.Load() {
			before, stuck = published, 0
		}
		progress(published)
	}
	return fmt.Errorf("gave up on the broker after --timeout %v, at message %d", j.Timeout, j.published.Load()+1)
}

// Drain waits for the next hops to confirm what Live published. If none confirms
// anything for Timeout, Drain closes the client at once, and says how much was left.
func (j *Job) Drain(parent context.Context) (closed bool, err error) {
	// A flush with no time left counts what is unconfirmed at this moment.
	expired, cancel := context.WithTimeout(parent, 0)
	defer cancel()
	for left := timedOut(j.Client.Flush(expired)); left > 0; {
		before := left
		ctx, cancel := j.bounded(parent)
		left = timedOut(j.Client.Flush(ctx))
		cancel()
		if left >= before {
			return true, j.Client.Close(expired)
		}
	}
	return false, nil
}

// timedOut returns how many messages a flush left unconfirmed for lack of time.
func timedOut(err error) uint64 {
	if unconfirmed, ok := errors.AsType[*client.UnconfirmedError](err); ok && errors.Is(err, context.DeadlineExceeded) {
		return unconfirmed.Count
	}
	return 0
}

// catchUp is how far behind its schedule a pacer may fall and still make it up.
// It absorbs late wake-ups, yet lets no long pause turn into a burst.
const catchUp = 50 * time.Millisecond

// Pacer spaces sends evenly. The first is due at once.
type Pacer struct {
	interval time.Duration
	due      time.Time
}

// NewPacer returns a pacer, which never waits if perSecond is zero.
func NewPacer(perSecond float64) *Pacer {
	if perSecond == 0 {
		return &Pacer{}
	}
	const century = 100 * 365 * 24 * time.Hour
	return &Pacer{interval: time.Duration(min(float64(time.Second)/perSecond, float64(century)))}
}

// Wait returns when the next send is due, or ctx ends.
func (p *Pacer) Wait(ctx context.Context) {
	if p.interval == 0 {
		return
	}
	if early := time.Until(p.due); early > 0 {
		select {
		case <-time.After(early):
		case <-ctx.Done():
		}
	} else if early < -catchUp {
		p.due = time.Now()
	}
	p.due = p.due.Add(p.interval)
}
