package ledger

import "example.com/tandem/model/wire"

// A ledger begins in format 1, in which each queue has its own copy of a message, and Upgrade
// commands move it on. Whatever an earlier format has stored means the same in a later one.
const (
	// SharedFormat stores a message once for all its queues.
	SharedFormat = 2
	// QuotaFormat has commands with a Quota. It is needed only for users, limits, retained values,
	// wills, gateways and conditions on attributes.
	QuotaFormat = 3
	// Format is the newest format of the ledger, its commands and its keys.
	Format = QuotaFormat
)

// CommandFormat returns the first format that has an encoded command.
func CommandFormat(command []byte) uint64 {
	switch {
	case len(command) == 0 || CommandKind(command[0]) <= CollectGarbage:
		return 1
	case CommandKind(command[0]) >= extrasMarker:
		return QuotaFormat
	}
	return SharedFormat
}

// Layout is the sizes that decide how a message is stored. No promise depends on them, but
// replicas must agree, so they come from the log.
type Layout struct {
	// InlineBytes is the largest message that is stored within its one queue.
	InlineBytes int64
	// NarrowFanOut is the most queues that always get an entry each for a message.
	NarrowFanOut int
	// EntryBytes bounds the entries that more queues than that are given between them.
	// Their later messages wait in their journals.
	EntryBytes int64
	// ExtentMessages is the most that one extent of a journal has.
	ExtentMessages uint64
}

// shared is the part of the header that format 2 adds. It has a key of its own, which a
// broker that knows only format 1 refuses.
type shared struct {
	format uint64
	Layout
	lastBody, lastArea uint64
	// The notes from firstNote up to nextNote have yet to be collected.
	firstNote, nextNote uint64
	// freedBytes is how much has been deleted, from freedFrom up to freedEnd, since
	// the disk was last asked for the space.
	freedBytes          int64
	freedFrom, freedEnd uint64
}

func layoutFields(c *wire.Codec, l *Layout) {
	wire.Uint(c, &l.InlineBytes)
	wire.Uint(c, &l.NarrowFanOut)
	wire.Uint(c, &l.EntryBytes)
	wire.Uint(c, &l.ExtentMessages)
}

func sharedFields(c *wire.Codec, s *shared) {
	wire.Uint(c, &s.format)
	layoutFields(c, &s.Layout)
	for _, n := range [...]*uint64{&s.lastBody, &s.lastArea, &s.firstNote, &s.nextNote, &s.freedFrom, &s.freedEnd} {
		wire.Uint(c, n)
	}
	wire.Uint(c, &s.freedBytes)
}

// Format returns the format that the ledger is in.
func (l *Ledger) Format() uint64 { return max(l.shared.format, 1) }

func (l *Ledger) upgrade(command *Command) {
	if l.Format() == 1 {
		l.shared.format, l.shared.Layout = SharedFormat, command.Layout
	}
	if command.Quota.Present {
		l.shared.format = QuotaFormat
	}
}
