package client

import (
	"cmp"
	"fmt"
	"math"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// The settings of a subscription that names none.
const (
	DefaultQueueBytes = 2 << 20
	DefaultStall      = time.Second
)

// Config is a client's settings. Start from DefaultConfig. Timings and limits
// that peers must share come from the broker.
type Config struct {
	// Seed must differ between incarnations.
	Seed uint64
	// ID names this incarnation. If it is zero, one follows from Seed.
	ID   message.PeerID
	Name string
	// Brokers are tried in turn.
	Brokers []string

	// Listen is where to accept subscribers in direct mode. The default is a
	// free port on the interface that leads to the broker.
	Listen string
	// Advertise is where subscribers are told to dial, if not there. Port 0
	// stands for the port that was bound.
	Advertise string

	// Urgent gives topics an urgency. Of several entries that match, the highest counts.
	Urgent []Urgent
	// NeverWait is the topics on which no subscriber may hold this client back.
	NeverWait []topic.Filter
	// Will, if set, is published by the broker if the client goes without closing.
	Will *message.Message

	// Redial is the longest pause between dials.
	Redial time.Duration
	// BatchBytes is the size at which a batch takes no more messages.
	BatchBytes int
	// UplinkBytes is one window of what is in flight to the broker, which may grant several.
	// Half a window more may wait before Publish does.
	UplinkBytes int
	// Marks bounds the separate losses counted for each subscription.
	Marks int
	// Streams is how many streams and publishers a subscription remembers, at
	// least, in order to discard repeats and count gaps.
	Streams int
	// RelayBytes bounds, in overlay mode, the messages of others that wait for
	// each link, and those that wait to be put in order. More are dropped and resent.
	RelayBytes int
	// Lacks is the features that the client pretends not to know. Only the simulator sets it.
	Lacks wire.Features
	// Shrink is as in machine.Env.
	Shrink uint8
}

// Urgent is the urgency of the topics that a filter matches.
type Urgent struct {
	Filter  topic.Filter
	Urgency message.Urgency
}

// UrgencyOf returns the urgency that the settings give a topic.
func (c *Config) UrgencyOf(name string) (urgency message.Urgency) {
	for _, urgent := range c.Urgent {
		if urgent.Filter.Matches(name) {
			urgency = max(urgency, urgent.Urgency)
		}
	}
	return urgency
}

// DefaultConfig returns the settings of a client of the given brokers.
func DefaultConfig(brokers ...string) Config {
	return Config{
		Brokers: brokers, Redial: 400 * time.Millisecond,
		BatchBytes: 64 << 10, UplinkBytes: 1 << 20, Marks: flow.DefaultMarks, Streams: 1 << 16,
		RelayBytes: 32 << 20,
	}
}

// Check returns an error that names the first unusable setting.
func (c Config) Check() error {
	const maxBatchBytes = 256 << 10
	switch {
	case len(c.Brokers) == 0:
		return fmt.Errorf("%w: no broker address", message.ErrInvalid)
	case c.Redial < time.Millisecond:
		return fmt.Errorf("%w: the redial pause must be 1ms or more", message.ErrInvalid)
	case c.BatchBytes < 1 || c.BatchBytes > maxBatchBytes:
		return fmt.Errorf("%w: the batch size must be from 1 to %d", message.ErrInvalid, maxBatchBytes)
	case c.UplinkBytes < 2 || c.Marks < 1 || c.Streams < 1 || c.RelayBytes < 1:
		return fmt.Errorf("%w: the uplink window and the limits on marks, streams and relaying must be positive", message.ErrInvalid)
	}
	return c.checkTopicMarks()
}

func (c Config) checkTopicMarks() error {
	names := topic.Limits{TopicBytes: math.MaxInt, Levels: math.MaxInt}
	if c.Will != nil {
		if err := cmp.Or(names.CheckTopic(c.Will.Topic), durable.CheckMessage(c.Will)); err != nil {
			return fmt.Errorf("the will: %w", err)
		}
	}
	for _, urgent := range c.Urgent {
		if err := cmp.Or(message.CheckUrgency(urgent.Urgency), names.CheckFilter(urgent.Filter)); err != nil {
			return fmt.Errorf("urgent topics: %w", err)
		}
	}
	for _, filter := range c.NeverWait {
		if err := names.CheckFilter(filter); err != nil {
			return fmt.Errorf("topics that never wait: %w", err)
		}
	}
	return nil
}
