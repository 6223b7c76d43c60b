package client_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

// startQueue starts a broker with one queue, which is bound to the topic of its own name
// and holds the given messages. It returns a client, and a function that ends both.
func startQueue(ctx context.Context, config client.QueueConfig, texts ...string) (*client.Client, func()) {
	dir, err := os.MkdirTemp("", "tandem")
	check(err)
	b, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Grace: -1, Data: dir})
	check(err)
	c, err := client.Connect(ctx, b.Address())
	check(err)
	config.Bindings = []client.Binding{{Filter: client.Filter{Pattern: config.Name}}}
	_, err = c.CreateQueue(ctx, config)
	check(err)
	for _, text := range texts {
		_, err = c.PublishConfirmed(ctx, client.Message{Topic: config.Name, Payload: []byte(text)})
		check(err)
	}
	return c, func() { check(errors.Join(c.Close(ctx), b.Close(ctx), os.RemoveAll(dir))) }
}

func ExampleClient_SeekQueue() {
	ctx := context.Background()
	c, stop := startQueue(ctx, client.QueueConfig{Name: "orders", KeepAcked: true}, "tea", "milk")
	defer stop()

	backlog, err := c.SeekQueue(ctx, "orders", client.AtEnd())
	check(err)
	fmt.Println("after skipping everything:", backlog)
	backlog, err = c.SeekQueue(ctx, "orders", client.AtTime(time.Now().Add(-time.Hour)))
	check(err)
	fmt.Println("after going back an hour:", backlog)
	// Output:
	// after skipping everything: 0
	// after going back an hour: 2
}

func ExampleClient_CreateSnapshot() {
	ctx := context.Background()
	c, stop := startQueue(ctx, client.QueueConfig{Name: "orders", KeepAcked: true}, "tea")
	defer stop()

	check(c.CreateSnapshot(ctx, "orders", "before-deploy"))
	delivery, err := c.Take(ctx, "orders")
	check(err)
	check(delivery.Ack(ctx)) // The new code acknowledged it by mistake.

	snapshots, err := c.Snapshots(ctx, "orders")
	check(err)
	backlog, err := c.SeekQueue(ctx, "orders", client.AtSnapshot(snapshots[0].Name))
	check(err)
	fmt.Println(snapshots[0].Name, "brings back", backlog)
	check(c.DeleteSnapshot(ctx, "orders", "before-deploy"))
	// Output: before-deploy brings back 1
}

func ExampleClient_PeekQueue() {
	ctx := context.Background()
	c, stop := startQueue(ctx, client.QueueConfig{Name: "orders"}, "garbled")
	defer stop()
	delivery, err := c.Take(ctx, "orders")
	check(err)
	check(delivery.Reject(ctx))

	for m, err := range c.PeekQueue(ctx, "orders.dead") {
		check(err)
		fmt.Println(m.Text(), "was", m.DeadLetter.Reason)
	}
	// Output: garbled was rejected
}
