package malformed

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/internal/raw"
)

// The limits that the offences go up to, or beyond.
const (
	payloadBytes, topicBytes, mostOfEach = 1000, 300, 3
	greetingBytes, frameBytes            = 4 << 10, payloadBytes + 1<<20
	stockFrames                          = 8192
)

// target is what an offender dials, and how it introduces itself.
type target uint8

const (
	// stranger dials the native port, and says nothing before its offence.
	stranger target = iota
	// eitherStranger does that too, or dials a direct publisher.
	eitherStranger
	// publisher dials the port of a client, and says nothing before its offence.
	publisher
	// session says Hello first.
	session
	// trunk is a member that has opened a trunk, and selected a lane.
	trunk
	// member may do all that a member may, and says nothing before its offence.
	member
	source
	sink
)

// errSilent stands for a hang-up that comes only after a lease.
var errSilent = errors.New("silent")

// offence is a script, and what must come of it.
type offence struct {
	name   string
	target target
	// opening, if set, is sent first, and is given time to take effect.
	opening, script func(*offender) []byte
	// hangUp is the reason for which the connection must be closed. With nil it must stay open.
	hangUp error
	// refusal is what the last answer must say.
	refusal error
	// topics is those of the messages that must reach subscribers.
	topics []string
	// needs, if set, says which deployments the offence is one in.
	needs  func(plan) bool
	costly bool
}

func bytesOf(parts ...[]byte) func(*offender) []byte {
	return func(*offender) []byte { return slices.Concat(parts...) }
}

// manyFrames sends a message of that many frames. Its bytes are made when they are needed, since
// the table of offences is made at every start of the command.
func manyFrames(topic string, count int) func(*offender) []byte {
	return func(*offender) []byte { return text(0, append([]string{topic}, make([]string, count-1)...)...) }
}

func frames(list ...wire.Frame) (data []byte) {
	for _, frame := range list {
		data = wire.Append(data, frame)
	}
	return data
}

func sends(list ...wire.Frame) func(*offender) []byte { return bytesOf(frames(list...)) }

func text(flags byte, parts ...string) []byte {
	var list [][]byte
	for _, part := range parts {
		list = append(list, []byte(part))
	}
	return raw.Encode(flags, list...)
}

func xs(count int) string { return strings.Repeat("x", count) }

// claims is a header for a frame of any size, with no body.
func claims(size uint64) []byte { return binary.BigEndian.AppendUint64([]byte{wire.FlagLong}, size) }

// cutShort is a whole frame that has no fields.
func cutShort(kind wire.Kind) []byte { return []byte{0, 1, byte(kind)} }

func hello(change func(*wire.Hello)) func(*offender) []byte {
	return func(o *offender) []byte {
		frame := o.hello()
		change(frame)
		return frames(frame)
	}
}

// paddedHello is a Hello of a given size, as a later version with more fields might send.
func paddedHello(size int) func(*offender) []byte {
	return func(o *offender) []byte {
		body := frames(o.hello())[2:]
		return text(0, string(body)+xs(size-len(body)))
	}
}

func register(stream uint64, name string) *wire.Register {
	return &wire.Register{Stream: stream, Topic: name, Address: "tcp://nowhere:1", Next: 1}
}

func subscribe(number, version uint64, patterns ...string) *wire.Subscribe {
	spec := wire.Spec{Subscription: number, Version: version, QueueBytes: 1000, Stall: time.Second}
	for _, pattern := range patterns {
		spec.Filters = append(spec.Filters, topic.Filter{Pattern: pattern})
	}
	return &wire.Subscribe{Spec: spec}
}

func batch(stream, count uint64, payload string) []byte {
	b := wire.Batch{Stream: stream, Order: 1, Sequence: 1, Count: count, Body: (&wire.Record{Payload: []byte(payload)}).Append(nil)}
	return append(b.AppendHead(nil, "x/t", ""), b.Body...)
}

// bundle has a message on each of the streams, with those orders.
func bundle(channel uint64, name string, streams, orders []uint64) []byte {
	frame := (&wire.Bundle{Channel: channel, Publisher: 7}).AppendHead(nil, "")
	for i, stream := range streams {
		frame = wire.AppendBundled(frame, stream, orders[i], orders[i], 1, name, (&wire.Record{}).Append(nil))
	}
	wire.EndBundle(frame)
	return frame
}

// longBatch fits a frame, but would not once the broker had added its topic.
func longBatch(*offender) []byte {
	record := (&wire.Record{Payload: []byte(xs(topicBytes / 10))}).Append(nil)
	count := (wire.Terms{PayloadBytes: payloadBytes}.FrameBytes() - topicBytes/2) / len(record)
	b := wire.Batch{Stream: 1, Order: 1, Sequence: 1, Count: uint64(count), Body: slices.Repeat(record, count)}
	return slices.Concat(frames(register(1, "y/"+xs(topicBytes-2))), b.AppendHead(nil, "", ""), b.Body)
}

// longBundle is small on the wire, and too large once the broker has added its topics.
func longBundle(*offender) []byte {
	const batches = wire.MaxBundleBytes/topicBytes + 1
	orders := make([]uint64, batches)
	for i := range orders {
		orders[i] = uint64(1 + i)
	}
	return slices.Concat(frames(register(1, "y/"+xs(topicBytes-2))), bundle(0, "", slices.Repeat([]uint64{1}, batches), orders))
}

func times(count int, each func(i int) []byte) (data []byte) {
	for i := range count {
		data = append(data, each(i)...)
	}
	return data
}

func prefixes(count int) []byte {
	return times(count, func(i int) []byte { return text(0, fmt.Sprint("\x01y", i)) })
}

func single(p plan) bool    { return !p.Cluster }
func clustered(p plan) bool { return p.Cluster }
func hasDisk(p plan) bool   { return p.Cluster || !p.NoDisk }
func routing(p plan) bool   { return p.Mode == message.Routing }

var (
	malformed, invalid, overLimit = wire.ErrMalformed, message.ErrInvalid, message.ErrLimit

	openLane = frames(&edge.Open{})
)

var offences = slices.Concat(linkOffences, serviceOffences)

var linkOffences = []offence{
	{name: "says nothing", target: eitherStranger, script: bytesOf(), hangUp: errSilent},
	{name: "half a header", target: eitherStranger, script: bytesOf(claims(100)[:5]), hangUp: errSilent},
	{name: "speaks HTTP", target: eitherStranger, script: bytesOf([]byte("GET / HTTP/1.1\r\n")), hangUp: malformed},
	{name: "no Hello", target: eitherStranger, script: sends(register(1, "x/t")), hangUp: malformed},
	{name: "Hello cut short", target: eitherStranger, script: bytesOf(text(0, "\x01\x01\x07")), hangUp: malformed},
	{name: "later version", target: eitherStranger, script: bytesOf(text(0, "\x01\x02")), hangUp: message.ErrVersion},
	{name: "no ID", target: eitherStranger, script: hello(func(h *wire.Hello) { h.From = 0 }), hangUp: malformed},
	{name: "wrong peer", target: eitherStranger, script: hello(func(h *wire.Hello) { h.To++ }), hangUp: invalid},
	{name: "name too long", target: eitherStranger, script: hello(func(h *wire.Hello) { h.Name = xs(257) }), hangUp: overLimit},
	{name: "longest name", target: stranger, script: hello(func(h *wire.Hello) { h.Name = xs(256) })},
	{name: "greeting too long", target: eitherStranger, script: paddedHello(greetingBytes + 1), hangUp: malformed},
	{name: "longest greeting", target: stranger, script: paddedHello(greetingBytes)},
	{name: "unproven ID", target: stranger, script: hello(func(h *wire.Hello) { h.From |= 1 << 63 }), hangUp: message.ErrDenied, needs: func(p plan) bool { return p.Secured }},

	{name: "trunk to no cluster", target: member, script: sends(&edge.Trunk{Version: edge.Version}), hangUp: invalid, needs: single},
	{name: "watches no cluster", target: stranger, script: sends(&wire.Watch{}), hangUp: invalid, needs: single},
	{name: "backs up no disk", target: member, script: sends(&wire.Fetch{}), hangUp: invalid, needs: func(p plan) bool { return !hasDisk(p) }},
	{name: "backs up with no permission", target: stranger, script: sends(&wire.Fetch{}), hangUp: message.ErrDenied, needs: func(p plan) bool { return p.Secured && hasDisk(p) }},
	{name: "trunk with no permission", target: stranger, script: sends(&edge.Trunk{Version: edge.Version}), hangUp: message.ErrDenied, needs: func(p plan) bool { return p.Secured && p.Cluster }},
	{name: "operates with no permission", target: stranger, script: sends(&wire.Operate{}), hangUp: message.ErrDenied, needs: func(p plan) bool { return p.Secured && p.Cluster }},
	{name: "watches", target: stranger, script: sends(&wire.Watch{}), needs: clustered},
	{name: "greeting cut short", target: member, script: bytesOf(cutShort(cluster.KindGreeting)), hangUp: malformed, needs: clustered},
	{name: "later trunk", target: member, script: sends(&edge.Trunk{Version: edge.Version + 1}), hangUp: message.ErrVersion, needs: clustered},
	{name: "last port", target: trunk, script: sends(&edge.Open{Peer: edge.Peer{Port: machine.Tap}, Outbox: edge.Limits{Overflow: message.Drop}}), needs: clustered},
	{name: "unknown port", target: trunk, script: sends(&edge.Open{Peer: edge.Peer{Port: machine.Tap + 1}}), hangUp: malformed, needs: clustered},
	{name: "unknown overflow", target: trunk, script: sends(&edge.Open{Outbox: edge.Limits{Overflow: message.Latest}}), hangUp: malformed, needs: clustered},
	{name: "bad batch on a trunk", target: trunk, script: bytesOf(openLane, batch(1, 2, "")), hangUp: malformed, needs: clustered},
	{name: "closed lane", target: trunk, script: bytesOf(openLane, frames(&edge.Close{}), batch(1, 2, "")), needs: clustered},

	{name: "falls silent", target: session, script: bytesOf(frames(register(1, "x/t"))[:5]), hangUp: errSilent},
	{name: "empty frame", target: session, script: bytesOf(text(0, "")), hangUp: malformed},
	{name: "two parts", target: session, script: bytesOf(text(0, "\x04", "\x04")), hangUp: malformed},
	{name: "unknown flag", target: session, script: bytesOf(text(8, "\x04")), hangUp: malformed},
	{name: "frame too long", target: session, script: bytesOf(claims(frameBytes + 1)), hangUp: malformed},
	{name: "frame of no end", target: session, script: bytesOf(claims(1<<64 - 1)), hangUp: malformed},
	{name: "longest frame", target: session, script: func(*offender) []byte { return text(0, "\x04"+xs(frameBytes-1)) }, costly: true},
	{name: "unknown kinds", target: session, script: bytesOf(cutShort(0), cutShort(49), cutShort(63), cutShort(95), cutShort(255), text(wire.FlagCommand, "\x05HELLO"))},
	{name: "out of turn", target: session, script: func(o *offender) []byte {
		return frames(o.hello(), &wire.Welcome{}, &wire.Reply{}, &wire.Answer{}, &wire.Report{}, &wire.Credit{Channel: 9}, &wire.Unregister{}, &wire.Unsubscribe{}, &wire.Remind{}, &durable.Consume{})
	}},
	{name: "fields cut short", target: session, script: func(o *offender) []byte {
		kinds := []wire.Kind{
			wire.KindRegister, wire.KindUnregister, wire.KindSubscribe, wire.KindUnsubscribe, wire.KindLookup, wire.KindLeave, wire.KindAttach, wire.KindDetach,
			wire.KindRemind, wire.KindBatch, wire.KindBundle, wire.KindIntend, wire.KindCredit, wire.KindGoodbye, wire.KindAsk, wire.KindReport, durable.KindPublish, durable.KindConsume, durable.KindReport, durable.KindManage,
		}
		return cutShort(kinds[o.dice(len(kinds))])
	}, hangUp: malformed},
	{name: "unregistered stream", target: session, script: bytesOf(batch(1, 1, "")), hangUp: malformed},
	{name: "payload too long", target: session, script: bytesOf(frames(register(1, "x/t")), batch(1, 1, xs(payloadBytes+1))), hangUp: malformed, needs: routing},
	{name: "longest payload", target: session, script: bytesOf(frames(register(1, "x/t")), batch(1, 1, xs(payloadBytes))), topics: []string{"x/t"}, needs: routing},
	{name: "two in a bundle", target: session, script: bytesOf(frames(register(1, "x/t"), register(2, "x/u")), bundle(0, "", []uint64{1, 2}, []uint64{1, 2})), topics: []string{"x/t", "x/u"}, needs: routing},
	{name: "empty bundle", target: session, script: bytesOf(bundle(0, "", nil, nil)), hangUp: malformed},
	{name: "bundle out of order", target: session, script: bytesOf(frames(register(1, "y/t")), bundle(0, "", []uint64{1, 1}, []uint64{2, 1})), hangUp: malformed},
	{name: "unregistered stream in a bundle", target: session, script: bytesOf(frames(register(1, "y/t")), bundle(0, "", []uint64{1, 2}, []uint64{1, 2})), hangUp: malformed},
	{name: "batch too long to pass on", target: session, script: longBatch, hangUp: malformed, needs: routing, costly: true},
	{name: "bundle too long", target: session, script: longBundle, hangUp: malformed, needs: routing, costly: true},
	{name: "most prefixes", target: session, script: sends(&wire.Intend{Number: 1, Prefixes: slices.Repeat([]string{"y" + xs(topicBytes-1)}, wire.MaxPrefixes)}), needs: routing},
	{name: "too many prefixes", target: session, script: sends(&wire.Intend{Number: 1, Prefixes: make([]string, wire.MaxPrefixes+1)}), hangUp: malformed},
	{name: "batch after a refusal under an intent", target: session, script: bytesOf(frames(&wire.Intend{Number: 1, Prefixes: []string{"y/"}}, register(1, "y/#")), batch(1, 1, "")), refusal: invalid, needs: routing},
	{name: "channel zero", target: session, script: sends(&wire.Attach{}), hangUp: malformed},
	{name: "channels with no subscriptions", target: session, script: bytesOf(times(mostOfEach+1, func(i int) []byte {
		return frames(&wire.Attach{Channel: uint64(1 + i), Subscription: uint64(i)})
	}))},
	{name: "attaches before it subscribes", target: session, script: sends(&wire.Attach{Channel: 1, Subscription: 1, Version: 1}, subscribe(1, 1, "y/a"))},
	{name: "durable header cut short", target: session, script: sends(&durable.Open{}, &durable.Publish{Floor: 1, Messages: []durable.Publication{
		{Sequence: 1, Topic: "x/t", Record: wire.Record{Headers: []byte{1, 9}}},
	}}), hangUp: malformed, needs: hasDisk},
	{name: "never reads", target: session, script: neverReads, hangUp: overLimit, costly: true, needs: routing},

	{name: "wildcard in a topic", target: session, script: sends(register(1, "x/+")), refusal: invalid},
	{name: "stream reused", target: session, script: sends(register(1, "x/t"), register(1, "x/u")), refusal: invalid, needs: routing},
	{name: "no address", target: session, script: sends(&wire.Register{Topic: "x/t"}), refusal: invalid, needs: func(p plan) bool { return !routing(p) }},
	{name: "too many topics", target: session, script: bytesOf(times(mostOfEach+1, func(i int) []byte {
		return frames(register(uint64(i), fmt.Sprint("y/", i)))
	})), refusal: overLimit},
	{name: "bad filter", target: session, script: sends(subscribe(1, 1, "y#")), refusal: invalid},
	{name: "bad look-up", target: session, script: sends(&wire.Lookup{Filter: topic.Filter{Dialect: 9}, Limit: 1}), refusal: invalid},
	{name: "version goes back", target: session, script: sends(subscribe(1, 2, "y/a"), subscribe(1, 1, "y/a")), refusal: invalid},
	{name: "too many filters", target: session, script: sends(subscribe(1, 1, "y/a", "y/b"), subscribe(2, 1, "y/c", "y/d")), refusal: overLimit},
	{name: "too many subscriptions", target: session, script: bytesOf(times(mostOfEach+1, func(i int) []byte {
		return frames(subscribe(uint64(i), 1, "y/a"))
	})), refusal: overLimit},

	{name: "source sends no frame", target: source, script: bytesOf(text(0, "x/1", ""), []byte("\xf0 junk")), hangUp: malformed, topics: []string{"x/1"}},
	{name: "source claims too much", target: source, script: bytesOf(claims(payloadBytes + topicBytes + 1)), hangUp: malformed},
	{name: "message too long", target: source, script: bytesOf(text(0, "x/2", xs(payloadBytes), xs(topicBytes-2))), hangUp: overLimit},
	{name: "longest messages", target: source, script: bytesOf(times(2, func(int) []byte { return text(0, xs(topicBytes), xs(payloadBytes)) })), topics: []string{xs(topicBytes), xs(topicBytes)}},
	{name: "too many frames", target: source, script: manyFrames("", stockFrames+1), hangUp: overLimit, costly: true},
	{name: "most frames", target: source, script: manyFrames("x/3", stockFrames), topics: []string{"x/3"}, costly: true},
	{name: "topic too long", target: source, script: bytesOf(text(0, xs(topicBytes+1), ""))},
	{name: "late spaces", target: source, script: bytesOf(text(0, xs(254)+" a"), text(0, xs(255)+" a"), text(0, xs(256)+" a"), text(0, " x")), topics: []string{xs(254), xs(255), xs(255)}},
	{name: "odd commands", target: source, script: bytesOf(text(wire.FlagCommand, "\x04PING\x00"), text(wire.FlagCommand, "x/4"))},
	{name: "sink sends no frame", target: sink, script: bytesOf([]byte("\xf0 junk")), hangUp: malformed},
	{name: "prefix too long", target: sink, script: bytesOf(text(0, "\x01y"+xs(topicBytes))), hangUp: overLimit},
	{name: "longest prefix", target: sink, script: bytesOf(text(wire.FlagCommand, "\x09SUBSCRIBEy"+xs(topicBytes-1)))},
	{name: "too many prefixes", target: sink, script: bytesOf(prefixes(mostOfEach + 1)), hangUp: overLimit},
	{name: "most prefixes", target: sink, script: bytesOf(prefixes(mostOfEach), prefixes(mostOfEach), text(0, "\x00y0"), text(0, "\x00y0"), text(0, "\x01yy"))},
	{name: "sends upstream", target: sink, script: bytesOf(text(0, "hello", "\x01", "\x01"), text(0, ""), text(0, "\x00never"))},
}

// neverReads asks for more in replies than a broker keeps for a peer that does not read them.
func neverReads(o *offender) []byte {
	const controlBytes, replyBytes = 16 << 20, mostOfEach * topicBytes
	o.deaf = true
	script := times(mostOfEach, func(i int) []byte { return frames(register(uint64(i), fmt.Sprint("y/", i, xs(topicBytes-3)))) })
	lookup := frames(&wire.Lookup{Filter: topic.Filter{Pattern: "y/+"}, Limit: mostOfEach + 30})
	return append(script, slices.Repeat(lookup, (2*controlBytes+1<<20)/replyBytes)...) // A write in progress may hold as much again.
}
