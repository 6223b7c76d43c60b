package ledger

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// replica is a ledger and the pairs that it has written.
type replica struct {
	*Ledger
	stored map[string]string
}

func (r *replica) write() {
	writes := r.TakeWrites()
	for change, ok := writes.Next(); ok; change, ok = writes.Next() {
		switch key := string(change.Key); change.Kind {
		case machine.Put:
			r.stored[key] = string(change.Value)
		case machine.Delete:
			delete(r.stored, key)
		case machine.Compact:
		default:
			maps.DeleteFunc(r.stored, func(k, _ string) bool { return key <= k && k < string(change.Value) })
		}
	}
}

func (r *replica) restart(t *testing.T) {
	r.write()
	r.Ledger = New()
	for _, key := range slices.Sorted(maps.Keys(r.stored)) {
		if key >= CatalogEnd {
			break
		}
		if err := r.Restore([]byte(key), []byte(r.stored[key])); err != nil {
			t.Fatal(err)
		}
	}
}

// randomCommand settles only messages in queued, and each once, as a leader does.
func randomCommand(random *rand.Rand, sequence *uint64, queued *[]Arrival, upgraded bool) *Command {
	name := fmt.Sprint("q", random.IntN(4))
	switch luck := random.IntN(20); {
	case luck < 4:
		operations := []durable.Operation{durable.CreateQueue, durable.CreateQueue, durable.UpdateQueue, durable.PurgeQueue, durable.DeleteQueue}
		config := durable.WithDefaults(durable.QueueConfig{
			Name: name, MaxMessages: random.Int64N(3), CatchAll: random.IntN(3) == 0, KeepAcked: upgraded && random.IntN(2) == 0,
			Bindings: []durable.Binding{{Filter: topic.Filter{Pattern: []string{"#", "a", "+"}[random.IntN(3)]}}},
		})
		return &Command{Kind: Manage, Request: durable.Manage{Operation: operations[random.IntN(len(operations))], Name: name, Queue: config}}
	case luck < 6:
		return &Command{Kind: []CommandKind{Begin, CollectGarbage}[luck%2]}
	case luck < 13 && len(*queued) > 0:
		next := (*queued)[0]
		*queued = (*queued)[1:]
		step := Step{Action: Acknowledge, Queue: next.Queue, Place: next.Place, Summary: next.Message.Summary}
		if luck%2 == 0 && !step.Transient {
			step.Action, step.Message = DeadLetter, next.Message
		}
		return &Command{Kind: Settle, Steps: []Step{step}}
	}
	*sequence += uint64(random.IntN(2))
	headers := wire.AppendHeaders(nil, &message.Message{OrderingKey: name[:random.IntN(2)], Priority: uint8(random.IntN(2)), Transient: random.IntN(5) == 0})
	return &Command{Kind: Publish, Publisher: "p", Floor: *sequence, Offers: []Offer{{Publication: durable.Publication{
		Sequence: *sequence, Topic: []string{"a", "b/c"}[random.IntN(2)], Record: wire.Record{Headers: headers, Payload: []byte(name)},
	}}}}
}

// One replica writes once, at the end. The other keeps restarting from its disk. Both change
// their format on the way.
func TestTheStoredStateIsAFunctionOfTheLogAlone(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		steady, restless := &replica{New(), map[string]string{}}, &replica{New(), map[string]string{}}
		var queued []Arrival
		sequence := uint64(1)
		for index := uint64(1); index <= 150; index++ {
			command := randomCommand(random, &sequence, &queued, steady.Format() > 1)
			if index == 1+seed {
				command = &Command{Kind: Upgrade, Layout: Layout{InlineBytes: 4, NarrowFanOut: 1, EntryBytes: 300, ExtentMessages: 3}}
			}
			command.Time = WallTime(index) * WallTime(time.Minute)
			outcome, err := steady.Apply(index, command.Encode())
			other, otherErr := restless.Apply(index, command.Encode())
			if err != nil || otherErr != nil || !slices.Equal(outcome.Receipts, other.Receipts) || outcome.Count != other.Count {
				t.Fatalf("seed %d, command %d: %+v, %v against %+v, %v", seed, index, outcome, err, other, otherErr)
			}
			queued = append(queued, slices.DeleteFunc(outcome.Arrivals, func(a Arrival) bool { return a.Folded })...)
			if random.IntN(3) == 0 {
				restless.restart(t)
			}
		}
		steady.write()
		restless.write()
		if !maps.Equal(steady.stored, restless.stored) || len(steady.stored) < 2 {
			t.Fatalf("seed %d: the replicas differ:\n%q\n%q", seed, steady.stored, restless.stored)
		}
	}
}

func TestACommandFromANewerVersionIsAnError(t *testing.T) {
	if _, err := New().Apply(1, (&Command{Kind: lastKind + 1}).Encode()); err == nil {
		t.Error("it was applied")
	}
}
