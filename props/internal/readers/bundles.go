package readers

import (
	"bytes"
	"encoding/binary"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
	"example.com/tandem/model/wire/catalog"
)

// tryBundle checks that a bundle reads as the batches that went into it, and not at all if it is cut short.
func tryBundle(t *trial) {
	head := wire.Bundle{Channel: t.number(64), Urgency: message.Urgency(t.Dice(int(message.MaxUrgency) + 1)), Publisher: message.PeerID(t.number(64))}
	data, want, order := head.AppendHead(nil, "sender"), new(catalog.Bundle), uint64(1)
	headBytes := len(data)
	for range 1 + t.Dice(4) {
		b := wire.Batch{
			Channel: head.Channel, Urgency: head.Urgency, Publisher: head.Publisher, Sender: []byte("sender"), Topic: []byte("t"),
			Stream: t.number(64), Order: order + uint64(t.Dice(3)), Sequence: uint64(1 + t.Dice(1000)), Count: uint64(1 + t.Dice(3)),
		}
		for range b.Count {
			b.Body = (&wire.Record{UnixNanos: 1, Payload: make([]byte, t.Dice(200))}).Append(b.Body)
		}
		data = wire.AppendBundled(data, b.Stream, b.Order, b.Sequence, b.Count, string(b.Topic), b.Body)
		want.Batches, order = append(want.Batches, b), b.Order+b.Count
	}
	wire.EndBundle(data)
	const kindAt = 9 // A bundle of any size has the long header.
	t.require(bytes.HasPrefix(data, binary.BigEndian.AppendUint64([]byte{wire.FlagLong}, uint64(len(data)-kindAt))), "a bundle has the header % x", data[:kindAt])
	fields := data[kindAt+1:]
	t.equal(catalog.Decode(wire.KindBundle, fields), want, "a bundle, once decoded,")
	t.require(catalog.Decode(wire.KindBundle, fields[:len(fields)-1]) == nil, "a bundle that is cut short decodes")
	t.require(catalog.Decode(wire.KindBundle, fields[:len(fields)-len(data)+headBytes]) == nil, "a bundle with no batch decodes")
}
