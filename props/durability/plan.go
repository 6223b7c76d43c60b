// Package durability checks durable subscriptions. It runs publishers, consumers and
// admins against simulated brokers and disks, under crashes, power loss, failed syncs,
// full disks and network faults, and then drains every queue. Package reference judges all
// that the brokers do, and what each client is told is compared with its verdicts.
//
// Real processes show only what their clients saw. Check judges such a History.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package durability

import (
	"cmp"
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
	// Shrink is as in deploy.Config.
	Shrink uint8 `json:"shrink,omitempty"`
	// Roles, if there are any, secure the brokers. They give each client one of the grants.
	Roles []uint8 `json:"roles,omitempty"`
	// UserQueues and UserBytes are each client's limits, if there are roles. Otherwise all
	// clients count as one user, who has only the limit on bytes.
	UserQueues uint8  `json:"user_queues,omitempty"`
	UserBytes  uint16 `json:"user_bytes,omitempty"`
	// MaxPayload lowers the brokers' limit on a payload.
	MaxPayload uint16 `json:"max_payload,omitempty"`
	// PushFailurePercent is how many posts fail while there are faults, or zero for a quarter.
	PushFailurePercent uint8 `json:"push_failure_percent,omitempty"`

	// Queues are made before the first step.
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
	MaxBytes    uint16       `json:"max_bytes,omitempty"`
	AckDeadline suite.Micros `json:"ack_deadline_us,omitempty"`
	MinBackoff  suite.Micros `json:"min_backoff_us,omitempty"`
	// Bindings chooses from bindingsOf, and DeadLetter from the names that deadLetterOf has.
	Bindings   uint8 `json:"bindings,omitempty"`
	DeadLetter uint8 `json:"dead_letter,omitempty"`
	CatchAll   bool  `json:"catch_all,omitempty"`
	// Exclusive and Unnamed count only in a step.
	Exclusive bool `json:"exclusive,omitempty"`
	Unnamed   bool `json:"unnamed,omitempty"`

	KeepAcked bool `json:"keep_acked,omitempty"`
	// Where chooses from reference.Conditions.
	Where        uint8        `json:"where,omitempty"`
	KeyBatches   bool         `json:"key_batches,omitempty"`
	AutoDelete   bool         `json:"auto_delete,omitempty"`
	DeleteUnused suite.Micros `json:"delete_unused_us,omitempty"`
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
	Create  deploy.Action = "create"
	Update  deploy.Action = "update"
	Delete  deploy.Action = "delete"
	List    deploy.Action = "list"
	// Catalog is the call on topics or schemas that the step's Operation chooses.
	Catalog deploy.Action = "catalog"
	// Subscribe adds a live subscriber, which sleeps at first. Status asks every broker for its status.
	Subscribe deploy.Action = "subscribe"
	Status    deploy.Action = "status"
	// Seek goes to the kind of target that the step's Operation chooses, and Snapshot makes, lists
	// or deletes one. Peek goes through up to More+1 messages.
	Seek     deploy.Action = "seek"
	Snapshot deploy.Action = "snapshot"
	Peek     deploy.Action = "peek"
	// Idle lets time pass.
	Idle deploy.Action = "idle"
)

var calls = []deploy.Action{Publish, Consume, Leave, Show, Purge, Redrive, Close, Create, Update, Delete, List, Catalog, Subscribe, Status, Idle, Seek, Snapshot, Peek}

// Step is one call or fault.
type Step struct {
	Wait suite.Micros  `json:"wait_us,omitempty"`
	Do   deploy.Action `json:"do"`
	// Node is a client or a broker, and Queue a queue, modulo their numbers.
	Node  uint8 `json:"node,omitempty"`
	Queue uint8 `json:"queue,omitempty"`
	// For is how long a fault lasts, or a consumer works on a message, at most.
	For suite.Micros `json:"for_us,omitempty"`
	// Name chooses from nameOf, in the place of the queue's own name.
	Name uint8 `json:"name,omitempty"`
	// Timeout is when the caller cancels, and Flaw chooses a way for the call to be invalid.
	Timeout suite.Micros `json:"timeout_us,omitempty"`
	Flaw    uint8        `json:"flaw,omitempty"`

	// Settings are for Create and Update, and Operation and Schema for Catalog.
	Settings  Queue `json:"settings,omitzero"`
	Operation uint8 `json:"operation,omitempty"`
	Schema    uint8 `json:"schema,omitempty"`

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
	Delay      suite.Micros `json:"delay_us,omitempty"`
	// Plain asks for no confirmation, and Twice sends each message twice under
	// one deduplication key.
	Plain bool `json:"plain,omitempty"`
	Twice bool `json:"twice,omitempty"`
	// SharedKey is a deduplication key that other steps may use too.
	SharedKey uint8 `json:"shared_key,omitempty"`
	// Topic chooses from topicOf, Payload from payloads, and Attributes has a bit for each.
	Topic      uint8 `json:"topic,omitempty"`
	Payload    uint8 `json:"payload,omitempty"`
	Attributes uint8 `json:"attributes,omitempty"`
	// Optional says that the message is not mandatory.
	Optional bool `json:"optional,omitempty"`

	// A consumer has a prefetch of More+1, and works on Concurrency+1 at a time.
	Concurrency   uint8        `json:"hands,omitempty"`
	NoAck         bool         `json:"no_ack,omitempty"`
	NackPercent   uint8        `json:"nack_percent,omitempty"`
	RejectPercent uint8        `json:"reject_percent,omitempty"`
	MaxHold       suite.Micros `json:"max_hold_us,omitempty"`
	Limit         uint8        `json:"limit,omitempty"`
	// Async acks without waiting, and Batch gives one verdict on all that the consumer works on.
	Async bool `json:"async,omitempty"`
	Batch bool `json:"batch,omitempty"`
	// NoWait takes one message or none, and Requeue makes its nacks requeues.
	NoWait  bool `json:"no_wait,omitempty"`
	Requeue bool `json:"requeue,omitempty"`
	// LoanPercent of its deliveries are put on loan until Deadline, and CommitPercent of its acks
	// go in transactions with Outputs+1 messages.
	LoanPercent   uint8        `json:"loan_percent,omitempty"`
	Deadline      suite.Micros `json:"deadline_us,omitempty"`
	CommitPercent uint8        `json:"commit_percent,omitempty"`
	Outputs       uint8        `json:"outputs,omitempty"`
}

// The bounds that keep a run from a file short.
const (
	maxQueues = 8
	maxSteps  = 1000
	maxSpan   = 30 * suite.Second
	// maxLasting is longer than a broker remembers a message.
	maxLasting = 15 * 60 * suite.Second
	maxLatency = 100 * suite.Millisecond
)

// Check returns why the plan cannot be run, or nil.
func (p Plan) Check() error {
	err := cmp.Or(suite.Within("the number of queues", len(p.Queues), maxQueues), suite.Within("the number of steps", len(p.Steps), maxSteps),
		suite.Within("delay_us", p.Delay, maxLatency), suite.Within("lag_us", p.Lag, maxLatency), suite.Within("sync_us", p.Sync, maxLatency))
	for _, q := range p.Queues {
		err = cmp.Or(err, q.check())
	}
	for _, step := range p.Steps {
		err = cmp.Or(err, suite.Known(step.Do, calls, faults), suite.Within("wait_us", step.Wait, maxSpan), suite.Within("for_us", step.For, maxLasting),
			suite.Within("timeout_us", step.Timeout, maxSpan), step.Settings.check(),
			suite.Within("expiry_us", step.Expiry, maxSpan), suite.Within("delay_us", step.Delay, maxSpan), suite.Within("deadline_us", step.Deadline, maxSpan),
			suite.Within("max_hold_us", step.MaxHold, math.MaxUint32))
	}
	return err
}

func (q Queue) check() error {
	return cmp.Or(suite.Within("retention_us", q.Retention, math.MaxUint32), suite.Within("ack_deadline_us", q.AckDeadline, maxSpan),
		suite.Within("min_backoff_us", q.MinBackoff, maxSpan), suite.Within("delete_unused_us", q.DeleteUnused, maxSpan))
}
