package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

// connect stands in for a deployment: it returns a client of a broker of its own.
func connect(ctx context.Context) (c *client.Client, stop func()) {
	b, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Grace: -1})
	check(err)
	c, err = client.Connect(ctx, b.Address())
	check(err)
	return c, func() { check(errors.Join(c.Close(ctx), b.Close(ctx))) }
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	sub, err := c.Subscribe(ctx, "prices/#")
	check(err)
	check(c.PublishText(ctx, "prices/eur", "1.09")) // no sleep: it cannot be missed
	m, err := sub.Receive(ctx)
	check(err)
	fmt.Println(m.Topic, m.Text())
	// Output: prices/eur 1.09
}

func ExampleSubscription_Messages() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	type reading struct{ Celsius float64 }
	sub, err := c.Subscribe(ctx, "sensor.*.temperature", client.WithDialect(client.AMQP))
	check(err)
	check(c.PublishJSON(ctx, "sensor.roof.temperature", reading{21.5}))
	for m, err := range sub.Messages(ctx) {
		check(err)
		var r reading
		check(client.DecodeJSON(m, &r))
		fmt.Println(m.Topic, r.Celsius)
		check(sub.Unsubscribe(ctx)) // ends the loop
	}
	// Output: sensor.roof.temperature 21.5
}

func ExampleOnEvent() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	var seen uint64
	sub, err := c.Subscribe(ctx, "pose", client.WithOverflow(client.Latest), client.OnEvent(func(e client.Event) {
		if e.Kind == client.Gap {
			seen += e.Count
		}
	}))
	check(err)
	for _, pose := range []string{"stale", "stale", "fresh"} {
		check(c.PublishText(ctx, "pose", pose))
	}
	for m := (client.Message{}); m.Text() != "fresh"; seen++ {
		m, err = sub.Receive(ctx)
		check(err)
	}
	fmt.Println("delivered + gaps =", seen)
	// Output: delivered + gaps = 3
}

func ExampleClient_Request() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	_, err := c.SubscribeFunc(ctx, "upper", func(request client.Message) {
		check(c.Reply(ctx, request, []byte(strings.ToUpper(request.Text()))))
	})
	check(err)
	reply, err := c.Request(ctx, "upper", []byte("hello"))
	check(err)
	fmt.Println(reply.Text())

	_, err = c.Request(ctx, "lower", []byte("HELLO"))
	fmt.Println(errors.Is(err, client.ErrNoResponder))
	// Output:
	// HELLO
	// true
}
