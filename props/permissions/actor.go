package permissions

import (
	"bytes"
	"errors"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/sim/world"
)

// wiretap keeps every byte that a machine receives, so that a leak shows even if
// an honest client would have thrown it away.
type wiretap map[machine.ConnID][]byte

func (w wiretap) record(event machine.Event) { w[event.Conn] = append(w[event.Conn], event.Data...) }

func (w wiretap) saw(text string) bool {
	for _, stream := range w {
		if bytes.Contains(stream, []byte(text)) {
			return true
		}
	}
	return false
}

// actor is a real client. A forger rewrites the topics of its runs on their way
// out, to ones that it never registered.
type actor struct {
	*client.Client
	wiretap
	user    string
	filters []topic.Filter
	topics  []string
	forgery string
	process *world.Process

	subscription client.CallID
	refused      bool // its subscription was
	received     []message.Message
}

func (a *actor) Handle(now machine.Time, event machine.Event) {
	a.record(event)
	a.Client.Handle(now, event)
}

func (a *actor) PollSend(now machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	a.Client.PollSend(now, conn, out)
	if accepted := conn%2 == 0; accepted && a.forgery != "" {
		for _, name := range a.topics {
			copy(out.Buffer, bytes.ReplaceAll(out.Buffer, []byte(name), []byte(a.forgery)))
		}
	}
}

func (a *actor) subscribe() {
	a.subscription = a.Start(a.process.Now(), client.Call{Op: client.OpSubscribe, Filters: a.filters})
	a.poll(0)
}

func (a *actor) lookUp() {
	a.Start(a.process.Now(), client.Call{Op: client.OpLookup, Filters: everything, Limit: 100})
}

func (a *actor) publish(name string) {
	m := &message.Message{Topic: name, Payload: []byte(payloadFor(name) + a.user)}
	if _, err := a.Publish(a.process.Now(), m, int64(a.process.Now()), false); errors.Is(err, client.ErrWait) {
		a.process.After(20*time.Millisecond, func() { a.publish(name) })
	}
}

func (a *actor) poll(uint64) {
	for result, ok := a.PollResult(); ok; result, ok = a.PollResult() {
		a.refused = a.refused || result.Call == a.subscription && errors.Is(result.Err, message.ErrDenied)
	}
	var delivery client.Delivery
	for a.Next(a.process.Now(), a.subscription, &delivery) == nil {
		if delivery.Event.Kind == 0 {
			a.received = append(a.received, delivery.Message)
		}
	}
}

// intruder has no permissions. It dials the broker and the publishers, says
// whatever it is given, and listens.
type intruder struct {
	*machine.Env
	wiretap
	process *world.Process
	scripts map[machine.ConnID][]byte
}

// pose asks a source for a subscription in a client's name.
func (i *intruder) pose(address string, source, as message.PeerID, subscription uint64) {
	script := wire.Append(nil, &wire.Hello{Version: wire.Version, From: as, To: source, Attempt: 1 << 40})
	script = wire.Append(script, &wire.Attach{Channel: 1, Subscription: subscription, Version: 1, Limit: 1 << 20})
	i.scripts[i.Dial(machine.Native, address)] = script
}

func (i *intruder) Handle(_ machine.Time, event machine.Event) {
	if i.record(event); event.Kind == machine.Connected {
		i.Emit(machine.Effect{Kind: machine.Wake, Conn: event.Conn})
	}
}

func (i *intruder) PollSend(_ machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	out.Reset()
	out.Buffer = append(out.Buffer, i.scripts[conn]...)
	delete(i.scripts, conn)
}
