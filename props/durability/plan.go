// Package durability checks durable subscriptions. It runs publishers,
// consumers and admins against simulated brokers and disks, under crashes, power
// loss, failed syncs, full disks and network faults. It then drains every queue,
// and judges what the clients saw.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package durability

import (
	"cmp"
	"fmt"
	"math"

	"example.com/tandem/model/message"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Plan decides a whole run. Zero is always the simplest choice.
type Plan struct {
	Mode message.Mode `json:"mode,omitempty"`
	Seed uint32       `json:"seed,omitempty"`
	// Delay is each link's, Lag each process's, and Sync the disk's, at most.
	Delay        suite.Micros `json:"delay_us,omitempty"`
	Lag          suite.Micros `json:"lag_us,omitempty"`
	Sync         suite.Micros `json:"sync_us,omitempty"`
	SplitPercent uint8        `json:"split_percent,omitempty"`

	// Queues all take the topic "all", and each has a topic of its own too.
	Queues []Queue `json:"queues,omitempty"`
	Steps  []Step  `json:"steps,omitempty"`
}

// Queue is one queue's settings.
type Queue struct {
	ExactlyOnce bool         `json:"exactly_once,omitempty"`
	MaxAttempts uint8        `json:"max_attempts,omitempty"`
	MaxMessages uint8        `json:"max_messages,omitempty"`
	DropOldest  bool         `json:"drop_oldest,omitempty"`
	Retention   suite.Micros `json:"retention_us,omitempty"`
	Push        bool         `json:"push,omitempty"`
}

// The calls, which a client makes.
const (
	Publish deploy.Action = "publish"
	Consume deploy.Action = "consume"
	Leave   deploy.Action = "leave"
	Show    deploy.Action = "show"
	Purge   deploy.Action = "purge"
	Redrive deploy.Action = "redrive"
	Close   deploy.Action = "close"
)

var calls = []deploy.Action{Publish, Consume, Leave, Show, Purge, Redrive, Close}

// Step is one call or fault.
type Step struct {
	Wait suite.Micros  `json:"wait_us,omitempty"`
	Do   deploy.Action `json:"do"`
	// Node is a client or a broker, and Queue a queue, modulo their numbers.
	Node  uint8 `json:"node,omitempty"`
	Queue uint8 `json:"queue,omitempty"`
	// For is how long a fault lasts, or a consumer works on a message, at most.
	For suite.Micros `json:"for_us,omitempty"`

	// A publish sends More+1 messages, over Keys ordering keys and Priorities
	// priorities, to every queue if All is set.
	More       uint8        `json:"more,omitempty"`
	All        bool         `json:"all,omitempty"`
	Keys       uint8        `json:"keys,omitempty"`
	Priorities uint8        `json:"priorities,omitempty"`
	Padding    uint16       `json:"padding,omitempty"`
	Expiry     suite.Micros `json:"expiry_us,omitempty"`
	Transient  bool         `json:"transient,omitempty"`
	Immediate  bool         `json:"immediate,omitempty"`
	// Plain asks for no confirmation, and Twice sends each message twice under
	// one deduplication key.
	Plain bool `json:"plain,omitempty"`
	Twice bool `json:"twice,omitempty"`

	// A consumer has a prefetch of More+1, and works on Concurrency+1 at a time.
	Concurrency   uint8        `json:"hands,omitempty"`
	NoAck         bool         `json:"no_ack,omitempty"`
	NackPercent   uint8        `json:"nack_percent,omitempty"`
	RejectPercent uint8        `json:"reject_percent,omitempty"`
	MaxHold       suite.Micros `json:"max_hold_us,omitempty"`
}

// The bounds that keep a run from a file short.
const (
	maxQueues  = 8
	maxSteps   = 1000
	maxSpan    = 30 * suite.Second
	maxLatency = 100 * suite.Millisecond
)

// Check returns why the plan cannot be run, or nil.
func (p Plan) Check() error {
	if p.Mode != message.Routing && p.Mode != message.Direct {
		return fmt.Errorf("the mode is %v, not routing or direct", p.Mode)
	}
	err := cmp.Or(suite.Within("the number of queues", len(p.Queues), maxQueues), suite.Within("the number of steps", len(p.Steps), maxSteps),
		suite.Within("delay_us", p.Delay, maxLatency), suite.Within("lag_us", p.Lag, maxLatency), suite.Within("sync_us", p.Sync, maxLatency))
	for _, q := range p.Queues {
		err = cmp.Or(err, suite.Within("retention_us", q.Retention, math.MaxUint32))
	}
	for _, step := range p.Steps {
		err = cmp.Or(err, suite.Known(step.Do, calls, faults), suite.Within("wait_us", step.Wait, maxSpan), suite.Within("for_us", step.For, maxSpan),
			suite.Within("expiry_us", step.Expiry, maxSpan), suite.Within("max_hold_us", step.MaxHold, math.MaxUint32))
	}
	return err
}
