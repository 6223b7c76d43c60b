package role

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/tandem/impl/client"
	core "example.com/tandem/model/client"
	"example.com/tandem/sim/scenario"
)

// application is a client's role.
type application struct {
	order *Order
	// fail ends the process with an error from the background.
	fail          func(error)
	client        *client.Client
	streams       []*stream
	subscriptions []*client.Subscription
	readers       sync.WaitGroup
	// handedOn tells catchUp that the pacer has left it something.
	handedOn chan struct{}

	// mutex guards the fields below. A Stop takes it for good, which halts all that would add to the log.
	mutex    sync.Mutex
	log      Log
	progress Progress
}

func startApplication(ctx context.Context, order *Order, fail func(error)) (*application, error) {
	a := &application{order: order, fail: fail, handedOn: make(chan struct{}, 1)}
	for _, expected := range order.Expected {
		a.log.Subscriptions = append(a.log.Subscriptions, SubscriptionLog{Deliveries: preallocate[Delivery](expected)})
	}
	a.log.Streams = make([]StreamLog, len(order.Streams))
	for i, described := range order.Streams {
		a.streams = append(a.streams, newStream(a, described, &a.log.Streams[i]))
	}
	a.background(a.catchUp)
	if !order.Zero.IsZero() {
		a.background(func() error { return a.rejoin(ctx) })
		return a, nil
	}
	ctx, cancel := context.WithTimeout(ctx, StepTimeout)
	defer cancel()
	defer runtime.GC() // Collect now, while nothing is being measured.
	return a, a.connect(ctx)
}

// background runs work whose failure ends the process. It is no failure to be cut short by Leave.
func (a *application) background(work func() error) {
	go func() {
		if err := work(); err != nil && !errors.Is(err, client.ErrClosed) {
			a.fail(err)
		}
	}()
}

// update changes the log or the progress.
func (a *application) update(change func()) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	change()
}

// rejoin waits as long as a fault keeps the broker away, and then goes on with the scenario.
func (a *application) rejoin(ctx context.Context) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	if err := a.register(ctx); err != nil {
		return err
	}
	return a.publish(a.order.Zero)
}

// connect makes the client and its subscriptions.
func (a *application) connect(ctx context.Context) (err error) {
	var marks core.Config
	a.order.Configure(&marks)
	var options []client.Option
	for _, urgent := range marks.Urgent {
		options = append(options, client.WithUrgency(urgent.Urgency, urgent.Filter.Pattern))
	}
	for _, filter := range marks.NeverWait {
		options = append(options, client.WithNeverWait(filter.Pattern))
	}
	a.client, err = client.Connect(ctx, strings.Join(a.order.Brokers, ","), options...)
	if err != nil {
		return err
	}
	a.update(func() { a.log.Peer = a.client.ID() })
	for i, described := range a.order.Subscribers {
		if err := a.subscribe(ctx, described, &a.log.Subscriptions[i]); err != nil {
			return err
		}
	}
	return nil
}

func (a *application) register(ctx context.Context) error {
	for _, s := range a.streams {
		call, err := timed(ctx, func(ctx context.Context) error { return a.client.Register(ctx, s.Topic) })
		if err != nil {
			return err
		}
		a.update(func() { s.log.Register = call.Span })
	}
	if a.order.Zero.IsZero() && slices.ContainsFunc(a.streams, func(s *stream) bool { return s.Call == scenario.Confirm }) {
		for _, queue := range a.order.Queues {
			if _, err := a.client.CreateQueue(ctx, queue); err != nil {
				return err
			}
		}
	}
	return nil
}

func (a *application) perform(step Step) (answer Answer, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), StepTimeout)
	defer cancel()
	switch step.Action {
	case Register:
		err = a.register(ctx)
		runtime.GC()
	case Begin:
		a.background(func() error { return a.publish(step.Zero) })
	case Report:
		a.update(func() { answer.Progress = a.progress })
	case Leave:
		err = a.leave(ctx)
		answer.Log = a.finishLog()
	case Stop:
		answer.Log = a.finishLog()
		answer.Log.Stopped, answer.Progress = now(), a.progress
	}
	return answer, err
}

// leave closes only a client that publishes, since in an overlay others may still depend on the rest.
func (a *application) leave(ctx context.Context) (err error) {
	for _, subscription := range a.subscriptions {
		err = errors.Join(err, subscription.Unsubscribe(ctx))
	}
	a.readers.Wait()
	if len(a.streams) > 0 {
		call, _ := timed(ctx, a.client.Close) // The checkers judge a failure.
		a.update(func() { a.log.Close = call })
	}
	return err
}

// finishLog returns the log, to which nothing is added afterwards.
func (a *application) finishLog() Log {
	a.mutex.Lock()
	for _, s := range a.streams {
		s.digestSends()
	}
	return a.log
}

// skipTo returns the time from which a process publishes. One that
// follows a crash skips the messages that fell due before it started.
func (a *application) skipTo() time.Duration {
	if a.order.Zero.IsZero() {
		return 0
	}
	return time.Since(a.order.Zero)
}
