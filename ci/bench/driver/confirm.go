package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/tandem/impl/client"
	"example.com/tandem/netem/bench"
)

const (
	confirmBytes = 100
	// setupTimeout covers a cluster's first election.
	setupTimeout = time.Minute
)

// store is a durable queue or stream, named bench, on the topic bench.
type store struct {
	// publish starts a publish, and returns the wait for its confirmation.
	publish func(payload []byte) (wait func() error, err error)
	count   func() (int64, error)
}

// confirmWorker takes a system, its addresses and a duration. It prints the rate,
// and how many confirmed messages the server then says that it does not have.
func confirmWorker(ctx context.Context, args []string) error {
	duration, err := time.ParseDuration(args[2])
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, setupTimeout+duration)
	defer cancel()
	open := tandemStore
	if args[0] == "nats" {
		open = jetStreamStore
	}
	s, err := open(ctx, args[1])
	if err != nil {
		return err
	}
	var waits [bench.InFlight]func() error
	payload, began, confirmed := make([]byte, confirmBytes), time.Now(), int64(0)
	for i, pending := 0, true; pending; i = (i + 1) % bench.InFlight {
		if waits[i] != nil {
			if err := waits[i](); err != nil {
				return err
			}
			waits[i] = nil
			confirmed++
		}
		if time.Since(began) >= duration {
			pending = waits[(i+1)%bench.InFlight] != nil
			continue
		}
		waits[i], err = s.publish(payload)
		if err != nil {
			return err
		}
	}
	elapsed := time.Since(began)
	stored, err := s.count()
	if err == nil {
		fmt.Println("done", float64(confirmed)/elapsed.Seconds(), confirmed-stored)
	}
	return err
}

func tandemStore(ctx context.Context, addresses string) (store, error) {
	c, err := client.Connect(ctx, addresses)
	if err != nil {
		return store{}, err
	}
	_, err = c.CreateQueue(ctx, client.QueueConfig{Name: "bench", Bindings: []client.Binding{{Filter: client.Filter{Pattern: "bench"}}}})
	return store{
		publish: func(payload []byte) (func() error, error) {
			confirmation, err := c.PublishAsync(ctx, client.Message{Topic: "bench", Payload: payload})
			return func() error { _, err := confirmation.Wait(ctx); return err }, err
		},
		count: func() (int64, error) {
			info, err := c.Queue(ctx, "bench")
			return info.Messages, err
		},
	}, err
}

// createStream makes the file stream on a subject, with a replica at each address.
func createStream(ctx context.Context, addresses, subject string) (js jetstream.JetStream, stream jetstream.Stream, err error) {
	conn, err := nats.Connect(addresses)
	if err != nil {
		return nil, nil, err
	}
	js, err = jetstream.New(conn)
	if err != nil {
		return nil, nil, err
	}
	config := jetstream.StreamConfig{Name: "bench", Subjects: []string{subject}, Storage: jetstream.FileStorage, Replicas: 1 + strings.Count(addresses, ",")}
	for stream == nil && ctx.Err() == nil { // until the cluster has a leader
		attempt, cancel := context.WithTimeout(ctx, time.Second)
		stream, err = js.CreateStream(attempt, config)
		cancel()
		time.Sleep(100 * time.Millisecond)
	}
	return js, stream, err
}

func awaitAck(ctx context.Context, future jetstream.PubAckFuture) error {
	select {
	case <-future.Ok():
		return nil
	case err := <-future.Err():
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func jetStreamStore(ctx context.Context, addresses string) (store, error) {
	js, stream, err := createStream(ctx, addresses, "bench")
	return store{
		publish: func(payload []byte) (func() error, error) {
			future, err := js.PublishAsync("bench", payload)
			return func() error { return awaitAck(ctx, future) }, err
		},
		count: func() (int64, error) {
			info, err := stream.Info(ctx)
			if err != nil {
				return 0, err
			}
			return int64(info.State.Msgs), nil
		},
	}, err
}
