package durability

import (
	"math/rand/v2"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
)

// drawer draws one plan. Plans shrink as JSON, so rapid need only supply a seed,
// and choices can be even.
type drawer struct {
	*rand.Rand
	// tempo is the longest wait between steps.
	tempo Micros
	// exotic plans use the features whose outcome a checker cannot pin down.
	exotic bool
}

func (d *drawer) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d *drawer) rarely() bool { return d.exotic && d.oneIn(4) }

func pick[T any](d *drawer, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d *drawer) upTo(limits ...Micros) Micros { return Micros(d.IntN(int(pick(d, limits...)) + 1)) }

// Draw draws a plan. Each has its own few kinds of fault.
func Draw(t *rapid.T) Plan {
	seeds := rapid.SliceOfN(rapid.Uint64(), 8, 8).Draw(t, "seed")
	var mixed uint64
	for _, seed := range seeds {
		mixed = (mixed+seed)*0x9e3779b97f4a7c15 + 1
	}
	d := &drawer{Rand: rand.New(rand.NewPCG(mixed, seeds[0]))}
	d.tempo, d.exotic = pick(d, 3*millisecond, 20*millisecond, 200*millisecond, second), d.oneIn(2)
	plan := Plan{
		Mode: pick(d, message.Routing, message.Direct), Seed: d.Uint32() >> 2, SplitPercent: pick[uint8](d, 0, 30),
		Delay: d.upTo(100, 3*millisecond), Lag: d.upTo(0, millisecond), Sync: d.upTo(millisecond, 20*millisecond),
	}
	for range 1 + d.IntN(2) {
		plan.Queues = append(plan.Queues, d.queue())
	}
	actions := []Action{Publish, Publish, Publish, Publish, Consume, Consume, Show}
	for _, action := range calls {
		if d.oneIn(3) {
			actions = append(actions, action)
		}
	}
	for range pick(d, 0, 1, 2, 2, 3, 5) {
		actions = append(actions, pick(d, faults...))
	}
	for range 3 + d.IntN(22) {
		plan.Steps = append(plan.Steps, d.step(pick(d, actions...)))
	}
	return plan
}

func (d *drawer) queue() Queue {
	q := Queue{ExactlyOnce: d.oneIn(2), Push: d.rarely()}
	if d.rarely() {
		q.MaxAttempts = pick[uint8](d, 1, 2, 3)
	}
	if d.oneIn(6) {
		q.MaxMessages, q.DropOldest = pick[uint8](d, 1, 5, 20), d.exotic && d.oneIn(2)
	}
	if d.rarely() && d.oneIn(2) {
		q.Retention = d.upTo(d.tempo, second)
	}
	return q
}

func (d *drawer) step(action Action) Step {
	step := Step{Wait: d.upTo(0, d.tempo/10, d.tempo), Do: action, Node: uint8(d.IntN(clients)), Queue: uint8(d.IntN(2))}
	switch action {
	case Publish:
		step.More, step.All = pick[uint8](d, 0, 0, 0, 1, 2, 2, 5, 5, 9, 9, 9, 80), d.oneIn(3)
		step.Keys, step.Priorities = pick[uint8](d, 0, 1, 3), pick[uint8](d, 0, 0, 0, 3)
		step.Padding, step.Twice, step.Immediate = pick[uint16](d, 0, 0, 0, 0, 9000), d.oneIn(8), d.oneIn(12)
		step.Transient, step.Plain = d.rarely(), d.rarely()
		if d.rarely() {
			step.Expiry = d.upTo(d.tempo, second)
		}
	case Consume:
		step.More, step.Hands, step.For = pick[uint8](d, 0, 1, 4, 7), pick[uint8](d, 0, 0, 2), d.upTo(0, d.tempo/10, d.tempo, 2*second)
		step.NackPercent, step.RejectPercent = pick[uint8](d, 0, 0, 30), pick[uint8](d, 0, 0, 20)
		if step.NoAck = d.rarely() && d.oneIn(2); d.rarely() {
			step.MaxHold = d.upTo(second)
		}
	case Leave, Show, Purge, Redrive, Close:
	default:
		step.For = d.upTo(10*millisecond, 300*millisecond, 2*second, 7*second)
	}
	return step
}
