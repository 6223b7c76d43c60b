package client_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
)

func ExampleWithGroup() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	done := make(chan string, 2)
	for range 2 { // These could as well be in different processes.
		_, err := c.SubscribeFunc(ctx, "jobs/#", func(m client.Message) { done <- m.Text() }, client.WithGroup("workers"))
		check(err)
	}
	for _, job := range []string{"resize", "upload"} {
		check(c.PublishText(ctx, "jobs/new", job))
		fmt.Println(<-done) // Only one worker gets it.
	}
	// Output:
	// resize
	// upload
}

func ExampleWithUrgency() {
	ctx := context.Background()
	b, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Grace: -1})
	check(err)
	c, err := client.Connect(ctx, b.Address(), client.WithUrgency(1, "robot/pose"), client.WithNeverWait("robot/camera"))
	check(err)
	defer func() { check(errors.Join(c.Close(ctx), b.Close(ctx))) }()

	sub, err := c.Subscribe(ctx, "robot/#")
	check(err)
	check(c.Register(ctx, "robot/camera", "robot/pose"))
	check(c.TryPublish("robot/camera", make([]byte, 1<<20)))
	check(c.TryPublish("robot/pose", []byte("x=1 y=2")))
	for range 2 { // The pose comes first, unless the whole frame was quicker.
		m, err := sub.Receive(ctx)
		check(err)
		fmt.Println(m.Topic)
	}
	// Unordered output:
	// robot/pose
	// robot/camera
}

func ExampleClient_PublishMessage_expiry() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	sub, err := c.Subscribe(ctx, "robot/move", client.OnEvent(func(e client.Event) { fmt.Println(e.Kind, e.Count) }))
	check(err)
	_, err = c.PublishMessage(ctx, client.Message{Topic: "robot/move", Payload: []byte("left"), Expiry: time.Nanosecond})
	check(err)
	_, err = c.PublishMessage(ctx, client.Message{Topic: "robot/move", Payload: []byte("right"), Expiry: time.Hour})
	check(err)
	m, err := sub.Receive(ctx)
	check(err)
	fmt.Println(m.Text())
	// Output:
	// gap 1
	// right
}
