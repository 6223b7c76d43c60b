package robot_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"example.com/tandem/impl/broker"
	"example.com/tandem/netem/robot"
)

func Example() {
	ctx := context.Background()
	b, err := broker.Start(ctx, broker.Config{Listen: "127.0.0.1:0", Grace: -1})
	check(err)
	r, err := robot.Start(ctx, b.Address())
	check(err)
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- r.Run(running, true) }()

	viewer, err := robot.Watch(ctx, b.Address()) // It joins late.
	check(err)
	seen, err := viewer.View(ctx, 0, func(s *robot.Seen) bool { return s.Frames >= 3 && s.Poses >= 20 })
	check(err)
	fmt.Println("configuration:", seen.Config)
	answer, err := viewer.Command(ctx, "forward")
	check(err)
	fmt.Println("answer:", answer)

	stop()
	check(errors.Join(<-stopped, viewer.Close(ctx), r.Close(ctx), b.Close(ctx)))
	// Output:
	// configuration: speed=2
	// answer: moved forward
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
