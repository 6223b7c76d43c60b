package durability

import (
	"math/rand/v2"
	"slices"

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
	// features has a bit for each that the plan uses. A plan has few, so that those meet often.
	features uint
}

// feature is a group of settings and calls.
type feature uint

const (
	ageing feature = 1 << iota // expiry and retention
	limits
	failing // nacks, rejects and what follows them
	pushing
	routing
	weakness // transient, plain and no-ack
	changing // calls that make, change and delete queues
	schemata
	cancelling
	flawed
	deduplicating
	replaying  // keep-acked, seeks, snapshots and peeks
	batching   // key batches and requeues
	committing // transactions, loans and taking one message
	delaying
	vanishing   // queues that delete themselves
	sharing     // limits on users, and readers with queues of their own
	allFeatures = iota
)

func (d *drawer) uses(f feature) bool { return d.features&uint(f) != 0 }

// sometimes reports true once in n calls, in a plan that uses a feature.
func (d *drawer) sometimes(f feature, n int) bool { return d.uses(f) && d.OneIn(n) }

func (d *drawer) below(n int) uint8 { return uint8(d.Dice(n)) }

// Draw draws a plan. Each has its own few kinds of fault.
func Draw(t *rapid.T) Plan {
	seeds := rapid.SliceOfN(rapid.Uint64(), 8, 8).Draw(t, "seed")
	var mixed uint64
	for _, seed := range seeds {
		mixed = (mixed+seed)*0x9e3779b97f4a7c15 + 1
	}
	random := rand.New(rand.NewPCG(mixed, seeds[0]))
	d := &drawer{Dice: random.IntN}
	d.maxWait = suite.Pick(d.Dice, 3*suite.Millisecond, 20*suite.Millisecond, 200*suite.Millisecond, suite.Second)
	for range suite.Pick(d.Dice, 0, 2, 3, 4, 5, 8, 16) {
		d.features |= 1 << d.Dice(allFeatures)
	}
	plan := Plan{
		Mode: suite.Pick(d.Dice, message.Routing, message.Routing, message.Direct, message.Overlay), Seed: random.Uint32() >> 2,
		SplitPercent: suite.Pick[uint8](d.Dice, 0, 30), Shrink: d.Shrink(),
		Delay: d.UpTo(100, 3*suite.Millisecond), Lag: d.UpTo(0, suite.Millisecond), Sync: d.UpTo(suite.Millisecond, 20*suite.Millisecond),
	}
	if d.OneIn(4) || d.sometimes(changing, 3) {
		plan.Roles = []uint8{d.below(2), d.below(5), d.below(5)}
	}
	if d.uses(sharing) {
		plan.UserQueues, plan.UserBytes = d.below(3), uint16(suite.Pick(d.Dice, 0, d.Dice(1000), d.Dice(5000), d.Dice(60000)))
	}
	if d.uses(sharing) && !d.OneIn(6) {
		plan.Roles = []uint8{d.below(2), 1, d.below(5)}
	}
	if d.sometimes(pushing, 3) {
		plan.PushFailurePercent = 100
	}
	if d.sometimes(flawed, 2) {
		plan.MaxPayload = 4096
	}
	for range suite.Pick(d.Dice, 1, 1, 2, 2, 2, 3) {
		plan.Queues = append(plan.Queues, d.queue())
	}
	if d.uses(schemata) {
		plan.Steps = d.declareSchema(&plan)
	}
	actions := d.actions()
	if slices.Contains(actions, deploy.FailSync) && d.OneIn(2) { // A write that fails may yet owe live subscribers its messages.
		plan.Steps = append(plan.Steps, Step{Do: Subscribe})
	}
	for range 3 + d.Dice(26) {
		plan.Steps = append(plan.Steps, d.step(suite.Pick(d.Dice, actions...)))
	}
	if d.sometimes(deduplicating, 6) {
		plan.Steps = d.outlastMemory(plan.Steps)
	}
	return plan
}

func (d *drawer) actions() []deploy.Action {
	actions := []deploy.Action{Publish, Publish, Publish, Publish, Publish, Consume, Consume, Show}
	for _, action := range []deploy.Action{Publish, Consume, Leave, List, Purge, Close, Status} {
		if d.OneIn(3) {
			actions = append(actions, action)
		}
	}
	if d.OneIn(8) {
		actions = append(actions, Subscribe)
	}
	if d.uses(failing) || d.sometimes(ageing, 2) {
		actions = append(actions, Redrive, Redrive)
	}
	if d.uses(changing) {
		actions = append(actions, Create, Create, Create, Update, Update, Delete)
	}
	if d.uses(replaying) {
		actions = append(actions, Seek, Seek, Seek, Snapshot, Snapshot, Peek, Peek)
	}
	if d.uses(sharing) {
		actions = append(actions, Create, Create, Create)
	}
	if d.uses(vanishing) {
		actions = append(actions, Leave, Create)
	}
	if d.uses(schemata) {
		actions = append(actions, Catalog, Catalog, Catalog, Catalog)
		if d.OneIn(2) { // Checks that are slow give connections time to break.
			actions = append(actions, deploy.SlowCheck, deploy.SlowCheck, deploy.Reset, suite.Pick(d.Dice, checkFaults...))
		}
	}
	for range suite.Pick(d.Dice, 0, 1, 2, 2, 3, 5) {
		actions = append(actions, suite.Pick(d.Dice, generalFaults...))
	}
	return actions
}

// outlastMemory publishes under one deduplication key before and after a wait of about as
// long as brokers remember. The wait is idle, or else the broker is away with a publish in doubt.
func (d *drawer) outlastMemory(steps []Step) []Step {
	const minute = 60 * suite.Second
	publish, wait := Step{Do: Publish, SharedKey: 1}, Step{Do: Idle, For: 10*minute - 6*suite.Second + d.UpTo(12*suite.Second)}
	if d.OneIn(3) {
		return append(steps, publish, Step{Do: deploy.Crash, Wait: d.UpTo(d.maxWait), For: wait.For}, wait, publish)
	}
	for node := range uint8(clients) {
		steps = append(steps, Step{Do: Close, Node: node})
	}
	return append(steps, publish, Step{Do: Close}, wait, publish)
}

func (d *drawer) queue() Queue {
	q := Queue{ExactlyOnce: d.OneIn(2), Push: d.sometimes(pushing, 2), AckDeadline: suite.Pick(d.Dice, 0, 0, 0, 300*suite.Millisecond)}
	if d.sometimes(failing, 2) {
		q.MaxAttempts = 1 + d.below(3)
	}
	if d.sometimes(failing, 2) {
		q.MinBackoff, q.DeadLetter = d.UpTo(d.maxWait), suite.Pick(d.Dice, 0, d.below(6))
	}
	if d.uses(limits) && !d.OneIn(4) || d.sometimes(sharing, 4) {
		q.MaxMessages, q.DropOldest = suite.Pick[uint8](d.Dice, 0, 1, 5, 5, 20, 70), !d.OneIn(3)
		q.MaxBytes = suite.Pick(d.Dice, 0, 0, uint16(d.Dice(200)), 30000)
	}
	if d.sometimes(changing, 2) {
		q.DeadLetter = d.below(6)
	}
	if d.sometimes(ageing, 2) {
		q.Retention = d.UpTo(d.maxWait, suite.Second)
	}
	if d.sometimes(routing, 1) || d.sometimes(sharing, 3) {
		q.Bindings, q.CatchAll, q.Where = d.below(6), d.OneIn(3), suite.Pick(d.Dice, 0, 0, d.below(4))
	}
	q.KeepAcked, q.KeyBatches, q.AutoDelete = d.uses(replaying) && !d.OneIn(4), d.uses(batching) && !d.OneIn(5), d.sometimes(vanishing, 2)
	if d.sometimes(vanishing, 2) {
		q.DeleteUnused = d.UpTo(suite.Second, 5*suite.Second)
	}
	return q
}

func (d *drawer) step(action deploy.Action) Step {
	step := Step{Wait: d.UpTo(0, d.maxWait/10, d.maxWait), Do: action, Node: d.below(clients), Queue: d.below(6)}
	if slices.Contains(faults, action) {
		step.For = d.UpTo(10*suite.Millisecond, 300*suite.Millisecond, 2*suite.Second, 7*suite.Second)
		return step
	}
	if d.sometimes(cancelling, 3) {
		step.Timeout = 1 + d.UpTo(suite.Millisecond, 20*suite.Millisecond, suite.Second)
	}
	if d.sometimes(flawed, 5) {
		step.Flaw = 1 + d.below(12)
	}
	if d.sometimes(failing, 4) {
		step.Name = 1
	}
	if d.sometimes(changing, 3) || d.sometimes(sharing, 3) {
		step.Name = d.below(6)
	}
	switch action {
	case Publish:
		d.publish(&step)
	case Consume:
		d.consume(&step)
	case Create, Update:
		step.Settings = d.queue()
		if action == Create && d.OneIn(2) || d.OneIn(6) {
			step.Name, step.Settings.Exclusive, step.Settings.Unnamed = d.below(5), true, d.OneIn(4)
			step.For, step.RejectPercent = d.UpTo(d.maxWait), suite.Pick[uint8](d.Dice, 0, 50)
		}
	case Catalog:
		step.Operation, step.Schema, step.Name = d.below(8), d.below(len(schemas)), suite.Pick(d.Dice, 0, d.below(3))
		step.All, step.Topic = d.OneIn(2), suite.Pick(d.Dice, 0, d.below(4))
	case Seek:
		step.Operation, step.More, step.Schema, step.For = d.below(8), d.below(20), d.below(2), d.UpTo(d.maxWait, 10*d.maxWait)
	case Snapshot:
		step.Operation, step.Schema = d.below(4), d.below(2)
	case Peek:
		step.More = d.below(12)
	case Subscribe:
		step.For = d.UpTo(0, suite.Second)
	case Status:
		step.More = d.below(3)
	}
	return step
}

func (d *drawer) publish(step *Step) {
	step.More, step.All = suite.Pick[uint8](d.Dice, 0, 0, 0, 1, 2, 2, 5, 5, 9, 9, 9, 80), d.OneIn(3)
	step.Keys, step.Priorities = suite.Pick[uint8](d.Dice, 0, 1, 3), suite.Pick[uint8](d.Dice, 0, 0, 0, 1, 3, 9)
	step.Padding, step.Immediate = suite.Pick[uint16](d.Dice, 0, 0, 0, 0, 0, 9000), d.OneIn(12)
	if step.Padding > 0 && d.OneIn(20) {
		step.Padding = 60000 // A long burst of these fills the client's window.
	}
	step.Transient, step.Plain, step.Twice = d.sometimes(weakness, 3), d.sometimes(weakness, 3), d.sometimes(deduplicating, 3)
	if d.sometimes(deduplicating, 3) {
		step.SharedKey = 1 + d.below(2)
	}
	if d.sometimes(ageing, 2) {
		step.Expiry = d.UpTo(d.maxWait, suite.Second)
	}
	if d.sometimes(delaying, 2) {
		step.Delay = d.UpTo(d.maxWait, 3*suite.Second)
	}
	if d.sometimes(batching, 2) {
		step.Keys = 1 + d.below(2)
	}
	if d.uses(routing) {
		step.Topic, step.Attributes, step.Optional = suite.Pick(d.Dice, 0, d.below(4)), suite.Pick(d.Dice, 3, d.below(8), d.below(8)), d.OneIn(2)
	}
	if d.uses(schemata) {
		step.Payload = suite.Pick(d.Dice, 1, d.below(5))
	}
}

func (d *drawer) consume(step *Step) {
	step.More, step.Concurrency = suite.Pick[uint8](d.Dice, 0, 1, 4, 7), suite.Pick[uint8](d.Dice, 0, 0, 2)
	step.For, step.NackPercent = d.UpTo(0, d.maxWait/10, d.maxWait, 2*suite.Second), suite.Pick[uint8](d.Dice, 0, 0, 30)
	step.NoAck, step.Async, step.Batch = d.sometimes(weakness, 4), d.OneIn(3), d.OneIn(4)
	if d.uses(failing) {
		step.NackPercent, step.RejectPercent = suite.Pick[uint8](d.Dice, 0, 30, 60), suite.Pick[uint8](d.Dice, 0, 20, 30)
	}
	if d.sometimes(failing, 4) {
		step.MaxHold = d.UpTo(suite.Second)
	}
	if d.OneIn(8) {
		step.Limit = 1 + d.below(6)
	}
	step.Requeue = d.sometimes(batching, 2) || d.sometimes(failing, 4)
	if d.uses(committing) {
		step.NoWait, step.Deadline = d.OneIn(3), d.UpTo(300*suite.Millisecond, 2*suite.Second)
		step.LoanPercent, step.CommitPercent, step.Outputs = suite.Pick[uint8](d.Dice, 0, 30), suite.Pick[uint8](d.Dice, 0, 30, 100), d.below(3)
		step.All, step.Optional, step.Keys, step.Transient = d.OneIn(3), d.OneIn(2), d.below(2), d.sometimes(weakness, 4)
	}
	if d.sometimes(delaying, 4) {
		step.Delay = d.UpTo(d.maxWait)
	}
}
