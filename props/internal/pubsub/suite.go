// Package pubsub checks the gateway for Google Pub/Sub. Each run has two parts. While all is well,
// clients play scripted dialogues, which pin down each call and each refusal. Then publishers and
// workers use one subscription under faults, perhaps across a seek, and each delivery is judged.
package pubsub

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/props/internal/outage"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Suite is the suite called "pubsub".
var Suite = suite.New(suite.Definition[plan]{Name: "pubsub", Draw: draw, Check: plan.check, Run: runPlan})

// What the suite checks.
const (
	// Dialogue says that the broker answers each call as dialogues.txt has it.
	Dialogue = "pubsub-dialogue"
	// Delivery says that a message with an ID is delivered under that ID until it is acknowledged, if
	// the filter takes it. It comes in the order of its key, and within a stream's flow control.
	Delivery = "pubsub-delivery"
	// ExactlyOnce says that no message comes again after a confirmed ack, or within its deadline.
	ExactlyOnce = "pubsub-exactly-once"
	// DeadLetter says that a message which always fails reaches the dead-letter topic, once.
	DeadLetter = "pubsub-dead-letter"
	// Seek says that a seek brings back all that it should or, if it was not confirmed, perhaps nothing.
	Seek = "pubsub-seek"
)

// plan is one run. Its positions are in lists, modulo their lengths.
type plan struct {
	Seed    uint64       `json:"seed,omitempty"`
	Mode    message.Mode `json:"mode,omitzero"`
	Cluster bool         `json:"cluster,omitempty"`
	Shrink  uint8        `json:"shrink,omitempty"`

	Dialogues []uint `json:"dialogues,omitempty"`

	// These are settings of the subscription.
	Ordering    bool    `json:"ordering,omitempty"`
	ExactlyOnce bool    `json:"exactly_once,omitempty"`
	Filter      bool    `json:"filter,omitempty"`
	Retry       bool    `json:"retry,omitempty"`
	Feature     feature `json:"feature,omitempty"`
	// SeekAt is when the seek begins, if the feature is one.
	SeekAt suite.Micros `json:"seek_at,omitempty"`

	Publishers []publisherPlan `json:"publishers,omitempty"`
	Workers    []workerPlan    `json:"workers,omitempty"`
	Faults     []outage.Fault  `json:"faults,omitempty"`
}

// feature is what a run has besides publishing and receiving.
type feature uint8

const (
	plain feature = iota
	deadLetters
	pushed
	// The rest are seeks, which go back to the start by these means.
	snapshot
	retainedAcks
	retainingTopic
	features
)

type publisherPlan struct {
	Member   uint      `json:"member,omitempty"`
	Requests []request `json:"requests,omitempty"`
}

// request is one Publish, which follows the answer to the last after a pause.
type request struct {
	After suite.Micros `json:"after,omitempty"`
	Count uint8        `json:"count,omitempty"`
	// Key is zero for no ordering key.
	Key uint8 `json:"key,omitempty"`
}

type workerPlan struct {
	Member uint `json:"member,omitempty"`
	Stream bool `json:"stream,omitempty"`
	// Outstanding is one less than the most messages that it asks for.
	Outstanding uint8 `json:"outstanding,omitempty"`
	// Think is the time from one answer to the next, and Habits are those answers in turn. Later ones acknowledge.
	Think  suite.Micros `json:"think,omitempty"`
	Habits []habit      `json:"habits,omitempty"`
}

type habit uint8

const (
	acknowledge habit = iota
	nack
	// extend asks for a long deadline, and then forgets the message. forget only does the latter.
	extend
	forget
	dropConnection
	habits
)

var actions = []deploy.Action{
	outage.Blackout, outage.Blackout, outage.Blackout, deploy.Crash, deploy.PowerOff, deploy.Shutdown, deploy.Pause, deploy.Reset, deploy.HalfOpen, deploy.Partition,
	deploy.Isolate, deploy.FailSync, deploy.LowDisk, deploy.FullDisk, deploy.SlowDisk, deploy.HungDisk,
}

const (
	mostItems = 32
	mostTime  = 2 * suite.Second
)

func (p plan) check() error {
	if !p.Mode.Valid() {
		return errors.New("the mode is unknown")
	}
	err := cmp.Or(suite.Within("the length of a list", max(len(p.Dialogues), len(p.Publishers), len(p.Workers), len(p.Faults)), mostItems),
		suite.Within("feature", int(p.Feature), int(features-1)), suite.Within("seek_at", p.SeekAt, mostTime))
	for _, publisher := range p.Publishers {
		err = cmp.Or(err, suite.Within("the number of requests", len(publisher.Requests), mostItems))
		for _, r := range publisher.Requests {
			err = cmp.Or(err, suite.Within("after", r.After, mostTime), suite.Within("count", int(r.Count), mostItems))
		}
	}
	for _, w := range p.Workers {
		err = cmp.Or(err, suite.Within("think", w.Think, mostTime/20), suite.Within("outstanding", int(w.Outstanding), mostItems),
			suite.Within("a habit", int(slices.Max(append([]habit{0}, w.Habits...))), int(habits-1)))
	}
	for _, f := range p.Faults {
		err = cmp.Or(err, suite.Known(f.Do, actions), suite.Within("at", f.At, mostTime), suite.Within("for", f.For, mostTime))
	}
	return err
}

func draw(t *rapid.T) plan {
	const ms = suite.Millisecond
	p := plan{Seed: rapid.Uint64().Draw(t, "seed")}
	d := suite.Dice(rand.New(rand.NewPCG(p.Seed, rapid.Uint64().Draw(t, "dice"))).IntN)
	p.Mode, p.Cluster, p.Shrink = message.Mode(d(3)), d.OneIn(4), d.Shrink()
	p.Dialogues = d.Positions(d(2), len(dialogues))
	p.Ordering, p.ExactlyOnce, p.Filter, p.Retry = d.OneIn(2), d.OneIn(2), d.OneIn(3), d.OneIn(3)
	p.Feature, p.SeekAt = suite.Pick(d, plain, feature(d(int(features))), feature(d(int(features)))), d.UpTo(20*ms, 100*ms)
	for range 1 + d(2) {
		publisher := publisherPlan{Member: uint(d(3))}
		for range 1 + d(8) {
			publisher.Requests = append(publisher.Requests, request{After: d.UpTo(2*ms, 20*ms, 100*ms), Count: uint8(d(4)), Key: uint8(d(3))})
		}
		p.Publishers = append(p.Publishers, publisher)
	}
	for range d(4) {
		w := workerPlan{Member: uint(d(3)), Stream: d.OneIn(2), Outstanding: uint8(d(6)), Think: d.UpTo(ms, 30*ms)}
		for range d(8) {
			w.Habits = append(w.Habits, suite.Pick(d, acknowledge, acknowledge, nack, habit(d(int(habits)))))
		}
		p.Workers = append(p.Workers, w)
	}
	for range d(4) {
		p.Faults = append(p.Faults, outage.Fault{Do: suite.Pick(d, actions...), At: d.UpTo(50*ms, 150*ms, 500*ms), Member: uint(d(suite.Pick(d, 1, 3))), For: d.UpTo(50*ms, 1500*ms)})
	}
	return p
}
