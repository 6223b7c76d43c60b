// Package sockets checks what stock ZeroMQ sockets are promised, and that the
// status tells the truth about them. A stock socket has no call that returns
// once it has subscribed, so a run goes in rounds: subscriptions change while all
// is quiet, and then messages and faults come together.
package sockets

import (
	"errors"
	"slices"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/props/suite"
)

// Suite is the suite called "stock".
var Suite = suite.New(suite.Definition[Plan]{Name: "stock", Draw: draw, Check: Plan.check, Run: runPlan})

// The promises that only stock sockets have.
const (
	// Faithful says that a SUB socket gets, byte for byte, only what its prefixes match.
	Faithful = "stock-faithful"
	// Counted says that what a SUB socket does not get is counted, and is lost only through its own fault.
	Counted = "stock-counted"
	// Heartbeats says that a live peer hears from the broker, and that a dead one is dropped.
	Heartbeats = "stock-heartbeats"
)

// Plan is one run.
type Plan struct {
	Mode message.Mode `json:"mode,omitzero"`
	Seed uint32       `json:"seed,omitempty"`
	// Rough cuts reads anywhere and delays everything a little.
	Rough bool `json:"rough,omitempty"`
	// Narrow gives connections small buffers, and Tight gives SUB sockets small queues.
	Narrow bool `json:"narrow,omitempty"`
	Tight  bool `json:"tight,omitempty"`
	Drop   bool `json:"drop,omitempty"`
	// FewTopics makes sources evict their streams.
	FewTopics bool `json:"few_topics,omitempty"`
	Pings     bool `json:"pings,omitempty"`
	// Listens says that the native client subscribes to everything.
	Listens bool    `json:"listens,omitempty"`
	Rounds  []Round `json:"rounds,omitempty"`
}

// Round is changes of subscription, and then traffic.
type Round struct {
	Changes []Change `json:"changes,omitempty"`
	Bursts  []Burst  `json:"bursts,omitempty"`
	Faults  []Fault  `json:"faults,omitempty"`
}

// Change is a subscription or a cancel, sent as a message or as a command.
type Change struct {
	Sink    uint8 `json:"sink,omitempty"`
	Prefix  uint8 `json:"prefix,omitempty"`
	Cancel  bool  `json:"cancel,omitempty"`
	Command bool  `json:"command,omitempty"`
}

// Burst is messages from a PUSH, a PUB, a tapped PUB or the native client.
type Burst struct {
	Source uint8  `json:"source,omitempty"`
	Topic  uint8  `json:"topic,omitempty"`
	Shape  uint8  `json:"shape,omitempty"`
	More   uint8  `json:"more,omitempty"`
	Bytes  uint16 `json:"bytes,omitempty"`
	// Varied changes the topic and the shape with every message.
	Varied bool `json:"varied,omitempty"`
}

// Fault is one of faultKinds, some milliseconds into a round.
type Fault struct {
	Kind  uint8 `json:"kind,omitempty"`
	Node  uint8 `json:"node,omitempty"`
	After uint8 `json:"after,omitempty"`
}

// The kinds of fault.
const (
	shortFreeze = iota // A SUB socket freezes for less than the stall time.
	freeze             // A SUB socket freezes until the round is over.
	cutSink            // A SUB socket's connection is reset.
	cutSource          // A stock source's connection is reset.
	garbage            // A stock source sends bytes that are no frame.
	freezeIdle         // An idle native client freezes while the status is asked for.
	faultKinds
)

var (
	topics   = []string{"a", "ab", "b", "a b", "", "\xff\x00"}
	prefixes = []string{"", "a", "ab", "a ", "a x", "b", "\xff"}
)

// nativeTopics is how many of topics a native client may use.
const nativeTopics = 4

func (p Plan) check() error {
	const most = 16
	if !p.Mode.Valid() || len(p.Rounds) > most ||
		slices.ContainsFunc(p.Rounds, func(r Round) bool { return max(len(r.Changes), len(r.Bursts), len(r.Faults)) > most }) {
		return errors.New("a plan has a known mode, and at most 16 of anything")
	}
	return nil
}

func draw(t *rapid.T) Plan {
	flag := func() bool { return rapid.Bool().Draw(t, "flag") }
	seldom := func() bool { first := flag(); return first && flag() }
	upTo := func(most uint8) uint8 { return rapid.Uint8Range(0, most).Draw(t, "number") }
	// Rapid favours small numbers, and an odd factor spreads them over the choices.
	choice := func() uint8 { return uint8(rapid.Uint32().Draw(t, "choice") * 0x9e3779b1 >> 24) }
	p := Plan{
		Mode: message.Mode(choice() % uint8(message.Overlay+1)), Seed: rapid.Uint32().Draw(t, "seed"),
		Rough: flag(), Narrow: flag(), Tight: flag(), Drop: seldom(), FewTopics: flag(), Pings: flag(), Listens: flag(),
	}
	for range 1 + upTo(2) {
		var r Round
		for range 1 + choice()%5 {
			r.Changes = append(r.Changes, Change{Sink: choice(), Prefix: upTo(6), Cancel: seldom(), Command: flag()})
		}
		for range 1 + upTo(3) {
			r.Bursts = append(r.Bursts, Burst{
				Source: choice(), Topic: upTo(5), Shape: choice(), Varied: flag(),
				More: choice() % 60, Bytes: []uint16{0, 20, 250, 1000, mostBytes - 1}[choice()%5],
			})
		}
		for range upTo(2) {
			r.Faults = append(r.Faults, Fault{Kind: choice() % faultKinds, Node: choice(), After: upTo(20)})
		}
		p.Rounds = append(p.Rounds, r)
	}
	return p
}
