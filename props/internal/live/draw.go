package live

import (
	"slices"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Few topics and filters, so that they meet often.
var (
	topics  = []string{"a", "a/b", "b", "a.b"}
	filters = []Filter{
		{Pattern: "#"}, {Pattern: "a"}, {Pattern: "a/#"}, {Pattern: "+"}, {Pattern: "a/b"}, {Pattern: "b"},
		{Dialect: topic.Prefix, Pattern: "a"}, {Dialect: topic.AMQP, Pattern: "a.#"},
	}
)

// drawer draws one plan. Each plan has its own few kinds of call and of fault:
// with every fault on, most steps would find their client dead.
type drawer struct {
	t       *rapid.T
	below   suite.Dice
	clients int
	actions []deploy.Action
	// unstructured says that names are any text, and that nothing is set up first.
	unstructured bool
	// maxWait is the longest wait between steps.
	maxWait suite.Micros
	slow    bool
}

// evenly returns dice that draw from rapid. Rapid favours small numbers, which is
// right for sizes but not for choices, so the dice spread its draws evenly.
func evenly(t *rapid.T) suite.Dice {
	return func(n int) int {
		const golden = 0x9e3779b97f4a7c15
		x := rapid.Uint64().Draw(t, "choice")*golden + rapid.Uint64().Draw(t, "choice")
		return int((x * golden >> 32) % uint64(n))
	}
}

// oneIn is false for the smallest draws, which are what rapid shrinks towards.
func (d *drawer) oneIn(n int) bool { return d.below(n) == n-1 }

// Draw draws a plan for one of the modes.
func Draw(t *rapid.T, modes ...message.Mode) Plan {
	d := &drawer{t: t, below: evenly(t)}
	d.clients, d.unstructured, d.slow = 2+d.below(4), d.oneIn(8), d.oneIn(3)
	d.maxWait = suite.Pick(d.below, 2*suite.Millisecond, 30*suite.Millisecond, 400*suite.Millisecond, 3*suite.Second)
	plan := Plan{Mode: suite.Pick(d.below, modes...), Seed: uint32(d.below(1 << 30)), Network: d.network(), Settings: d.settings()}
	plan.Disk = plan.Seed%4 != 0
	d.chooseActions()
	if !d.unstructured {
		for range d.below(4) {
			plan.Steps = append(plan.Steps, d.step(Subscribe), d.step(Publish))
			plan.Steps[len(plan.Steps)-1].Await = true
		}
	}
	for range 2 + d.below(30) {
		step := d.step(suite.Pick(d.below, d.actions...))
		if step.Do == Unregister && d.oneIn(2) {
			plan.Steps = append(plan.Steps, d.watched(step)...)
			continue
		}
		plan.Steps = append(plan.Steps, step)
		if step.Do == Publish && slices.Contains(d.actions, Close) && d.oneIn(4) {
			plan.Steps = append(plan.Steps, Step{Await: true, Do: Close, Node: step.Node})
		}
	}
	if d.oneIn(3) {
		plan.Steps = slices.Insert(plan.Steps, d.below(len(plan.Steps)), d.episode()...)
	}
	if d.oneIn(2) {
		d.addRealTime(&plan)
	}
	if d.oneIn(2) {
		d.addManyTopics(&plan)
	}
	return plan
}

// watched has another client look up the moment that an Unregister returns, which
// chance alone seldom arranges.
func (d *drawer) watched(unregister Step) []Step {
	other := 1 + unregister.Node%d.clients
	unregister.Await = true
	return []Step{
		{Do: Lookup, Node: other, Filters: filters[:1]},
		{Await: true, Do: Register, Node: unregister.Node, Topic: unregister.Topic},
		unregister,
		{Await: true, Do: Lookup, Node: other, Filters: filters[:1]},
	}
}

func (d *drawer) chooseActions() {
	d.actions = []deploy.Action{Publish, Publish, Publish, Publish, Subscribe, Subscribe}
	for _, action := range calls {
		if d.oneIn(2) && (action != Nap || d.slow) {
			d.actions = append(d.actions, action)
		}
	}
	for range suite.Pick(d.below, 0, 1, 1, 2, 2, 3, 5, 8) {
		fault := suite.Pick(d.below, faults...)
		for range 1 + d.below(2) {
			d.actions = append(d.actions, fault)
		}
	}
}

func (d *drawer) network() Network {
	return Network{
		Delay: d.below.UpTo(0, 200, maxDelay), Jitter: d.below.UpTo(0, 200, maxDelay), Lag: d.below.UpTo(0, 200, maxDelay),
		SplitPercent: suite.Pick(d.below, 0, 0, 10, 50), BufferBytes: suite.Pick(d.below, 0, 0, 0, 0, 64, 512, narrowBuffer),
	}
}

func (d *drawer) settings() Settings {
	s := Settings{
		Lease: suite.Pick(d.below, 0, 3*suite.Second, 3*suite.Second), BatchBytes: suite.Pick(d.below, 0, 1, 100, 1000),
		UplinkBytes: suite.Pick(d.below, 0, 0, 2, 600, 4000), FixedPort: d.oneIn(2), Advertises: d.oneIn(8), Shrink: d.below.Shrink(),
	}
	if d.oneIn(8) {
		s.Resume = suite.Pick(d.below, suite.Millisecond, suite.Second, 5*suite.Second)
	}
	if d.oneIn(12) {
		s.Marks = 1 + d.below(3)
	}
	if d.oneIn(10) {
		s.Topics = 1 + d.below(2)
	}
	if d.oneIn(8) {
		s.PayloadBytes = suite.Pick(d.below, 1, 29, 200)
	}
	if d.oneIn(10) {
		s.Subscriptions, s.Filters = d.below(3), d.below(4)
	}
	if d.oneIn(12) {
		s.Members = 1 + d.below(2)
	}
	return s
}

func (d *drawer) step(action deploy.Action) Step {
	s := Step{Await: d.oneIn(2), Wait: d.below.UpTo(0, d.maxWait/10, d.maxWait), Do: action, Node: 1 + d.below(d.clients)}
	if slices.Contains(faults, action) {
		s.Node, s.Peer = suite.Pick(d.below, 0, s.Node, s.Node), suite.Pick(d.below, 0, 1+d.below(d.clients))
		s.For, s.Amount = d.below.UpTo(20*suite.Millisecond, suite.Second, 7*suite.Second, 16*suite.Second), d.below(1001)
		s.Move = (action == deploy.Crash || action == deploy.PowerOff) && d.oneIn(4)
		s.Switch = s.Node == 0 && (action == deploy.Crash || action == deploy.Shutdown) && d.oneIn(8)
		return s
	}
	if d.oneIn(8) {
		s.For = 1 + d.below.UpTo(5*suite.Millisecond, 100*suite.Millisecond, 3*suite.Second)
	}
	switch action {
	case Publish:
		s.Topic, s.More, s.Bytes = d.topic(), d.below(suite.Pick(d.below, 1, 4, 12, 40)), d.below(suite.Pick(d.below, 1, 30, 30, 300, 300, 12_000))
		s.Every = d.below.UpTo(0, 0, 2*suite.Millisecond, 300*suite.Millisecond)
	case Register, Unregister:
		s.Topic = d.topic()
	case Subscribe:
		d.subscription(&s)
	case AddFilter, RemoveFilter, Lookup:
		s.Filters, s.Which = []Filter{d.filter()}, d.below(3)
	case Unsubscribe:
		s.Which = d.below(3)
	case Nap:
		s.Which, s.For = d.below(3), d.below.UpTo(500*suite.Millisecond, 3*suite.Second, 16*suite.Second)
	}
	return s
}

func (d *drawer) subscription(s *Step) {
	for range suite.Pick(d.below, 1, 1, 2, 3) {
		s.Filters = append(s.Filters, d.filter())
	}
	s.Overflow = suite.Pick(d.below, message.Block, message.Block, message.Block, message.Drop, message.Latest)
	s.QueueBytes, s.Borrow = suite.Pick(d.below, 0, 0, 1, 400, 2000), d.oneIn(3)
	if d.slow {
		s.Work = d.below.UpTo(0, 2*suite.Millisecond, 300*suite.Millisecond, 2*suite.Second)
	}
}

var arbitraryNames = rapid.StringOfN(rapid.SampledFrom([]rune("ab/.#+*$")), 0, 4, -1)

func (d *drawer) topic() string {
	if d.unstructured && d.oneIn(2) {
		return arbitraryNames.Draw(d.t, "topic")
	}
	return topics[d.below(1+d.below(len(topics)))]
}

func (d *drawer) filter() Filter {
	if d.unstructured && d.oneIn(2) {
		return Filter{Dialect: suite.Pick(d.below, topic.MQTT, topic.AMQP, topic.Prefix), Pattern: arbitraryNames.Draw(d.t, "filter")}
	}
	return filters[d.below(1+d.below(len(filters)))]
}
