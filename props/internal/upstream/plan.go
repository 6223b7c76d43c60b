// Package upstream checks stock sockets that log in, and publishers that are told of
// subscriptions. A run takes one step at a time. After each, a plain reference says
// who should be connected, and what each publisher should have heard.
package upstream

import (
	"cmp"
	"errors"
	"math/rand/v2"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Suite is the suite called "proxy".
var Suite = suite.New(suite.Definition[plan]{Name: "proxy", Draw: draw, Check: plan.check, Run: runPlan})

// The suite's promises.
const (
	// Forwarded says that a publisher is asked for just what is wanted and is its to publish,
	// hears of each new subscription, and can answer it.
	Forwarded = "stock-forwarded"
	// LoggedIn says that a socket has the name, the rights and the limits of its user.
	LoggedIn = "stock-logged-in"
)

// The steps that are not among deploy's faults.
const (
	subscribe   deploy.Action = "subscribe"
	cancel      deploy.Action = "cancel"
	reconnect   deploy.Action = "reconnect"
	hangUp      deploy.Action = "hang-up"
	churn       deploy.Action = "churn"
	toggleTopic deploy.Action = "toggle-filter"
	toggleQueue deploy.Action = "toggle-queue"
	lapse       deploy.Action = "lapse"
	visit       deploy.Action = "visit"
)

var (
	stops   = []deploy.Action{deploy.Crash, deploy.PowerOff, deploy.Shutdown}
	outages = []deploy.Action{deploy.Crash, deploy.PowerOff, deploy.Shutdown, deploy.Pause, deploy.Isolate, deploy.Reset, deploy.HalfOpen}
	actions = []deploy.Action{subscribe, subscribe, subscribe, cancel, cancel, reconnect, hangUp, churn, toggleTopic, toggleTopic, toggleQueue, lapse, visit, deploy.Reload}

	// cached is the topics that every publisher has a last value for.
	cached   = []string{"a/x", "ab", "b/x", "b.x"}
	prefixes = []string{"a", "", "a/", "ab", "b", "a x", "\xff"}
	// filters is those of native subscriptions and queues, each with the prefix that it stands for.
	filters = []struct {
		topic.Filter
		prefix string
	}{
		{topic.Filter{Pattern: "a/+"}, "a/"}, {topic.Filter{Pattern: "a/#"}, "a"}, {topic.Filter{Pattern: "ab"}, "ab"}, {topic.Filter{Pattern: "+/x"}, ""},
		{topic.Filter{Dialect: topic.AMQP, Pattern: "b.*"}, "b."}, {topic.Filter{Dialect: topic.Prefix, Pattern: "b"}, "b"},
	}
	// The empty name stands for the ports.
	users = [...]string{"", "ann", "bob"}
	// realms is the prefixes within which a user may publish and subscribe.
	realms = []string{"", "", "a", "b", nowhere}
)

const (
	nowhere             = "nowhere"
	dialledPublishers   = 2
	sinkCount           = 3
	socketCount         = dialledPublishers + sinkCount
	maxSteps, maxOutage = 24, 4 * suite.Second
)

// plan is one run. Its numbers are positions in lists, modulo their lengths.
type plan struct {
	Seed    uint64       `json:"seed,omitempty"`
	Mode    message.Mode `json:"mode,omitzero"`
	Cluster bool         `json:"cluster,omitempty"`
	// Rough cuts reads anywhere, and Shrink is as in deploy.Config.
	Rough  bool  `json:"rough,omitempty"`
	Shrink uint8 `json:"shrink,omitempty"`
	// Rules is nil on a broker that has none, where no socket has a name.
	Rules *rules `json:"rules,omitempty"`
	// Limit, if set, bounds each user's connections.
	Limit   uint8              `json:"limit,omitempty"`
	Sockets [socketCount]place `json:"sockets,omitzero"`
	Steps   []step             `json:"steps,omitempty"`
}

// rules has an entry for each user.
type rules struct {
	Realms [len(users)]uint `json:"realms,omitzero"`
	// OneKey withdraws the second of a user's two credentials.
	OneKey [len(users)]bool `json:"one_key,omitzero"`
}

// place is where a socket connects, and as whom.
type place struct {
	Member    uint `json:"member,omitempty"`
	User      uint `json:"user,omitempty"`
	SecondKey bool `json:"second_key,omitempty"`
}

type step struct {
	Do deploy.Action `json:"do"`
	// Who is a socket, or a member counted from the leader. What is a prefix or a filter.
	Who   uint         `json:"who,omitempty"`
	What  uint         `json:"what,omitempty"`
	For   suite.Micros `json:"for_us,omitempty"`
	Rules rules        `json:"rules,omitzero"`
}

func (p plan) check() error {
	if !p.Mode.Valid() {
		return errors.New("the mode is unknown")
	}
	err := suite.Within("the number of steps", len(p.Steps), maxSteps)
	for _, s := range p.Steps {
		err = cmp.Or(err, suite.Known(s.Do, append(actions[:len(actions):len(actions)], outages...)), suite.Within("for_us", s.For, maxOutage))
	}
	return err
}

func draw(t *rapid.T) plan {
	seed := rapid.Uint64().Draw(t, "seed")
	d := suite.Dice(rand.New(rand.NewPCG(seed, 0)).IntN)
	number := func() uint { return uint(d(420)) } // Every list's length divides this.
	someRules := func() (r rules) {
		for i := range users {
			r.Realms[i], r.OneKey[i] = number(), d.OneIn(4)
		}
		return r
	}
	p := plan{Seed: seed, Mode: suite.Pick(d, message.Routing, message.Direct, message.Overlay), Cluster: d.OneIn(2), Rough: d.OneIn(2), Shrink: d.Shrink()}
	if !d.OneIn(3) {
		p.Rules, p.Limit = new(someRules()), suite.Pick[uint8](d, 0, 0, 1, 2)
	}
	for i := range p.Sockets {
		p.Sockets[i] = place{Member: number(), User: number(), SecondKey: d.OneIn(2)}
	}
	for range 4 + d(maxSteps/2) {
		s := step{Do: suite.Pick(d, actions...), Who: number(), What: number()}
		if s.Do == deploy.Reload {
			s.Rules = someRules()
		} else if d.OneIn(7) {
			s.Do, s.Who, s.For = suite.Pick(d, outages...), suite.Pick[uint](d, 0, 0, 1, 2), d.UpTo(20*suite.Millisecond, maxOutage)
		}
		p.Steps = append(p.Steps, s)
	}
	return p
}
