package sim_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"example.com/tandem/impl/client"
	"example.com/tandem/sim"
)

// robot takes a step for each command in its queue, and tells whoever asks how far it has come.
// It knows nothing of the simulator.
type robot struct {
	// careless has it forget that a queue may deliver a command twice.
	careless bool

	mutex sync.Mutex
	steps int
	done  map[client.MessageID]bool
}

var commands = client.QueueConfig{Name: "commands", Bindings: []client.Binding{{Filter: client.Filter{Pattern: "robot/step"}}}}

func (r *robot) serve(ctx context.Context, address string) error {
	c, err := client.Connect(ctx, address)
	if err != nil {
		return err
	}
	defer func() { _ = c.Close(ctx) }() // An answer that is lost here or in Reply is asked for again.

	answer := func(request client.Message) { _ = c.Reply(ctx, request, []byte(strconv.Itoa(r.position()))) }
	if _, err := c.SubscribeFunc(ctx, "robot/where", answer, client.WithGroup("robot")); err != nil {
		return err
	}
	if err := declare(ctx, c); err != nil {
		return err
	}
	consumer, err := c.Consume(ctx, commands.Name)
	if err != nil {
		return err
	}
	for {
		command, err := consumer.Receive(ctx)
		if err != nil {
			return err
		}
		r.step(command.ID)
		time.Sleep(20 * time.Millisecond) // The motors run.
		if err := command.Ack(ctx); err != nil && !errors.Is(err, client.ErrStaleAck) && !errors.Is(err, client.ErrInDoubt) {
			return err
		}
	}
}

func (r *robot) step(command client.MessageID) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.careless || !r.done[command] {
		r.steps++
	}
	r.done[command] = true
}

func (r *robot) position() int {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	return r.steps
}

func declare(ctx context.Context, c *client.Client) error {
	for {
		if _, err := c.CreateQueue(ctx, commands); !errors.Is(err, client.ErrInDoubt) {
			return err
		}
	}
}

// operate orders so many steps, one in each interval, and then asks until the robot has taken them.
func operate(ctx context.Context, address string, steps int, interval time.Duration) error {
	c, err := client.Connect(ctx, address)
	if err != nil {
		return err
	}
	if err := declare(ctx, c); err != nil {
		return err
	}
	for i := range steps {
		key := client.WithDeduplicationKey(strconv.Itoa(i)) // An operator that crashes starts again.
		if _, err := c.PublishConfirmed(ctx, client.Message{Topic: "robot/step"}, key); err != nil {
			return err
		}
		time.Sleep(interval)
	}
	for position := 0; position < steps && ctx.Err() == nil; time.Sleep(interval) {
		brief, cancel := context.WithTimeout(ctx, time.Second)
		if reply, err := c.Request(brief, "robot/where", nil); err == nil {
			position, _ = strconv.Atoi(reply.Text())
		}
		cancel()
	}
	return errors.Join(ctx.Err(), c.Close(ctx))
}

func newRobot(careless bool) *robot {
	return &robot{careless: careless, done: map[client.MessageID]bool{}}
}

func robotAndOperator(careless bool) func(*sim.System) {
	return func(s *sim.System) {
		const steps = 50
		r, finished := newRobot(careless), false
		s.Run("robot", r.serve)
		s.Run("operator", func(ctx context.Context, address string) error {
			err := operate(ctx, address, steps, 100*time.Millisecond)
			finished = true
			return err
		})
		s.Finally(func() error {
			if !finished || r.position() != steps {
				return fmt.Errorf("the robot took %d steps of %d; the operator finished: %v", r.position(), steps, finished)
			}
			return nil
		})
	}
}

// The careless robot works on any desk, and takes a step too many the first time that
// an ack is lost. In a test, call sim.Test in the place of sim.Hunt.
func ExampleSystem_Run() {
	options := sim.HuntOptions{Seeds: 30}
	failure := sim.Hunt(options, robotAndOperator(true))
	fmt.Println("the careless robot fails:", failure != nil)
	fmt.Println("its seed repeats the run:", sim.Replay(failure.Seed, options, robotAndOperator(true)).Error() == failure.Error())
	fmt.Println("the careful robot fails:", sim.Hunt(options, robotAndOperator(false)) != nil)
	// Output:
	// the careless robot fails: true
	// its seed repeats the run: true
	// the careful robot fails: false
}
