// Package live is the suite for live messaging: it draws workloads and fault
// schedules, runs the real broker and clients through them in the simulator,
// and judges what the clients saw.
package live

import (
	"cmp"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Plan decides a whole run. A field that is zero has its simplest value.
type Plan struct {
	Mode message.Mode `json:"mode"`
	// Seed decides the network's delays and the machines' random numbers.
	Seed uint32 `json:"seed,omitempty"`
	// Disk gives a single broker a data directory. The members of a cluster always have one.
	Disk bool `json:"disk,omitempty"`
	// Brokers, if set, is the size of a cluster. Security, if set, gives the brokers rules.
	Brokers  int      `json:"brokers,omitempty"`
	Security Security `json:"security,omitempty"`
	Network  Network  `json:"network,omitzero"`
	Settings Settings `json:"settings,omitzero"`
	Marks    Marks    `json:"topic_marks,omitzero"`
	// Old lists the nodes whose clients know nothing of marks, deadlines and groups.
	Old   []int  `json:"old,omitempty"`
	Steps []Step `json:"steps"`
}

// Security is the rules of a deployment. None of them forbids a plan's topics.
type Security uint8

// The kinds of security.
const (
	Open Security = iota
	// Restricted clients may not use every topic, which keeps them out of the ring.
	Restricted
	// Trusted clients must prove their IDs, and may then do anything.
	Trusted
)

// Network is how the network behaves when there is no fault.
type Network struct {
	Delay  suite.Micros `json:"delay_us,omitempty"`
	Jitter suite.Micros `json:"jitter_us,omitempty"`
	// Lag is the longest that a process waits to be scheduled.
	Lag          suite.Micros `json:"lag_us,omitempty"`
	SplitPercent int          `json:"split_percent,omitempty"`
	BufferBytes  int          `json:"buffer_bytes,omitempty"`
}

// Settings are those of the broker and the clients.
type Settings struct {
	Lease       suite.Micros `json:"lease_us,omitempty"`
	Resume      suite.Micros `json:"resume_us,omitempty"`
	BatchBytes  int          `json:"run_bytes,omitempty"`
	UplinkBytes int          `json:"uplink_bytes,omitempty"`
	Marks       int          `json:"marks,omitempty"`
	Topics      int          `json:"topics,omitempty"`
	Members     int          `json:"members_per_filter,omitempty"`
	// These are limits of the broker's too. Subscriptions and Filters count for each client.
	PayloadBytes  int `json:"payload_bytes,omitempty"`
	Subscriptions int `json:"subscriptions,omitempty"`
	Filters       int `json:"filters,omitempty"`
	// Shrink is as in deploy.Config.
	Shrink uint8 `json:"shrink,omitempty"`
	// Advertises has clients name their own hosts, and leave the port to the listener.
	Advertises bool `json:"advertises,omitempty"`
	// FixedPort has a client that restarts listen where the last one did.
	FixedPort bool `json:"fixed_port,omitempty"`
}

// The calls that clients make.
const (
	Publish      deploy.Action = "publish"
	Register     deploy.Action = "register"
	Unregister   deploy.Action = "unregister"
	Subscribe    deploy.Action = "subscribe"
	AddFilter    deploy.Action = "add-filter"
	RemoveFilter deploy.Action = "remove-filter"
	Unsubscribe  deploy.Action = "unsubscribe"
	Lookup       deploy.Action = "lookup"
	Flush        deploy.Action = "flush"
	Close        deploy.Action = "close"
	Nap          deploy.Action = "nap" // A subscription is not read for a time.
)

var (
	calls  = []deploy.Action{Publish, Register, Unregister, Subscribe, AddFilter, RemoveFilter, Unsubscribe, Lookup, Flush, Close, Nap}
	faults = []deploy.Action{
		deploy.Reset, deploy.HalfOpen, deploy.Partition, deploy.Block, deploy.Refuse, deploy.SlowConnect, deploy.BadLink,
		deploy.Pause, deploy.Drift, deploy.Crash, deploy.PowerOff, deploy.Shutdown,
	}
)

// Step is one call or one fault. Calls and faults share a list so that a fault
// can fall at an exact point in a call.
type Step struct {
	// Wait counts from the start of the step before or, with Await, from its return.
	Await bool          `json:"await,omitempty"`
	Wait  suite.Micros  `json:"wait_us,omitempty"`
	Do    deploy.Action `json:"do"`
	// Node is a client from 1 up. For a fault, 0 is the broker.
	Node int `json:"node,omitempty"`
	// Peer is the other side of a fault. The node itself stands for all others.
	Peer int `json:"peer,omitempty"`
	// For is how long a fault or a nap lasts, or how long a call may take.
	For suite.Micros `json:"for_us,omitempty"`
	// Amount is how strong a fault is, in thousandths.
	Amount int `json:"amount,omitempty"`
	// Move restarts a process that has crashed at another address.
	Move bool `json:"move,omitempty"`
	// Switch restarts the broker in routing mode if it was direct, and the reverse.
	Switch bool `json:"switch,omitempty"`

	Topic string `json:"topic,omitempty"`
	// More is how many messages follow the first, and Every how far apart.
	More   int          `json:"more,omitempty"`
	Every  suite.Micros `json:"every_us,omitempty"`
	Bytes  int          `json:"bytes,omitempty"`
	Expiry suite.Micros `json:"expiry_us,omitempty"`
	// Others is more topics, on which the messages take turns with Topic.
	Others []string `json:"other_topics,omitempty"`
	// Try publishes with TryPublish.
	Try bool `json:"try,omitempty"`

	Filters []Filter `json:"filters,omitempty"`
	// Which picks one of the client's subscriptions.
	Which      int              `json:"which,omitempty"`
	Overflow   message.Overflow `json:"overflow,omitempty"`
	QueueBytes int              `json:"queue_bytes,omitempty"`
	Work       suite.Micros     `json:"work_us,omitempty"`
	Borrow     bool             `json:"borrow,omitempty"`
	Group      string           `json:"group,omitempty"`
	// Following is how many more messages the reader asks for with each.
	Following int `json:"following,omitempty"`
}

// Filter is a topic.Filter in a plan.
type Filter struct {
	Dialect topic.Dialect `json:"dialect,omitempty"`
	Pattern string        `json:"pattern"`
}

func topicFilters(planned []Filter) (filters []topic.Filter) {
	for _, f := range planned {
		filters = append(filters, topic.Filter(f))
	}
	return filters
}

// The bounds on a plan. Within them, a network with no fault is quick enough
// for every heartbeat and every deadline.
const (
	maxNodes     = 64
	maxBrokers   = 5
	maxSteps     = 10_000
	maxDelay     = 3 * suite.Millisecond
	maxTime      = 60 * suite.Second
	maxBytes     = 1 << 20
	leastBuffer  = 16
	narrowBuffer = 4 << 10
)

// Check returns an error if the plan is out of bounds.
func (p Plan) Check() error {
	n, s := p.Network, p.Settings
	err := cmp.Or(suite.Within("the number of steps", len(p.Steps), maxSteps),
		suite.Within("delay_us", n.Delay, maxDelay), suite.Within("jitter_us", n.Jitter, maxDelay), suite.Within("lag_us", n.Lag, maxDelay),
		suite.Within("split_percent", n.SplitPercent, 100), suite.Within("buffer_bytes", n.BufferBytes, maxBytes),
		suite.Within("lease_us", s.Lease, maxTime), suite.Within("resume_us", s.Resume, maxTime),
		suite.Within("run_bytes", s.BatchBytes, 256<<10), suite.Within("uplink_bytes", s.UplinkBytes, maxBytes),
		suite.Within("marks", s.Marks, maxBytes), suite.Within("topics", s.Topics, maxBytes), suite.Within("members_per_filter", s.Members, maxBytes),
		suite.Within("payload_bytes", s.PayloadBytes, maxBytes), suite.Within("subscriptions", s.Subscriptions, maxBytes), suite.Within("filters", s.Filters, maxBytes),
		p.Marks.check(), suite.Within("brokers", p.Brokers, maxBrokers), suite.Within("security", int(p.Security), int(Trusted)))
	for _, step := range p.Steps {
		err = cmp.Or(err, suite.Known(step.Do, calls, faults),
			suite.Within("node", step.Node, maxNodes), suite.Within("peer", step.Peer, maxNodes), suite.Within("which", step.Which, maxSteps),
			suite.Within("wait_us", step.Wait, maxTime), suite.Within("for_us", step.For, maxTime),
			suite.Within("every_us", step.Every, suite.Second), suite.Within("work_us", step.Work, maxTime),
			suite.Within("expiry_us", step.Expiry, maxTime), suite.Within("amount", step.Amount, 1000), suite.Within("more", step.More, maxSteps),
			suite.Within("following", step.Following, maxSteps), suite.Within("bytes", step.Bytes, maxBytes), suite.Within("queue_bytes", step.QueueBytes, maxBytes))
	}
	return err
}
