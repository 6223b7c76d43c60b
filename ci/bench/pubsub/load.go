package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"cloud.google.com/go/pubsub/v2"
	pb "cloud.google.com/go/pubsub/v2/apiv1/pubsubpb"
	"golang.org/x/sync/errgroup"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"example.com/tandem/impl/client"
)

const (
	warmUp = 500 * time.Millisecond
	// unconfirmed is how many messages a publisher has in flight, and ahead how far it may be ahead of the consumer.
	unconfirmed = 4000
	ahead       = 50_000
	// prefetch is the native maximum. Google's client acks every 100 ms, so it needs more for the same rate.
	prefetch, outstanding = 1 << 14, 1 << 16
	batch                 = 1000
)

// clients each run one publisher and one consumer in a group, until its context ends.
var clients = []func(context.Context, *errgroup.Group, *load) error{native, library, stubs}

// load is one measurement, on a subscription of its own.
type load struct {
	at       addresses
	id       string
	payload  []byte
	conn     *grpc.ClientConn
	received atomic.Int64
}

func (l *load) topic() string        { return "projects/bench/topics/" + l.id }
func (l *load) subscription() string { return "projects/bench/subscriptions/" + l.id }

// measure returns the rate at which the broker counts acks, so that all clients are judged alike.
func measure(ctx context.Context, start func(context.Context, *errgroup.Group, *load) error, l *load, duration time.Duration) (rate float64, err error) {
	l.conn, err = grpc.NewClient("passthrough:///"+l.at.pubsub, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	if err != nil {
		return 0, err
	}
	defer func() { _ = l.conn.Close() }()
	if _, err := pb.NewPublisherClient(l.conn).CreateTopic(ctx, &pb.Topic{Name: l.topic()}); err != nil {
		return 0, err
	}
	if _, err := pb.NewSubscriberClient(l.conn).CreateSubscription(ctx, &pb.Subscription{Name: l.subscription(), Topic: l.topic()}); err != nil {
		return 0, err
	}
	observer, err := client.Connect(ctx, l.at.native)
	if err != nil {
		return 0, err
	}
	defer func() { _ = observer.Close(ctx) }()
	running, stop := context.WithCancel(ctx)
	defer stop()
	group, running := errgroup.WithContext(running)
	if err := start(running, group, l); err != nil {
		return 0, err
	}
	time.Sleep(warmUp)
	before, firstErr := observer.Queue(ctx, l.subscription())
	began := time.Now()
	time.Sleep(duration)
	after, lastErr := observer.Queue(ctx, l.subscription())
	rate, failed := float64(after.Totals.Acked-before.Totals.Acked)/time.Since(began).Seconds(), running.Err() != nil
	stop()
	if err := group.Wait(); failed {
		return 0, fmt.Errorf("%s: %w", l.id, err)
	}
	_, err = observer.DeleteQueue(ctx, l.subscription())
	return rate, errors.Join(firstErr, lastErr, err)
}

// produce calls send for ever, for size messages each time, and waits for the results in turn.
func (l *load) produce(ctx context.Context, size int, send func() (wait func() error)) error {
	window := make([]func() error, unconfirmed/size)
	for i := 0; ctx.Err() == nil; i++ {
		for int64(i*size)-l.received.Load() > ahead && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		if wait := window[i%len(window)]; wait != nil {
			if err := wait(); err != nil {
				return err
			}
		}
		window[i%len(window)] = send()
	}
	return ctx.Err()
}

func native(ctx context.Context, group *errgroup.Group, l *load) error {
	c, err := client.Connect(ctx, l.at.native)
	if err != nil {
		return err
	}
	group.Go(func() error {
		<-ctx.Done()
		return c.Close(ctx)
	})
	consumer, err := c.Consume(ctx, l.subscription(), client.WithPrefetch(prefetch))
	if err != nil {
		return err
	}
	group.Go(func() error {
		m := client.Message{Topic: l.topic(), Payload: l.payload}
		return l.produce(ctx, 1, func() func() error {
			confirmation, err := c.PublishAsync(ctx, m)
			return func() error {
				if err == nil {
					_, err = confirmation.Wait(ctx)
				}
				return err
			}
		})
	})
	group.Go(func() error {
		for {
			delivery, err := consumer.Receive(ctx)
			if err == nil {
				err = delivery.AckAsync()
			}
			if err != nil {
				return err
			}
			l.received.Add(1)
		}
	})
	return nil
}

func library(ctx context.Context, group *errgroup.Group, l *load) error {
	c, err := pubsub.NewClient(ctx, "bench", option.WithGRPCConn(l.conn), option.WithoutAuthentication(), option.WithTelemetryDisabled())
	if err != nil {
		return err
	}
	publisher, subscriber := c.Publisher(l.topic()), c.Subscriber(l.subscription())
	publisher.PublishSettings.CountThreshold, subscriber.ReceiveSettings.MaxOutstandingMessages = batch, outstanding
	group.Go(func() error {
		defer publisher.Stop()
		return l.produce(ctx, 1, func() func() error {
			result := publisher.Publish(ctx, &pubsub.Message{Data: l.payload})
			return func() error {
				_, err := result.Get(ctx)
				return err
			}
		})
	})
	group.Go(func() error {
		return subscriber.Receive(ctx, func(_ context.Context, m *pubsub.Message) {
			m.Ack()
			l.received.Add(1)
		})
	})
	return nil
}

// stubs uses only the generated code of Google's client, which shows how much of the cost is the library's.
func stubs(ctx context.Context, group *errgroup.Group, l *load) error {
	stream, err := pb.NewSubscriberClient(l.conn).StreamingPull(ctx)
	if err != nil {
		return err
	}
	request := &pb.PublishRequest{Topic: l.topic()}
	for range batch {
		request.Messages = append(request.Messages, &pb.PubsubMessage{Data: l.payload})
	}
	group.Go(func() error {
		return l.produce(ctx, batch, func() func() error {
			result := make(chan error, 1)
			go func() {
				_, err := pb.NewPublisherClient(l.conn).Publish(ctx, request)
				result <- err
			}()
			return func() error { return <-result }
		})
	})
	group.Go(func() error {
		next := &pb.StreamingPullRequest{Subscription: l.subscription(), StreamAckDeadlineSeconds: 60, MaxOutstandingMessages: prefetch}
		for {
			if err := stream.Send(next); err != nil {
				return err
			}
			response, err := stream.Recv()
			if err != nil {
				return err
			}
			next = &pb.StreamingPullRequest{}
			for _, m := range response.ReceivedMessages {
				next.AckIds = append(next.AckIds, m.AckId)
			}
			l.received.Add(int64(len(next.AckIds)))
		}
	})
	return nil
}
