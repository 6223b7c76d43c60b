// Package consensus holds the members of a simulated cluster to Raft's duties, each at
// the moment when it falls due. A breach seldom reaches a client, since that takes a
// power loss and an election at just the wrong moments, so histories cannot show it.
//
// It has three sources: the frames that members send (wire.go), what their disks would
// keep through a power loss (disk.go), and who leads and what is committed after each
// step (progress.go). format.go checks upgrades by the last two.
package consensus

import (
	"bytes"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/sim/deploy"
	"example.com/tandem/sim/world"
)

// The names of the duties. docs/internals/properties.md words each.
const (
	VoteSynced      = "vote-synced"
	OneVote         = "one-vote"
	OneLeader       = "one-leader"
	AppendSynced    = "append-synced"
	LogsMatch       = "logs-match"
	CommitSynced    = "commit-synced"
	CommitKept      = "commit-kept"
	ApplyCommitted  = "apply-committed"
	ReplicasAgree   = "replicas-agree"
	SnapshotSynced  = "snapshot-synced"
	RosterCommitted = "roster-committed"
	FreshReads      = "fresh-reads"
	FormatKnown     = "format-known"
)

// Failf reports a breach by a process, and does not return.
type Failf func(duty, process, format string, args ...any)

// Watcher checks one deployment. Give Observe and AfterStep to its world, and then call Watch.
type Watcher struct {
	failf   Failf
	members []*member
	streams map[streamKey]*stream

	// promises is by Raft's ID. It outlives a disk, as the messages that the disk backed may.
	promises map[uint64]*promises
	// entries holds every entry that has been sent or synced, and offered the term of the
	// entry that the leader of a term has at an index.
	entries map[position]entry
	offered map[position]uint64
	leaders map[uint64]leadership

	// committed holds the entries after start, which is where the first leader's log
	// began. rosters holds the founders' roster and then each that has been committed.
	start     uint64
	committed []commitment
	rosters   []cluster.Roster

	// format is the newest that a committed command has needed.
	format uint64

	// states holds each ledger that has been seen, by its last entry.
	states map[uint64]state
	// header is used to decode ledgers' headers.
	header *ledger.Ledger
}

// position names an entry, which Raft takes to be the same wherever it is found.
type position struct{ index, term uint64 }

type entry struct {
	cluster.Entry
	previousTerm uint64
}

// commitment is the term of a committed entry, and the term in which it was committed.
type commitment struct{ term, in uint64 }

// New returns a watcher of nothing so far.
func New(failf Failf) *Watcher {
	return &Watcher{
		failf: failf, streams: map[streamKey]*stream{}, promises: map[uint64]*promises{},
		entries: map[position]entry{}, offered: map[position]uint64{}, leaders: map[uint64]leadership{},
		states: map[uint64]state{}, header: ledger.New(),
	}
}

// Watch names the brokers, before any time has passed.
func (w *Watcher) Watch(brokers []*deploy.Broker) {
	for _, b := range brokers {
		m := &member{Broker: b, watcher: w}
		w.members = append(w.members, m)
		b.Disk.Watch(m)
	}
}

// member is a broker, with what has been seen of it.
type member struct {
	*deploy.Broker
	watcher *Watcher

	// record is the one that a power loss would leave.
	record cluster.Record
	// kept is the last entry that the disk has held since that entry was committed.
	kept uint64
	// progress is as of the last step, and applied the most that it has ever applied.
	progress cluster.Progress
	applied  uint64
}

func (w *Watcher) memberOf(p *world.Process) *member {
	for _, m := range w.members {
		if m.Process == p {
			return m
		}
	}
	return nil
}

func (m *member) failf(duty, format string, args ...any) {
	m.watcher.failf(duty, m.Host.Name(), m.Host.Name()+" "+format, args...)
}

// lastCommitted returns the index of the last entry that any member has committed.
func (w *Watcher) lastCommitted() uint64 { return w.start + uint64(len(w.committed)) }

// commitment takes an index above start, and up to lastCommitted.
func (w *Watcher) commitment(index uint64) commitment { return w.committed[index-w.start-1] }

// founded reports whether an index is beyond the state with which the cluster was founded.
func (w *Watcher) founded(index uint64) bool { return len(w.rosters) > 0 && index > w.start }

// saw checks that an index and a term decide an entry and the term before it. By
// induction, they then decide the whole log up to there.
func (m *member) saw(index, previousTerm uint64, e cluster.Entry) {
	at := position{index, e.Term}
	known, seen := m.watcher.entries[at]
	if !seen {
		e.Data = bytes.Clone(e.Data)
		m.watcher.entries[at] = entry{e, previousTerm}
	} else if known.previousTerm != previousTerm || known.Type != e.Type || !bytes.Equal(known.Data, e.Data) {
		m.failf(LogsMatch, "has an entry %d of term %d that differs from another, or follows a different one", index, e.Term)
	}
}
