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
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// capture keeps every byte that a machine receives, so that a leak shows even if
// an honest client would have thrown it away.
type capture map[machine.ConnID][]byte

func (w capture) saw(text string) bool {
	for _, stream := range w {
		if bytes.Contains(stream, []byte(text)) {
			return true
		}
	}
	return false
}

// actor is a real client, and what it was given.
type actor struct {
	*deploy.Client
	user    string
	filters []topic.Filter
	topics  []string
	forges  bool

	subscription client.CallID
	// refused says that its subscription was denied.
	refused  bool
	received []message.Message
}

func (a *actor) subscribe() {
	returned := func(result client.Result) { a.refused = errors.Is(result.Err, message.ErrDenied) }
	a.subscription = a.Subscribe(client.Call{Filters: a.filters}, returned, func(delivery *client.Delivery) {
		if delivery.Event.Kind == 0 {
			a.received = append(a.received, delivery.Message)
		}
	})
}

// publish retries each message by itself, so that a topic which waits holds up no other.
func (a *actor) publish(name string) {
	m := &message.Message{Topic: name, Payload: []byte(payloadFor(name) + a.user)}
	_, _, err := a.Model.Publish(a.Now(), m, int64(a.Now()))
	if errors.Is(err, client.ErrWait) {
		a.After(20*time.Millisecond, func() { a.publish(name) })
	}
}

// forger is a client that rewrites the topics of its batches on their way out,
// to one that it never registered.
type forger struct {
	*client.Client
	topics  []string
	forgery string
}

func (f *forger) PollSend(now machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	f.Client.PollSend(now, conn, out)
	if accepted := conn%2 == 0; accepted {
		for _, name := range f.topics {
			copy(out.Buffer, bytes.ReplaceAll(out.Buffer, []byte(name), []byte(f.forgery)))
		}
	}
}

// intruder has no permissions. It dials the broker and the publishers, says
// whatever it is given, and listens.
type intruder struct {
	*machine.Env
	process *world.Process
	scripts map[machine.ConnID][]byte
}

// impersonate asks a source for a subscription in a client's name.
func (i *intruder) impersonate(address string, source, as message.PeerID, subscription uint64) {
	script := wire.Append(nil, &wire.Hello{Version: wire.Version, From: as, To: source, Attempt: 1 << 40})
	script = wire.Append(script, &wire.Attach{Channel: 1, Subscription: subscription, Version: 1, Limit: 1 << 20})
	i.scripts[i.Dial(machine.Native, address)] = script
}

func (i *intruder) Handle(_ machine.Time, event machine.Event) {
	if event.Kind == machine.Connected {
		i.Emit(machine.Effect{Kind: machine.Wake, Conn: event.Conn})
	}
}

func (i *intruder) PollSend(_ machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	out.Reset()
	out.Buffer = append(out.Buffer, i.scripts[conn]...)
	delete(i.scripts, conn)
}
