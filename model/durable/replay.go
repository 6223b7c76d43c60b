package durable

import (
	"strings"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// MaxSnapshots is how many snapshots one queue may have.
const MaxSnapshots = 256

// TargetKind says how a Target names a position in a queue.
type TargetKind uint8

// The kinds of target.
const (
	// Start is the oldest message that the queue still has.
	Start TargetKind = iota + 1
	// End follows the newest.
	End
	// AtTime (UnixNanos) is the first message that was queued at or after a time.
	AtTime
	// AtID (ID) is the first message with an ID or a higher one.
	AtID
	// AtSnapshot (Snapshot) is the position that a snapshot names.
	AtSnapshot
)

// Target is where a seek goes.
type Target struct {
	Kind      TargetKind
	UnixNanos int64
	ID        uint64
	// Snapshot is also the name for CreateSnapshot and DeleteSnapshot.
	Snapshot string
}

func targetFields(c *wire.Codec, t *Target) {
	wire.Uint(c, &t.Kind)
	c.Bits(&t.UnixNanos)
	wire.Uint(c, &t.ID)
	c.String(&t.Snapshot)
}

// CheckTarget returns why a seek cannot go to t, or nil.
func CheckTarget(t *Target) error {
	switch {
	case t.Kind < Start || t.Kind > AtSnapshot:
		return invalidf("a seek needs a target: the start, the end, a time, an ID or a snapshot")
	case t.Kind == AtSnapshot || t.Snapshot != "":
		return CheckName("snapshot", t.Snapshot)
	}
	return nil
}

// CheckSnapshotName returns why a new snapshot cannot have a name, or nil. A command line
// has one word for a seek's target, so the name must not read as any other kind.
func CheckSnapshotName(name string) error {
	if err := CheckName("snapshot", name); err != nil {
		return err
	}
	rest := strings.TrimPrefix(strings.TrimPrefix(name, message.PeerID(0).String()+"-"), "-")
	if strings.EqualFold(name, "start") || strings.EqualFold(name, "end") || strings.IndexAny(rest, "0123456789") == 0 {
		return invalidf("the snapshot name %q could be read as start, end, a time or a message's ID; choose another, which begins with a letter", name)
	}
	return nil
}

// Snapshot is a named position in a queue: that of the oldest message which was
// unacknowledged when the snapshot was made.
type Snapshot struct {
	Name string
	// CreatedUnixNanos is by the broker's clock.
	CreatedUnixNanos int64
}

// SnapshotFields codes a snapshot.
func SnapshotFields(c *wire.Codec, s *Snapshot) {
	c.String(&s.Name)
	c.Bits(&s.CreatedUnixNanos)
}

// Peeked is an unacknowledged message, shown without being taken.
type Peeked struct {
	// Next is the From with which to ask for the message after this one.
	Next uint64
	ID   uint64
	// QueuedUnixNanos is when the message entered this queue, by the broker's clock.
	QueuedUnixNanos int64
	// Attempts counts its failed deliveries.
	Attempts int
	Dead     DeadLetter
	Topic    string
	Sender   string
	// Record has at most MaxPeekBytes of the payload, whose whole length is PayloadBytes.
	Record       wire.Record
	PayloadBytes int
}

// MaxPeekBytes is how much of a payload a peek shows. Its answer is a control frame.
const MaxPeekBytes = 256 << 10

func peekedFields(c *wire.Codec, p *Peeked) {
	wire.Uint(c, &p.Next)
	wire.Uint(c, &p.ID)
	c.Bits(&p.QueuedUnixNanos)
	wire.Uint(c, &p.Attempts)
	DeadLetterFields(c, &p.Dead)
	c.String(&p.Topic)
	c.String(&p.Sender)
	RecordFields(c, &p.Record)
	wire.Uint(c, &p.PayloadBytes)
}

// MaxDelay bounds a message's delay.
const MaxDelay = 366 * 24 * time.Hour
