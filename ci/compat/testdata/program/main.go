// Command program does through the Go API what the tandem command cannot. It is
// built against every release, so it uses only what the first one offers.
//
//	program BROKER respond TOPIC      answers every request with "re: " and its payload
//	program BROKER request TOPIC N    sends the requests 1 to N, and prints each reply
//	program BROKER reject QUEUE N     rejects N messages, and prints each
//	program BROKER nack QUEUE N       nacks N deliveries, and prints each
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"example.com/tandem/impl/client"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	c, err := client.Connect(ctx, os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	err = act(ctx, c, os.Args[2], os.Args[3], os.Args[4:])
	if err := errors.Join(err, c.Close(context.Background())); err != nil {
		log.Fatal(err)
	}
}

func act(ctx context.Context, c *client.Client, action, name string, rest []string) error {
	if action == "respond" {
		return respond(ctx, c, name)
	}
	count, err := strconv.Atoi(rest[0])
	if err != nil {
		return err
	}
	switch action {
	case "request":
		return request(ctx, c, name, count)
	case "reject":
		return answer(ctx, c, name, count, (*client.Delivery).Reject)
	case "nack":
		return answer(ctx, c, name, count, (*client.Delivery).Nack)
	}
	return fmt.Errorf("there is no action %q", action)
}

func respond(ctx context.Context, c *client.Client, topic string) error {
	_, err := c.SubscribeFunc(ctx, topic, func(m client.Message) {
		if err := c.Reply(ctx, m, []byte("re: "+m.Text())); err != nil && ctx.Err() == nil {
			log.Fatal(err)
		}
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "ready: responding")
	<-ctx.Done()
	return nil
}

func request(ctx context.Context, c *client.Client, topic string, count int) error {
	for n := 1; n <= count; n++ {
		reply, err := c.Request(ctx, topic, []byte(strconv.Itoa(n)))
		switch {
		case errors.Is(err, client.ErrNoResponder):
			fmt.Println("no responder")
		case err != nil:
			return err
		default:
			fmt.Println(reply.Text())
		}
	}
	return nil
}

// answer takes deliveries one at a time, so that it holds none when it ends.
func answer(ctx context.Context, c *client.Client, queue string, count int, with func(*client.Delivery, context.Context) error) error {
	consumer, err := c.Consume(ctx, queue, client.WithPrefetch(1), client.WithCount(uint64(count)))
	if err != nil {
		return err
	}
	for range count {
		delivery, err := consumer.Receive(ctx)
		if err != nil {
			return err
		}
		fmt.Printf("%s, attempt %d\n", delivery.Text(), delivery.Attempt)
		if err := with(delivery, ctx); err != nil {
			return err
		}
	}
	return consumer.Close(ctx)
}
