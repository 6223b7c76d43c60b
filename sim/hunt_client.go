package sim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/topic"
	"example.com/tandem/sim/deploy"
)

// maxWaitingMessages bounds what waits where a real Publish would block. One more
// fails the run.
const maxWaitingMessages = 1 << 16

// Client is one incarnation of a simulated client. None of its methods blocks.
// It has only live messages; for the whole of the real client, see [System.Run].
type Client struct {
	system *System
	driver *deploy.Client
}

// Handler is what a subscription calls. Any field may be nil.
type Handler struct {
	// Ready is called where a real Subscribe returns.
	Ready   func()
	Message func(Message)
	// Event gets the gaps and interruptions, in step with the messages.
	Event func(Event)
}

// Start runs program as a client on a host of its own, whose name must be new.
// If the client crashes, program is called again with a new Client.
func (s *System) Start(name string, program func(*Client)) {
	s.addNode(name, func(node *deploy.Node) {
		config := s.deployment.Config.Client
		config.Name = name
		c := &Client{system: s, driver: s.deployment.NewClient(config).Start(node)}
		c.driver.Wall = s.Now
		c.driver.Do(func() { program(c) })
	})
}

// After calls f when d has passed on the client's clock, unless it has crashed.
func (c *Client) After(d time.Duration, f func()) { c.driver.After(max(d, 0), f) }

// Subscribe starts a subscription to an MQTT filter. A refusal fails the run.
func (c *Client) Subscribe(filter string, handler Handler) {
	returned := func(result client.Result) {
		if result.Err != nil {
			c.system.Fail(fmt.Errorf("subscribe: %w", result.Err))
		} else if handler.Ready != nil {
			handler.Ready()
		}
	}
	take := func(delivery *client.Delivery) {
		switch {
		case c.system.failed():
		case delivery.Event.Kind == 0 && handler.Message != nil:
			handler.Message(delivery.Message)
		case delivery.Event.Kind != 0 && handler.Event != nil:
			handler.Event(delivery.Event)
		}
	}
	c.driver.Do(func() { c.driver.Subscribe(client.Call{Filters: []topic.Filter{{Pattern: filter}}}, returned, take) })
}

// Publish publishes a copy of payload, after all that it was given before. A
// refusal fails the run.
func (c *Client) Publish(topic string, payload []byte) {
	c.PublishMessage(Message{Topic: topic, Payload: payload})
}

// PublishMessage is Publish for a message with attributes or a content type.
func (c *Client) PublishMessage(m Message) {
	if c.driver.Waiting() == maxWaitingMessages {
		c.system.Fail(fmt.Errorf("%s has %d messages waiting to be published", c.driver.Name(), maxWaitingMessages))
		return
	}
	m.Payload, m.Attributes = slices.Clone(m.Payload), maps.Clone(m.Attributes)
	c.driver.Post(&m, func(_ uint64, err error) {
		if err != nil {
			c.system.Fail(fmt.Errorf("publish on %q: %w", m.Topic, err))
		}
	})
}
