// Package mqtt checks the gateway of that name. Devices that keep to the standards publish,
// subscribe, come and go, beside a native client and clients that break the rules. Each device
// judges what it is sent, and at the end it is asked for what it was owed.
package mqtt

import (
	"cmp"
	"errors"
	"math/rand/v2"

	"pgregory.net/rapid"

	"example.com/tandem/model/gateway/mqtt/packet"
	"example.com/tandem/model/message"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Suite is the suite called "mqtt".
var Suite = suite.New(suite.Definition[plan]{Name: "mqtt", Draw: draw, Check: plan.check, Run: runPlan})

// The names of the guarantees that only this suite checks.
const (
	atLeastOnce = "at-least-once"
	exactlyOnce = "exactly-once"
	lastValue   = "last-value"
	lastWill    = "last-will"
	// sessionKept is that a session lasts as long as its client asked, and is its user's alone.
	sessionKept = "session-kept"
	// conforms is that the broker sends only what the standards and the permissions allow.
	conforms = "conforms"
)

// Under security, no device may read secretTopic or write forbiddenTopic. Only shared
// subscriptions match sharedTopic, and checkedTopic has a schema.
const secretTopic, forbiddenTopic, checkedTopic, sharedTopic = "t/secret", "t/forbidden", "t/checked", "jobs"

var (
	topics  = []string{"t/a/1", "t/a/1", "t/a/2", "t/b/1", "t/b/1", secretTopic, forbiddenTopic, checkedTopic, sharedTopic, sharedTopic}
	filters = []string{"t/#", "t/#", "t/a/+", "t/+/1", "t/a/1", "r/#", "r/+/1", sharedFilter, sharedFilter, secretTopic, "t/#/bad"}
)

const sharedFilter = "$share/workers/" + sharedTopic

const (
	publish       deploy.Action = "publish"
	retain        deploy.Action = "retain" // Each device has retained topics of its own.
	clearValue    deploy.Action = "clear"
	publishNative deploy.Action = "publish-native" // It is confirmed unless its QoS is 0.
	subscribe     deploy.Action = "subscribe"
	unsubscribe   deploy.Action = "unsubscribe"
	vanish        deploy.Action = "vanish"     // The device cuts its connection, and comes back.
	disconnect    deploy.Action = "disconnect" // It says farewell, and comes back.
	restart       deploy.Action = "restart"    // It vanishes, and comes back with Clean Start.
	die           deploy.Action = "die"        // It vanishes for good.
	withhold      deploy.Action = "withhold"   // It acknowledges nothing for a while.
	offend        deploy.Action = "offend"     // Another client breaks a rule.
)

var (
	calls = []deploy.Action{
		publish, publish, publish, publish, publish, publish, retain, retain, clearValue, publishNative, publishNative,
		subscribe, subscribe, subscribe, unsubscribe, vanish, vanish, disconnect, restart, die, withhold, offend, offend, deploy.Reload,
	}
	deviceFaults = []deploy.Action{deploy.Reset, deploy.HalfOpen, deploy.Partition, deploy.Block, deploy.Pause, deploy.BadLink}
	brokerFaults = []deploy.Action{
		deploy.Crash, deploy.Crash, deploy.PowerOff, deploy.PowerOff, deploy.Shutdown, deploy.Isolate, deploy.Refuse, deploy.SlowConnect, deploy.Drift, pauseBroker,
		deploy.FailSync, deploy.TightDisk, deploy.LowDisk, deploy.FullDisk, deploy.HungDisk, deploy.SlowDisk, deploy.OSError, deploy.Wipe, deploy.Damage,
	}
)

const pauseBroker deploy.Action = "pause-broker"

type plan struct {
	Seed    uint64       `json:"seed,omitempty"`
	Mode    message.Mode `json:"mode,omitzero"`
	Cluster bool         `json:"cluster,omitempty"`
	Secured bool         `json:"secured,omitempty"`
	Shrink  uint8        `json:"shrink,omitempty"`
	// These limits are the defaults if they are zero.
	Backlog     uint8  `json:"backlog,omitempty"`
	OutboxBytes uint16 `json:"outbox_bytes,omitempty"`
	// ShareQoS is that of every shared subscription, modulo 3.
	ShareQoS uint8     `json:"share_qos,omitempty"`
	Devices  []profile `json:"devices,omitempty"`
	Steps    []step    `json:"steps,omitempty"`
}

// profile is how a device connects.
type profile struct {
	// Level is 0 for MQTT 3.1.1, 1 for 5 and 2 for 3.1, modulo 3.
	Level  uint8 `json:"level,omitempty"`
	Stored bool  `json:"stored,omitempty"`
	Will   bool  `json:"will,omitempty"`
	// The rest counts only in MQTT 5. Expiry and WillDelay are in seconds, and an Expiry of zero is for ever.
	Expiry       uint8 `json:"expiry,omitempty"`
	WillDelay    uint8 `json:"will_delay,omitempty"`
	Window       uint8 `json:"window,omitempty"`
	Aliases      uint8 `json:"aliases,omitempty"`
	SmallPackets bool  `json:"small_packets,omitempty"`
}

// step is a call or a fault. Its numbers are positions in lists, modulo their lengths.
type step struct {
	Wait suite.Micros  `json:"wait_us,omitempty"`
	Do   deploy.Action `json:"do"`
	Node uint          `json:"node,omitempty"`
	// Topic is a topic, a filter or an offence.
	Topic uint  `json:"topic,omitempty"`
	QoS   uint8 `json:"qos,omitempty"`
	// More is how many further messages follow, Pace apart, or how many further filters come along.
	More uint8        `json:"more,omitempty"`
	Pace suite.Micros `json:"pace_us,omitempty"`
	// For is the length of a fault or an absence.
	For suite.Micros `json:"for_us,omitempty"`

	// These are for messages. One that is Large is too much for a device that takes SmallPackets.
	Properties bool `json:"properties,omitempty"`
	Expires    bool `json:"expires,omitempty"`
	Large      bool `json:"large,omitempty"`
	// Options is for a subscription, and has no QoS.
	Options packet.Options `json:"options,omitempty"`
}

func (p plan) check() error {
	const mostSteps, mostDevices, longest = 100, 8, 30 * suite.Second
	err := cmp.Or(suite.Within("the number of steps", len(p.Steps), mostSteps), suite.Within("the number of devices", len(p.Devices), mostDevices))
	for _, s := range p.Steps {
		err = cmp.Or(err, suite.Known(s.Do, calls, deviceFaults, brokerFaults),
			suite.Within("wait_us", s.Wait, longest), suite.Within("for_us", s.For, longest), suite.Within("pace_us", s.Pace, suite.Second))
	}
	if !p.Mode.Valid() {
		return errors.New("the mode is unknown")
	}
	return err
}

func draw(t *rapid.T) plan {
	p := plan{Seed: rapid.Uint64().Draw(t, "seed")}
	d := suite.Dice(rand.New(rand.NewPCG(p.Seed, rapid.Uint64().Draw(t, "dice"))).IntN)
	p.Mode, p.Cluster, p.Secured, p.Shrink, p.ShareQoS = message.Mode(d(3)), d.OneIn(5), d.OneIn(3), d.Shrink(), uint8(d(3))
	if d.OneIn(5) {
		p.Backlog, p.OutboxBytes = suite.Pick[uint8](d, 0, 1, 3), suite.Pick[uint16](d, 0, 1, 600)
	}
	for range 2 + d(3) {
		p.Devices = append(p.Devices, drawProfile(d))
	}
	if d.OneIn(2) {
		p.Steps = suite.Pick(d, episodes...)(d, &p)
	}
	for i := range uint(len(p.Devices)) {
		p.Steps = append(p.Steps, drawCall(d, subscribe, i))
	}
	faulty := !d.OneIn(3)
	for range 8 + d(25) {
		s := drawCall(d, suite.Pick(d, calls...), uint(d(len(p.Devices))))
		p.Steps = append(p.Steps, s)
		// A fault does the most harm while messages are on their way.
		if faulty && s.More > 0 && d.OneIn(3) {
			fault := suite.Pick(d, suite.Pick(d, deviceFaults, brokerFaults, brokerFaults)...)
			p.Steps = append(p.Steps, step{Wait: d.UpTo(15 * suite.Millisecond), Do: fault, Node: uint(d(6)), For: d.UpTo(100*suite.Millisecond, 6*suite.Second)})
		}
	}
	return p
}

func drawProfile(d suite.Dice) profile {
	return profile{
		Level: suite.Pick[uint8](d, 0, 0, 1, 1, 1, 2), Stored: !d.OneIn(3), Will: d.OneIn(2),
		Expiry: suite.Pick[uint8](d, 0, 0, 0, 2), WillDelay: suite.Pick[uint8](d, 0, 1, 3),
		Window: suite.Pick[uint8](d, 0, 1, 3), Aliases: suite.Pick[uint8](d, 0, 0, 2), SmallPackets: d.OneIn(4),
	}
}

func drawCall(d suite.Dice, do deploy.Action, node uint) step {
	s := step{Wait: d.UpTo(0, 3*suite.Millisecond, 30*suite.Millisecond, suite.Second), Do: do, Node: node}
	switch do {
	case publish, retain, clearValue, publishNative:
		s.Topic, s.QoS, s.More, s.Pace = uint(d(len(topics))), suite.Pick[uint8](d, 0, 1, 2, 2), suite.Pick[uint8](d, 0, 3, 12), d.UpTo(0, 2*suite.Millisecond)
		s.Properties, s.Expires, s.Large = d.OneIn(3), d.OneIn(6), d.OneIn(10)
	case subscribe, unsubscribe:
		s.Topic, s.QoS, s.More = uint(d(len(filters))), suite.Pick[uint8](d, 0, 1, 2, 2), suite.Pick[uint8](d, 0, 0, 0, 0, 0, 9)
		s.Options = suite.Pick(d, 0, 0, 0, packet.NoLocal, packet.RetainAsPublished, packet.RetainedIfNew, packet.RetainedNever)
	case offend:
		s.Topic = uint(d(len(offences)))
	default:
		s.For = d.UpTo(0, 50*suite.Millisecond, 4*suite.Second)
	}
	return s
}
