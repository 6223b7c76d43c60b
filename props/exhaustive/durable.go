package exhaustive

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/props/diagram"
	"example.com/tandem/props/durability"
	"example.com/tandem/props/explore"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/deploy"
)

// All the messages of a durable cast go to one exactly-once queue, under one ordering key.
const queueName, orderingKey = "q0", "k"

func queueTargets() []*explore.Target {
	var (
		queue = durable.QueueConfig{
			Name: queueName, Bindings: []durable.Binding{{Filter: subscribe.Filters[0]}}, ExactlyOnce: true, AckDeadline: 2 * time.Second,
		}
		create   = client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.CreateQueue, Queue: queue}}
		confirm  = client.Call{Op: opConfirm, Topic: "a"}
		producer = publisher(create, confirm, confirm)
		schema   = client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.CreateSchema, Schema: durable.Schema{Name: "s", Type: durable.Avro}}}
		declare  = client.Call{Op: client.OpManage, Manage: &durable.Manage{Operation: durable.CreateTopic, Topic: durable.TopicConfig{Name: "a", Schema: "s"}}}
		consumer = actor{role: "worker", script: []client.Call{{Op: client.OpConsume, Consume: client.ConsumeConfig{Queue: queueName, Prefetch: 2}}}}
	)
	return []*explore.Target{
		target("durable-fault", "a publisher has two messages confirmed under one key; a consumer acks each; one reset, crash or power loss at any point",
			setup{cast: []actor{producer, consumer}, faults: 1}),
		target("durable-schema", "the same on a topic with a schema, where the first message's check is deferred once, and the consumer starts last",
			setup{cast: []actor{publisher(create, schema, declare, confirm, confirm), {role: consumer.role, script: consumer.script, late: true}}, faults: 1}),
		target("durable-rivals", "the same publisher with no fault, and two consumers",
			setup{cast: []actor{producer, consumer, consumer}}),
	}
}

// durable reports whether the cast uses a queue. Its first calls, which make the queue and any
// schema, are over before the search begins.
func (s *setup) durable() bool { return s.cast[0].script[0].Op == client.OpManage }

// verdictOn passes a request's first payload, but sends message 0 through both lanes.
func verdictOn(request *machine.CheckRequest) machine.Verdict {
	if request.Brief && len(request.Payloads) > 0 && request.Payloads[0].Data[0] == 0 {
		return machine.Verdict{Outcome: machine.Deferred}
	}
	return machine.Verdict{Outcome: machine.Valid}
}

// queued is a delivery from a queue, and the call that acks it.
type queued struct {
	number, attempt int
	id              uint64
	ack             client.CallID
}

// publishConfirmed numbers each message in its payload.
func (a *app) publishConfirmed(now machine.Time, topic string) {
	number := a.made - 1 - slices.IndexFunc(a.script, func(call client.Call) bool { return call.Op == opConfirm })
	m := &message.Message{Topic: topic, OrderingKey: orderingKey, Payload: []byte{byte(number)}}
	if _, err := a.model.PublishConfirmed(now, m, int64(deploy.Epoch), durable.PublishOptions{Mandatory: true}); err != nil {
		a.returned(client.Result{Err: err})
	}
}

func (a *app) work(now machine.Time) {
	var d client.QueueDelivery
	for a.model.NextQueued(now, a.consumer, &d) == nil {
		id := a.model.Start(now, client.Call{Op: client.OpAnswer, Consumer: a.consumer, Verdict: durable.Ack, Leases: []client.Lease{d.Lease}})
		a.observed = append(a.observed, observation{queued: &queued{int(d.Message.Payload[0]), d.Attempt, d.Message.ID.Sequence, id}})
	}
}

type ack struct {
	consumer string
	call     client.CallID
}

func (t *recorder) observedOfQueue(name string, h observation) {
	messages, pending := t.queues.Messages, history.Span{Begin: t.now(), End: history.Never}
	switch {
	case h.call != nil && h.call.Op == opConfirm:
		t.queues.Messages = append(messages, &durability.Message{Span: pending, Number: len(messages), Publisher: name, Key: orderingKey})
	case h.result != nil && len(messages) > 0 && messages[0].Publisher == name:
		m := messages[len(messages)-1]
		m.End, m.Outcome, m.ID = t.clock, durability.OutcomeOf(h.result.Err), h.result.ID.Sequence
		t.draw(diagram.Note, name, "", fmt.Sprintf("%v: ID %d, error %v", m, m.ID, h.result.Err))
	case h.queued != nil:
		d := &durability.Delivery{
			Message: messages[h.queued.number], Consumer: name, ID: h.queued.id, Attempt: h.queued.attempt, At: t.clock, Verdict: durable.Ack, Answer: pending,
		}
		t.queues.Deliveries, t.acks[ack{name, h.queued.ack}] = append(t.queues.Deliveries, d), d
		t.draw(diagram.Note, name, "", fmt.Sprintf("takes and acks %v, attempt %d", d.Message, d.Attempt))
	case h.acked != nil:
		d := t.acks[ack{name, h.acked.Call}]
		d.Answer.End, d.Outcome = t.clock, durability.OutcomeOf(h.acked.Err)
		delete(t.acks, ack{name, h.acked.Call})
		t.draw(diagram.Note, name, "", fmt.Sprintf("the ack of %v returns %v", d.Message, h.acked.Err))
	}
}

func (t *recorder) queueVerdict() *guarantee.Violation {
	for _, m := range t.queues.Messages {
		if m.Outcome != durability.Confirmed {
			return guarantee.Violated(guarantee.Recovers, 0, m.Publisher, "%v was never confirmed", m)
		}
	}
	if len(t.acks) > 0 {
		return guarantee.Violated(guarantee.Recovers, 0, "", "an ack never returned")
	}
	t.queues.Queues, t.queues.End = []durability.Queue{{ExactlyOnce: true}}, t.history.End
	return durability.Check(&t.queues)
}
