package bench

import (
	"context"
	"sync"

	"example.com/tandem/impl/client"
)

// Tandem is the Endpoint of a client that publishes and subscribes.
type Tandem struct {
	Context context.Context //nolint:containedctx // it is the worker's lifetime
	Client  *client.Client
	Names   *Names
	// Attributes go with every message.
	Attributes map[string]string
	Options    []client.SubscribeOption
}

// TandemNames returns the names of a job's topics.
func TandemNames(job Job) *Names { return NewNames(job, "/", "+") }

// Send implements Endpoint.
func (t *Tandem) Send(topic int, payload []byte, _ bool) error {
	if t.Attributes == nil {
		return t.Client.Publish(t.Context, t.Names.Out(topic), payload)
	}
	_, err := t.Client.PublishMessage(t.Context, client.Message{Topic: t.Names.Out(topic), Payload: payload, Attributes: t.Attributes})
	return err
}

// Listen implements Endpoint.
func (t *Tandem) Listen(topic int, handler func([]byte)) error {
	_, err := t.Client.SubscribeFunc(t.Context, t.Names.In(topic), func(m client.Message) { handler(m.Payload) }, t.Options...)
	return err
}

const (
	// InFlight is how many confirmed publishes a client has unanswered.
	InFlight = 256
	// Prefetch is how many unacknowledged messages a consumer may have.
	Prefetch = 1000
)

// Confirmed is the Endpoint of a client that has its publishes confirmed, and that consumes and
// acknowledges. Each listener has an exclusive queue, so none is left behind.
type Confirmed struct {
	Tandem
	// OrderingKey goes with every message, and has the queue send key batches.
	OrderingKey string

	// mutex is for a ping, whose first message is sent by another goroutine than the rest.
	mutex   sync.Mutex
	pending [InFlight]*client.Confirmation
	sent    int
}

// Send implements Endpoint.
func (c *Confirmed) Send(topic int, payload []byte, _ bool) (err error) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	slot := &c.pending[c.sent%InFlight]
	if *slot != nil {
		if _, err := (*slot).Wait(c.Context); err != nil {
			return err
		}
	}
	c.sent++
	*slot, err = c.Client.PublishAsync(c.Context, client.Message{Topic: c.Names.Out(topic), Payload: payload, OrderingKey: c.OrderingKey})
	return err
}

// Listen implements Endpoint.
func (c *Confirmed) Listen(topic int, handler func([]byte)) error {
	queue, err := c.Client.CreateQueue(c.Context, client.QueueConfig{
		Exclusive: true, KeyBatches: c.OrderingKey != "", Bindings: []client.Binding{{Filter: client.Filter{Pattern: c.Names.In(topic)}}},
	})
	if err != nil {
		return err
	}
	consumer, err := c.Client.Consume(c.Context, queue.Name, client.WithPrefetch(Prefetch))
	if err != nil {
		return err
	}
	for {
		delivery, err := consumer.Receive(c.Context)
		if err != nil {
			return err
		}
		handler(delivery.Payload)
		if err := delivery.AckAsync(); err != nil {
			return err
		}
	}
}
