// Package history is the record of a run as its clients knew it: what each one
// called, and what it was told. The simulator, the explorer and real processes
// all produce one, and the same checkers judge them.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package history

import (
	"hash/crc32"
	"math"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// Time is the true time since the run began, on one clock for all clients.
type Time = time.Duration

// Never is the end of whatever did not end. A duration can be added to it without overflow.
const Never Time = math.MaxInt64 / 2

// Span is the time from Begin to End.
type Span struct{ Begin, End Time }

// Overlaps reports whether the spans share an instant.
func (s Span) Overlaps(other Span) bool { return s.Begin <= other.End && other.Begin <= s.End }

// Mixed is the mode of a run whose brokers did not all have the same.
const Mixed message.Mode = math.MaxUint8

// History is one run. At its End every subscription that is still open has had
// time to receive all that it ever will, and has been read to the end.
type History struct {
	Mode  message.Mode
	Terms wire.Terms
	// FewMarks says that the limit on counted losses was low enough to reach.
	FewMarks bool
	// CatchUpBytes is how much a direct publisher keeps for subscribers that it hears of late.
	// Half as much may wait on a publisher's uplink.
	CatchUpBytes int
	// Untimed says that times give only the order of things, as when a loaded
	// machine may hold any process up. No promise of promptness is judged.
	Untimed bool

	Clients []*Client
	Faults  []Fault
	// Calm is when the last fault had ended.
	Calm, End Time
}

// Bound is the T of the guarantees. Bytes that a fault held up may arrive
// almost a lease late and renew the lease, which is why that counts twice.
func Bound(terms wire.Terms) time.Duration { return 2*terms.Lease + terms.Reach + terms.Heartbeat }

// Client is one incarnation of a client.
type Client struct {
	ID message.PeerID
	// Name is for reports, and Host is how faults refer to the client.
	Name, Host string
	// Old says that the client knows nothing of urgency, deadlines and groups.
	Old bool
	// Lifetime ends when the process is killed or its Close returns.
	Lifetime Span

	// Calls are in the order in which they began, and so is Published.
	Calls         []*Call
	Published     []*Publish
	Subscriptions []*Subscription
	// Events concern the client as a whole.
	Events []Seen
}

// Op is a kind of call.
type Op string

// The calls, besides Publish.
const (
	Register      Op = "Register"
	Unregister    Op = "Unregister"
	Subscribe     Op = "Subscribe"
	AddFilters    Op = "AddFilters"
	RemoveFilters Op = "RemoveFilters"
	Unsubscribe   Op = "Unsubscribe"
	Lookup        Op = "Lookup"
	Flush         Op = "Flush"
	Close         Op = "Close"
)

// Outcome is how a call ended.
type Outcome uint8

// The outcomes.
const (
	Pending    Outcome = iota // The call never returned.
	OK                        // The call returned nil.
	TimedOut                  // The call's deadline came first.
	Refused                   // The cause was a limit, a permission, bad input or a closed client.
	WouldBlock                // A publish that must not wait would have had to.
)

// Call is one call, from just before it was made to just after it returned.
type Call struct {
	Span
	Op      Op
	Topic   string
	Filters []topic.Filter
	Outcome Outcome
	Error   string
	// CutShort says that the caller stopped waiting. A Flush or Close with nothing
	// unconfirmed succeeds all the same.
	CutShort bool
	// Unconfirmed comes from Flush and Close.
	Unconfirmed uint64
	// Found comes from a Lookup, whose limit must be too high to matter.
	Found []message.Registration
}

// Publish is one call of Publish. A client makes one at a time.
type Publish struct {
	Span
	Topic   string
	Outcome Outcome
	// Sequence is that of the message's ID, and zero if it was not taken. A
	// call that is Pending has the one that it would have been given.
	Sequence uint64
	Bytes    int
	Digest   uint32
	Expiry   time.Duration
	// Urgency and NeverWaits are the marks on its topic.
	Urgency    message.Urgency
	NeverWaits bool
	// Waited says that the call did not return at once. Only the simulator can tell.
	Waited bool
	// Permitted says that the call returned ahead of the answer to its topic's registration.
	// Only the simulator can tell that too.
	Permitted bool
}

// Subscription is one subscription, from the call of Subscribe on.
type Subscription struct {
	Name       string
	Overflow   message.Overflow
	QueueBytes int
	Stall      time.Duration
	Group      string
	// Work is the longest that the reader took over a message, and Naps are
	// when it stopped reading altogether.
	Work time.Duration
	Naps []Span

	// Calls are those of the client's that concern it, Subscribe first.
	Calls []*Call
	Seen  []Seen
	// Ended is when the reader stopped for good, or Never.
	Ended Time
}

// Seen is a message that was handed over or, if Event.Kind is set, an event.
type Seen struct {
	At     Time
	ID     message.ID
	Topic  string
	Digest uint32
	Event  message.Event
}

// IsMessage reports whether s is a message.
func (s *Seen) IsMessage() bool { return s.Event.Kind == 0 }

// SeenMessage returns the record of m's delivery.
func SeenMessage(at Time, m *message.Message) Seen {
	return Seen{At: at, ID: m.ID, Topic: m.Topic, Digest: Digest(m)}
}

// Digest sums up what a publisher put in a message.
func Digest(m *message.Message) uint32 {
	return crc32.Update(crc32.ChecksumIEEE(m.Payload), crc32.IEEETable, wire.AppendHeaders(nil, m))
}
