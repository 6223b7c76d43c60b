package role

import (
	"context"
	"errors"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/sim/scenario"
)

// reader is the code that reads one subscription.
type reader struct {
	*scenario.Subscriber
	application *application
	log         *SubscriptionLog
}

// subscribe starts a subscription and its reader. That goes on after the last message, so that a duplicate would be seen.
func (a *application) subscribe(ctx context.Context, described *scenario.Subscriber, log *SubscriptionLog) error {
	r := &reader{Subscriber: described, application: a, log: log}
	var subscription *client.Subscription
	call, err := timed(ctx, func(ctx context.Context) (err error) {
		subscription, err = a.client.Subscribe(ctx, r.Filters[0].Pattern, client.WithDialect(r.Filters[0].Dialect), client.WithFilters(r.Filters[1:]...),
			client.WithOverflow(r.Overflow), client.WithQueueBytes(r.QueueBytes), client.WithStall(r.Stall), client.WithGroup(r.Share),
			client.WithoutRetained(), client.OnEvent(r.notice))
		return err
	})
	if err != nil {
		return err
	}
	a.update(func() { log.Subscribe = call.Span })
	a.subscriptions = append(a.subscriptions, subscription)
	a.readers.Go(func() {
		if err := r.read(subscription); !errors.Is(err, client.ErrClosed) {
			a.fail(err)
		}
	})
	return nil
}

func (r *reader) read(subscription *client.Subscription) error {
	ctx, reply := context.Background(), make([]byte, r.ReplyBytes)
	pace, err := newPacer()
	for err == nil {
		var m client.Message
		m, err = subscription.Receive(ctx)
		if err != nil {
			break
		}
		got := time.Now()
		counted := r.application.order.Counted[m.Topic]
		if counted {
			r.record(Delivery{At: got.UnixNano(), ID: m.ID, Topic: m.Topic, Digest: digest(m.Payload)})
		}
		if r.Work > 0 {
			err = pace.until(got.Add(r.Work))
		}
		if err == nil && !counted && r.Replies && m.ReplyTo != "" {
			err = r.application.client.Reply(ctx, m, reply)
		}
	}
	return err
}

func (r *reader) record(delivery Delivery) {
	r.application.update(func() {
		r.log.Deliveries = append(r.log.Deliveries, delivery)
		r.application.progress.Covered++
	})
}

func (r *reader) notice(event client.Event) {
	r.application.update(func() {
		r.log.Notices = append(r.log.Notices, Notice{At: now(), After: len(r.log.Deliveries), Event: event})
		if event.Kind == client.Gap && event.Cause == "" && r.application.order.Counted[event.Topic] {
			r.application.progress.Covered += int(event.Count)
		}
	})
}
