package durable

import (
	"time"

	"example.com/tandem/model/wire"
)

// The limits on consuming.
const (
	DefaultPrefetch = 64
	MaxPrefetch     = 1 << 14
	// MaxConsumers is for each client.
	MaxConsumers = 1024
)

// Consume attaches a consumer to a queue.
//
// A consumer has one lease, on all the messages that it holds. The lease lasts
// for the queue's ack deadline from each Consume or Report. When the lease ends,
// the consumer ends too, and the client attaches another under a new number.
type Consume struct {
	// Consumer is the client's number for this attachment, never reused.
	Consumer uint64
	Queue    string
	Prefetch int
	NoAck    bool
	// Limit, if not zero, is the most deliveries that the consumer will take.
	Limit uint64

	// NoWait needs a Limit of 1. If no message is ready, the consumer is cancelled with ErrEmpty.
	NoWait bool
	// Batches says that the client knows what Deliver.Follows means.
	Batches bool

	// Pool is only for gateways. A session's consumers with the same Pool, other than zero, share
	// a limit on what they hold. See Adjust.
	Pool uint64
	// Priority is only for gateways too. A consumer gets messages only while none of a higher priority has room.
	Priority int64
}

func (*Consume) Kind() wire.Kind { return KindConsume }

func (f *Consume) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Consumer)
	c.String(&f.Queue)
	wire.Uint(c, &f.Prefetch)
	c.Bool(&f.NoAck)
	wire.Uint(c, &f.Limit)
	if c.Later() {
		c.Bool(&f.NoWait)
		c.Bool(&f.Batches)
	}
}

// Consuming grants a Consume. Cancelled refuses one.
type Consuming struct {
	Consumer    uint64
	AckDeadline time.Duration
}

func (*Consuming) Kind() wire.Kind { return KindConsuming }

func (f *Consuming) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Consumer)
	wire.Uint(c, &f.AckDeadline)
}

// Pushing gives the push gateway a consumer, or changes where that one's
// messages go. No client is sent one.
type Pushing struct {
	Consumer        uint64
	Queue, Endpoint string
	// Timeout is how long each post may take.
	Timeout time.Duration
}

func (*Pushing) Kind() wire.Kind { return KindPushing }

func (f *Pushing) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Consumer)
	c.String(&f.Queue)
	c.String(&f.Endpoint)
	wire.Uint(c, &f.Timeout)
}

// Cancelled ends a consumer. With ErrStaleAck the client may attach again; any
// other reason is final. Reports that the broker took before it have been answered.
type Cancelled struct {
	Consumer uint64
	Reason   wire.Refusal
}

func (*Cancelled) Kind() wire.Kind { return KindCancelled }

func (f *Cancelled) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Consumer)
	c.Refusal(&f.Reason)
}

// Reason is why a message was dead-lettered.
type Reason string

// The reasons.
const (
	Rejected  Reason = "rejected"
	Exhausted Reason = "max-attempts"
	Expired   Reason = "expired"
	// Overflowed occurs only with Traits.DeadOnOverflow.
	Overflowed Reason = "overflowed"
)

// DeadLetter is the history of a message in a dead-letter queue. Any other
// message has the zero value.
type DeadLetter struct {
	Reason   Reason
	Queue    string // the queue that the message came from
	Attempts int    // its attempts in that queue
}

// DeadLetterFields codes a dead letter's history.
func DeadLetterFields(c *wire.Codec, d *DeadLetter) {
	c.String((*string)(&d.Reason))
	if d.Reason != "" {
		c.String(&d.Queue)
		wire.Uint(c, &d.Attempts)
	}
}

// Deliver gives a message to a consumer, under that consumer's lease.
type Deliver struct {
	Consumer uint64
	// Tag counts the consumer's deliveries, from 1.
	Tag         uint64
	ID          uint64
	Attempt     int
	Redelivered bool
	Dead        DeadLetter
	Topic       string
	Sender      string
	Record      wire.Record
	// Follows says that the consumer has yet to answer an earlier delivery with the same
	// ordering key, as far as the broker knows. That happens only with KeyBatches.
	//
	// A Nack or a Requeue in a Report recalls the consumer's later deliveries with that key,
	// which then no longer count against its prefetch or its limit. The client must forget
	// those that it has, and answer none. It must also discard the key's deliveries that have
	// Follows set, until one comes without it or the report is confirmed. A recalled delivery
	// may never be sent, so tags can have gaps.
	Follows bool
}

func (*Deliver) Kind() wire.Kind { return KindDeliver }

func (f *Deliver) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Consumer)
	wire.Uint(c, &f.Tag)
	wire.Uint(c, &f.ID)
	wire.Uint(c, &f.Attempt)
	c.Bool(&f.Redelivered)
	DeadLetterFields(c, &f.Dead)
	c.String(&f.Topic)
	c.String(&f.Sender)
	RecordFields(c, &f.Record)
	if c.Later() {
		c.Bool(&f.Follows)
	}
}

// Verdict is a consumer's answer to a delivery.
type Verdict uint8

// The verdicts.
const (
	Ack     Verdict = iota + 1 // the message is done with
	Nack                       // deliver it again after the back-off
	Reject                     // dead-letter it
	Requeue                    // as Nack, with no back-off
	Extend                     // only in a Commit: put it on loan, with a deadline of its own
)

// Answer is the verdict on one delivery.
type Answer struct {
	Tag     uint64
	Verdict Verdict
}

// Report renews a consumer's lease and says how far it has got.
type Report struct {
	Consumer uint64
	// Number counts the consumer's reports that ask for a Reported. It is zero
	// in a report that needs no answer.
	Number uint64
	// Taken is the last tag that the application has seen. Later deliveries
	// only wait in the client's buffer.
	Taken   uint64
	Answers []Answer
	// Leaving ends the consumer. What was taken and not answered is nacked,
	// and the rest goes back as if it had never been sent.
	Leaving bool
}

func (*Report) Kind() wire.Kind { return KindReport }

func (f *Report) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Consumer)
	wire.Uint(c, &f.Number)
	wire.Uint(c, &f.Taken)
	wire.List(c, &f.Answers, func(c *wire.Codec, a *Answer) {
		wire.Uint(c, &a.Tag)
		wire.Uint(c, &a.Verdict)
	})
	c.Bool(&f.Leaving)
}

// Reported says that a report's answers, and those of all before it, are safe.
type Reported struct {
	Consumer uint64
	Number   uint64
}

func (*Reported) Kind() wire.Kind { return KindReported }

func (f *Reported) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Consumer)
	wire.Uint(c, &f.Number)
}
