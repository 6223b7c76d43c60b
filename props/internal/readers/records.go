package readers

import (
	"bytes"
	"errors"
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
	"example.com/tandem/model/wire/catalog"
)

// sometimes returns a value or, as often, the zero value.
func sometimes[T any](t *trial, value T) (zero T) { return pick(t, value, zero) }

func (t *trial) message() message.Message {
	m := message.Message{Payload: t.bytes(), Time: time.Unix(0, int64(t.random.Uint64()))}
	if t.OneIn(4) {
		return m
	}
	text := func() string { return sometimes(t, string(t.bytes())) }
	m.ContentType, m.ContentEncoding, m.ReplyTo, m.CorrelationID, m.OrderingKey = text(), text(), text(), text(), text()
	m.Attributes = pick(t, nil, map[string]string{text(): text()}, map[string]string{text(): text(), "k": text()})
	m.Expiry, m.Priority, m.Transient = sometimes(t, time.Duration(t.number(63))), uint8(t.Dice(3)), t.OneIn(2)
	m.Framing = message.Framing(t.Dice(3))
	for range t.Dice(3) {
		m.Extra = append(m.Extra, t.bytes())
	}
	return m
}

func recordOf(m *message.Message) wire.Record {
	return wire.Record{UnixNanos: m.Time.UnixNano(), Headers: wire.AppendHeaders(nil, m), Payload: m.Payload}
}

func payloadBytes(m *message.Message) int { return len(m.Payload) + len(slices.Concat(m.Extra...)) }

var longHeader = make([]byte, wire.MaxHeaderBytes)

func tryRecord(t *trial) {
	m := t.message()
	record := recordOf(&m)
	// A later version's tag is skipped, and so are a priority and a framing that have no value.
	record.Headers = slices.Concat([]byte(pick(t, "", "", "\x63\x01x", "\x09\x00", "\x0b\x00")), record.Headers)
	data := record.Append(nil)
	t.equal(record.Size(), len(data), "a record's size")

	read := wire.Record{Headers: []byte("of an earlier record")}
	t.equal(read.Read(slices.Concat(data, t.bytes())), len(data), "the number of bytes read of a record")
	var got message.Message
	read.Fill(&got)
	t.equal(got, m, "the message, once decoded,")
	t.equal(read.Framing(), m.Framing, "the record's framing")
	cut := t.Dice(len(data))
	t.equal(new(wire.Record).Read(data[:cut]), 0, "the size of a record that is cut to %d of %d bytes", cut, len(data))

	limit := max(0, payloadBytes(&m)-t.Dice(2))
	t.equal(read.Fits(limit), limit == payloadBytes(&m), "whether %d bytes of payload fit %d", payloadBytes(&m), limit)
	t.equal(read.Check(limit) == nil, limit == payloadBytes(&m), "whether %d bytes of payload pass %d", payloadBytes(&m), limit)
	read.Headers = append(slices.Clone(read.Headers), 1, 5, 'x')
	t.require(errors.Is(read.Check(1<<20), wire.ErrMalformed), "a record whose last header is cut short passes")

	if t.OneIn(10) {
		const tagAndLengthBytes = 4
		over := t.Dice(2)
		long := recordOf(&message.Message{ContentType: string(longHeader[tagAndLengthBytes-over:])})
		t.equal(long.Fits(1), over == 0, "whether %d bytes of headers fit", len(long.Headers))
	}
	m.Topic = "t"
	first := map[message.Framing][][]byte{
		message.Multipart: {[]byte("t"), m.Payload}, message.Spaced: {append([]byte("t "), m.Payload...)}, message.Joined: {append([]byte("t"), m.Payload...)},
	}
	t.equal(m.Frames(), append(first[m.Framing], m.Extra...), "the frames of a %s message", m.Framing)
}

func encodeBatch(b *wire.Batch) []byte {
	return append(b.AppendHead(nil, string(b.Topic), string(b.Sender)), b.Body...)
}

func tryBatch(t *trial) {
	const mostSequence = 1 << 62
	example := wire.Batch{Publisher: 7, Stream: 1, Order: 1, Sequence: 1, Count: 1, Topic: []byte("t"), Body: (&wire.Record{UnixNanos: 1, Payload: []byte("hi")}).Append(nil)}
	t.equal(string(encodeBatch(&example)), "\x00\x16\x15\x00\x00\x07\x01\x01\x01\x01\x01t\x00\x01\x00\x00\x00\x00\x00\x00\x00\x04hi", "the manual's batch")

	b := wire.Batch{
		Type: wire.BatchType(t.Dice(5)), Publisher: message.PeerID(t.number(64)), Stream: t.number(64),
		Order: t.number(62), Sequence: pick(t, t.number(62), mostSequence), Count: uint64(1 + t.Dice(3)), Topic: t.bytes(), Sender: t.bytes(), Body: []byte{},
	}
	isMark, largest := b.Type > wire.BatchDemand, 0
	for i := uint64(0); i < b.Count && !isMark; i++ {
		m := t.message()
		record := recordOf(&m)
		b.Body, largest = record.Append(b.Body), max(largest, payloadBytes(&m))
	}
	onZero := encodeBatch(&b)
	t.equal(catalog.Decode(wire.KindBatch, t.body(onZero)[1:]), &b, "a batch, once decoded,")
	b.Channel = t.number(64)
	data := encodeBatch(&b)
	head := len(onZero) - t.Dice(len(b.Body)+1)
	t.require(bytes.Equal(append(wire.Rechannel(nil, onZero[:head], b.Channel), onZero[head:]...), data), "a batch changes when it moves to channel %d", b.Channel)
	other := pick(t, data, wire.Append(nil, &wire.Sync{}), []byte{0, 1, byte(wire.KindBatch)}, onZero[:3], []byte("\xff\x02\x15\x00"))
	t.equal(wire.Rechannel(nil, other, 5), other, "what is no batch on channel 0, once moved,")
	t.require(new(wire.Batch).Decode(t.body(data)[1:], largest) == nil, "a batch is refused at the limit on payloads")

	faults := []string{"type", "number", "head", "body"}
	if !isMark {
		faults = append(faults, "zero", "count", "record", "payload")
	}
	number, fault := pick(t, &b.Order, &b.Sequence, &b.Count), pick(t, faults...)
	switch fault {
	case "type":
		b.Type, b.Body = wire.BatchDoubt+1, nil
	case "number":
		*number = mostSequence + 1
	case "body":
		b.Body = append(b.Body, 0)
	case "zero":
		b.Body, *number = b.Body[:pick(t, 0, len(b.Body))], 0
	case "count":
		b.Count++
	case "record":
		b.Body = b.Body[:len(b.Body)-1]
	case "payload":
		largest--
	}
	fields := t.body(encodeBatch(&b))[1:]
	if fault == "head" {
		fields = fields[:t.Dice(len(fields)-len(b.Body))]
	}
	t.require(errors.Is(new(wire.Batch).Decode(fields, largest), wire.ErrMalformed), "a batch with a bad %s decodes", fault)
}
