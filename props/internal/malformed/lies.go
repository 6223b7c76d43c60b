package malformed

import (
	"errors"
	"slices"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/model/wire/catalog"
	"example.com/tandem/props/internal/raw"
	"example.com/tandem/sim/deploy"
)

// lie is what a broken broker sends to a real client, and what must come of it. Unless the
// lie comes first, the client has by then asked for a subscription on channel 1 with credit
// for one batch, for consumer 1 with a prefetch of one, and to publish message 1.
type lie struct {
	name   string
	script []byte
	// first has the script take the place of Welcome.
	first bool
	// hangUp is the reason for which the client must hang up. With nil it must not.
	hangUp error
}

func welcome(change func(*wire.Welcome)) []byte {
	frame := &wire.Welcome{Version: wire.Version, Mode: message.Overlay, Epoch: 1, Terms: wire.DefaultTerms()}
	frame.Terms.PayloadBytes, frame.Terms.TopicBytes = payloadBytes, topicBytes
	change(frame)
	return frames(frame)
}

func delivery(name string, count uint64) []byte {
	b := wire.Batch{Channel: 1, Publisher: 7, Stream: 1, Order: 1, Sequence: 1, Count: count, Body: (&wire.Record{}).Append(nil)}
	return append(b.AppendHead(nil, name, ""), b.Body...)
}

func table(version uint64, nodes ...ring.ID) []byte {
	t := &ring.Table{Version: version}
	for _, node := range nodes {
		t.Entries = append(t.Entries, ring.Entry{Node: node, Client: message.PeerID(node % 100), Address: "tcp://liar:1"})
	}
	return frames(t)
}

var (
	attached, joined = frames(&wire.Attached{Channel: 1, Version: 1}), frames(&ring.Joined{Node: 5})
	lent             = frames(&durable.Deliver{Consumer: 1, Tag: 1, Topic: "x"})
)

var lies = []lie{
	{name: "no Welcome", first: true, script: frames(&wire.Ready{}), hangUp: malformed},
	{name: "Welcome cut short", first: true, script: text(0, "\x02\x01"), hangUp: malformed},
	{name: "later Welcome", first: true, script: welcome(func(w *wire.Welcome) { w.Version++ }), hangUp: message.ErrVersion},
	{name: "unknown mode", first: true, script: welcome(func(w *wire.Welcome) { w.Mode = 9 }), hangUp: message.ErrVersion},
	{name: "no heartbeat", first: true, script: welcome(func(w *wire.Welcome) { w.Terms.Heartbeat = 0 }), hangUp: invalid},
	{name: "turns away", first: true, script: frames(&wire.Goodbye{Reason: wire.Refuse(message.ErrDenied)}), hangUp: message.ErrDenied},

	{name: "says nothing new", script: slices.Concat(cutShort(63), frames(
		&wire.Attached{Channel: 9}, &wire.Sync{Channel: 9}, &wire.Ended{Channel: 1}, &wire.Detached{Channel: 1}, &wire.Hold{Stream: 9}, &wire.Forward{Stream: 9},
		&wire.Unrouted{Order: 9}, &wire.Permit{Number: 9}, &wire.Introduce{Publisher: 7}, &wire.Dismiss{Publisher: 7}, &wire.Forget{}, &wire.Answer{}, &ring.Outcome{},
		&durable.Consuming{Consumer: 9}, &durable.Cancelled{Consumer: 9}, &durable.Reported{Consumer: 9}, &durable.Deliver{Consumer: 9}, &durable.Managed{}))},
	{name: "one reply", script: frames(&wire.Reply{})},
	{name: "replies twice", script: frames(&wire.Reply{}, &wire.Reply{}), hangUp: malformed},
	{name: "introduces nobody", script: frames(&wire.Introduce{}), hangUp: malformed},
	{name: "expects no filter", script: frames(&wire.Expect{Subscriber: 7}), hangUp: malformed},
	{name: "one batch", script: slices.Concat(attached, delivery(xs(topicBytes), 1))},
	{name: "batch before Attached", script: delivery("x", 1), hangUp: malformed},
	{name: "batch with no credit", script: slices.Concat(attached, delivery("x", 1), delivery("x", 1)), hangUp: malformed},
	{name: "batch miscounted", script: slices.Concat(attached, delivery("x", 2)), hangUp: malformed},
	{name: "one bundle", script: slices.Concat(attached, bundle(1, "x", []uint64{1, 2}, []uint64{1, 2}))},
	{name: "bundle before Attached", script: bundle(1, "x", []uint64{1, 2}, []uint64{1, 2}), hangUp: malformed},
	{name: "bundle with no credit", script: slices.Concat(attached, delivery("x", 1), bundle(1, "x", []uint64{2}, []uint64{2})), hangUp: malformed},
	{name: "bundle out of order", script: slices.Concat(attached, bundle(1, "x", []uint64{1, 2}, []uint64{2, 2})), hangUp: malformed},
	{name: "batch on too long a topic", script: slices.Concat(attached, delivery(xs(topicBytes+1), 1)), hangUp: malformed},

	{name: "one receipt", script: frames(&durable.Confirm{Receipts: []durable.Receipt{{Sequence: 1, Count: 1}}})},
	{name: "receipt for the next", script: frames(&durable.Confirm{Receipts: []durable.Receipt{{Sequence: 2}}}), hangUp: malformed},
	{name: "receipt for two", script: frames(&durable.Confirm{Receipts: []durable.Receipt{{Sequence: 1, Count: 2}}}), hangUp: malformed},
	{name: "one delivery", script: lent},
	{name: "beyond the prefetch", script: slices.Concat(lent, lent), hangUp: malformed},
	{name: "delivery cut short", script: cutShort(durable.KindDeliver), hangUp: malformed},
	{name: "answers no report", script: frames(&durable.Reported{Consumer: 1, Number: 1}), hangUp: malformed},

	{name: "two tables", script: slices.Concat(joined, table(1, 6, 7), table(2))},
	{name: "node zero", script: frames(&ring.Joined{}), hangUp: malformed},
	{name: "highest node", script: frames(&ring.Joined{Node: ring.MaxID})},
	{name: "node too high", script: frames(&ring.Joined{Node: ring.MaxID + 1}), hangUp: malformed},
	{name: "another node", script: slices.Concat(joined, frames(&ring.Joined{Node: 6})), hangUp: malformed},
	{name: "table repeated", script: slices.Concat(joined, table(1), table(1)), hangUp: malformed},
	{name: "table out of order", script: slices.Concat(joined, table(1, 7, 6)), hangUp: malformed},
	{name: "table with itself", script: slices.Concat(joined, table(1, 5)), hangUp: malformed},
	{name: "entry with no client", script: slices.Concat(joined, table(1, 100)), hangUp: malformed},
	{name: "window too wide", script: slices.Concat(joined, frames(&ring.Wave{Window: 8<<20 + 1})), hangUp: malformed},
}

func findLie(name string) int {
	return slices.IndexFunc(lies, func(l lie) bool { return l.name == name })
}

// tell has a scripted broker tell a new client one lie, and judges the client's answer.
func (r *run) tell(l lie) {
	liar := raw.Start(r.Deployment, "liar", "")
	address, err := liar.Process.Listen(liar.Node.Host.Address(deploy.PortNumber(machine.Native)), machine.Native)
	r.require(err == nil, Answered, "liar", "it cannot listen: %v", err)
	var goodbye *wire.Goodbye
	liar.OnMessage = func() {
		body := liar.Received[len(liar.Received)-1][0]
		if frame, ok := catalog.Decode(wire.Kind(body[0]), body[1:]).(*wire.Goodbye); ok && goodbye == nil {
			goodbye = frame
		}
	}
	c, connected := r.startDeceived(address)
	say := func(script []byte) {
		r.require(liar.Conn != 0 && goodbye == nil, Answered, c.Name(), "it hangs up before %q: %+v", l.name, goodbye)
		liar.Send(script)
		r.Run(calm / 20)
	}
	r.Run(calm / 20)
	if !l.first {
		say(slices.Concat(welcome(func(*wire.Welcome) {}), frames(&wire.Ready{})))
		say(frames(&durable.Opened{}))
	}
	say(l.script)
	hungUp := goodbye != nil && errors.Is(goodbye.Reason.Err(), l.hangUp)
	r.require(hungUp || goodbye == nil && l.hangUp == nil, Answered, c.Name(), "after %q, its Goodbye is %+v, and should be %v", l.name, goodbye, l.hangUp)
	r.require((c.Model.BrokerTrouble() != "") == hungUp, Answered, c.Name(), "after %q, its trouble is %q", l.name, c.Model.BrokerTrouble())
	// Connect goes on dialling, unless the broker would give the same answer again.
	final := errors.Is(l.hangUp, message.ErrVersion) || errors.Is(l.hangUp, message.ErrDenied)
	r.require(!l.first || final && errors.Is(*connected, l.hangUp) || !final && errors.Is(*connected, client.ErrWait),
		Answered, c.Name(), "after %q, Connect has the result %v", l.name, *connected)
	c.Exit()
	liar.Process.Exit()
}

// startDeceived starts a client that has the calls in progress which the lies are about.
func (r *run) startDeceived(broker string) (c *deploy.Client, connected *error) {
	config := r.Config.Client
	config.Brokers = []string{broker}
	c, connected = r.NewClient(config).Start(r.AddNode("deceived")), new(client.ErrWait)
	c.Do(func() {
		c.Call(client.Call{Op: client.OpConnect}, func(result client.Result) { *connected = result.Err })
		c.Call(client.Call{Op: client.OpSubscribe, Filters: []topic.Filter{{Pattern: "#"}}, QueueBytes: 1}, nil)
		c.Call(client.Call{Op: client.OpConsume, Consume: client.ConsumeConfig{Queue: "q", Prefetch: 1}}, nil)
		c.PublishConfirmed(&message.Message{Topic: "x"}, 0, durable.PublishOptions{}, func(client.Result) {})
	})
	return c, connected
}
