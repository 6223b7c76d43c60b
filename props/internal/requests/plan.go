// Package requests checks request and reply. Clients ask and answer on a few topics,
// while responders come and go, and then once more when all faults are over.
package requests

import (
	"cmp"
	"errors"
	"math/rand/v2"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Suite is the suite called "requests".
var Suite = suite.New(suite.Definition[plan]{Name: "requests", Draw: draw, Check: plan.check, Run: runPlan})

// Answered says that a request gets its own reply if anybody serves its topic, and
// otherwise fails promptly.
const Answered = "request-answered"

// checkedTopic has a schema, which makes its requests confirmed publishes.
const checkedTopic = "checked"

var topics = []string{"a", "b", checkedTopic}

const (
	request deploy.Action = "request"
	serve   deploy.Action = "serve"
	leave   deploy.Action = "leave" // The client's oldest responder unsubscribes.
)

var (
	calls  = []deploy.Action{request, request, request, serve, serve, leave}
	faults = []deploy.Action{deploy.Reset, deploy.Partition, deploy.Pause, deploy.Crash, deploy.PowerOff}
)

type plan struct {
	Seed    uint64       `json:"seed,omitempty"`
	Mode    message.Mode `json:"mode,omitzero"`
	Cluster bool         `json:"cluster,omitempty"`
	Secured bool         `json:"secured,omitempty"`
	// Narrow makes the uplink so small that requests wait for room.
	Narrow bool `json:"narrow,omitempty"`
	// Group is that of the responders.
	Group string `json:"group,omitempty"`
	Steps []step `json:"steps,omitempty"`
}

// step is a call or a fault. Its numbers are positions in lists, modulo their lengths.
type step struct {
	Wait suite.Micros  `json:"wait_us,omitempty"`
	Do   deploy.Action `json:"do"`
	// Node is a client, or for a crash or a power loss a broker.
	Node  uint `json:"node,omitempty"`
	Topic uint `json:"topic,omitempty"`
	// More is how many further requests are made at once, and Misfit has them break the schema.
	More   uint8 `json:"more,omitempty"`
	Misfit bool  `json:"misfit,omitempty"`
	// For is how long a fault lasts or, if it is set, when a request is cancelled.
	For suite.Micros `json:"for_us,omitempty"`
	// NoDeadline keeps a request that will be cancelled from expiring then too.
	NoDeadline bool `json:"no_deadline,omitempty"`
}

func (p plan) check() error {
	const mostSteps, longest = 100, 30 * suite.Second
	if !p.Mode.Valid() {
		return errors.New("the mode is unknown")
	}
	err := suite.Within("the number of steps", len(p.Steps), mostSteps)
	for _, s := range p.Steps {
		err = cmp.Or(err, suite.Known(s.Do, calls, faults), suite.Within("wait_us", s.Wait, longest), suite.Within("for_us", s.For, longest))
	}
	return err
}

func draw(t *rapid.T) plan {
	p := plan{Seed: rapid.Uint64().Draw(t, "seed")}
	d := suite.Dice(rand.New(rand.NewPCG(p.Seed, rapid.Uint64().Draw(t, "dice"))).IntN)
	p.Mode, p.Cluster, p.Secured, p.Narrow = message.Mode(d(3)), d.OneIn(8), d.OneIn(3), d.OneIn(3)
	p.Group = suite.Pick(d, "", "workers")
	faulty := d.OneIn(3)
	for range 3 + d(14) {
		s := step{Wait: d.UpTo(0, 5*suite.Millisecond, suite.Second), Do: suite.Pick(d, calls...), Node: uint(d(clients)), Topic: uint(d(len(topics)))}
		switch {
		case faulty && d.OneIn(4):
			s.Do, s.For = suite.Pick(d, faults...), d.UpTo(100*suite.Millisecond, 7*suite.Second)
		case s.Do == request:
			s.More, s.Misfit, s.For = suite.Pick[uint8](d, 0, 0, 2, 9), d.OneIn(5), suite.Pick(d, 0, 0, 0, d.UpTo(5*suite.Millisecond), d.UpTo(suite.Second))
			s.NoDeadline = d.OneIn(3)
		}
		p.Steps = append(p.Steps, s)
	}
	return p
}
