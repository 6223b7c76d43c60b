package queue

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
	// Role says who leads.
	Role() Role
	// Propose appends a command, which the log may keep. It is called only
	// while the role says Leading. A term's commands are committed in order,
	// and none is lost unless the term ends. A command that is not precious
	// need not be synced.
	Propose(command []byte, precious bool)
	// Committed returns the next entry to apply.
	Committed() (Entry, bool)
}

// Role is a broker's part in a log.
type Role struct {
	Leading bool
	// Term differs between any two spells of leading since Start.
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
	started bool
	last    uint64
	entries []Entry
}

func (l *soloLog) Start(applied uint64) { *l = soloLog{started: true, last: applied} }

func (l *soloLog) Stop() { *l = soloLog{} }

func (l *soloLog) Role() Role { return Role{Leading: l.started, Term: 1} }

func (l *soloLog) Propose(command []byte, precious bool) {
	l.last++
	l.entries = append(l.entries, Entry{Index: l.last, Command: command, Sync: precious})
}

func (l *soloLog) Committed() (Entry, bool) {
	if len(l.entries) == 0 {
		return Entry{}, false
	}
	entry := l.entries[0]
	l.entries[0] = Entry{}
	l.entries = l.entries[1:]
	return entry, true
}
