// Package gateways checks what the edge promises to a gateway. It plays a small
// gateway inside each broker, which opens sessions on the leader and on followers
// alike, and uses the calls that stock sockets never make: confirmed subscriptions,
// filters of every dialect, and the durable calls.
package gateways

import (
	"cmp"
	"errors"
	"math/rand/v2"

	"pgregory.net/rapid"

	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/internal/reference"
	"example.com/tandem/props/suite"
)

// Suite is the suite called "edge".
var Suite = suite.New(suite.Definition[plan]{Name: "edge", Draw: draw, Check: plan.check, Run: runPlan})

// Contract says that a session behaves as package edge describes, wherever it is opened.
const Contract = "edge-contract"

var (
	// Native clients publish on all the topics but the last, which is over the limit.
	topics  = []string{"a/x", "a/y", "b.x", "$s/x", "a/very/long/name/indeed"}
	filters = []topic.Filter{
		access.Everything, {Pattern: "#"}, {Pattern: "a/+"}, {Pattern: "+/x"}, {Pattern: "a/y"},
		{Dialect: topic.AMQP, Pattern: "*.x"}, {Dialect: topic.Prefix, Pattern: "a/"}, {Dialect: topic.Prefix, Pattern: "$"},
	}
)

const (
	nativeTopics = 4
	sessionCount = 3
)

// plan is one run. Its numbers are positions in lists, modulo their lengths.
type plan struct {
	Seed    uint64       `json:"seed,omitempty"`
	Mode    message.Mode `json:"mode,omitzero"`
	Cluster bool         `json:"cluster,omitempty"`
	NoDisk  bool         `json:"no_disk,omitempty"`
	// Rules, if there are any, limit the sessions' live messaging.
	Rules []reference.Rule `json:"rules,omitempty"`
	// Members is where each session is opened, counted from the leader.
	Members [sessionCount]uint `json:"members,omitzero"`
	// Stock makes the first session that of a stock socket.
	Stock bool `json:"stock,omitempty"`

	Rounds []round `json:"rounds,omitempty"`
	// Pressure has a session publish to a reader that has stopped.
	Pressure pressure `json:"pressure,omitempty"`
	Jobs     *jobs    `json:"jobs,omitempty"`
}

// round is unsubscribes while all is quiet, and then subscribes and messages together.
type round struct {
	// Reopened sessions are closed, and begin again with no filters.
	Reopened     []uint   `json:"reopened,omitempty"`
	Unsubscribes []change `json:"unsubscribes,omitempty"`
	Subscribes   []change `json:"subscribes,omitempty"`
	Bursts       []burst  `json:"bursts,omitempty"`
	// Absence keeps the second native publisher from answering the broker.
	Absence absence `json:"absence,omitempty"`
}

type change struct {
	Session uint `json:"session,omitempty"`
	Filter  uint `json:"filter,omitempty"`
	Invalid bool `json:"invalid,omitempty"`
}

// burst is messages from a session, each on the next of its topics.
type burst struct {
	Session  uint   `json:"session,omitempty"`
	Topics   []uint `json:"topics,omitempty"`
	Oversize bool   `json:"oversize,omitempty"`
}

type absence uint8

const (
	present absence = iota
	frozen
	disconnected
	absences
)

type pressure uint8

const (
	noPressure pressure = iota
	fromSession
	fromClient
	pressures
)

// jobs is a life of one queue. The first session produces, and the second consumes.
type jobs struct {
	Count    uint8  `json:"count,omitempty"`
	Prefetch uint8  `json:"prefetch,omitempty"`
	Large    bool   `json:"large,omitempty"`
	Push     bool   `json:"push,omitempty"`
	Ending   ending `json:"ending,omitempty"`
}

// ending is what befalls a consumer while it has messages.
type ending uint8

const (
	completion ending = iota
	deletion
	breach
	replacement
	closure
	brokenTrunk
	endings
)

func (p plan) check() error {
	const most = 32
	if !p.Mode.Valid() || p.Pressure >= pressures || p.Jobs != nil && p.Jobs.Ending >= endings {
		return errors.New("the mode, the pressure or the ending is unknown")
	}
	err := suite.Within("the length of a list", max(len(p.Rules), len(p.Rounds)), most)
	for _, r := range p.Rounds {
		err = cmp.Or(err, suite.Within("absence", int(r.Absence), int(absences-1)),
			suite.Within("the length of a round's list", max(len(r.Reopened), len(r.Unsubscribes), len(r.Subscribes), len(r.Bursts)), most))
		for _, b := range r.Bursts {
			err = cmp.Or(err, suite.Within("the length of a burst", len(b.Topics), most))
		}
	}
	return err
}

func draw(t *rapid.T) plan {
	p := plan{Seed: rapid.Uint64().Draw(t, "seed")}
	d := suite.Dice(rand.New(rand.NewPCG(p.Seed, rapid.Uint64().Draw(t, "dice"))).IntN)
	p.Mode, p.Cluster, p.NoDisk, p.Stock = message.Mode(d(3)), d.OneIn(2), d.OneIn(4), d.OneIn(3)
	copy(p.Members[:], d.Positions(sessionCount, 3))
	if d.OneIn(2) {
		p.Rules = reference.DrawRules(d, 16, sessionCount, len(filters))
	}
	changes := func(most int) (list []change) {
		for range d(most + 1) {
			list = append(list, change{Session: uint(d(suite.Pick(d, 1, sessionCount))), Filter: uint(d(len(filters))), Invalid: d.OneIn(15)})
		}
		return list
	}
	for range 1 + d(3) {
		r := round{
			Reopened: d.Positions(suite.Pick(d, 0, 0, 1), sessionCount), Unsubscribes: changes(5), Subscribes: changes(6),
			Absence: suite.Pick(d, present, present, frozen, disconnected),
		}
		for range d(4) {
			r.Bursts = append(r.Bursts, burst{Session: uint(d(sessionCount)), Topics: d.Positions(1+d(6), suite.Pick(d, 1, len(topics))), Oversize: d.OneIn(12)})
		}
		p.Rounds = append(p.Rounds, r)
	}
	if d.OneIn(8) {
		p.Pressure = suite.Pick(d, fromSession, fromSession, fromSession, fromClient)
	}
	if d.OneIn(2) {
		p.Jobs = &jobs{Count: uint8(d(14)), Prefetch: uint8(d(14)), Large: d.OneIn(12), Push: d.OneIn(5), Ending: ending(d(int(endings)))}
	}
	return p
}
