// Package demo runs one small workload on real sockets and in the simulator, or a broker
// with sample traffic for its console to show.
package demo

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/cmd/tandem/internal/publish"
	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/sim"
)

// The workload.
const (
	topic       = "prices/eur"
	filter      = "prices/#"
	Subscribers = 3
	Messages    = 1000
	Rate        = 1000 // a second
	Size        = 256
	Deliveries  = Subscribers * Messages
)

// Simulate predicts the latencies that Measure returns.
func Simulate(ctx context.Context, mode broker.Mode) (*sim.Prediction, error) {
	return sim.Predict(ctx, fmt.Appendf(nil, `
mode: %s
publishers: [{topic: %q, messages: %d, rate: %d/s, size: %dB}]
subscribers: [{filter: %q, count: %d}]
`, mode, topic, Messages, Rate, Size, filter, Subscribers), sim.PredictOptions{Seed: 1})
}

// Measure returns the time from Publish to the handler for every
// delivery, in rising order.
func Measure(ctx context.Context, mode broker.Mode, progress func(published int)) (latencies []time.Duration, err error) {
	running, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Mode: mode, Grace: -1})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, running.Close(ctx)) }()
	clients := make([]*client.Client, 1+Subscribers)
	for i := range clients {
		clients[i], err = client.Connect(ctx, running.Address())
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, clients[i].Close(ctx)) }()
	}
	start, arrivals := time.Now(), make(chan time.Duration, Deliveries)
	for _, subscriber := range clients[1:] {
		_, err := subscriber.SubscribeFunc(ctx, filter, func(m client.Message) {
			arrivals <- time.Since(start) - time.Duration(binary.BigEndian.Uint64(m.Payload))
		})
		if err != nil {
			return nil, err
		}
	}
	if err := publishAll(ctx, clients[0], start, progress); err != nil {
		return nil, err
	}
	for len(latencies) < Deliveries {
		select {
		case latency := <-arrivals:
			latencies = append(latencies, latency)
		case <-ctx.Done():
			return nil, fmt.Errorf("%d of %d delivered: %w", len(latencies), Deliveries, ctx.Err())
		}
	}
	slices.Sort(latencies)
	return latencies, nil
}

// publishAll stamps each payload with the time since start.
func publishAll(ctx context.Context, publisher *client.Client, start time.Time, progress func(published int)) error {
	if err := publisher.Register(ctx, topic); err != nil {
		return err
	}
	pace, payload := publish.NewPacer(Rate), make([]byte, Size)
	for n := range Messages {
		pace.Wait(ctx)
		progress(n)
		binary.BigEndian.PutUint64(payload, uint64(time.Since(start)))
		if err := publisher.Publish(ctx, topic, payload); err != nil {
			return err
		}
	}
	return nil
}
