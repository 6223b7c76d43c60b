package ledger

import (
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/wire"
)

// CommandKind says what a command does. The values are stored in logs.
type CommandKind uint8

// The kinds of command, each with the fields that it sets.
const (
	// Begin (Term) is a leader's first command. It drops what lived in the
	// last leader's memory: transient messages and exclusive queues.
	Begin CommandKind = iota + 1
	// Publish (Publisher, Floor, Sender, Offers) queues messages.
	Publish
	// Settle (Steps) records what became of messages. With no steps it is a
	// barrier: its outcome comes after that of every earlier command.
	Settle
	// Manage (Request, Owner) changes a queue, a topic or a schema.
	Manage
	// Forget (Publisher) drops a publisher's receipts.
	Forget
	// DeleteExclusive (Owner) deletes a client's exclusive queues.
	DeleteExclusive
	// CollectGarbage drops old receipts and gives back the space of drained queues.
	CollectGarbage
)

// Command is one entry of the log. It carries all that the leader knew and the
// ledger needs, so applying it takes no clock and no disk read.
type Command struct {
	Kind CommandKind
	Time WallTime

	Term uint64

	// Publisher is empty for messages that nobody will resend.
	Publisher string
	Floor     uint64
	Sender    string
	Offers    []Offer

	Steps []Step

	Request durable.Manage
	// Owner is the client to which an exclusive queue belongs.
	Owner uint64
}

// Offer is a message for the queues that match it.
type Offer struct {
	durable.Publication
	// OmittedBytes is the size of a transient payload, which is left out of the log.
	OmittedBytes int64
	// Refusal is the leader's reason to refuse the message. The ledger ignores it
	// for a resent message that is already stored, which must be confirmed again.
	Refusal wire.Refusal
}

// Action is what a Step does.
type Action uint8

// The actions.
const (
	Acknowledge  Action = iota + 1 // remove the message, as done
	Drop                           // remove the message, as lost
	SaveProgress                   // store the message's Progress
	Retry                          // store its Progress, and count a failed attempt
	DeadLetter                     // move Message to the dead-letter queue
	Redrive                        // move Message back to where it came from
)

// Step is an action on one queued message. The leader takes care that no step
// follows one that removes the message, so the ledger need not read the message.
type Step struct {
	Action Action
	Queue  uint64
	Place  uint64
	Summary
	// HasProgress says that there is stored progress to remove too.
	HasProgress bool
	Progress    Progress
	Message     *Message
}

func stepFields(c *wire.Codec, s *Step) {
	wire.Uint(c, &s.Action)
	wire.Uint(c, &s.Queue)
	wire.Uint(c, &s.Place)
	summaryFields(c, &s.Summary)
	c.Bool(&s.HasProgress)
	switch s.Action {
	case SaveProgress, Retry:
		progressFields(c, &s.Progress)
	case DeadLetter, Redrive:
		if s.Message == nil {
			s.Message = new(Message)
		}
		messageFields(c, s.Message)
	}
}

func offerFields(c *wire.Codec, o *Offer) {
	durable.PublicationFields(c, &o.Publication)
	wire.Uint(c, &o.OmittedBytes)
	c.Refusal(&o.Refusal)
}

func commandFields(c *wire.Codec, command *Command) {
	wire.Uint(c, &command.Kind)
	wire.Uint(c, &command.Time)
	switch command.Kind {
	case Begin:
		wire.Uint(c, &command.Term)
	case Publish:
		c.String(&command.Publisher)
		wire.Uint(c, &command.Floor)
		c.String(&command.Sender)
		wire.List(c, &command.Offers, offerFields)
	case Settle:
		wire.List(c, &command.Steps, stepFields)
	case Manage:
		command.Request.Fields(c)
		wire.Uint(c, &command.Owner)
	case DeleteExclusive:
		wire.Uint(c, &command.Owner)
	case Forget:
		c.String(&command.Publisher)
	}
}

// Encode returns the command as it goes in a log.
func (c *Command) Encode() []byte {
	const fixedBytes, itemBytes = 64, 32
	size := fixedBytes + itemBytes*len(c.Steps)
	for i := range c.Offers {
		size += c.Offers[i].Size() + itemBytes
	}
	return wire.AppendFields(make([]byte, 0, size), c, commandFields)
}

// DecodeCommand reverses Encode. The command points into data.
func DecodeCommand(data []byte) (*Command, error) {
	command := new(Command)
	if err := wire.DecodeFields(data, command, commandFields); err != nil {
		return nil, err
	}
	if command.Kind < Begin || command.Kind > CollectGarbage {
		return nil, fmt.Errorf("%w: command kind %d is from a newer version", wire.ErrMalformed, command.Kind)
	}
	return command, nil
}

// Outcome is what a command did, for the leader to act on.
type Outcome struct {
	Kind CommandKind
	Term uint64
	// Receipts cover a Publish's offers, in order.
	Receipts []durable.Receipt
	// Accepted is the offers that were neither refused nor retries.
	Accepted []Acceptance
	Arrivals []Arrival
	// Changed is the queues that were made, updated, purged or deleted.
	Changed []Change
	// Count is the messages purged, deleted or redriven.
	Count   int64
	Refusal wire.Refusal
}

// Acceptance is an offer, by its position, and the ID that it was given.
type Acceptance struct {
	Offer int
	ID    uint64
}

// Arrival is a message that entered a queue.
type Arrival struct {
	Queue   uint64
	Place   uint64
	Message *Message
	Offer   int // its position in a Publish
}

// Change is an operation that was carried out on a queue.
type Change struct {
	Operation durable.Operation
	Queue     *Queue
}
