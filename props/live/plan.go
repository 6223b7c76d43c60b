// Package live is the suite for live messaging: it draws workloads and fault
// schedules, runs the real broker and clients through them in the simulator,
// and judges what the clients saw.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package live

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// Micros is a duration in a plan, in microseconds.
type Micros int64

// Units of Micros.
const (
	millisecond Micros = 1000
	second             = 1000 * millisecond
)

func (m Micros) duration() time.Duration { return time.Duration(m) * time.Microsecond }

func (m Micros) or(fallback time.Duration) time.Duration { return cmp.Or(m.duration(), fallback) }

// Plan decides a whole run. A field that is zero has its tamest value.
type Plan struct {
	Mode message.Mode `json:"mode"`
	// Seed decides the network's delays and the machines' random numbers.
	Seed     uint32   `json:"seed,omitempty"`
	Network  Network  `json:"network,omitzero"`
	Settings Settings `json:"settings,omitzero"`
	Steps    []Step   `json:"steps"`
}

// Network is how the network behaves when there is no fault.
type Network struct {
	Delay  Micros `json:"delay_us,omitempty"`
	Jitter Micros `json:"jitter_us,omitempty"`
	// Lag is the longest that a process takes to get round to anything.
	Lag          Micros `json:"lag_us,omitempty"`
	SplitPercent int    `json:"split_percent,omitempty"`
	BufferBytes  int    `json:"buffer_bytes,omitempty"`
}

// Settings are those of the broker and the clients.
type Settings struct {
	Lease       Micros `json:"lease_us,omitempty"`
	Resume      Micros `json:"resume_us,omitempty"`
	RunBytes    int    `json:"run_bytes,omitempty"`
	UplinkBytes int    `json:"uplink_bytes,omitempty"`
	Marks       int    `json:"marks,omitempty"`
	Topics      int    `json:"topics,omitempty"`
	Members     int    `json:"members_per_filter,omitempty"`
	// FixedPort has a client that restarts listen where the last one did.
	FixedPort bool `json:"fixed_port,omitempty"`
}

// Action is what a step does.
type Action string

// What clients do. One that is not running is started first.
const (
	Publish      Action = "publish"
	Register     Action = "register"
	Unregister   Action = "unregister"
	Subscribe    Action = "subscribe"
	AddFilter    Action = "add-filter"
	RemoveFilter Action = "remove-filter"
	Unsubscribe  Action = "unsubscribe"
	Lookup       Action = "lookup"
	Flush        Action = "flush"
	Close        Action = "close"
	Nap          Action = "nap" // a subscription is not read
)

// The faults.
const (
	Reset       Action = "reset"
	HalfOpen    Action = "half-open"
	Partition   Action = "partition"
	Block       Action = "block" // a partition one way
	Refuse      Action = "refuse"
	SlowConnect Action = "slow-connect"
	BadLink     Action = "bad-link"
	Pause       Action = "pause"
	Drift       Action = "drift"
	Crash       Action = "crash"
	PowerOff    Action = "power-off"
	Shutdown    Action = "shutdown" // of the broker, in good order
)

var (
	calls  = []Action{Publish, Register, Unregister, Subscribe, AddFilter, RemoveFilter, Unsubscribe, Lookup, Flush, Close, Nap}
	faults = []Action{Reset, HalfOpen, Partition, Block, Refuse, SlowConnect, BadLink, Pause, Drift, Crash, PowerOff, Shutdown}
)

// Step is one call or one fault. Calls and faults share a list so that a fault
// can fall at an exact point in a call.
type Step struct {
	// Wait runs from the start of the step before or, with Await, from its return.
	Await bool   `json:"await,omitempty"`
	Wait  Micros `json:"wait_us,omitempty"`
	Do    Action `json:"do"`
	// Node is a client from 1 up. For a fault, 0 is the broker.
	Node int `json:"node,omitempty"`
	// Peer is the other side of a fault. The node itself stands for all others.
	Peer int `json:"peer,omitempty"`
	// For is how long a fault or a nap lasts, or how long a call may take.
	For Micros `json:"for_us,omitempty"`
	// Amount is how hard a fault is, in thousandths.
	Amount int `json:"amount,omitempty"`
	// Move restarts a process that has crashed at another address.
	Move bool `json:"move,omitempty"`
	// Switch restarts the broker in routing mode if it was direct, and the reverse.
	Switch bool `json:"switch,omitempty"`

	Topic string `json:"topic,omitempty"`
	// More is how many messages follow the first, and Every how far apart.
	More  int    `json:"more,omitempty"`
	Every Micros `json:"every_us,omitempty"`
	Bytes int    `json:"bytes,omitempty"`

	Filters []Filter `json:"filters,omitempty"`
	// Which picks one of the client's subscriptions.
	Which      int              `json:"which,omitempty"`
	Overflow   message.Overflow `json:"overflow,omitempty"`
	QueueBytes int              `json:"queue_bytes,omitempty"`
	Work       Micros           `json:"work_us,omitempty"`
	Borrow     bool             `json:"borrow,omitempty"`
}

// Filter is a topic.Filter in a plan.
type Filter struct {
	Dialect topic.Dialect `json:"dialect,omitempty"`
	Pattern string        `json:"pattern"`
}

func (s *Step) filters() (filters []topic.Filter) {
	for _, f := range s.Filters {
		filters = append(filters, topic.Filter(f))
	}
	return filters
}

// The bounds on a plan. Within them, a network with no fault is quick enough
// for every heartbeat and every deadline.
const (
	maxNodes     = 64
	maxSteps     = 10_000
	maxDelay     = 3 * millisecond
	maxTime      = 60 * second
	maxBytes     = 1 << 20
	leastBuffer  = 16
	narrowBuffer = 4 << 10
)

type bound struct {
	name        string
	value, most int64
}

// Check returns an error if the plan is out of bounds.
func (p Plan) Check() error {
	n, s := p.Network, p.Settings
	bounds := []bound{
		{"the number of steps", int64(len(p.Steps)), maxSteps},
		{"delay_us", int64(n.Delay), int64(maxDelay)}, {"jitter_us", int64(n.Jitter), int64(maxDelay)}, {"lag_us", int64(n.Lag), int64(maxDelay)},
		{"split_percent", int64(n.SplitPercent), 100}, {"buffer_bytes", int64(n.BufferBytes), maxBytes},
		{"lease_us", int64(s.Lease), int64(maxTime)}, {"resume_us", int64(s.Resume), int64(maxTime)},
		{"run_bytes", int64(s.RunBytes), 256 << 10}, {"uplink_bytes", int64(s.UplinkBytes), maxBytes},
		{"marks", int64(s.Marks), maxBytes}, {"topics", int64(s.Topics), maxBytes}, {"members_per_filter", int64(s.Members), maxBytes},
	}
	for _, step := range p.Steps {
		if !slices.Contains(calls, step.Do) && !slices.Contains(faults, step.Do) {
			return fmt.Errorf("no step is called %q", step.Do)
		}
		bounds = append(bounds,
			bound{"node", int64(step.Node), maxNodes}, bound{"peer", int64(step.Peer), maxNodes}, bound{"which", int64(step.Which), maxSteps},
			bound{"wait_us", int64(step.Wait), int64(maxTime)}, bound{"for_us", int64(step.For), int64(maxTime)},
			bound{"every_us", int64(step.Every), int64(second)}, bound{"work_us", int64(step.Work), int64(maxTime)},
			bound{"amount", int64(step.Amount), 1000}, bound{"more", int64(step.More), maxSteps},
			bound{"bytes", int64(step.Bytes), maxBytes}, bound{"queue_bytes", int64(step.QueueBytes), maxBytes})
	}
	for _, b := range bounds {
		if b.value < 0 || b.value > b.most {
			return fmt.Errorf("%s is %d; it must be from 0 to %d", b.name, b.value, b.most)
		}
	}
	return nil
}
