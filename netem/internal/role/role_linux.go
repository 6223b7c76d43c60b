// Package role is what runs on each host of the lab: a broker, or a client with the host's
// subscriptions and streams. Both are built on the same packages as any user's program.
//
// The lab and a host take turns:
//
//	host   Ready    it has started
//	lab    Order    once the network is up
//	host   Ready    it serves, or has subscribed
//	lab    Step     any number of times
//	host   Answer
//
// The host runs until its input ends.
package role

import (
	"context"
	"fmt"
	"io"
	"time"

	"example.com/tandem/impl/driver"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/sim/scenario"
)

// StepTimeout bounds each step of joining and leaving.
const StepTimeout = 2 * time.Minute

// Order gives a host its role.
type Order struct {
	scenario.Host
	// Brokers has their addresses, and Names their hosts' names.
	Brokers, Names []string
	Mode           message.Mode
	// Data is a broker's data directory, if it has one.
	Data string
	// Queues are for a client that publishes confirmed messages to create.
	Queues []durable.QueueConfig
	// Counted has the topics whose messages are deliveries, and Expected how many each subscription may get.
	Counted  map[string]bool
	Expected []int
	// WarmBytes is how much heap the process touches before it takes up its role.
	WarmBytes int
	// Drifts is the faults that make this process's clock run fast or slow.
	Drifts []scenario.Fault
	// Zero is set for a process that follows a crashed one. It is the scenario's time 0. Such
	// a client answers at once, and joins and begins by itself when it can.
	Zero time.Time
}

// Action is what a Step asks for.
type Action uint8

// The actions. Only the last two are for brokers.
const (
	Register Action = iota + 1 // Register the topics.
	Begin                      // Start to publish, counting from Zero.
	Report                     // Answer with the Progress.
	Leave                      // Unsubscribe, close if there are streams, and answer with the Log.
	Stop                       // Publish and receive nothing more, and answer with the Log.
	Drift                      // Follow the order's Drifts, counting from Zero.
	Identify                   // Answer with the Leader.
)

// Step is an instruction to a host that has its role.
type Step struct {
	Action Action
	Zero   time.Time
}

// Answer says that a step is done.
type Answer struct {
	Progress Progress
	Log      Log
	// Leader is the name of the member that this one takes to lead, if there is one.
	Leader string
}

// Progress is how far a client has got.
type Progress struct {
	// Covered counts the deliveries that it has had or knows to be lost.
	Covered int
	// Unfinished counts its messages that have yet to be published or confirmed.
	Unfinished int
}

// player is a role that has been taken up.
type player interface{ perform(Step) (Answer, error) }

// Serve plays whichever role the lab orders. It returns when the lab has gone or the
// role has failed, and then leaves its work running: the caller is to exit.
func Serve(from io.Reader, to io.Writer) error {
	orders, relay := io.Pipe()
	ended := make(chan error, 1)
	end := func(err error) {
		select {
		case ended <- err:
		default:
		}
	}
	go func() {
		_, err := io.Copy(relay, from)
		end(err)
	}()
	go func() { end(play(process.NewChannel(orders, to), end)) }()
	return <-ended
}

// play returns only with an error. Work in the background gives its errors to fail.
func play(lab *process.Channel, fail func(error)) error {
	var order Order
	err := lab.Ask(process.Ready{}, &order)
	if err != nil {
		return fmt.Errorf("talk to the lab: %w", err)
	}
	warmHeap(order.WarmBytes)
	ctx, clock := context.Background(), &drifting{faults: order.Drifts}
	if len(order.Drifts) > 0 {
		ctx = driver.WithDrift(ctx, clock.gained)
	}
	if !order.Zero.IsZero() {
		clock.begin(order.Zero)
	}
	var role player
	if order.IsBroker() {
		role, err = startBroker(ctx, &order)
	} else {
		role, err = startApplication(ctx, &order, fail)
	}
	for reply := any(process.Ready{}); err == nil; {
		var step Step
		if err := lab.Ask(reply, &step); err != nil {
			return fmt.Errorf("talk to the lab: %w", err)
		}
		if step.Action == Drift {
			clock.begin(step.Zero)
			reply = Answer{}
		} else {
			reply, err = role.perform(step)
		}
	}
	return err
}
