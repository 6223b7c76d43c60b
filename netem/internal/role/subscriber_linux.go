package role

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/props/history"
)

// recorder logs what a subscription yields, until it ends.
type recorder struct {
	order *Order
	log   Log
	// covered counts the messages that were delivered or reported lost.
	covered  atomic.Int64
	complete chan struct{}
}

func subscribe(lab *process.Channel, order *Order) error {
	c, err := connect(order.Broker)
	if err != nil {
		return err
	}
	r := &recorder{order: order, log: Log{Peer: c.ID()}, complete: make(chan struct{}, 1)}
	subscription, err := r.join(c)
	if err != nil {
		return err
	}
	r.log.Deliveries = preallocate[Delivery](order.Expected)
	// The subscriber keeps receiving after the last message, so that a duplicate would be seen.
	ended := make(chan error, 1)
	go func() { ended <- r.record(subscription) }()
	var begin Begin
	if err := lab.Ask(process.Ready{}, &begin); err != nil {
		return err
	}
	r.await(begin.Zero)
	if err := lab.Ask(process.Ready{}, &process.Ready{}); err != nil {
		return err
	}
	// The client stays open, since in an overlay others may still depend on it.
	r.log.leave(subscription.Unsubscribe)
	if err := <-ended; !errors.Is(err, client.ErrClosed) {
		return err
	}
	return lab.Send(r.log)
}

func (r *recorder) join(c *client.Client) (subscription *client.Subscription, err error) {
	first, others := r.order.Subscriber.Filters[0], r.order.Subscriber.Filters[1:]
	r.log.Join, err = timed(func(ctx context.Context) (err error) {
		subscription, err = c.Subscribe(ctx, first.Pattern, client.WithDialect(first.Dialect), client.WithFilters(others...),
			client.WithOverflow(r.order.Subscriber.Overflow), client.OnEvent(r.notice))
		return err
	})
	return subscription, err
}

func (r *recorder) record(subscription *client.Subscription) error {
	pace, err := newPacer()
	for err == nil {
		var m client.Message
		m, err = subscription.Receive(context.Background())
		if err != nil {
			break
		}
		got := time.Now()
		r.log.Deliveries = append(r.log.Deliveries, Delivery{At: got.UnixNano(), ID: m.ID, Topic: m.Topic, Digest: history.Digest(&m)})
		r.cover(1)
		if r.order.Subscriber.Work > 0 {
			err = pace.until(got.Add(r.order.Subscriber.Work))
		}
	}
	return err
}

func (r *recorder) notice(event client.Event) {
	r.log.Notices = append(r.log.Notices, Notice{At: now(), After: len(r.log.Deliveries), Event: event})
	if event.Kind == client.Gap {
		r.cover(int64(event.Count))
	}
}

func (r *recorder) cover(count int64) {
	if r.covered.Add(count) >= int64(r.order.Expected) {
		select {
		case r.complete <- struct{}{}:
		default:
		}
	}
}

// await returns when every message is covered, or after a silence once all are due.
func (r *recorder) await(zero time.Time) {
	wait := time.Until(zero.Add(r.order.LastDue)) + r.order.Silence
	for seen := int64(0); r.order.Expected > 0; wait = r.order.Silence {
		select {
		case <-r.complete:
			// Talking to the lab now would take a core from slower subscribers.
			time.Sleep(quietPeriod)
			return
		case <-time.After(wait):
		}
		before := seen
		seen = r.covered.Load()
		if seen == before {
			return
		}
	}
}
