package transcript

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
)

// doDurable carries out the commands for durable subscriptions:
//
//	create-queue NAME [bindings=(FILTER, ...)] [SETTING=VALUE ...]
//	create-schema NAME, create-topic NAME [schema=NAME]
//	show-queue NAME, redrive-queue NAME, and the other operations on a name
//	seek-queue NAME kind=KIND [snapshot=NAME], create-snapshot NAME snapshot=NAME
//	publish-confirmed TOPIC PAYLOAD [ordering-key=KEY] [delay=DURATION] [OPTION ...]
//	consume QUEUE [prefetch=N] [no-wait], leave
//	ack PAYLOAD, nack PAYLOAD, requeue PAYLOAD, reject PAYLOAD
//	commit [PAYLOAD...] [verdict=VERDICT] [deadline=DURATION] [publish=(TOPIC PAYLOAD, ...)] [mandatory]
func (a *application) doDurable(l *Line) {
	operation := slices.Index(enums[reflect.TypeFor[durable.Operation]()], l.Verb)
	verdict := slices.Index(enums[reflect.TypeFor[durable.Verdict]()], l.Verb)
	switch {
	case operation > 0:
		request := durable.Manage{Operation: durable.Operation(operation), Name: l.Word()}
		if request.Operation == durable.CreateQueue || request.Operation == durable.UpdateQueue {
			request.Name, request.Queue.Name = "", request.Name
			l.Fill(&request.Queue)
		}
		if request.Operation == durable.CreateSchema {
			request.Schema = durable.Schema{Name: request.Name, Type: durable.JSONSchema}
		}
		if request.Operation == durable.CreateTopic {
			request.Topic.Name = request.Name
			l.Fill(&request.Topic)
		}
		l.Fill(&request.Target)
		a.start(l.Verb, client.Call{Op: client.OpManage, Manage: &request})
	case verdict > 0:
		payload := l.Word()
		a.start(l.Verb+" "+payload, client.Call{
			Op: client.OpAnswer, Consumer: a.consumer, Verdict: durable.Verdict(verdict), Leases: []client.Lease{a.leases[payload]},
		})
	case l.Verb == "publish-confirmed":
		a.publishConfirmed(l)
	case l.Verb == "commit":
		a.commit(l)
	case l.Verb == "consume":
		config := client.ConsumeConfig{Queue: l.Word()}
		l.Fill(&config)
		a.consumer = a.start(l.Verb, client.Call{Op: client.OpConsume, Consume: config})
	case l.Verb == "leave":
		a.start(l.Verb, client.Call{Op: client.OpCloseConsumer, Consumer: a.consumer})
	default:
		l.Unknown()
	}
}

func (a *application) publishConfirmed(l *Line) {
	var settings struct {
		Message message.Message
		Options durable.PublishOptions
	}
	m := &settings.Message
	m.Topic, m.Payload = l.Word(), Expand(l.Word())
	l.Fill(&settings)
	text := l.Verb + " " + Abbreviate(m.Payload)
	if id, err := a.PublishConfirmed(a.node.Now(), m, publishTime, settings.Options); err != nil {
		a.printResult(text, err, "")
	} else {
		a.calls[id], a.last = text, id
	}
}

func (a *application) commit(l *Line) {
	messages, _ := l.Option("publish")
	_, mandatory := l.Option("mandatory")
	payloads := l.Words()
	settings := struct {
		Verdict  durable.Verdict
		Deadline time.Duration
	}{Verdict: durable.Ack}
	l.Fill(&settings)
	commit := &durable.Commit{Verdict: settings.Verdict, Deadline: settings.Deadline}
	for _, payload := range payloads {
		commit.Deliveries = append(commit.Deliveries, a.node.world.ackIDs[payload])
	}
	for _, text := range messages {
		topic, payload, _ := strings.Cut(text, " ")
		p, err := client.NewPublication(&message.Message{Topic: topic, Payload: Expand(payload)}, durable.PublishOptions{Mandatory: mandatory})
		if err != nil {
			a.node.world.Fatalf("%v", err)
		}
		commit.Messages = append(commit.Messages, p)
	}
	a.start(strings.Join(append([]string{l.Verb}, payloads...), " "), client.Call{Op: client.OpCommit, Commit: commit, UnixNanos: publishTime})
}

// describeManaged leaves out a queue's settings, which the script has just given.
func (a *application) describeManaged(answer *durable.Managed) string {
	if answer == nil {
		return ""
	}
	text := a.node.world.Describe(&struct{ Count int64 }{answer.Count})
	for _, queue := range answer.Queues {
		queue.Config = durable.QueueConfig{}
		text += a.node.world.Describe(&queue)
	}
	for _, snapshot := range answer.Snapshots {
		text += " " + quote(snapshot.Name)
	}
	for _, peeked := range answer.Peeked {
		text += " " + Abbreviate(peeked.Record.Payload)
	}
	return text
}

func (a *application) consume() {
	for a.consumer != 0 {
		var delivery client.QueueDelivery
		switch err := a.NextQueued(a.node.Now(), a.consumer, &delivery); {
		case errors.Is(err, client.ErrWait):
			return
		case err != nil:
			a.node.Printf("consumer ends: %v", err)
			a.consumer = 0
		default:
			payload := Abbreviate(delivery.Message.Payload)
			a.leases[payload], a.node.world.ackIDs[payload] = delivery.Lease, delivery.AckID
			a.node.Printf("takes %s%s", payload, a.node.world.Describe(&struct {
				Attempt     int
				Redelivered bool
				Dead        durable.DeadLetter
			}{delivery.Attempt, delivery.Redelivered, delivery.Dead}))
		}
	}
}
