package client_test

import (
	"context"
	"errors"
	"fmt"
	"os"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func ExampleClient_Consume() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "tandem")
	check(err)
	b, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Grace: -1, Data: dir})
	check(err)
	c, err := client.Connect(ctx, b.Address())
	check(err)
	defer func() { check(errors.Join(c.Close(ctx), b.Close(ctx), os.RemoveAll(dir))) }()

	_, err = c.CreateQueue(ctx, client.QueueConfig{
		Name: "resize", Bindings: []client.Binding{{Filter: client.Filter{Pattern: "images/#"}}}, MaxAttempts: 5,
	})
	check(err)
	_, err = c.PublishConfirmed(ctx, client.Message{Topic: "images/new", Payload: []byte("cat.png")})
	check(err) // It is on disk, though nobody is consuming yet.

	consumer, err := c.Consume(ctx, "resize")
	check(err)
	delivery, err := consumer.Receive(ctx)
	check(err)
	check(delivery.Nack(ctx)) // The first try failed.
	delivery, err = consumer.Receive(ctx)
	check(err)
	fmt.Println(delivery.Text(), "attempt", delivery.Attempt)
	check(delivery.Ack(ctx))
	// Output: cat.png attempt 2
}
