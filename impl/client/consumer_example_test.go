package client_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/tandem/impl/client"
)

func ExampleClient_Take() {
	ctx := context.Background()
	c, stop := startQueue(ctx, client.QueueConfig{Name: "jobs"}, "sweep", "mop")
	defer stop()

	for {
		delivery, err := c.Take(ctx, "jobs")
		if errors.Is(err, client.ErrEmpty) {
			break
		}
		check(err)
		fmt.Println(delivery.Text())
		check(delivery.Ack(ctx))
	}
	// Output:
	// sweep
	// mop
}

func ExampleDelivery_Requeue() {
	ctx := context.Background()
	c, stop := startQueue(ctx, client.QueueConfig{Name: "jobs", MinBackoff: time.Minute}, "sweep", "mop")
	defer stop()

	delivery, err := c.Take(ctx, "jobs")
	check(err)
	check(delivery.Requeue(ctx)) // After Nack, it would wait for a minute.
	delivery, err = c.Take(ctx, "jobs")
	check(err)
	fmt.Println(delivery.Text(), "attempt", delivery.Attempt)
	// Output: sweep attempt 2
}

func ExampleDelivery_SetDeadline() {
	ctx := context.Background()
	c, stop := startQueue(ctx, client.QueueConfig{Name: "jobs"}, "render")
	defer stop()

	delivery, err := c.Take(ctx, "jobs")
	check(err)
	id, err := delivery.SetDeadline(ctx, time.Minute)
	check(err)
	ticket := id.String()

	// Any process that is given the ticket can do the rest, with a client of its own.
	id, err = client.ParseAckID(ticket)
	check(err)
	check(c.SetDeadline(ctx, 10*time.Minute, id))
	check(c.Ack(ctx, id))
	fmt.Println("a second ack is stale:", errors.Is(c.Ack(ctx, id), client.ErrStaleAck))
	// Output: a second ack is stale: true
}

func ExampleTransaction() {
	ctx := context.Background()
	c, stop := startQueue(ctx, client.QueueConfig{Name: "jobs"}, "whole")
	defer stop()
	delivery, err := c.Take(ctx, "jobs")
	check(err)

	// No crash can leave the queue with both the whole and its halves, or with neither.
	tx := c.Begin()
	tx.Ack(delivery)
	check(tx.Publish(client.Message{Topic: "jobs", Payload: []byte("first half")}))
	check(tx.Publish(client.Message{Topic: "jobs", Payload: []byte("second half")}))
	_, err = tx.Commit(ctx)
	check(err)

	for m, err := range c.PeekQueue(ctx, "jobs") {
		check(err)
		fmt.Println(m.Text())
	}
	// Output:
	// first half
	// second half
}

func ExampleMessage_delay() {
	ctx := context.Background()
	c, stop := startQueue(ctx, client.QueueConfig{Name: "reminders"})
	defer stop()

	_, err := c.PublishConfirmed(ctx, client.Message{Topic: "reminders", Payload: []byte("call back"), Delay: time.Hour})
	check(err)
	info, err := c.Queue(ctx, "reminders")
	check(err)
	_, err = c.Take(ctx, "reminders")
	fmt.Println("delayed:", info.Delayed, "ready:", !errors.Is(err, client.ErrEmpty))
	// Output: delayed: 1 ready: false
}

func ExampleQueueConfig_keyBatches() {
	ctx := context.Background()
	c, stop := startQueue(ctx, client.QueueConfig{Name: "account", KeyBatches: true})
	defer stop()
	for _, text := range []string{"open", "deposit"} {
		_, err := c.PublishConfirmed(ctx, client.Message{Topic: "account", Payload: []byte(text), OrderingKey: "ada"})
		check(err)
	}

	consumer, err := c.Consume(ctx, "account")
	check(err)
	first, err := consumer.Receive(ctx)
	check(err)
	second, err := consumer.Receive(ctx) // Without KeyBatches, this would wait for the first's answer.
	check(err)
	check(consumer.Ack(ctx, first, second))
	fmt.Println(first.Text(), second.Text())
	// Output: open deposit
}

func ExampleQueueConfig_autoDelete() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	// DeleteUnused removes the queue if no consumer ever comes.
	c, stop := startQueue(ctx, client.QueueConfig{Name: "session", AutoDelete: true, DeleteUnused: time.Hour})
	defer stop()

	consumer, err := c.Consume(ctx, "session")
	check(err)
	check(consumer.Close(ctx))
	for err == nil { // Close does not wait for the deletion.
		_, err = c.Queue(ctx, "session")
	}
	fmt.Println("gone:", errors.Is(err, client.ErrNotFound))
	// Output: gone: true
}
