package consensus

import (
	"hash/crc32"
	"iter"
	"slices"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
)

// promises is all that has ever been synced under one ID. A frame may wait for its socket
// while the disk moves on, so frames are judged by this and not by the disk of the moment.
type promises struct {
	term uint64
	// votes is by term.
	votes   map[uint64]uint64
	entries map[position]bool
	// base is the last entry that a snapshot or a compaction has covered.
	base uint64
}

func (p *promises) held(at position) bool { return p != nil && (at.index <= p.base || p.entries[at]) }

// Synced implements disk.Watcher. A power loss may keep any prefix of the writes, so
// the disk must make sense after each.
func (m *member) Synced(changes machine.Changes) {
	if value := m.Disk.Safe().Get([]byte(cluster.RecordKey)); value != nil {
		record, _ := cluster.ReadRecord(value) // A member that cannot read it fails to recover.
		m.takeRecord(record)
	}
	promised := m.watcher.promises[m.record.ID]
	for change, ok := changes.Next(); ok; change, ok = changes.Next() {
		if index, e := cluster.ReadEntry(change.Key, change.Value); change.Kind == machine.Put && index != 0 {
			m.saw(index, m.safeTerm(index-1), e)
			m.checkStoredFormat(index, e)
			promised.entries[position{index, e.Term}] = true
		}
	}
	if m.kept != 0 && !m.holdsCommitted(m.kept) {
		m.failf(CommitKept, "drops entry %d, which is committed, from its disk", m.kept)
	}
	m.noteKept()
	m.checkBase()
}

// Replaced implements disk.Watcher. An operator has put an empty disk or an old copy in
// the disk's place, so the member is not to blame for what it has forgotten.
func (m *member) Replaced() {
	m.record, _ = cluster.ReadRecord(m.Disk.Safe().Get([]byte(cluster.RecordKey)))
	m.kept = 0
}

func (m *member) takeRecord(next cluster.Record) {
	w, last := m.watcher, m.record
	if next.ID != last.ID {
		if w.promises[next.ID] != nil {
			m.failf(OneVote, "takes the ID %d, under which another disk has made promises", next.ID)
		}
		w.promises[next.ID] = &promises{votes: map[uint64]uint64{}, entries: map[position]bool{}}
		last, m.kept = cluster.Record{}, 0
	}
	p := w.promises[next.ID]
	switch vote := p.votes[next.Term]; {
	case next.Term < last.Term:
		m.failf(OneVote, "goes back from term %d to %d on its disk", last.Term, next.Term)
	case next.Term == last.Term && last.Vote != 0 && next.Vote == 0:
		m.failf(OneVote, "erases its vote in term %d", next.Term)
	case next.Vote != 0 && vote != 0 && next.Vote != vote:
		m.failf(OneVote, "votes for %d and for %d in term %d", vote, next.Vote, next.Term)
	case next.Vote != 0:
		p.votes[next.Term] = next.Vote
	}
	if next.Roster.Index != last.Roster.Index && w.founded(next.Roster.Index) && !slices.ContainsFunc(w.rosters, func(r cluster.Roster) bool {
		return r.Index == next.Roster.Index && slices.Equal(r.Members, next.Roster.Members)
	}) {
		m.failf(RosterCommitted, "stores a roster as of entry %d that was not committed there: %v", next.Roster.Index, &next.Roster)
	}
	m.record, p.term, p.base = next, max(p.term, next.Term), max(p.base, next.Base)
	if next.Installing && !last.Installing {
		const stage = cluster.StagePrefix
		m.compare(SnapshotSynced, next.Base, m.Disk.Safe().Pairs([]byte(stage+ledger.First), []byte(stage+ledger.End)), len(stage))
	}
}

// safeTerm returns the term of an entry that a power loss would leave, or zero.
func (m *member) safeTerm(index uint64) uint64 {
	if index == m.record.Base {
		return m.record.BaseTerm
	}
	key := cluster.EntryKey(index)
	_, e := cluster.ReadEntry(key, m.Disk.Safe().Get(key))
	return e.Term
}

func (m *member) holdsCommitted(index uint64) bool {
	return index < m.record.Base || m.safeTerm(index) == m.watcher.commitment(index).term
}

// noteKept moves kept on. A disk that is still in an earlier term than the commitment
// is left out, because a deposed leader may yet overwrite its copy.
func (m *member) noteKept() {
	w := m.watcher
	for next := max(m.kept, w.start) + 1; next <= w.lastCommitted() && m.record.Term >= w.commitment(next).in && m.holdsCommitted(next); next++ {
		m.kept = next
	}
}

// checkBase checks that the log has been cut only where a state takes its place.
func (m *member) checkBase() {
	w, base := m.watcher, m.record.Base
	if !w.founded(base) {
		return
	}
	if base > w.lastCommitted() || !m.holdsCommitted(base) {
		m.failf(SnapshotSynced, "cuts its log at an entry %d that is not committed", base)
	}
	if applied := w.lastApplied(m.Disk.Safe().Pairs(ledgerFirst, ledgerEnd)); applied < base && !m.record.Installing {
		m.failf(SnapshotSynced, "cuts its log at entry %d, and a power loss would leave its state at %d", base, applied)
	}
}

var ledgerFirst, ledgerEnd = []byte(ledger.First), []byte(ledger.End)

// lastApplied reads the header, which is a ledger's first pair.
func (w *Watcher) lastApplied(pairs iter.Seq2[[]byte, []byte]) (index uint64) {
	for key, value := range pairs {
		if w.header.Restore(key, value) == nil {
			index = w.header.Applied()
		}
		break
	}
	return index
}

// Written implements disk.Watcher. It compares the ledger after every write to it.
func (m *member) Written(changes machine.Changes) {
	touched := false
	for change, ok := changes.Next(); ok && !touched; change, ok = changes.Next() {
		touched = change.Key[0] == ledger.First[0]
	}
	if touched && cluster.HasCompleteState(m.ClusterRecord()) {
		pairs := m.Disk.Current().Pairs(ledgerFirst, ledgerEnd)
		m.compare(ReplicasAgree, m.watcher.lastApplied(pairs), pairs, 0)
	}
}

// state is the checksum of a ledger, and who had it first.
type state struct {
	member   string
	checksum uint32
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// compare checks that pairs, whose keys have a prefix of the given length, are the one
// ledger that there is at an index.
func (m *member) compare(duty string, index uint64, pairs iter.Seq2[[]byte, []byte], prefixBytes int) {
	var checksum uint32
	for key, value := range pairs {
		checksum = crc32.Update(crc32.Update(checksum, castagnoli, key[prefixBytes:]), castagnoli, value)
	}
	if first, seen := m.watcher.states[index]; !seen {
		m.watcher.states[index] = state{m.Host.Name(), checksum}
	} else if first.checksum != checksum {
		m.failf(duty, "stores a state at entry %d that differs from the one that %s had", index, first.member)
	}
}
