package wire

import (
	"encoding/binary"
	"fmt"

	"example.com/tandem/model/message"
)

// MaxBundleBytes bounds the costs of a bundle's batches and the lengths of their
// topics, in all. The broker can then pass any bundle on within the limit on frames.
const MaxBundleBytes = 512 << 10

// Bundle is the frame for several batches of messages from one publisher, each on a topic of
// its own. It means the same as those batches sent one after another, except that only the
// first needs credit. What they have in common is said once:
//
//	channel | urgency | deadline | publisher | sender$ | batch | batch ...
//
//	batch:  stream | order | sequence | count | topic$ | records$
//
// Like Batch it is on the hot path, and decoded slices point into the frame.
type Bundle struct {
	Channel   uint64
	Urgency   message.Urgency
	Deadline  int64
	Publisher message.PeerID
	Sender    []byte

	// rest is the batches that Next has yet to read, and earliest the lowest order that they may have.
	rest     []byte
	earliest uint64
}

func (b *Bundle) fields(c *Codec) {
	Uint(c, &b.Channel)
	Uint(c, &b.Urgency)
	Uint(c, &b.Deadline)
	Uint(c, &b.Publisher)
}

// AppendHead begins the frame, with the given sender in place of b's own. The caller
// then calls AppendBundled for each batch, and EndBundle.
func (b *Bundle) AppendHead(dst []byte, sender string) []byte {
	c := Codec{buffer: append(append(dst, FlagLong, 0, 0, 0, 0, 0, 0, 0, 0), byte(KindBundle))}
	b.fields(&c)
	c.String(&sender)
	return c.buffer
}

// AppendBundled appends one of a bundle's batches.
func AppendBundled(dst []byte, stream, order, sequence, count uint64, topic string, records []byte) []byte {
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, stream), order)
	dst = binary.AppendUvarint(binary.AppendUvarint(dst, sequence), count)
	dst = append(binary.AppendUvarint(dst, uint64(len(topic))), topic...)
	return append(binary.AppendUvarint(dst, uint64(len(records))), records...)
}

// EndBundle gives its size to a frame that AppendHead began. ZMTP lets a frame of any size
// have the long header, so nothing has to be moved.
func EndBundle(frame []byte) {
	binary.BigEndian.PutUint64(frame[1:], uint64(len(frame)-longHeaderBytes))
}

// Decode reads the head of the frame from the bytes that followed its kind.
func (b *Bundle) Decode(fields []byte) error {
	c := Codec{buffer: fields, decoding: true}
	b.fields(&c)
	c.Bytes(&b.Sender)
	b.rest = c.buffer
	if !c.failed && (b.Urgency > message.MaxUrgency || len(b.rest) == 0 || len(b.rest) > MaxBundleBytes) {
		return fmt.Errorf("%w: a bundle's urgency or size is out of range", ErrMalformed)
	}
	return c.result(KindBundle)
}

// More reports whether Next has another batch.
func (b *Bundle) More() bool { return len(b.rest) > 0 }

// Lookahead is room for the batches that one call of Next reads. Their receiver can look all
// their streams up in one short loop, in which the processor waits for many cache misses at once.
type Lookahead [32]Batch

// Next returns the next batches, in the memory of room, and checks each as Batch.Decode does.
func (b *Bundle) Next(room *Lookahead, maxPayloadBytes int) ([]Batch, error) {
	c, count := Codec{buffer: b.rest, decoding: true}, 0
	for ; count < len(room) && len(c.buffer) > 0; count++ {
		batch := &room[count]
		batch.Channel, batch.Urgency, batch.Deadline, batch.Publisher, batch.Sender = b.Channel, b.Urgency, b.Deadline, b.Publisher, b.Sender
		batch.Stream, batch.Order, batch.Sequence, batch.Count = c.number(), c.number(), c.number(), c.number()
		batch.Topic, batch.Body = c.bytes(), c.bytes()
		switch {
		case c.failed:
			return nil, c.result(KindBundle)
		case batch.Order < b.earliest:
			return nil, fmt.Errorf("%w: a bundle's batches are out of order", ErrMalformed)
		}
		if err := batch.check(maxPayloadBytes); err != nil {
			return nil, err
		}
		b.earliest = batch.Order + batch.Count
	}
	b.rest = c.buffer
	return room[:count], nil
}
