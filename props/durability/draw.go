package durability

import (
	"math/rand/v2"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// drawer draws one plan. Plans shrink as JSON, so rapid need only supply a seed,
// and choices can be even.
type drawer struct {
	suite.Dice
	// maxWait is the longest wait between steps.
	maxWait suite.Micros
	// uncertain says that the plan uses the features whose outcome a checker cannot pin down.
	uncertain bool
}

func (d *drawer) rarely() bool { return d.uncertain && d.OneIn(4) }

// Draw draws a plan. Each has its own few kinds of fault.
func Draw(t *rapid.T) Plan {
	seeds := rapid.SliceOfN(rapid.Uint64(), 8, 8).Draw(t, "seed")
	var mixed uint64
	for _, seed := range seeds {
		mixed = (mixed+seed)*0x9e3779b97f4a7c15 + 1
	}
	random := rand.New(rand.NewPCG(mixed, seeds[0]))
	d := &drawer{Dice: random.IntN}
	d.maxWait, d.uncertain = suite.Pick(d.Dice, 3*suite.Millisecond, 20*suite.Millisecond, 200*suite.Millisecond, suite.Second), d.OneIn(2)
	plan := Plan{
		Mode: suite.Pick(d.Dice, message.Routing, message.Direct), Seed: random.Uint32() >> 2, SplitPercent: suite.Pick[uint8](d.Dice, 0, 30),
		Delay: d.UpTo(100, 3*suite.Millisecond), Lag: d.UpTo(0, suite.Millisecond), Sync: d.UpTo(suite.Millisecond, 20*suite.Millisecond),
	}
	for range 1 + d.Dice(2) {
		plan.Queues = append(plan.Queues, d.queue())
	}
	actions := []deploy.Action{Publish, Publish, Publish, Publish, Consume, Consume, Show}
	for _, action := range calls {
		if d.OneIn(3) {
			actions = append(actions, action)
		}
	}
	for range suite.Pick(d.Dice, 0, 1, 2, 2, 3, 5) {
		actions = append(actions, suite.Pick(d.Dice, faults...))
	}
	for range 3 + d.Dice(22) {
		plan.Steps = append(plan.Steps, d.step(suite.Pick(d.Dice, actions...)))
	}
	return plan
}

func (d *drawer) queue() Queue {
	q := Queue{ExactlyOnce: d.OneIn(2), Push: d.rarely()}
	if d.rarely() {
		q.MaxAttempts = suite.Pick[uint8](d.Dice, 1, 2, 3)
	}
	if d.OneIn(6) {
		q.MaxMessages, q.DropOldest = suite.Pick[uint8](d.Dice, 1, 5, 20), d.uncertain && d.OneIn(2)
	}
	if d.rarely() && d.OneIn(2) {
		q.Retention = d.UpTo(d.maxWait, suite.Second)
	}
	return q
}

func (d *drawer) step(action deploy.Action) Step {
	step := Step{Wait: d.UpTo(0, d.maxWait/10, d.maxWait), Do: action, Node: uint8(d.Dice(clients)), Queue: uint8(d.Dice(2))}
	switch action {
	case Publish:
		step.More, step.All = suite.Pick[uint8](d.Dice, 0, 0, 0, 1, 2, 2, 5, 5, 9, 9, 9, 80), d.OneIn(3)
		step.Keys, step.Priorities = suite.Pick[uint8](d.Dice, 0, 1, 3), suite.Pick[uint8](d.Dice, 0, 0, 0, 3)
		step.Padding, step.Twice, step.Immediate = suite.Pick[uint16](d.Dice, 0, 0, 0, 0, 9000), d.OneIn(8), d.OneIn(12)
		step.Transient, step.Plain = d.rarely(), d.rarely()
		if d.rarely() {
			step.Expiry = d.UpTo(d.maxWait, suite.Second)
		}
	case Consume:
		step.More, step.Concurrency, step.For = suite.Pick[uint8](d.Dice, 0, 1, 4, 7), suite.Pick[uint8](d.Dice, 0, 0, 2), d.UpTo(0, d.maxWait/10, d.maxWait, 2*suite.Second)
		step.NackPercent, step.RejectPercent = suite.Pick[uint8](d.Dice, 0, 0, 30), suite.Pick[uint8](d.Dice, 0, 0, 20)
		step.NoAck = d.rarely() && d.OneIn(2)
		if d.rarely() {
			step.MaxHold = d.UpTo(suite.Second)
		}
	case Leave, Show, Purge, Redrive, Close:
	default:
		step.For = d.UpTo(10*suite.Millisecond, 300*suite.Millisecond, 2*suite.Second, 7*suite.Second)
	}
	return step
}
