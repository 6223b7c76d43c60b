package ledger

import (
	"fmt"
	"slices"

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
	// Publish (Publisher, Floor, Sender, Offers, Retention) queues messages.
	Publish
	// Settle (Steps) records what became of messages. With no steps it is a
	// barrier: its outcome comes after that of every earlier command.
	Settle
	// Manage (Request, Owner) changes a queue, a topic or a schema.
	Manage
	// Forget (Publisher) drops a publisher's receipts and will.
	Forget
	// DeleteExclusive (Owner) deletes a client's exclusive queues.
	DeleteExclusive
	// CollectGarbage drops old receipts and gives back the space of drained queues.
	CollectGarbage

	// Upgrade (Layout) moves the ledger to format 2, which has the kinds from here on. With
	// a Quota it moves the ledger to format 3.
	Upgrade
	// Transact (Sender, Offers, Steps) is a Publish and a Settle, of which both happen or neither.
	Transact
	// Expand (Queue, Place, Labels) gives entries to the first folded messages of a journal.
	Expand
	// Trim (Queue, Extents) drops the oldest of a journal's extents, as far as they are outlived.
	Trim
	// Release (Queue, Area, Labels) queues delayed messages that are due.
	Release
	// Locate (Queue, Revision, Position, Before, Request) seeks or makes a snapshot.
	Locate
	// Collect (Collection) updates the counts of references, and deletes the bodies that have none.
	Collect
	// Sweep (Swept) deletes a page of an abandoned area.
	Sweep
	// Use (Queue) records that a queue has had a consumer.
	Use
	// Retire (Queue, Revision) deletes a queue that has lost its consumers or is unused.
	Retire

	lastKind = Retire
	// quotaMarker is no kind. It and a Quota go before the kind of a command that has one.
	quotaMarker CommandKind = 127
	// extrasMarker and the Extras go before that, in a command that has them.
	extrasMarker CommandKind = 126
)

// Command is one entry of the log. It carries all that the leader knew and the
// ledger needs, so applying it takes no clock and no disk read.
type Command struct {
	Kind   CommandKind
	Time   WallTime
	Quota  Quota
	Extras Extras

	Term uint64

	// Publisher is empty for messages that nobody will resend.
	Publisher string
	Floor     uint64
	Sender    string
	Offers    []Offer
	Retention Retention

	Steps []Step

	Request durable.Manage
	// Owner is the client to which an exclusive queue belongs.
	Owner uint64

	// Queue is an ID. Revision and Area are the queue's when the leader decided, and Place is
	// that of the first label. The command does nothing if they are out of date.
	Queue, Revision, Area, Place uint64
	Labels                       []*Message
	Extents                      []Extent
	// Position is one in the queue's journal, and Before is the lasting messages before it.
	Position uint64
	Before   Amount

	Layout     Layout
	Collection Collection
	Swept      SweptPage
}

// Offer is a message for the queues that match it.
type Offer struct {
	durable.Publication
	// OmittedBytes is the size of a transient payload, which is left out of the log.
	OmittedBytes int64
	// Refusal is the leader's reason to refuse the message. The ledger ignores it
	// for a resent message that is already stored, which must be confirmed again.
	Refusal wire.Refusal
	// Spilled stores a transient message like any other, since the leader has no memory for it.
	Spilled bool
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

// stepsFields ends a command. The numbers of bodies follow the list, where format 1 has nothing.
func stepsFields(c *wire.Codec, steps *[]Step) {
	wire.List(c, steps, stepFields)
	if !c.More(slices.ContainsFunc(*steps, func(s Step) bool { return s.Body != 0 })) {
		return
	}
	for i := range *steps {
		step := &(*steps)[i]
		wire.Uint(c, &step.Body)
		if step.Message != nil {
			wire.Uint(c, &step.Message.Body)
		}
	}
}

func (command *Command) offerFields(c *wire.Codec, o *Offer) {
	durable.PublicationFields(c, &o.Publication)
	wire.Uint(c, &o.OmittedBytes)
	c.Refusal(&o.Refusal)
	if command.Extras.Present {
		durable.DirectionsFields(c, &o.Directions)
		c.Bool(&o.Spilled)
	}
}

// kindFields codes the kind, and ahead of it each part that format 3 adds, after its marker.
func kindFields(c *wire.Codec, command *Command) {
	next := func(marker CommandKind, present bool) CommandKind {
		if !present {
			marker = command.Kind
		}
		wire.Uint(c, &marker)
		return marker
	}
	var kind CommandKind
	if command.Extras.Present {
		kind = next(extrasMarker, true)
	} else {
		kind = next(quotaMarker, command.Quota.Present)
	}
	if kind == extrasMarker {
		extrasFields(c, &command.Extras)
		kind = next(quotaMarker, command.Quota.Present)
	}
	if kind == quotaMarker {
		quotaFields(c, &command.Quota)
		kind = next(0, false)
	}
	if kind != command.Kind { // An encoder writes to no field.
		command.Kind = kind
	}
}

func commandFields(c *wire.Codec, command *Command) {
	kindFields(c, command)
	wire.Uint(c, &command.Time)
	switch command.Kind {
	case Begin:
		wire.Uint(c, &command.Term)
	case Publish:
		c.String(&command.Publisher)
		wire.Uint(c, &command.Floor)
		c.String(&command.Sender)
		wire.List(c, &command.Offers, command.offerFields)
		retentionFields(c, &command.Retention)
	case Settle:
		stepsFields(c, &command.Steps)
	case Manage:
		command.Request.FirstFields(c)
		wire.Uint(c, &command.Owner)
		command.Request.LaterFields(c)
	case DeleteExclusive:
		wire.Uint(c, &command.Owner)
	case Forget:
		c.String(&command.Publisher)
	default:
		laterCommandFields(c, command)
	}
}

func laterCommandFields(c *wire.Codec, command *Command) {
	switch command.Kind {
	case Upgrade:
		layoutFields(c, &command.Layout)
	case Transact:
		c.String(&command.Sender)
		wire.List(c, &command.Offers, command.offerFields)
		stepsFields(c, &command.Steps)
	case Expand, Release:
		wire.Uint(c, &command.Queue)
		wire.Uint(c, &command.Area)
		wire.Uint(c, &command.Place)
		wire.List(c, &command.Labels, labelPointerFields)
	case Trim:
		wire.Uint(c, &command.Queue)
		wire.List(c, &command.Extents, extentFields)
	case Locate:
		wire.Uint(c, &command.Queue)
		wire.Uint(c, &command.Revision)
		wire.Uint(c, &command.Position)
		amountFields(c, &command.Before)
		command.Request.Fields(c)
	case Collect:
		collectionFields(c, &command.Collection)
	case Sweep:
		sweptPageFields(c, &command.Swept)
	case Use, Retire:
		wire.Uint(c, &command.Queue)
		wire.Uint(c, &command.Revision)
	}
}

// Encode returns the command as it goes in a log.
func (command *Command) Encode() []byte {
	const fixedBytes, itemBytes = 64, 32
	size := fixedBytes + itemBytes*(len(command.Steps)+2*len(command.Labels))
	for i := range command.Offers {
		size += command.Offers[i].Size() + itemBytes*(1+len(command.Offers[i].Queues))
	}
	return wire.AppendFields(make([]byte, 0, size), command, commandFields)
}

// DecodeCommand reverses Encode. The command points into data.
func DecodeCommand(data []byte) (*Command, error) {
	command := new(Command)
	if err := wire.DecodeFields(data, command, commandFields); err != nil {
		return nil, err
	}
	if command.Kind < Begin || command.Kind > lastKind {
		return nil, fmt.Errorf("%w: command kind %d is from a newer version", wire.ErrMalformed, command.Kind)
	}
	return command, nil
}
