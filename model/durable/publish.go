package durable

import (
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// The limits on confirmed publishing.
const (
	// WindowMessages and WindowBytes bound what one client has unconfirmed. It
	// may start a message of any size while it is below both.
	WindowMessages = 4096
	WindowBytes    = 4 << 20
	// Remembered is how long the broker can recognize a resent message. ResendFor
	// is how long a client goes on resending, which must be less.
	Remembered = 10 * time.Minute
	ResendFor  = Remembered / 2
	// MaxKeyBytes bounds a deduplication key.
	MaxKeyBytes = 255
	// MaxPriority is the highest priority. The broker lowers any higher one to it.
	MaxPriority = 9
)

// PublishOptions are the conditions of one confirmed publish.
type PublishOptions struct {
	// Mandatory refuses the message if no queue takes it.
	Mandatory bool
	// Immediate refuses the message unless a consumer can take it at once.
	Immediate bool
	// DeduplicationKey makes the application's own retries safe, as the
	// client's already are. For ten minutes, a message from the same sender
	// with the same topic and key is confirmed with the first one's ID and not
	// stored.
	DeduplicationKey string
}

// Publication is one message of a Publish frame.
type Publication struct {
	// Sequence rises with each of a client's confirmed publishes, from 1.
	Sequence uint64
	Topic    string
	Record   wire.Record
	PublishOptions
	// Deadline is when live subscribers have no more use for the message, on the broker's clock,
	// or zero. It and Purpose are fields of the Publish frame alone.
	Deadline int64
	Purpose  Purpose
	Directions
}

// Purpose is what the broker is to do with a publication.
type Purpose uint8

// The purposes.
const (
	Send         Purpose = iota // Publish it now.
	SetWill                     // Publish it if the client goes without a farewell.
	WithdrawWill                // Forget the client's will.
)

// Life returns how long after its publishing a message with an expiry is of use.
func Life(m *message.Message) time.Duration {
	const longest = 50 * 365 * 24 * time.Hour // Sums of times must not overflow.
	return min(m.Expiry, longest) + max(0, min(m.Delay, MaxDelay))
}

// Size returns how much of WindowBytes the publication takes.
func (p *Publication) Size() int { return len(p.Topic) + len(p.Record.Headers) + len(p.Record.Payload) }

// CheckMessage returns why a queue cannot take m's priority, expiry or delay, or nil.
func CheckMessage(m *message.Message) error {
	switch {
	case m.Priority > MaxPriority || m.Expiry < 0:
		return invalidf("the priority must be from 0 to %d, and the expiry not negative", MaxPriority)
	case m.Delay < 0 || m.Delay > MaxDelay:
		return invalidf("the delay is %v; it must be from 0 to %d days", m.Delay, MaxDelay/(24*time.Hour))
	case m.Retain && (m.Delay > 0 || m.Transient):
		return invalidf("a retained message cannot be delayed or transient")
	}
	return nil
}

// PublicationFields codes a publication.
func PublicationFields(c *wire.Codec, p *Publication) {
	wire.Uint(c, &p.Sequence)
	c.String(&p.Topic)
	RecordFields(c, &p.Record)
	c.Bool(&p.Mandatory)
	c.Bool(&p.Immediate)
	c.String(&p.DeduplicationKey)
}

// RecordFields codes a message's time, headers and payload.
func RecordFields(c *wire.Codec, r *wire.Record) {
	c.Bits(&r.UnixNanos) // The time is negative if the clock is set before 1970.
	c.Bytes(&r.Headers)
	c.Bytes(&r.Payload)
}

// Publish carries messages that are to be confirmed.
type Publish struct {
	// Floor is the lowest sequence number that the client may yet resend.
	Floor    uint64
	Messages []Publication
}

func (*Publish) Kind() wire.Kind { return KindPublish }

func (f *Publish) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Floor)
	wire.List(c, &f.Messages, PublicationFields)
	if c.More(slices.ContainsFunc(f.Messages, func(p Publication) bool { return p.Deadline != 0 || p.Purpose != Send })) {
		for i := range f.Messages {
			wire.Uint(c, &f.Messages[i].Deadline)
			wire.Uint(c, &f.Messages[i].Purpose)
		}
	}
}

// Receipt is the result of Count publications with consecutive sequence
// numbers. They were either refused, or given consecutive IDs.
type Receipt struct {
	Sequence uint64
	Count    uint64
	ID       uint64
	Refusal  wire.Refusal
}

// ReceiptFields codes a receipt.
func ReceiptFields(c *wire.Codec, r *Receipt) {
	wire.Uint(c, &r.Sequence)
	wire.Uint(c, &r.Count)
	wire.Uint(c, &r.ID)
	c.Refusal(&r.Refusal)
}

// Confirm answers Publish, once its messages are safe.
type Confirm struct {
	Receipts []Receipt
}

func (*Confirm) Kind() wire.Kind { return KindConfirm }

func (f *Confirm) Fields(c *wire.Codec) { wire.List(c, &f.Receipts, ReceiptFields) }
