package transcript

import (
	"errors"
	"slices"
	"strings"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// application is the caller of a real client. Only this file and client_queues.go
// know the client's calls. It has at most one subscription and one consumer.
type application struct {
	*client.Client

	node *Node
	// calls holds the text by which the output names each call in progress.
	calls                        map[client.CallID]string
	subscription, consumer, last client.CallID
	paused                       bool
	// unpublished is the messages for which Publish has said to wait.
	unpublished []*message.Message
	// requests holds each live message that has been received, by payload, for reply.
	requests map[string]message.Message
	// leases holds each queue delivery, by payload.
	leases map[string]client.Lease
}

func addClient(w *World, l *Line) {
	name, config := l.Word(), client.DefaultConfig()
	for _, broker := range l.Words() {
		config.Brokers = append(config.Brokers, Address(broker))
	}
	l.Fill(&config)
	w.Add(name, func(n *Node) Program {
		if n.incarnation > 1 {
			w.Fatalf("a client that restarts has a new ID, so it needs a new name")
		}
		config.ID, config.Seed = n.ID, n.Seed()
		c, err := client.New(config)
		if err != nil {
			w.Fatalf("%v", err)
		}
		return &application{
			Client: c, node: n, calls: map[client.CallID]string{}, requests: map[string]message.Message{}, leases: map[string]client.Lease{},
		}
	})
}

// Do implements Program. The commands for live messaging are:
//
//	connect, flush, close, unsubscribe
//	register TOPIC, unregister TOPIC, lookup FILTER
//	subscribe FILTER [overflow=POLICY] [queue-bytes=N] [stall=DURATION]
//	publish TOPIC PAYLOAD..., publish-on TOPIC PAYLOAD TOPIC PAYLOAD...
//	request TOPIC PAYLOAD, reply REQUEST PAYLOAD
//	cancel               cancels the call that was started last
//	pause, resume        stop and start taking deliveries
func (a *application) Do(l *Line) {
	switch l.Verb {
	case "connect":
		a.start(l.Verb, client.Call{Op: client.OpConnect})
	case "flush":
		a.start(l.Verb, client.Call{Op: client.OpFlush})
	case "close":
		a.start(l.Verb, client.Call{Op: client.OpClose})
	case "unsubscribe":
		a.start(l.Verb, client.Call{Op: client.OpUnsubscribe, Subscription: a.subscription})
	case "register":
		a.start(l.Verb, client.Call{Op: client.OpRegister, Topic: l.Word()})
	case "unregister":
		a.start(l.Verb, client.Call{Op: client.OpUnregister, Topic: l.Word()})
	case "lookup":
		a.start(l.Verb, client.Call{Op: client.OpLookup, Filters: []topic.Filter{{Pattern: l.Word()}}, Limit: 100})
	case "subscribe":
		call := client.Call{Op: client.OpSubscribe, Filters: []topic.Filter{{Pattern: l.Word()}}}
		l.Fill(&call)
		a.subscription = a.start(l.Verb, call)
	case "publish":
		name := l.Word()
		for _, payload := range l.Words() {
			a.unpublished = append(a.unpublished, &message.Message{Topic: name, Payload: Expand(payload)})
		}
		a.publish()
		if len(a.unpublished) > 0 {
			a.node.Printf("publish %s waits", Abbreviate(a.unpublished[0].Payload))
		}
	case "publish-on":
		for pair := range slices.Chunk(l.Words(), 2) {
			a.unpublished = append(a.unpublished, &message.Message{Topic: pair[0], Payload: Expand(pair[1])})
		}
		a.publish()
	case "request":
		m := &message.Message{Topic: l.Word(), Payload: Expand(l.Word())}
		a.start("request "+Abbreviate(m.Payload), client.Call{Op: client.OpRequest, Message: m, UnixNanos: publishTime})
	case "reply":
		request := a.requests[l.Word()]
		a.unpublished = append(a.unpublished, &message.Message{Topic: request.ReplyTo, CorrelationID: request.CorrelationID, Payload: Expand(l.Word())})
		a.publish()
	case "cancel":
		a.Cancel(a.node.Now(), a.last)
	case "pause", "resume":
		a.paused = l.Verb == "pause"
	default:
		a.doDurable(l)
	}
}

func (a *application) start(text string, call client.Call) client.CallID {
	id := a.Start(a.node.Now(), call)
	a.calls[id], a.last = text, id
	return id
}

// publish publishes as many of the waiting messages as the client will take.
func (a *application) publish() (published []string) {
	for len(a.unpublished) > 0 {
		m := a.unpublished[0]
		_, confirm, err := a.Publish(a.node.Now(), m, publishTime)
		if errors.Is(err, client.ErrWait) {
			break
		}
		a.unpublished = a.unpublished[1:]
		if err != nil {
			a.printResult("publish "+Abbreviate(m.Payload), err, "")
		} else if confirm != 0 {
			a.calls[confirm], a.last = "publish "+Abbreviate(m.Payload), confirm
		} else {
			published = append(published, Abbreviate(m.Payload))
		}
	}
	return published
}

// Poll implements Program.
func (a *application) Poll() {
	for event, ok := a.PollEvent(); ok; event, ok = a.PollEvent() {
		a.node.world.print(a.node.Name+": client event: "+event.String(), "client-events")
	}
	for result, ok := a.PollResult(); ok; result, ok = a.PollResult() {
		call := a.calls[result.Call]
		if result.Reply != nil {
			a.printResult(call, nil, " "+Abbreviate(result.Reply.Payload))
			continue
		}
		a.printResult(call, result.Err, a.node.world.Describe(&struct {
			Unconfirmed uint64
			Found       []message.Registration
			ID          uint64
		}{result.Unconfirmed, result.Found, result.ID.Sequence})+a.describeManaged(result.Managed))
	}
	if published := a.publish(); len(published) > 0 {
		a.printResult("publish "+strings.Join(published, " "), nil, "")
	}
	if !a.paused {
		a.receive()
		a.consume()
	}
}

func (a *application) printResult(call string, err error, details string) {
	if err != nil {
		a.node.Printf("%s fails%s: %v", call, details, err)
	} else {
		a.node.Printf("%s returns%s", call, details)
	}
}

func (a *application) receive() {
	for a.subscription != 0 {
		var delivery client.Delivery
		switch err := a.Next(a.node.Now(), a.subscription, &delivery); {
		case errors.Is(err, client.ErrWait):
			return
		case err != nil:
			a.node.Printf("subscription ends: %v", err)
			a.subscription = 0
		case delivery.Event.Kind != 0:
			a.node.Printf("subscription event: %v", delivery.Event)
		default:
			a.requests[Abbreviate(delivery.Message.Payload)] = delivery.Message
			a.node.Printf("receives %s on %s", Abbreviate(delivery.Message.Payload), delivery.Message.Topic)
		}
	}
}
