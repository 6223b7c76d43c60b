// Package retention checks retained values and wills. Two writers set and clear values, and
// send plain messages on the same topics, while readers come and change their filters, and
// clients that have wills close or die.
package retention

import (
	"cmp"
	"errors"
	"math/rand/v2"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Suite is the suite called "retained".
var Suite = suite.New(suite.Definition[plan]{Name: "retained", Draw: draw, Check: plan.check, Run: runPlan})

// The names of the guarantees.
const (
	LastValue = "last-value"
	LastWill  = "last-will"
)

// Under security, readers may not read secretTopic and writers may not write forbiddenTopic.
// With a disk, checkedTopic has a schema.
const secretTopic, forbiddenTopic, checkedTopic = "v/secret", "v/forbidden", "v/checked"

var (
	topics  = []string{"v/a/1", "v/a/2", "v/a/3", "v/b/1", "v/b/2", secretTopic, forbiddenTopic, checkedTopic}
	filters = []string{"v/#", "v/a/+", "v/b/+", "v/+/1", "v/a/1"}
)

const (
	retain       deploy.Action = "retain"
	clearValue   deploy.Action = "clear"
	plain        deploy.Action = "plain"
	subscribe    deploy.Action = "subscribe"
	changeFilter deploy.Action = "change-filter" // A filter is added or, if the reader has it, removed.
	makeWill     deploy.Action = "make-will"     // A client with a will connects.
	closeClient  deploy.Action = "close"
	killClient   deploy.Action = "kill"
)

var (
	calls        = []deploy.Action{retain, retain, retain, retain, clearValue, plain, plain, subscribe, subscribe, changeFilter, changeFilter, makeWill, closeClient, killClient}
	clientFaults = []deploy.Action{deploy.Reset, deploy.Partition, deploy.Pause}
	brokerFaults = []deploy.Action{deploy.Crash, deploy.PowerOff, deploy.Shutdown, deploy.FailSync, deploy.FullDisk}
)

type plan struct {
	Seed    uint64       `json:"seed,omitempty"`
	Mode    message.Mode `json:"mode,omitzero"`
	Cluster bool         `json:"cluster,omitempty"`
	// NoDisk counts only on a single broker.
	NoDisk  bool  `json:"no_disk,omitempty"`
	Secured bool  `json:"secured,omitempty"`
	Shrink  uint8 `json:"shrink,omitempty"`
	// These limits are the defaults if they are zero. UserBytes counts only under security.
	Values    uint8  `json:"values,omitempty"`
	Bytes     uint16 `json:"bytes,omitempty"`
	UserBytes uint16 `json:"user_bytes,omitempty"`
	Steps     []step `json:"steps,omitempty"`
}

// step is a call or a fault. Its numbers are positions in lists, modulo their lengths.
type step struct {
	Wait suite.Micros  `json:"wait_us,omitempty"`
	Do   deploy.Action `json:"do"`
	Node uint          `json:"node,omitempty"`
	// Topic is a topic or a filter.
	Topic uint `json:"topic,omitempty"`
	// More is how many further messages follow, a millisecond apart. They go round the topics if Spread is set.
	More   uint8 `json:"more,omitempty"`
	Spread bool  `json:"spread,omitempty"`
	// Misfit has a message break the schema.
	Misfit bool `json:"misfit,omitempty"`
	// For is a fault's length, a message's expiry, or a reader's pause after each message.
	For suite.Micros `json:"for_us,omitempty"`

	// These are for a subscription.
	Overflow   message.Overflow `json:"overflow,omitzero"`
	QueueBytes uint16           `json:"queue_bytes,omitempty"`
	OptOut     bool             `json:"opt_out,omitempty"`
	Member     bool             `json:"member,omitempty"`
}

func (p plan) check() error {
	const mostSteps, longest = 100, 30 * suite.Second
	err := suite.Within("the number of steps", len(p.Steps), mostSteps)
	valid := p.Mode.Valid()
	for _, s := range p.Steps {
		valid = valid && s.Overflow.Valid()
		err = cmp.Or(err, suite.Known(s.Do, calls, clientFaults, brokerFaults), suite.Within("wait_us", s.Wait, longest), suite.Within("for_us", s.For, longest))
	}
	if !valid {
		return errors.New("the mode or an overflow policy is unknown")
	}
	return err
}

func draw(t *rapid.T) plan {
	p := plan{Seed: rapid.Uint64().Draw(t, "seed")}
	d := suite.Dice(rand.New(rand.NewPCG(p.Seed, rapid.Uint64().Draw(t, "dice"))).IntN)
	p.Mode, p.Cluster, p.NoDisk, p.Secured, p.Shrink = message.Mode(d(3)), d.OneIn(5), d.OneIn(3), d.OneIn(3), d.Shrink()
	if d.OneIn(4) {
		p.Values, p.Bytes, p.UserBytes = suite.Pick[uint8](d, 0, 3), suite.Pick[uint16](d, 0, 600), suite.Pick[uint16](d, 0, 450)
	}
	faulty := d.OneIn(2)
	p.Steps = []step{{Do: retain, More: uint8(d(len(topics))), Spread: true}}
	if d.OneIn(6) {
		p.Steps = append(p.Steps, filterComesBack(d)...)
	}
	for range 5 + d(25) {
		s := step{Wait: d.UpTo(0, 2*suite.Millisecond, 20*suite.Millisecond, suite.Second), Do: suite.Pick(d, calls...), Node: uint(d(6)), Topic: uint(d(len(topics)))}
		switch {
		case faulty && d.OneIn(6):
			s.Do, s.For = suite.Pick(d, suite.Pick(d, clientFaults, brokerFaults)...), d.UpTo(100*suite.Millisecond, 8*suite.Second)
		case s.Do == retain || s.Do == plain:
			s.More, s.Spread, s.Misfit = suite.Pick[uint8](d, 0, 0, 3, 20), d.OneIn(2), d.OneIn(4)
			if d.OneIn(6) {
				s.For = d.UpTo(5*suite.Millisecond, 3*suite.Second)
			}
		case s.Do == subscribe:
			s.Overflow, s.QueueBytes = message.Overflow(suite.Pick(d, 0, 0, 0, 1, 2)), suite.Pick[uint16](d, 0, 1, 400)
			s.OptOut, s.Member, s.For = d.OneIn(10), d.OneIn(10), d.UpTo(0, 0, 20*suite.Millisecond)
		}
		p.Steps = append(p.Steps, s)
	}
	return p
}

// filterComesBack has a slow reader remove a filter and add it again, while the broker
// still holds updates that the filter brought.
func filterComesBack(d suite.Dice) []step {
	const kept, changed, updated = 1, 2, 3
	return []step{
		{Do: subscribe, Topic: kept, QueueBytes: 1, For: 20 * suite.Millisecond},
		{Wait: 50 * suite.Millisecond, Do: changeFilter, Topic: changed},
		{Wait: 50 * suite.Millisecond, Do: retain, Topic: updated, More: 20},
		{Wait: 40 * suite.Millisecond, Do: changeFilter, Topic: changed},
		{Wait: d.UpTo(20 * suite.Millisecond), Do: changeFilter, Topic: changed},
	}
}
