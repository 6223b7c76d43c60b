package sim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/topic"
	"example.com/tandem/sim/world"
)

// maxWaitingMessages bounds what waits where a real Publish would block. One more
// fails the run.
const maxWaitingMessages = 1 << 16

// Client is one run of a simulated client. None of its methods blocks.
type Client struct {
	system   *System
	process  *world.Process
	model    *client.Client
	handlers map[client.CallID]Handler
	waiting  []Message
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
	s.add(name, func(host *world.Host) *world.Process {
		config := client.DefaultConfig(huntBroker)
		config.Seed, config.Name = s.chaos.Uint64(), name
		model, err := client.New(config)
		if err != nil {
			panic(err)
		}
		c := &Client{system: s, model: model, handlers: map[client.CallID]Handler{}}
		c.process = host.Start(world.Program{Machine: model, Notify: c.notified})
		c.process.Do(func() { program(c) })
		return c.process
	})
}

// After calls f when d has passed on the client's clock, unless it has crashed.
func (c *Client) After(d time.Duration, f func()) { c.process.After(max(d, 0), f) }

// Subscribe starts a subscription to an MQTT filter. A refusal fails the run.
func (c *Client) Subscribe(filter string, handler Handler) {
	c.process.Do(func() {
		call := client.Call{Op: client.OpSubscribe, Filters: []topic.Filter{{Pattern: filter}}}
		c.handlers[c.model.Start(c.process.Now(), call)] = handler
	})
}

// Publish publishes a copy of payload, after all that it was given before. A
// refusal fails the run.
func (c *Client) Publish(topic string, payload []byte) {
	c.PublishMessage(Message{Topic: topic, Payload: payload})
}

// PublishMessage is Publish for a message with attributes or a content type.
func (c *Client) PublishMessage(m Message) {
	if len(c.waiting) == maxWaitingMessages {
		c.system.Fail(fmt.Errorf("%s has %d messages waiting to be published", c.process.Name(), maxWaitingMessages))
		return
	}
	m.Payload, m.Attributes = slices.Clone(m.Payload), maps.Clone(m.Attributes)
	if c.waiting = append(c.waiting, m); len(c.waiting) == 1 {
		c.process.Do(c.publish)
	}
}

func (c *Client) publish() {
	for ; len(c.waiting) > 0; c.waiting = c.waiting[1:] {
		_, err := c.model.Publish(c.process.Now(), &c.waiting[0], int64(c.system.Now()), false)
		if errors.Is(err, client.ErrWait) {
			return
		} else if err != nil {
			c.system.Fail(fmt.Errorf("publish on %q: %w", c.waiting[0].Topic, err))
		}
	}
}

func (c *Client) notified(token uint64) {
	switch token {
	case client.TokenPublish:
		c.publish()
	case client.TokenResults:
		for result, ok := c.model.PollResult(); ok; result, ok = c.model.PollResult() {
			if result.Err != nil {
				c.system.Fail(fmt.Errorf("subscribe: %w", result.Err))
			} else if ready := c.handlers[result.Call].Ready; ready != nil {
				ready()
			}
			c.read(result.Call)
		}
	default:
		c.read(token)
	}
}

func (c *Client) read(id client.CallID) {
	var delivery client.Delivery
	handler, known := c.handlers[id]
	for known && !c.system.failed() && c.model.Next(c.process.Now(), id, &delivery) == nil {
		if delivery.Event.Kind == 0 && handler.Message != nil {
			handler.Message(delivery.Message)
		} else if delivery.Event.Kind != 0 && handler.Event != nil {
			handler.Event(delivery.Event)
		}
	}
}
