// Package scenario reads the YAML files that drive both the simulator and the lab.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package scenario

import (
	"slices"
	"strconv"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// Version is the newest version of the format, and the one meant by a file
// that names none.
const Version = 1

// Limits on a scenario. A file that passes one is refused.
const (
	MaxFileBytes  = 1 << 20
	MaxHosts      = 20_000
	MaxSwitches   = 1_000
	MaxGroups     = 1_000 // of publishers, and of subscribers
	MaxFaults     = 1_000
	MaxObjectives = 1_000
	MaxBrokers    = 9
	MaxFilters    = 100        // of one subscriber
	MaxMessages   = 10_000_000 // of one publisher
	MaxDeliveries = 50_000_000
	MaxSizeBytes  = 16 << 20
	MaxQueue      = 1_000_000 // packets
	MaxLinkDelay  = 10 * time.Second
	MaxDuration   = 24 * time.Hour // of any schedule
	MinBitsPerSec = 1_000
	MaxBitsPerSec = 1_000_000_000_000
	MaxLoss       = 0.5
	MaxLossBurst  = 1_000 // packets
	MaxClockDrift = 0.5
)

// Values of the keys that a file leaves out.
const (
	DefaultMessages  = 1000
	DefaultSizeBytes = 64
	DefaultQueue     = 10_000 // packets
	DefaultTimeout   = 10 * time.Second
)

// RootSwitch names the switch that every scenario has.
const RootSwitch = "core"

// Modes lists the modes that a scenario may name.
func Modes() []message.Mode { return []message.Mode{message.Routing, message.Direct, message.Overlay} }

// Scenario is a network, the processes on it and what happens to them. Parse
// returns it with every default filled in and every link resolved.
type Scenario struct {
	Name        string // the file's name without its extension, unless it gives one
	Mode        message.Mode
	Switches    []Switch // the root first, and each after its parent
	Broker      Place
	Followers   []Place // the other members of a cluster, which Broker leads at time 0
	Publishers  []Publisher
	Subscribers []Subscriber
	Faults      []Fault // in order of time
	Objectives  []Objective
	// Seed decides random arrivals and sizes. It is not in the file.
	Seed uint64
}

// Link is a cable. Its values hold for each direction separately.
type Link struct {
	Delay         time.Duration
	Jitter        time.Duration // uniform within plus or minus this; a sum below zero counts as zero
	Loss          float64       // the chance of losing each packet, from 0 to MaxLoss
	LossBurst     int           // the mean number of packets lost in a row; below 2, losses are independent
	BitsPerSecond int64         // 0 is unlimited
	Queue         int           // packets that it holds, waiting or in flight; more are dropped
}

// Rate returns the link's rate as a file would give it.
func (l Link) Rate() string {
	rate, units := float64(l.BitsPerSecond), []string{"bit", "kbit", "Mbit", "Gbit"}
	if rate == 0 {
		return "unlimited"
	}
	for ; rate >= 1000 && len(units) > 1; units = units[1:] {
		rate /= 1000
	}
	return strconv.FormatFloat(rate, 'g', 4, 64) + units[0]
}

// Switch is one of a tree of switches.
type Switch struct {
	Name   string
	Parent int  // an index into Scenario.Switches; -1 for the root
	Link   Link // to the parent
}

func (s Switch) String() string { return s.Name }

// Congestion is a TCP congestion control. The zero value is Linux's default.
type Congestion uint8

// The congestion controls.
const (
	Cubic Congestion = iota
	BBR
	Reno
)

// String returns the name that Linux gives the congestion control.
func (c Congestion) String() string { return [...]string{"cubic", "bbr", "reno"}[c] }

// Place is how a host is plugged in.
type Place struct {
	Switch     int // an index into Scenario.Switches
	Link       Link
	Congestion Congestion // of all that the host sends
}

// Group is what groups of publishers and of subscribers have in common.
type Group struct {
	Place
	Name  string
	Count int
	// Host, if set, names the hosts, which the group shares with all others that name them.
	Host string
	// Urgency is that of a publisher's topic, or of a subscriber's replies.
	Urgency message.Urgency
}

// Publisher is a group of Count publishers that are alike.
type Publisher struct {
	Group
	Topic     string
	Messages  int           // of each
	PerSecond float64       // of each, on average; 0 is flat out
	Poisson   bool          // bursts come at random, and not evenly spaced
	Burst     int           // how many messages are due together
	Start     time.Duration // when the first message is due
	// A payload has from SizeBytes to MostBytes.
	SizeBytes, MostBytes int

	Call Call
	// Expiry is a message's, or how long a request waits for its reply.
	Expiry    time.Duration
	NeverWait bool
	Retain    bool
}

// Call is how a publisher hands a message over.
type Call uint8

// The calls. A publisher never waits for one answer before it makes the next call.
const (
	Publish Call = iota
	Confirm      // The broker stores the message, and says so.
	Request      // A subscriber replies.
)

// Subscriber is a group of Count subscribers that are alike, each with one
// subscription.
type Subscriber struct {
	Group
	Filters    []topic.Filter
	Overflow   message.Overflow
	QueueBytes int
	Stall      time.Duration
	// Share, if set, names the subscriptions among which each message goes to just one.
	Share string
	Work  time.Duration // how long its code waits after taking each message
	// Replies says that it answers each request after that work, with ReplyBytes.
	Replies    bool
	ReplyBytes int
}

// Matches reports whether the group subscribes to a topic.
func (s *Subscriber) Matches(name string) bool {
	return slices.ContainsFunc(s.Filters, func(f topic.Filter) bool { return f.Matches(name) })
}

// FaultKind says what goes wrong.
type FaultKind string

// The kinds of fault.
const (
	Reset       FaultKind = "reset"        // connections break, and both ends are told
	HalfOpen    FaultKind = "half-open"    // connections go silent for good; new ones work
	Partition   FaultKind = "partition"    // no packet passes, either way
	OneWay      FaultKind = "one-way"      // no packet passes from Hosts to Peers
	Refuse      FaultKind = "refuse"       // Hosts refuse new connections
	SlowConnect FaultKind = "slow-connect" // new connections to Hosts take Delay longer
	Crash       FaultKind = "crash"        // the processes die, and restart after For
	Pause       FaultKind = "pause"        // the processes stand still
	Drift       FaultKind = "drift"        // their clocks run fast or slow
)

// Fault is something that goes wrong at a set time.
type Fault struct {
	Kind  FaultKind
	At    time.Duration
	For   time.Duration // 0 is for good
	Hosts []int         // indexes into Scenario.Hosts
	Peers []int         // the other ends; nil is every other host
	Delay time.Duration // of SlowConnect
	Drift float64       // of Drift: 0.01 runs one percent fast
}
