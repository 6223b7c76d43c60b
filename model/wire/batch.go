package wire

import (
	"encoding/binary"
	"fmt"

	"example.com/tandem/model/message"
)

// BatchType says whether a batch holds messages or reports a loss.
type BatchType uint8

// The types of batch. All but the first two are marks: they have no body, and
// tell a subscriber about messages that it will not get.
const (
	// BatchMessages holds Count messages.
	BatchMessages BatchType = iota
	// BatchDemand holds Count messages, and asks for an Unrouted if nothing matches.
	BatchDemand
	// BatchLost says that Count messages from Sequence on will not come.
	BatchLost
	// BatchPosition says that no message before Sequence will come.
	BatchPosition
	// BatchDoubt says that the source lost more than it could keep count of.
	BatchDoubt
)

// IsMark reports whether batches of this type are marks.
func (t BatchType) IsMark() bool { return t >= BatchLost }

// BatchOverhead is what a batch costs in credit on top of its body's length. It
// stands for the memory that queueing takes, however small the batch is.
const BatchOverhead = 128

// Batch is the frame that carries messages: consecutive ones, from one publisher
// on one topic. Matching, queueing and accounting are done once for a batch,
// so their cost per message falls as the load rises.
//
// It is on the hot path, and so has methods of its own that
// neither allocate nor copy the body. Decoded slices point into the frame.
type Batch struct {
	Channel   uint64
	Type      BatchType
	Publisher message.PeerID
	Stream    uint64
	// Order is the first message's place among all of its publisher's, and
	// Sequence its place in the stream. Both count from 1.
	Order    uint64
	Sequence uint64
	Count    uint64
	Urgency  message.Urgency
	// Deadline, unless it is zero, is when the messages expire, by the receiver's Clock.
	Deadline int64
	Topic    []byte
	Sender   []byte
	// Body is Count records, and takes the rest of the frame.
	Body []byte
}

// A batch's type shares its byte with the urgency, and with a flag for the deadline:
//
//	bit  5             4  3      2  1  0
//	   | has deadline | urgency | type    |
const (
	urgencyShift = 3
	typeMask     = 1<<urgencyShift - 1
	hasDeadline  = 1 << 5
)

func (b *Batch) numbers(c *Codec) {
	Uint(c, &b.Channel)
	bits := uint8(b.Type) | uint8(b.Urgency)<<urgencyShift
	if b.Deadline != 0 {
		bits |= hasDeadline
	}
	Uint(c, &bits)
	if c.decoding {
		b.Type, b.Urgency, b.Deadline = BatchType(bits&typeMask), message.Urgency(bits&^hasDeadline>>urgencyShift), 0
	}
	if bits&hasDeadline != 0 {
		Uint(c, &b.Deadline)
	}
	Uint(c, &b.Publisher)
	Uint(c, &b.Stream)
	Uint(c, &b.Order)
	Uint(c, &b.Sequence)
	Uint(c, &b.Count)
}

// AppendHead appends all of the frame but its body, with the given topic and
// sender in place of b's own.
func (b *Batch) AppendHead(dst []byte, topic, sender string) []byte {
	c := Codec{buffer: append(dst, 0, 0, byte(KindBatch))}
	b.numbers(&c)
	c.String(&topic)
	c.String(&sender)
	return patchHeader(c.buffer, len(dst), len(b.Body))
}

// maxSequence keeps sums of sequence numbers and counts from overflowing.
const maxSequence = 1 << 62

// Decode fills b from the bytes that followed its kind. It checks every
// record, so code that queues or forwards the body can trust it.
func (b *Batch) Decode(fields []byte, maxPayloadBytes int) error {
	c := Codec{buffer: fields, decoding: true}
	b.numbers(&c)
	c.Bytes(&b.Topic)
	c.Bytes(&b.Sender)
	b.Body = c.buffer
	if c.failed {
		return c.result(KindBatch)
	}
	return b.check(maxPayloadBytes)
}

// maxNumbersBytes is the most that a batch's frame takes besides its topic, its sender and its body.
const maxNumbersBytes = 2 + 9*binary.MaxVarintLen64

// CheckRelay returns an error if the frame would pass the limit on frames once a broker
// had put in a topic and a sender of that many bytes in all.
func (b *Batch) CheckRelay(nameBytes int, terms *Terms) error {
	if maxNumbersBytes+nameBytes+len(b.Body) > terms.FrameBytes() {
		return fmt.Errorf("%w: a batch with %d bytes of records is too large to pass on", ErrMalformed, len(b.Body))
	}
	return nil
}

func (b *Batch) check(maxPayloadBytes int) error {
	switch {
	case b.Type > BatchDoubt || b.Urgency > message.MaxUrgency || max(b.Order, b.Sequence, b.Count) > maxSequence:
		return fmt.Errorf("%w: a batch's type or numbers are out of range", ErrMalformed)
	case b.Type.IsMark() && len(b.Body) > 0:
		return fmt.Errorf("%w: a mark has a body", ErrMalformed)
	case b.Type.IsMark():
		return nil
	case min(b.Order, b.Sequence, b.Count) == 0:
		return fmt.Errorf("%w: a batch's order, sequence and count start at 1", ErrMalformed)
	}
	return checkRecords(b.Body, b.Count, maxPayloadBytes)
}

// Rechannel appends frame to dst with its channel changed. The frame is a Batch on
// channel 0, or the start of one. Anything else is appended as it is.
func Rechannel(dst, frame []byte, channel uint64) []byte {
	header, total, err := measure(frame, maxSize+controlFrameBytes)
	if err != nil || min(total, len(frame)) < header+2 || Kind(frame[header]) != KindBatch || frame[header+1] != 0 {
		return append(dst, frame...)
	}
	var scratch [binary.MaxVarintLen64]byte
	number := binary.AppendUvarint(scratch[:0], channel)
	dst = append(AppendHeader(dst, 0, total-header-1+len(number)), byte(KindBatch))
	return append(append(dst, number...), frame[header+2:]...)
}
