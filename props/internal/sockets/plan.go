// Package sockets checks what stock ZeroMQ sockets are promised, and that the
// status tells the truth about them. A stock socket has no call that returns
// once it has subscribed, so a run goes in rounds: subscriptions change while all
// is quiet, and then messages and faults come together.
package sockets

import (
	"cmp"
	"errors"
	"math/rand/v2"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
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
	// Grace gives a new leader the default grace, and not none.
	Grace bool `json:"grace,omitempty"`
	// Shrink is as in deploy.Config.
	Shrink uint8 `json:"shrink,omitempty"`
	// Listens says that the native client subscribes to everything.
	Listens bool `json:"listens,omitempty"`
	// Cluster has three members take the broker's place. Each digit of Placement,
	// in base 3, is the member that one socket dials, counted from the first leader.
	Cluster   bool    `json:"cluster,omitempty"`
	Placement uint8   `json:"placement,omitempty"`
	Rounds    []Round `json:"rounds,omitempty"`
}

// Round is changes of subscription, and then traffic.
type Round struct {
	Changes []Change `json:"changes,omitempty"`
	Bursts  []Burst  `json:"bursts,omitempty"`
	Faults  []Fault  `json:"faults,omitempty"`
	// Outage, in a cluster, comes between the changes and the traffic.
	Outage *Outage `json:"outage,omitempty"`
}

// Outage is a fault of a member, or between two, with bursts of its own.
type Outage struct {
	Do deploy.Action `json:"do"`
	// Member counts from the leader, and Peer from the member after that one.
	Member uint8        `json:"member,omitempty"`
	Peer   uint8        `json:"peer,omitempty"`
	After  suite.Micros `json:"after_us,omitempty"`
	For    suite.Micros `json:"for_us,omitempty"`
	Bursts []Burst      `json:"bursts,omitempty"`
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

// maxOutage is the longest that an outage waits or lasts.
const maxOutage = 5 * suite.Second

func (p Plan) check() error {
	const most = 16
	if !p.Mode.Valid() {
		return errors.New("the mode is unknown")
	}
	err := suite.Within("the number of rounds", len(p.Rounds), most)
	for _, r := range p.Rounds {
		err = cmp.Or(err, suite.Within("the length of a round's list", max(len(r.Changes), len(r.Bursts), len(r.Faults)), most))
		if o := r.Outage; o != nil {
			err = cmp.Or(err, suite.Known(o.Do, outages), suite.Within("the number of bursts", len(o.Bursts), most),
				suite.Within("after_us", o.After, maxOutage), suite.Within("for_us", o.For, maxOutage))
		}
	}
	return err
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
	p.Cluster, p.Shrink = choice()%3 == 0, suite.Dice(func(n int) int { return int(choice()) % n }).Shrink()
	if p.Cluster {
		p.Placement, p.Grace = choice(), !seldom()
		d := suite.Dice(rand.New(rand.NewPCG(uint64(p.Seed), uint64(p.Placement))).IntN)
		for i := range p.Rounds {
			if d.OneIn(2) {
				p.Rounds[i].Outage = &Outage{
					Do: suite.Pick(d, suite.Pick(d, outages...), suite.Pick(d, outages...), deploy.Shutdown), Member: suite.Pick[uint8](d, 0, 0, 1, 2), Peer: uint8(d(2)),
					After: d.UpTo(300, 5*suite.Millisecond), For: d.UpTo(20*suite.Millisecond, suite.Second, maxOutage),
					Bursts: p.Rounds[i].Bursts,
				}
			}
		}
	}
	return p
}
