package permissions

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// Each topic ends in a word that no filter or rule holds, so finding it on a wire
// means that the topic was revealed. All have one length, for the forger's sake.
var (
	topics     = []string{"a/x/TOPIC1", "a/y/TOPIC2", "b/x/TOPIC3", "b/y/TOPIC4", "$/x/TOPIC5"}
	forgeries  = []string{"a/x/FORGED", "a/y/FORGED", "b/x/FORGED", "$/x/FORGED"}
	users      = []string{"ann", "bob", "cy", ""}
	everything = []topic.Filter{access.Everything}
	filters    = []topic.Filter{
		access.Everything, {Pattern: "#"}, {Pattern: "a/#"}, {Pattern: "+/x/+"}, {Pattern: "b/y/+"}, {Pattern: "$/#"},
		{Dialect: topic.Prefix, Pattern: "a/y"}, {Dialect: topic.Prefix, Pattern: "b"}, {Dialect: topic.AMQP, Pattern: "*"},
	}
)

// payloadFor begins every payload on a topic. The sender's name follows it.
func payloadFor(name string) string { return "secret of " + strings.ToLower(name) + " from " }

// plan is one run. Its numbers are positions in the lists above, modulo their
// lengths, so that whatever a plan shrinks to still makes sense.
type plan struct {
	Seed   uint64       `json:"seed,omitempty"`
	Mode   message.Mode `json:"mode,omitempty"`
	Rules  []rule       `json:"rules,omitempty"`
	Roles  []role       `json:"clients,omitempty"`
	Faults []fault      `json:"faults,omitempty"`
	Reload *reloading   `json:"reload,omitempty"`
}

// rule adds a filter to one of a user's lists.
type rule struct {
	User    uint `json:"user,omitempty"`
	Filter  uint `json:"filter,omitempty"`
	Publish bool `json:"publish,omitempty"`
	Deny    bool `json:"deny,omitempty"`
}

type role struct {
	User    uint   `json:"user,omitempty"`
	Filters []uint `json:"filters,omitempty"`
	Topics  []uint `json:"topics,omitempty"`
	// Forgery counts from 1, for a client that forges.
	Forgery uint `json:"forgery,omitempty"`
	// Late subscribes after the publishers have registered, not before.
	Late bool `json:"late,omitempty"`
}

type fault struct {
	Kind         uint   `json:"kind,omitempty"`
	Victim       uint   `json:"victim,omitempty"`
	Milliseconds uint16 `json:"at_ms,omitempty"`
}

// The kinds of fault. After revoke, a client never reaches the broker again, as if
// its token had been withdrawn. It goes on with the direct links that it has.
const (
	reset = iota
	crash
	partition
	restart
	revoke
	faultKinds
)

func (f fault) at() time.Duration { return time.Duration(f.Milliseconds) * time.Millisecond }

func pick[T any](list []T, position uint) T { return list[position%uint(len(list))] }

func pickEach[T comparable](list []T, positions []uint) (picked []T) {
	for _, position := range positions {
		if item := pick(list, position); !slices.Contains(picked, item) {
			picked = append(picked, item)
		}
	}
	return picked
}

func (p plan) grants() map[string]access.Grant {
	grants := map[string]access.Grant{}
	for _, r := range p.Rules {
		grant := grants[pick(users, r.User)]
		scope := &grant.Subscribe
		if r.Publish {
			scope = &grant.Publish
		}
		if r.Deny {
			scope.Deny = append(scope.Deny, pick(filters, r.Filter))
		} else {
			scope.Allow = append(scope.Allow, pick(filters, r.Filter))
		}
		grants[pick(users, r.User)] = grant
	}
	return grants
}

func (p plan) check() error {
	const most = 64
	if !p.Mode.Valid() || max(len(p.Rules), len(p.Roles), len(p.Faults)) > most {
		return fmt.Errorf("a plan needs a known mode, and at most %d rules, clients and faults", most)
	}
	return nil
}

// drawPlan chooses evenly, which rapid's own generators do not. Shrinking works
// on the plan, so it loses nothing by that.
func drawPlan(t *rapid.T) plan {
	p := plan{Seed: rapid.Uint64().Draw(t, "seed")}
	dice := rand.New(rand.NewPCG(p.Seed, rapid.Uint64().Draw(t, "dice")))
	below := func(n int) uint { return dice.UintN(uint(n)) }
	some := func(most, n int) (positions []uint) {
		for range 1 + below(most) {
			positions = append(positions, below(n))
		}
		return positions
	}
	var modes []message.Mode
	for mode := message.Routing; mode.Valid(); mode++ {
		modes = append(modes, mode)
	}
	p.Mode = modes[below(len(modes))]
	for range 8 + below(16) {
		p.Rules = append(p.Rules, rule{User: below(len(users)), Filter: below(len(filters)), Publish: below(2) == 0, Deny: below(6) == 0})
	}
	if below(2) == 0 { // One user may do everything.
		p.Rules = append(slices.DeleteFunc(p.Rules, func(r rule) bool { return r.User == 0 }), rule{}, rule{Publish: true})
	}
	for range 2 + below(3) {
		r := role{User: below(len(users)), Filters: some(2, len(filters)), Topics: some(4, len(topics)), Late: below(2) == 0}
		if below(4) == 0 {
			r.Forgery = 1 + below(len(forgeries))
		}
		p.Roles = append(p.Roles, r)
	}
	for range below(3) {
		p.Faults = append(p.Faults, fault{Kind: below(faultKinds), Victim: below(len(p.Roles)), Milliseconds: uint16(below(6000))})
	}
	if below(2) == 0 {
		p.Reload = drawReloading(dice, len(p.Roles))
		if below(2) == 0 {
			p.Faults = nil
		}
	}
	return p
}
