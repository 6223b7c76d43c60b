package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"example.com/tandem/impl/client"
)

const (
	callers      = 64
	requestBytes = 100
	requestTopic = "service"
	// requestTimeout is each request's deadline.
	requestTimeout = 10 * time.Second
)

// requestWorker takes a system's name, its server's address and a duration. It has one
// client answer the callers that share another, and prints the rate.
func requestWorker(ctx context.Context, args []string) error {
	duration, err := time.ParseDuration(args[2])
	if err != nil {
		return err
	}
	open := tandemService
	if args[0] == "NATS" {
		open = natsService
	}
	request, err := open(ctx, args[1])
	if err != nil {
		return err
	}
	var calling sync.WaitGroup
	var answered atomic.Int64
	payload, began := make([]byte, requestBytes), time.Now()
	for range callers {
		calling.Go(func() {
			for ; time.Since(began) < duration; answered.Add(1) {
				ctx, cancel := context.WithTimeout(ctx, requestTimeout)
				if err := request(ctx, payload); err != nil {
					fail(err)
				}
				cancel()
			}
		})
	}
	calling.Wait()
	fmt.Println("done", float64(answered.Load())/time.Since(began).Seconds())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

type requester func(ctx context.Context, payload []byte) error

func tandemService(ctx context.Context, address string) (requester, error) {
	server, err := client.Connect(ctx, address)
	if err != nil {
		return nil, err
	}
	_, err = server.SubscribeFunc(ctx, requestTopic, func(m client.Message) {
		if err := server.Reply(ctx, m, m.Payload); err != nil {
			fail(err)
		}
	})
	if err != nil {
		return nil, err
	}
	caller, err := client.Connect(ctx, address)
	return func(ctx context.Context, payload []byte) error {
		_, err := caller.Request(ctx, requestTopic, payload)
		return err
	}, err
}

func natsService(_ context.Context, address string) (requester, error) {
	server, err := nats.Connect(address)
	if err != nil {
		return nil, err
	}
	_, err = server.Subscribe(requestTopic, func(m *nats.Msg) {
		if err := m.Respond(m.Data); err != nil {
			fail(err)
		}
	})
	if err != nil {
		return nil, err
	}
	if err := server.Flush(); err != nil {
		return nil, err
	}
	caller, err := nats.Connect(address)
	return func(ctx context.Context, payload []byte) error {
		_, err := caller.RequestWithContext(ctx, requestTopic, payload)
		return err
	}, err
}
