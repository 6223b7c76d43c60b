package client_test

import (
	"context"
	"errors"
	"fmt"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func Example_retained() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	_, err := c.PublishMessage(ctx, client.Message{Topic: "robot/config", Payload: []byte("speed=2"), Retain: true})
	check(err)
	sub, err := c.Subscribe(ctx, "robot/#") // This could be days later, in another process.
	check(err)
	m, err := sub.Receive(ctx)
	check(err)
	fmt.Println(m.Text(), m.Retained)
	// Output: speed=2 true
}

func ExampleWithWill() {
	ctx := context.Background()
	config := broker.Config{Listen: "127.0.0.1:0", Grace: -1}
	b, err := broker.Start(ctx, config)
	check(err)
	offline := client.Message{Topic: "robot/state", Payload: []byte("offline"), Retain: true}
	robot, err := client.Connect(ctx, b.Address(), client.WithWill(offline))
	check(err)
	defer func() { check(errors.Join(robot.Close(ctx), b.Close(ctx))) }()

	// If the process dies from here on, the broker replaces this value with the will.
	_, err = robot.PublishMessage(ctx, client.Message{Topic: "robot/state", Payload: []byte("online"), Retain: true})
	check(err)
	sub, err := robot.Subscribe(ctx, "robot/state")
	check(err)
	m, err := sub.Receive(ctx)
	check(err)
	fmt.Println(m.Text())
	// Output: online
}
