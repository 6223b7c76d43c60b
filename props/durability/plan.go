// Package durability checks durable subscriptions. It runs publishers,
// consumers and admins against simulated brokers and disks, under crashes, power
// loss, failed syncs, full disks and network faults. It then drains every queue,
// and judges what the clients saw.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package durability

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/message"
)

// Micros is a span of time in a plan.
type Micros uint32

const (
	millisecond Micros = 1000
	second             = 1000 * millisecond
)

func (m Micros) duration() time.Duration { return time.Duration(m) * time.Microsecond }

// Plan decides a whole run. Zero is always the tamest choice.
type Plan struct {
	Mode message.Mode `json:"mode,omitempty"`
	Seed uint32       `json:"seed,omitempty"`
	// Delay is each link's, Lag each process's, and Sync the disk's, at most.
	Delay        Micros `json:"delay_us,omitempty"`
	Lag          Micros `json:"lag_us,omitempty"`
	Sync         Micros `json:"sync_us,omitempty"`
	SplitPercent uint8  `json:"split_percent,omitempty"`

	// Queues all take the topic "all", and each has a topic of its own too.
	Queues []Queue `json:"queues,omitempty"`
	Steps  []Step  `json:"steps,omitempty"`
}

// Queue is one queue's settings.
type Queue struct {
	ExactlyOnce bool   `json:"exactly_once,omitempty"`
	MaxAttempts uint8  `json:"max_attempts,omitempty"`
	MaxMessages uint8  `json:"max_messages,omitempty"`
	DropOldest  bool   `json:"drop_oldest,omitempty"`
	Retention   Micros `json:"retention_us,omitempty"`
	Push        bool   `json:"push,omitempty"`
}

// Action is what a step does.
type Action string

// The calls, which a client makes.
const (
	Publish Action = "publish"
	Consume Action = "consume"
	Leave   Action = "leave"
	Show    Action = "show"
	Purge   Action = "purge"
	Redrive Action = "redrive"
	Close   Action = "close"
)

// The faults. The first three strike a client, or its way to the brokers.
const (
	KillClient  Action = "kill-client"
	PauseClient Action = "pause-client"
	CutClient   Action = "cut-client"
	Reset       Action = "reset"
	Crash       Action = "crash"
	PowerLoss   Action = "power-loss"
	PauseBroker Action = "pause-broker"
	FailSync    Action = "fail-sync"
	LowDisk     Action = "low-disk"
	FullDisk    Action = "full-disk"
)

var (
	calls  = []Action{Publish, Consume, Leave, Show, Purge, Redrive, Close}
	faults = []Action{KillClient, PauseClient, CutClient, Reset, Crash, PowerLoss, PauseBroker, FailSync, LowDisk, FullDisk}
)

// Step is one call or fault.
type Step struct {
	Wait Micros `json:"wait_us,omitempty"`
	Do   Action `json:"do"`
	// Node is a client or a broker, and Queue a queue, modulo their numbers.
	Node  uint8 `json:"node,omitempty"`
	Queue uint8 `json:"queue,omitempty"`
	// For is how long a fault lasts, or a consumer works on a message, at most.
	For Micros `json:"for_us,omitempty"`

	// A publish sends More+1 messages, over Keys ordering keys and Priorities
	// priorities, to every queue if All is set.
	More       uint8  `json:"more,omitempty"`
	All        bool   `json:"all,omitempty"`
	Keys       uint8  `json:"keys,omitempty"`
	Priorities uint8  `json:"priorities,omitempty"`
	Padding    uint16 `json:"padding,omitempty"`
	Expiry     Micros `json:"expiry_us,omitempty"`
	Transient  bool   `json:"transient,omitempty"`
	Immediate  bool   `json:"immediate,omitempty"`
	// Plain asks for no confirmation, and Twice sends each message twice under
	// one deduplication key.
	Plain bool `json:"plain,omitempty"`
	Twice bool `json:"twice,omitempty"`

	// A consumer has a prefetch of More+1, and works on Hands+1 at a time.
	Hands         uint8  `json:"hands,omitempty"`
	NoAck         bool   `json:"no_ack,omitempty"`
	NackPercent   uint8  `json:"nack_percent,omitempty"`
	RejectPercent uint8  `json:"reject_percent,omitempty"`
	MaxHold       Micros `json:"max_hold_us,omitempty"`
}

// The bounds that keep a run from a file short.
const (
	maxQueues  = 8
	maxSteps   = 1000
	maxSpan    = 30 * second
	maxLatency = 100 * millisecond
)

// Check returns why the plan cannot be run, or nil.
func (p Plan) Check() error {
	switch {
	case p.Mode != message.Routing && p.Mode != message.Direct:
		return fmt.Errorf("the mode is %v, not routing or direct", p.Mode)
	case len(p.Queues) > maxQueues || len(p.Steps) > maxSteps:
		return fmt.Errorf("a plan may have %d queues and %d steps", maxQueues, maxSteps)
	case max(p.Delay, p.Lag, p.Sync) > maxLatency:
		return fmt.Errorf("delay, lag and sync may each be %v", maxLatency.duration())
	}
	for i, step := range p.Steps {
		if !slices.Contains(calls, step.Do) && !slices.Contains(faults, step.Do) {
			return fmt.Errorf("step %d: unknown action %q", i+1, step.Do)
		}
		if max(step.Wait, step.For, step.Expiry) > maxSpan {
			return fmt.Errorf("step %d: no time may be over %v", i+1, maxSpan.duration())
		}
	}
	return nil
}
