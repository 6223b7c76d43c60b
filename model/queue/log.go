package queue

import (
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/queue/ledger"
)

// Log puts commands in order. The service proposes commands to it, applies
// those that it says are committed, and serves only while it leads. The
// service calls it, never the other way round: whoever changes a log from
// outside calls Service.Advance afterwards.
type Log interface {
	// Start says that the service has read its state from the disk, and that
	// the state holds every entry up to applied. Committed goes on from there.
	Start(applied uint64)
	// Stop says that the service has dropped its state, because the disk
	// failed or Service.Unload was called. Start follows once it has read it
	// again.
	Stop()
	// Role says who leads. The service calls it only between Start and Stop.
	Role() Role
	// Propose appends a command, which the log may keep. It is called only
	// while the role says Leading. A term's commands are committed in order,
	// and none is lost unless the term ends. A command without mustSync
	// may be lost in a crash.
	Propose(command []byte, mustSync bool)
	// Committed returns the next entry to apply.
	Committed() (Entry, bool)
	// Format returns the newest ledger format that every broker on the log is known to
	// understand. The service calls it, and Room, only while the role says Leading.
	Format() uint64
	// Room returns how many bytes of commands a majority of the brokers could store and
	// then apply, given the Room of this broker's own disk.
	Room(own int64) int64
}

// Role is a broker's part in a log.
type Role struct {
	Leading bool
	// Term differs between any two periods of leadership since Start.
	Term uint64
}

// Entry is a committed command.
type Entry struct {
	Index uint64
	// Command is empty for an entry that is the log's own business.
	Command []byte
	// Sync says that the log holds no safe copy, so the service must sync the
	// command's result before anybody hears of it.
	Sync bool
}

// soloLog is a single broker's log. It commits at once and stores nothing:
// the state that the commands produce is the only copy.
type soloLog struct {
	last    uint64
	entries ordered.Ring[Entry]
}

func (l *soloLog) Start(applied uint64) { *l = soloLog{last: applied} }

func (l *soloLog) Stop() { *l = soloLog{} }

func (l *soloLog) Role() Role { return Role{Leading: true, Term: 1} }

func (l *soloLog) Format() uint64 { return ledger.Format }

func (l *soloLog) Room(own int64) int64 { return own }

func (l *soloLog) Propose(command []byte, mustSync bool) {
	l.last++
	l.entries.Push(Entry{Index: l.last, Command: command, Sync: mustSync})
}

func (l *soloLog) Committed() (Entry, bool) {
	if l.entries.Len() == 0 {
		return Entry{}, false
	}
	return l.entries.Pop(), true
}
