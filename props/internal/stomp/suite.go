// Package stomp checks the STOMP gateway. Each run has two parts. While all is well, clients play
// scripted dialogues, which pin down each frame and each error. Then producers and workers use one
// queue under faults, and what became of each message is judged.
package stomp

import (
	"cmp"
	"errors"
	"math/rand/v2"
	"slices"

	"pgregory.net/rapid"

	"example.com/tandem/model/gateway/stomp/frame"
	"example.com/tandem/model/message"
	"example.com/tandem/props/internal/outage"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Suite is the suite called "stomp".
var Suite = suite.New(suite.Definition[plan]{Name: "stomp", Draw: draw, Check: plan.check, Run: runPlan})

// What the suite checks.
const (
	// Dialogue says that the broker answers each frame as dialogues.txt has it.
	Dialogue = "stomp-dialogue"
	// Receipt says that receipts come in order, and that what came before one survives any fault.
	Receipt = "stomp-receipt"
	// Delivery says that messages come whole, in order, within the prefetch, and marked if they come again.
	Delivery = "stomp-delivery"
	// Transaction says that a transaction takes effect whole or not at all, and only at its COMMIT.
	Transaction = "stomp-transaction"
)

// plan is one run. Its positions are in lists, modulo their lengths.
type plan struct {
	Seed    uint64       `json:"seed,omitempty"`
	Mode    message.Mode `json:"mode,omitzero"`
	Cluster bool         `json:"cluster,omitempty"`
	Shrink  uint8        `json:"shrink,omitempty"`

	Dialogues []uint `json:"dialogues,omitempty"`
	Route     uint   `json:"route,omitempty"`
	// Relay has workers answer in transactions, each of which also sends a result for every message that it acknowledges.
	Relay     bool           `json:"relay,omitempty"`
	Producers []producerPlan `json:"producers,omitempty"`
	Workers   []workerPlan   `json:"workers,omitempty"`
	Faults    []outage.Fault `json:"faults,omitempty"`
}

type producerPlan struct {
	Version frame.Version `json:"version,omitempty"`
	Member  uint          `json:"member,omitempty"`
	Bursts  []burst       `json:"bursts,omitempty"`
}

// burst is messages that are sent together, after a pause.
type burst struct {
	After  suite.Micros `json:"after,omitempty"`
	Count  uint8        `json:"count,omitempty"`
	Large  bool         `json:"large,omitempty"`
	Ending ending       `json:"ending,omitempty"`
}

// ending says how a producer learns what became of a burst.
type ending uint8

const (
	receiptForEach ending = iota
	receiptForLast
	noReceipt
	disconnect // The producer sends a DISCONNECT with a receipt, and then connects again.
	// The rest are transactions.
	commit
	abort
	leftOpen
	endings
)

type workerPlan struct {
	Version    frame.Version `json:"version,omitempty"`
	Member     uint          `json:"member,omitempty"`
	Cumulative bool          `json:"cumulative,omitempty"`
	Prefetch   uint8         `json:"prefetch,omitempty"`
	// Think is the time from one answer to the next, and Habits are those answers in turn. Later ones acknowledge.
	Think  suite.Micros `json:"think,omitempty"`
	Habits []habit      `json:"habits,omitempty"`
}

type habit uint8

const (
	acknowledge habit = iota
	requeue
	acknowledgeAndAbort
	dropConnection
	habits
)

var actions = []deploy.Action{
	outage.Blackout, outage.Blackout, deploy.Crash, deploy.PowerOff, deploy.Shutdown, deploy.Pause, deploy.Reset, deploy.HalfOpen, deploy.Partition,
	deploy.Isolate, deploy.FailSync, deploy.LowDisk, deploy.FullDisk, deploy.SlowDisk, deploy.HungDisk,
}

const (
	mostItems = 32
	mostTime  = 5 * suite.Second
)

func (p plan) check() error {
	if !p.Mode.Valid() {
		return errors.New("the mode is unknown")
	}
	err := suite.Within("the length of a list", max(len(p.Dialogues), len(p.Producers), len(p.Workers), len(p.Faults)), mostItems)
	for _, producer := range p.Producers {
		err = cmp.Or(err, suite.Within("version", int(producer.Version), int(frame.V12)), suite.Within("the number of bursts", len(producer.Bursts), mostItems))
		for _, b := range producer.Bursts {
			err = cmp.Or(err, suite.Within("after", b.After, mostTime), suite.Within("ending", int(b.Ending), int(endings-1)))
		}
	}
	for _, w := range p.Workers {
		err = cmp.Or(err, suite.Within("version", int(w.Version), int(frame.V12)), suite.Within("think", w.Think, mostTime),
			suite.Within("a habit", int(slices.Max(append([]habit{0}, w.Habits...))), int(habits-1)))
	}
	for _, f := range p.Faults {
		err = cmp.Or(err, suite.Known(f.Do, actions), suite.Within("at", f.At, mostTime), suite.Within("for", f.For, mostTime))
	}
	return err
}

func draw(t *rapid.T) plan {
	p := plan{Seed: rapid.Uint64().Draw(t, "seed")}
	d := suite.Dice(rand.New(rand.NewPCG(p.Seed, rapid.Uint64().Draw(t, "dice"))).IntN)
	p.Mode, p.Cluster, p.Shrink, p.Relay = message.Mode(d(3)), d.OneIn(3), d.Shrink(), d.OneIn(3)
	p.Dialogues, p.Route = d.Positions(d(3), len(dialogues)), uint(d(len(routes)))
	const ms = suite.Millisecond
	for range 1 + d(2) {
		producer := producerPlan{Version: frame.Version(d(3)), Member: uint(d(3))}
		for range 1 + d(8) {
			producer.Bursts = append(producer.Bursts, burst{After: d.UpTo(2*ms, 20*ms, 200*ms), Count: uint8(d(5)), Large: d.OneIn(15), Ending: ending(d(int(endings)))})
		}
		p.Producers = append(p.Producers, producer)
	}
	for range d(3) {
		w := workerPlan{Version: frame.Version(d(3)), Member: uint(d(3)), Cumulative: d.OneIn(2), Prefetch: uint8(d(4)), Think: d.UpTo(ms, 30*ms)}
		for range d(12) {
			w.Habits = append(w.Habits, suite.Pick(d, acknowledge, acknowledge, habit(d(int(habits)))))
		}
		p.Workers = append(p.Workers, w)
	}
	for range d(4) {
		p.Faults = append(p.Faults, outage.Fault{Do: suite.Pick(d, actions...), At: d.UpTo(20*ms, 100*ms, 500*ms), Member: uint(d(suite.Pick(d, 1, 3))), For: d.UpTo(50*ms, 1500*ms)})
	}
	return p
}
