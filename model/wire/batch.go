package wire

import (
	"fmt"

	"example.com/tandem/model/message"
)

// BatchType says what a run stands for.
type BatchType uint8

// The types of run. All but the first two are marks, which have no body.
const (
	// BatchMessages holds Count messages.
	BatchMessages BatchType = iota
	// BatchDemand does too, and asks for an Unrouted if nothing matches.
	BatchDemand
	// BatchLost says that Count messages from Sequence on will not come.
	BatchLost
	// BatchPosition says that no message before Sequence will come.
	BatchPosition
	// BatchDoubt says that the source lost more than it could keep count of.
	BatchDoubt
)

// IsMark reports whether runs of this type stand for losses.
func (t BatchType) IsMark() bool { return t >= BatchLost }

// BatchOverhead is what a run costs in credit on top of its body's length. It
// stands for the memory that queueing a run takes, however small the run.
const BatchOverhead = 128

// Batch is the frame that carries messages: consecutive ones, from one publisher
// on one topic. Matching, queueing and accounting are done once for the run,
// so their cost per message falls as the load rises.
//
// It is the only frame on the hot path, and so has methods of its own that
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
	Topic    []byte
	Sender   []byte
	// Body is Count records, and takes the rest of the frame.
	Body []byte
}

func (r *Batch) numbers(c *Codec) {
	Uint(c, &r.Channel)
	Uint(c, &r.Type)
	Uint(c, &r.Publisher)
	Uint(c, &r.Stream)
	Uint(c, &r.Order)
	Uint(c, &r.Sequence)
	Uint(c, &r.Count)
}

// AppendHead appends all of the frame but its body, with the given topic and
// sender in place of r's own.
func (r *Batch) AppendHead(dst []byte, topic, sender string) []byte {
	c := Codec{buffer: append(dst, 0, 0, byte(KindBatch))}
	r.numbers(&c)
	c.String(&topic)
	c.String(&sender)
	return patchHeader(c.buffer, len(dst), len(r.Body))
}

// maxSequence keeps sums of sequence numbers and counts from overflowing.
const maxSequence = 1 << 62

// Decode fills r from the bytes that followed its kind. It checks every
// record, so that whoever queues or forwards the body need not.
func (r *Batch) Decode(fields []byte, maxPayloadBytes int) error {
	c := Codec{buffer: fields, decoding: true}
	r.numbers(&c)
	c.Bytes(&r.Topic)
	c.Bytes(&r.Sender)
	r.Body = c.buffer
	switch {
	case c.failed:
		return c.result(KindBatch)
	case r.Type > BatchDoubt || max(r.Order, r.Sequence, r.Count) > maxSequence:
		return fmt.Errorf("%w: a run's type or numbers are out of range", ErrMalformed)
	case r.Type.IsMark() && len(r.Body) > 0:
		return fmt.Errorf("%w: a mark has a body", ErrMalformed)
	case r.Type.IsMark():
		return nil
	case min(r.Order, r.Sequence, r.Count) == 0:
		return fmt.Errorf("%w: a run's order, sequence and count start at 1", ErrMalformed)
	}
	return checkRecords(r.Body, r.Count, maxPayloadBytes)
}
