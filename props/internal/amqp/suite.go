// Package amqp checks the AMQP gateway, with simulated clients that speak real bytes to any member.
//
// A plan has one of four workloads. A script takes one step at a time, and compares every
// answer and every delivery with a reference model. A storm keeps publishers and consumers busy
// under every fault, and judges what became of each message. A scramble races the steps of a
// script against each other and against faults. Episodes are short exchanges with fixed answers,
// for what none of the others does.
package amqp

import (
	"errors"
	"math/rand/v2"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/props/suite"
)

// Suite is the suite called "amqp".
var Suite = suite.New(suite.Definition[plan]{Name: "amqp", Draw: draw, Check: plan.check, Run: runPlan})

// The names of the guarantees.
const (
	// Answers says that each method has RabbitMQ's answer, in well-formed frames.
	Answers = "amqp-answers"
	// Routes says that a message reaches just the queues that its bindings name, once, unchanged and in order.
	Routes = "amqp-routes"
	// Confirms says that each publish is confirmed once, and that nothing confirmed is lost.
	Confirms = "amqp-confirms"
	// Redelivers says that a message comes again, marked, just if it was not acknowledged.
	Redelivers = "amqp-redelivers"
	// Prefetch says that consumers are sent all that they have room for, and no more.
	Prefetch = "amqp-prefetch"
	// DeadLetters says that a message which dies is republished once, with its history.
	DeadLetters = "amqp-dead-letters"
	// Transactions says that a transaction takes effect whole or not at all.
	Transactions = "amqp-transactions"
	// Topology says that a restart keeps just the durable definitions, and that nothing outlasts its deletion.
	Topology = "amqp-topology"
)

type plan struct {
	Seed    uint64       `json:"seed,omitempty"`
	Mode    message.Mode `json:"mode,omitzero"`
	Cluster bool         `json:"cluster,omitempty"`
	Secured bool         `json:"secured,omitempty"`
	Shrink  uint8        `json:"shrink,omitempty"`
	// SmallBuffers makes sockets fill, and SmallFrames makes bodies span frames.
	SmallBuffers bool `json:"small_buffers,omitempty"`
	SmallFrames  bool `json:"small_frames,omitempty"`
	// Members is where each client first connects, in turn.
	Members []uint `json:"members,omitempty"`

	Script   *scriptPlan   `json:"script,omitempty"`
	Storm    *stormPlan    `json:"storm,omitempty"`
	Scramble *scramblePlan `json:"scramble,omitempty"`
	Episodes []uint        `json:"episodes,omitempty"`
}

// longestList bounds every list of a plan.
const longestList = 200

func (p plan) check() error {
	switch {
	case !p.Mode.Valid():
		return errors.New("the mode is unknown")
	case p.Script != nil:
		return p.Script.check()
	case p.Storm != nil:
		return p.Storm.check()
	case p.Scramble != nil:
		return p.Scramble.check()
	}
	return suite.Within("the number of episodes", len(p.Episodes), longestList)
}

func draw(t *rapid.T) plan {
	p := plan{Seed: rapid.Uint64().Draw(t, "seed")}
	d := suite.Dice(rand.New(rand.NewPCG(p.Seed, rapid.Uint64().Draw(t, "dice"))).IntN)
	p.Mode, p.Cluster, p.Secured, p.Shrink = message.Mode(suite.Pick(d, 0, 0, 1, 2)), d.OneIn(3), d.OneIn(3), d.Shrink()
	p.SmallBuffers, p.SmallFrames, p.Members = d.OneIn(4), d.OneIn(2), d.Positions(5, 3)
	switch d(11) {
	case 0, 6:
		p.Episodes = d.Positions(1+d(6), len(episodes))
	case 1, 2, 3:
		p.Storm = drawStorm(d, p.Cluster)
	case 4, 5:
		p.Scramble = drawScramble(d)
	default:
		p.Script = drawScript(d)
	}
	return p
}
