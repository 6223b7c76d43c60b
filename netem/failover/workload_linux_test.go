package failover

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/props/durability"
	"example.com/tandem/props/history"
)

// A round has a queue of its own, small enough for the search for a linear order.
const (
	publishers    = 2
	perPublisher  = 30
	publishPause  = 20 * time.Millisecond
	retryPause    = 50 * time.Millisecond
	roundPatience = 3 * time.Minute
)

// workload is the clients. They share a process, and so a clock.
type workload struct {
	began   time.Time
	clients []*client.Client

	mutex   sync.Mutex
	history durability.History
}

// runWorkload plays rounds until stop ends, and drains the queue of each.
func runWorkload(stop context.Context, began time.Time, brokers string) (*durability.History, error) {
	w := &workload{began: began}
	ctx, cancel := context.WithTimeout(context.Background(), roundPatience)
	defer cancel()
	for range 2 * publishers {
		err := persist(ctx, func() error {
			c, err := client.Connect(ctx, brokers, client.WithLogger(slog.New(slog.DiscardHandler)))
			if err == nil {
				w.clients = append(w.clients, c)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	var err error
	for err == nil && stop.Err() == nil {
		err = w.round(len(w.history.Queues))
	}
	w.history.End = w.now()
	return &w.history, err
}

func persist(ctx context.Context, try func() error) error {
	for {
		if err := try(); err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(retryPause)
	}
}

func (w *workload) now() history.Time { return time.Since(w.began) }

func outcomeOf(err error) durability.Outcome {
	switch {
	case err == nil:
		return durability.Confirmed
	case errors.Is(err, client.ErrInDoubt):
		return durability.InDoubt
	}
	return durability.Refused
}

// finish ends a call's span, unless the call may yet take effect.
func (w *workload) finish(span *history.Span, err error) durability.Outcome {
	span.End = w.now()
	if outcomeOf(err) == durability.InDoubt {
		span.End = history.Never
	}
	return outcomeOf(err)
}

func queueName(queue int) string { return fmt.Sprint("q", queue) }

func (w *workload) round(queue int) error {
	ctx, cancel := context.WithTimeout(context.Background(), roundPatience)
	defer cancel()
	w.history.Queues = append(w.history.Queues, durability.Queue{ExactlyOnce: queue%2 == 1})
	config := client.QueueConfig{
		Name: queueName(queue), Bindings: []client.Binding{{Filter: client.Filter{Pattern: queueName(queue)}}},
		ExactlyOnce: queue%2 == 1, AckDeadline: time.Second, MinBackoff: 5 * time.Millisecond,
	}
	if err := persist(ctx, func() error { _, err := w.clients[0].CreateQueue(ctx, config); return err }); err != nil {
		return err
	}
	consuming, drained := context.WithCancel(ctx)
	var publishing, consumers sync.WaitGroup
	defer consumers.Wait()
	defer drained()
	for i := range publishers {
		publishing.Go(func() { w.publish(ctx, i, queue) })
		consumers.Go(func() { w.consume(ctx, consuming, publishers+i, queue) })
	}
	publishing.Wait()
	return persist(ctx, func() error {
		left, err := w.count(ctx, 0, queue)
		if err == nil && left > 0 {
			err = fmt.Errorf("%s still holds %d messages", queueName(queue), left)
		}
		return err
	})
}

func (w *workload) publish(ctx context.Context, node, queue int) {
	for i := range perPublisher {
		m := &durability.Message{Publisher: fmt.Sprint("c", node), Queue: queue, Key: fmt.Sprint("k", i%3)}
		w.mutex.Lock()
		m.Number, m.Begin = len(w.history.Messages), w.now()
		w.history.Messages = append(w.history.Messages, m)
		w.mutex.Unlock()
		payload := strconv.AppendInt(nil, int64(m.Number), 10)
		id, err := w.clients[node].PublishConfirmed(ctx, client.Message{Topic: queueName(queue), OrderingKey: m.Key, Payload: payload})
		m.Outcome, m.ID = w.finish(&m.Span, err), id.Sequence
		if i%10 == 5 {
			_, _ = w.count(ctx, node, queue) // The history has the outcome.
		}
		time.Sleep(publishPause)
	}
}

func (w *workload) count(ctx context.Context, node, queue int) (int64, error) {
	call := &durability.Count{Span: history.Span{Begin: w.now()}, Queue: queue}
	info, err := w.clients[node].Queue(ctx, queueName(queue))
	call.Outcome, call.Messages = w.finish(&call.Span, err), info.Messages
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.history.Counts = append(w.history.Counts, call)
	return info.Messages, err
}

func (w *workload) consume(ctx, consuming context.Context, node, queue int) {
	_ = persist(consuming, func() error { // It ends only when the queue is empty.
		consumer, err := w.clients[node].Consume(consuming, queueName(queue), client.WithPrefetch(2))
		if err != nil {
			return err
		}
		for err == nil {
			var d *client.Delivery
			d, err = consumer.Receive(consuming)
			if err == nil {
				w.handle(ctx, d, node, queue)
			}
		}
		return errors.Join(err, consumer.Close(ctx))
	})
}

func (w *workload) handle(ctx context.Context, d *client.Delivery, node, queue int) {
	number, err := strconv.Atoi(d.Text())
	if err != nil {
		panic(fmt.Sprintf("nobody published %q", d.Payload))
	}
	record := &durability.Delivery{Consumer: fmt.Sprint("c", node), ID: d.ID.Sequence, Attempt: d.Attempt, Verdict: durable.Ack}
	w.mutex.Lock()
	record.Message, record.At = w.history.Messages[number], w.now()
	w.history.Deliveries = append(w.history.Deliveries, record)
	w.mutex.Unlock()
	answer := d.Ack
	if number%7 == 0 && !d.Redelivered {
		record.Verdict, answer = durable.Nack, d.Nack
	}
	record.Answer.Begin = w.now()
	record.Outcome = w.finish(&record.Answer, answer(ctx))
}
