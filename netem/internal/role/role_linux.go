// Package role is what runs on each host of the lab: a broker, a publisher or a
// subscriber, built on the same packages as any user's program.
//
// The lab and a host take turns:
//
//	host   Ready    it has started
//	lab    Order    once the network is up
//	host   Ready    it serves, has subscribed, or has registered
//
// A broker then runs until its input ends. The others go on:
//
//	lab    Begin    when all are ready
//	host   Ready    it has sent everything, or waits for nothing more
//	lab    Ready    so have all the others
//	host   Log      after it has closed
package role

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"example.com/tandem/impl/broker"
	"example.com/tandem/impl/client"
	"example.com/tandem/model/message"
	"example.com/tandem/netem/internal/process"
	"example.com/tandem/sim/scenario"
)

// StepTimeout bounds each step of joining and leaving.
const StepTimeout = 2 * time.Minute

// quietPeriod is how long a client stays quiet after its last message.
const quietPeriod = 50 * time.Millisecond

// Order gives a host its role. With neither a Publisher nor a Subscriber it is the broker.
type Order struct {
	scenario.Host
	Broker string
	Mode   message.Mode
	// A subscriber waits for Expected messages. From LastDue on, it gives up on the
	// missing ones if none arrives for Silence.
	Expected         int
	LastDue, Silence time.Duration
}

// Begin names the moment that a scenario's times count from.
type Begin struct{ Zero time.Time }

// Span is when a call began and returned. Like every time in a Log these are
// nanoseconds since 1970, by the one clock that all hosts share.
type Span struct{ Called, Returned int64 }

// Send is one call of Publish.
type Send struct {
	Span
	Digest uint32
}

// Delivery is one message as a subscriber's code got it.
type Delivery struct {
	At     int64
	ID     message.ID
	Topic  string
	Digest uint32
}

// Notice is a gap or an interruption, and how many deliveries came before it.
type Notice struct {
	At    int64
	After int
	message.Event
}

// Log is what a client did and saw.
type Log struct {
	Peer        message.PeerID
	Join        Span // Register or Subscribe
	Sends       []Send
	Deliveries  []Delivery
	Notices     []Notice
	Leave       Span   // Close, or Unsubscribe for a subscriber
	LeaveError  string // empty if it succeeded
	Unconfirmed uint64
}

// leave makes the last call. A failure is logged for the checkers, and does not end the run.
func (l *Log) leave(call func(context.Context) error) {
	var err error
	l.Leave, err = timed(call)
	if err != nil {
		l.LeaveError = err.Error()
	}
	if unconfirmed, ok := errors.AsType[*client.UnconfirmedError](err); ok {
		l.Unconfirmed = unconfirmed.Count
	}
}

func now() int64 { return time.Now().UnixNano() }

// timed runs a call with StepTimeout, and notes when.
func timed(call func(context.Context) error) (Span, error) {
	ctx, cancel := context.WithTimeout(context.Background(), StepTimeout)
	defer cancel()
	span := Span{Called: now()}
	err := call(ctx)
	span.Returned = now()
	return span, err
}

// Serve plays whichever role the lab orders. It returns when the lab has gone,
// and then leaves its work running: the caller is to exit.
func Serve(from io.Reader, to io.Writer) error {
	orders, relay := io.Pipe()
	ended := make(chan error, 2)
	go func() {
		_, err := io.Copy(relay, from)
		ended <- err
	}()
	go func() {
		if err := runRole(process.NewChannel(orders, to)); err != nil {
			ended <- err
		}
	}()
	return <-ended
}

func runRole(lab *process.Channel) error {
	var order Order
	if err := lab.Ask(process.Ready{}, &order); err != nil {
		return fmt.Errorf("talk to the lab: %w", err)
	}
	switch {
	case order.Publisher != nil:
		return publish(lab, order.Broker, order.Publisher)
	case order.Subscriber != nil:
		return subscribe(lab, &order)
	}
	// A new network has no clients of an earlier broker, so the broker needs no
	// grace period. It runs until the process exits.
	if _, err := broker.Start(context.Background(), broker.Config{Listen: order.Broker, Mode: order.Mode, Grace: -1}); err != nil {
		return err
	}
	return lab.Send(process.Ready{})
}
