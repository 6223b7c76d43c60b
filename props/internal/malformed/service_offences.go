package malformed

import (
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// ownQueue makes an exclusive queue, which is bound to a topic of the offender's own.
func ownQueue(o *offender) []byte {
	config := durable.QueueConfig{Name: o.ownTopic(), Exclusive: true, Bindings: []durable.Binding{{Filter: topic.Filter{Pattern: o.ownTopic()}}}}
	return frames(&durable.Open{}, &durable.Manage{Operation: durable.CreateQueue, Name: config.Name, Queue: durable.WithDefaults(config)})
}

func (o *offender) ownTopic() string { return fmt.Sprint("y/own", uint64(o.id)) }

// reports attaches a consumer to the offender's empty queue, and then sends it a report.
func reports(noAck bool, report durable.Report) func(*offender) []byte {
	return func(o *offender) []byte {
		return frames(&durable.Consume{Queue: o.ownTopic(), Prefetch: 1, NoAck: noAck}, &report)
	}
}

func verdict(v durable.Verdict) durable.Report {
	return durable.Report{Answers: []durable.Answer{{Tag: 1, Verdict: v}}}
}

func consumers(count, prefetch int) func(*offender) []byte {
	return func(o *offender) []byte {
		return times(count, func(i int) []byte {
			return frames(&durable.Consume{Consumer: uint64(i), Queue: o.ownTopic(), Prefetch: prefetch})
		})
	}
}

// publishes sends so many confirmed messages, which no queue takes, in one frame.
func publishes(count, keyBytes int) func(*offender) []byte {
	return func(*offender) []byte {
		frame := &durable.Publish{Floor: 1}
		for i := range uint64(count) {
			frame.Messages = append(frame.Messages, durable.Publication{Sequence: 1 + i, Topic: "y/none"})
		}
		frame.Messages[0].DeduplicationKey = xs(keyBytes)
		return frames(&durable.Open{}, frame)
	}
}

func joins(node ring.ID, address string) *ring.Join {
	return &ring.Join{Node: node, Address: address, Explicit: true}
}

func commands(verb ring.Verb, number uint64) func(*offender) []byte {
	return sends(&ring.Command{Verb: verb, Number: number})
}

func greets(o *offender) []byte { return frames(&ring.Greet{Hello: *o.hello()}) }

// relays sends a packet that is in range, after a change. Nobody acts on its type.
func relays(change func(*ring.Packet)) func(*offender) []byte {
	packet := &ring.Packet{Hops: 1}
	change(packet)
	return sends(packet)
}

func openRing(p plan) bool { return p.Mode == message.Overlay && !p.Secured }

func direct(p plan) bool { return p.Mode == message.Direct && !p.Secured }

// serviceOffences are against the queues, the ring and a publisher's own port.
var serviceOffences = []offence{
	{name: "takes what was not sent", target: session, opening: ownQueue, script: reports(false, durable.Report{Taken: 1}), hangUp: malformed, needs: hasDisk},
	{name: "no verdict", target: session, opening: ownQueue, script: reports(false, verdict(0)), hangUp: malformed, needs: hasDisk},
	{name: "unknown verdict", target: session, opening: ownQueue, script: reports(false, verdict(durable.Requeue+1)), hangUp: malformed, needs: hasDisk},
	{name: "acks with no-ack", target: session, opening: ownQueue, script: reports(true, verdict(durable.Ack)), hangUp: malformed, needs: hasDisk},
	{name: "acks what it has not", target: session, opening: ownQueue, script: reports(false, verdict(durable.Reject)), refusal: durable.ErrStaleAck, needs: hasDisk},
	{name: "consumer reused", target: session, opening: ownQueue, script: func(o *offender) []byte { return slices.Repeat(consumers(1, 1)(o), 2) }, hangUp: malformed, needs: hasDisk},
	{name: "no prefetch", target: session, opening: ownQueue, script: consumers(1, 0), refusal: invalid, needs: hasDisk},
	{name: "most prefetch", target: session, opening: ownQueue, script: consumers(1, 16384), needs: hasDisk},
	{name: "prefetch too large", target: session, opening: ownQueue, script: consumers(1, 16385), refusal: invalid, needs: hasDisk},
	{name: "most consumers", target: session, opening: ownQueue, script: consumers(1024, 1), needs: hasDisk, costly: true},
	{name: "too many consumers", target: session, opening: ownQueue, script: consumers(1025, 1), refusal: overLimit, needs: hasDisk, costly: true},
	{name: "whole window", target: session, script: publishes(4096, durable.MaxKeyBytes), needs: hasDisk, costly: true},
	{name: "beyond the window", target: session, script: publishes(4097, 0), hangUp: overLimit, needs: hasDisk, costly: true},
	{name: "commits with no verdict", target: session, script: sends(&durable.Open{}, &durable.Commit{}), hangUp: invalid, needs: hasDisk},
	{name: "loan with no deadline", target: session, script: sends(&durable.Open{}, &durable.Commit{Verdict: durable.Extend}), hangUp: invalid, needs: hasDisk},
	{name: "transaction that nacks", target: session, script: sends(&durable.Open{}, &durable.Commit{Verdict: durable.Nack, Messages: []durable.Publication{{Sequence: 1, Topic: "y/t"}}}),
		hangUp: invalid, needs: hasDisk},
	{name: "key too long", target: session, script: publishes(1, durable.MaxKeyBytes+1), hangUp: malformed, needs: hasDisk},

	{name: "replies with no key", target: session, script: func(o *offender) []byte { return frames(subscribe(1, 1, message.ReplyTopic(o.id))) },
		refusal: message.ErrDenied, needs: func(p plan) bool { return p.Secured }},

	{name: "joins no ring", target: session, script: sends(joins(0, "tcp://a:1")), refusal: invalid, needs: func(p plan) bool { return p.Mode != message.Overlay }},
	{name: "joins with no permission", target: session, script: sends(joins(0, "tcp://a:1")), refusal: message.ErrDenied, needs: func(p plan) bool { return p.Mode == message.Overlay && p.Secured }},
	{name: "commands with no permission", target: session, script: commands(ring.List, 0), refusal: message.ErrDenied, needs: func(p plan) bool { return p.Mode == message.Overlay && p.Secured }},
	{name: "joins from nowhere", target: session, script: sends(joins(0, "")), refusal: invalid, needs: openRing},
	{name: "joins from afar", target: session, script: sends(joins(0, xs(257))), refusal: invalid, needs: openRing},
	{name: "joins too high", target: session, script: sends(joins(ring.MaxID+1, "tcp://a:1")), refusal: invalid, needs: openRing},
	{name: "joins as another", target: session, script: func(o *offender) []byte { return frames(joins(o.run.publisher.Model.Node().ID(), "tcp://a:1")) }, refusal: invalid, needs: openRing},
	{name: "departs for another", target: session, script: func(o *offender) []byte { return frames(&ring.Depart{Node: o.run.publisher.Model.Node().ID()}) }, refusal: message.ErrDenied, needs: openRing},
	{name: "lists the ring", target: session, script: commands(ring.List, 0), needs: openRing},
	{name: "no verb", target: session, script: commands(ring.List-1, 1), refusal: invalid, needs: openRing},
	{name: "unknown verb", target: session, script: commands(ring.Start+1, 1), refusal: invalid, needs: openRing},
	{name: "largest table", target: session, script: commands(ring.Setup, 32), needs: openRing},
	{name: "table too large", target: session, script: commands(ring.Setup, 33), refusal: invalid, needs: openRing},
	{name: "tests with nothing", target: session, script: commands(ring.Start, 0), refusal: invalid, needs: openRing},
	{name: "tests with too much", target: session, script: commands(ring.Start, 1<<30+1), refusal: invalid, needs: openRing},

	{name: "largest packet", target: publisher, opening: greets, script: relays(func(p *ring.Packet) { p.Body, p.Origin = make([]byte, 32<<10), ring.MaxID }), needs: openRing},
	{name: "packet too large", target: publisher, opening: greets, script: relays(func(p *ring.Packet) { p.Body = make([]byte, 32<<10+1) }), hangUp: malformed, needs: openRing},
	{name: "too many targets", target: publisher, opening: greets, script: relays(func(p *ring.Packet) { p.Targets = make([]ring.Target, 1025) }), hangUp: malformed, needs: openRing},
	{name: "no hops", target: publisher, opening: greets, script: relays(func(p *ring.Packet) { p.Hops = 0 }), hangUp: malformed, needs: openRing},
	{name: "too many hops", target: publisher, opening: greets, script: relays(func(p *ring.Packet) { p.Hops = 1 << 21 }), hangUp: malformed, needs: openRing},
	{name: "origin too high", target: publisher, opening: greets, script: relays(func(p *ring.Packet) { p.Origin = ring.MaxID + 1 }), hangUp: malformed, needs: openRing},
	{name: "target too high", target: publisher, opening: greets, script: relays(func(p *ring.Packet) { p.Targets = []ring.Target{{Node: ring.MaxID + 1}} }), hangUp: malformed, needs: openRing},
	{name: "speaks of no channel", target: publisher, script: func(o *offender) []byte {
		return slices.Concat(frames(o.hello(), &wire.Retire{Channel: 1}, &wire.Credit{Channel: 1}, &wire.Detach{Final: true}), cutShort(63))
	}, needs: direct},
	{name: "attaches to too much", target: publisher, script: func(o *offender) []byte {
		return slices.Concat(frames(o.hello()), times(mostOfEach+1, func(i int) []byte { return frames(&wire.Attach{Channel: 1, Subscription: uint64(i)}) }))
	}, hangUp: overLimit, needs: direct},
}
