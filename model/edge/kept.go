package edge

import (
	"encoding/binary"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// Some protocols cannot write a message in the same way for every subscriber: it may need a
// packet identifier, or have to wait for the peer's flow control. An outbox that has a Writer
// keeps such messages as they are, still in shared buffers, and hands them over one at a time.

// Writer is one subscriber's way of writing the messages that its outbox keeps.
type Writer interface {
	// Choose says how the outbox is to take a batch. It must not call the session.
	Choose(topic string, expires bool) Handling
	// Write adds a message to out, or reports false if the message has to wait. The message is
	// valid during the call, and a payload that is worth sharing until the write has finished.
	Write(out *machine.Outgoing, m *Kept) bool
}

// Handling is what an outbox does with a batch.
type Handling uint8

// The ways of handling a batch.
const (
	// Encode gives the batch to the outbox's Encoder.
	Encode Handling = iota
	// Keep leaves the messages for the Writer.
	Keep
	// KeepAssured is Keep for a peer that must not miss a message unawares, unless that was
	// sent at most once. A stalled outbox holds more of those, and then reports Lost.
	KeepAssured
	// KeepAtMostOnce is Keep for the messages that were sent at most once. The rest are left out.
	KeepAtMostOnce
)

// Kept is a message on its way to a Writer.
type Kept struct {
	Topic  []byte
	Record wire.Record
	// Ends is when the message expires, or Never.
	Ends machine.Time
	// Value is nil unless the message is a retained value. Owner is then what PushValues was given.
	Value *wire.Value
	Owner any
}

// SetWriter gives a new outbox a writer.
func (o *Outbox) SetWriter(writer Writer) { o.writer = writer }

// Lost reports whether the outbox has had to discard a message that was assured.
func (o *Outbox) Lost() bool { return o.lost }

// owedValues is the content of a chunk of retained values.
type owedValues struct {
	values []*wire.Value
	owner  any
}

// valueBytes is what each of those counts toward the outbox's limit. It has no copy of them.
const valueBytes = 16

// PushValues queues retained values for the Writer, behind all that the outbox has. They are assured.
func (o *Outbox) PushValues(values []*wire.Value, owner any) {
	if len(values) > 0 {
		c := chunk{owed: &owedValues{values, owner}, count: uint64(len(values)), kept: true, assured: true}
		o.push(nil, c, 0)
	}
}

// keeper is the Encoder of kept chunks, which are a series of runs:
//
//	| size of topic: 4 bytes | topic | size of records: 4 bytes | records |
type keeper struct {
	atMostOnceOnly bool
	// count and assured describe the last run. It is assured unless all of it was sent at most once.
	count   uint64
	assured bool
}

const sizeBytes = 4

// Encode implements Encoder.
func (k *keeper) Encode(dst []byte, batch flow.Batch) []byte {
	dst = append(binary.LittleEndian.AppendUint32(dst, uint32(len(batch.Stream.Topic))), batch.Stream.Topic...)
	dst = binary.LittleEndian.AppendUint32(dst, 0)
	start := len(dst)
	k.count, k.assured = 0, false
	var record wire.Record
	for body := batch.Body; len(body) > 0; {
		size := record.Read(body)
		if atMostOnce := record.AtMostOnce(); atMostOnce || !k.atMostOnceOnly {
			dst, k.count, k.assured = append(dst, body[:size]...), k.count+1, k.assured || !atMostOnce
		}
		body = body[size:]
	}
	binary.LittleEndian.PutUint32(dst[start-sizeBytes:], uint32(len(dst)-start))
	return dst
}

// cursor is how far the Writer has come in the oldest chunk.
type cursor struct {
	// run is where the present run begins, and next is where its next record does.
	run, next int
	taken     uint64
}

// deliverTo puts a whole batch in a session's outbox.
func (e *encodedBatch) deliverTo(o *Outbox, pool *flow.Pool, batch flow.Batch, payloadBytes int) {
	encoder, handling := o.encoder, Encode
	if o.writer != nil {
		handling = o.writer.Choose(batch.Stream.Topic, batch.Lifetime != nil)
	}
	if handling == KeepAtMostOnce {
		e.keepSome.atMostOnceOnly = true
		encoder = &e.keepSome
	} else if handling != Encode {
		encoder = &e.keepAll
	}
	c := e.of(pool, encoder, batch)
	c.assured = c.assured && handling == KeepAssured
	c.expendable = c.expendable && !c.assured
	if c.count > 0 {
		o.push(pool, c, payloadBytes)
	}
}

// writeKept offers the Writer what is left of the oldest chunk, until it declines or the write is full.
func (o *Outbox) writeKept(out *machine.Outgoing) (declined bool) {
	c, at, m := o.chunks.At(0), &o.cursor, &o.offered
	if c.buffer != nil && len(c.buffer.Bytes) >= shareBytes {
		c.buffer.Retain()
		o.writing = append(o.writing, c.buffer)
	}
	for limit := o.env.Limit(writeBytes); at.taken < c.count && out.Len() < limit && !declined; {
		after, before := o.read(c, m), out.Len()
		switch {
		case m.Ends <= o.env.Now:
			o.state.dropped++
		case !o.writer.Write(out, m):
			declined = true
			continue
		case out.Len() > before:
			o.state.delivered++
		}
		o.takenBytes += len(m.Topic) + m.Record.Size()
		*at = after
	}
	*m = Kept{}
	if at.taken == c.count {
		o.pop(&o.state.delivered).Release()
	}
	return declined
}

// read fills m with the message at the cursor, and returns the cursor that follows it.
func (o *Outbox) read(c *chunk, m *Kept) cursor {
	at := o.cursor
	at.taken++
	m.Ends = machine.Never
	if c.owed != nil {
		value := c.owed.values[at.taken-1]
		m.Topic, m.Record, m.Value, m.Owner = []byte(value.Topic), value.Record, value, c.owed.owner
		if value.Ends != 0 {
			m.Ends = o.env.Now + machine.Time(value.Ends-o.env.Wall())
		}
		return at
	}
	if c.lifetime != nil {
		m.Ends = c.lifetime.Ends
	}
	data := c.buffer.Bytes
	topicEnd := at.run + sizeBytes + int(binary.LittleEndian.Uint32(data[at.run:]))
	m.Topic, at.next = data[at.run+sizeBytes:topicEnd], max(at.next, topicEnd+sizeBytes)
	at.next += m.Record.Read(data[at.next:])
	if at.next == topicEnd+sizeBytes+int(binary.LittleEndian.Uint32(data[topicEnd:])) {
		at.run = at.next
	}
	return at
}

// AppendPayload adds a payload that will outlast the write, and copies it only if it is small.
func AppendPayload(out *machine.Outgoing, payload []byte) {
	if len(payload) >= shareBytes {
		out.AppendShared(payload)
	} else {
		out.Buffer = append(out.Buffer, payload...)
	}
}
