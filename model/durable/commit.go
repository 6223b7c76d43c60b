package durable

import (
	"fmt"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// AckID names one delivery, on any connection.
type AckID struct {
	// Client, Consumer and Tag are those to which and under which the delivery was made.
	Client        message.PeerID
	Consumer, Tag uint64
}

// Commit gives one verdict on some deliveries, and publishes some messages. Either all of
// that happens or none of it does. It is never resent.
//
// A delivery is either held by one of this session's consumers, or is on loan. Extend puts
// it on loan: it then has a deadline of its own, outlasts its consumer and its connection,
// and may be answered by any user who may read its queue. A loan ends with the leader's term.
//
// Whatever the answer, the session's consumers no longer hold the deliveries that a Commit
// names. After a refusal those go back to their queues, with nothing counted against them.
//
// The messages of a session's unanswered commits have a window like that of Publish, apart
// from it: a client may start a Commit while it is below WindowMessages and WindowBytes.
type Commit struct {
	Call       uint64
	Deliveries []AckID
	// Verdict must be Ack if there are messages.
	Verdict Verdict
	// Deadline is for Extend, and counts from now.
	Deadline time.Duration
	// Messages have the sequence numbers 1, 2 and so on. Their only option is Mandatory.
	Messages []Publication
	// Changes is only for gateways. Verdict must be Ack if there are any.
	Changes []Change
	// Unsynced is only for gateways, and counts only in a commit that just acknowledges. That is then
	// written with no sync of its own, so a loss of power before the next may bring its messages back.
	Unsynced bool
}

func (*Commit) Kind() wire.Kind { return KindCommit }

func (f *Commit) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Call)
	wire.List(c, &f.Deliveries, func(c *wire.Codec, id *AckID) {
		wire.Uint(c, &id.Client)
		wire.Uint(c, &id.Consumer)
		wire.Uint(c, &id.Tag)
	})
	wire.Uint(c, &f.Verdict)
	wire.Uint(c, &f.Deadline)
	wire.List(c, &f.Messages, PublicationFields)
}

// IsTransaction reports whether the commit does more than answer deliveries.
func (f *Commit) IsTransaction() bool { return len(f.Messages)+len(f.Changes) > 0 }

// CheckCommit returns what is wrong with the form of a commit, or nil. A commit that fails
// this check is a breach of the protocol.
func CheckCommit(f *Commit) error {
	size := 0
	for i := range f.Messages {
		switch p := &f.Messages[i]; {
		case p.Immediate || p.DeduplicationKey != "" || p.Sequence != uint64(i+1):
			return invalidf("a transaction's messages can be mandatory, but not immediate or deduplicated")
		case i >= WindowMessages || size >= WindowBytes:
			return fmt.Errorf("%w: a transaction takes no more once it has %d messages or %d bytes", message.ErrLimit, WindowMessages, WindowBytes)
		default:
			size += p.Size()
		}
	}
	switch {
	case len(f.Deliveries) > MaxPrefetch:
		return fmt.Errorf("%w: one call can answer %d deliveries", message.ErrLimit, MaxPrefetch)
	case f.Verdict < Ack || f.Verdict > Extend || f.Verdict != Ack && f.IsTransaction():
		return invalidf("verdict %d is not one that this call can give", f.Verdict)
	case f.Verdict == Extend && (f.Deadline < minAckDeadline || f.Deadline > MaxWait):
		return invalidf("the deadline is %v; it must be from %v to %v", f.Deadline, minAckDeadline, MaxWait)
	}
	return nil
}

// Committed answers Commit, once that is safe.
type Committed struct {
	Call    uint64
	Refusal wire.Refusal
	// FirstID is the first message's ID. The others have the IDs that follow it.
	FirstID uint64
}

func (*Committed) Kind() wire.Kind { return KindCommitted }

func (f *Committed) Fields(c *wire.Codec) {
	wire.Uint(c, &f.Call)
	c.Refusal(&f.Refusal)
	wire.Uint(c, &f.FirstID)
}
