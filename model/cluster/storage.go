package cluster

import (
	"encoding/binary"
	"slices"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// A member's keys, beside the ledger's:
//
//	c          the record
//	cl INDEX   an entry of the log; the index takes eight bytes, big-endian
//	s KEY      a pair of a snapshot that is not yet in the ledger's place
const (
	// RecordKey is on every member's disk, and on no single broker's.
	RecordKey = "c"
	logPrefix = "cl"
	logEnd    = "cm"

	stagePrefix = "s"
	stageEnd    = "t"

	recordFormat = 1
	// entryOverhead is about what an entry costs in memory beyond its data.
	entryOverhead = 160
	// recordRoom is enough for most records, which follow entries in their write.
	recordRoom = 256
)

// record is all that a member stores, other than entries and the ledger.
type record struct {
	format uint64
	name   string
	id     uint64
	origin Origin
	roster Roster

	term, vote, commit uint64
	// base is the entry before the first that is kept.
	base, baseTerm uint64
	// installing says that the state at base is staged, and not yet in place.
	installing bool
}

func recordFields(c *wire.Codec, r *record) {
	wire.Uint(c, &r.format)
	c.String(&r.name)
	wire.Uint(c, &r.id)
	originFields(c, &r.origin)
	rosterFields(c, &r.roster)
	for _, field := range []*uint64{&r.term, &r.vote, &r.commit, &r.base, &r.baseTerm} {
		wire.Uint(c, field)
	}
	c.Bool(&r.installing)
}

// blank reports whether the member has yet to be sent the cluster's state.
func (r *record) blank() bool { return len(r.roster.Members) == 0 }

func (r *record) put(changes *machine.Changes) {
	changes.Add(machine.Put, []byte(RecordKey), wire.AppendFields(nil, r, recordFields))
}

func logKey(index uint64) []byte { return binary.BigEndian.AppendUint64([]byte(logPrefix), index) }

// storage implements raft.Storage, which cannot wait for a disk. It mirrors
// what has been handed to the disk; Raft itself knows how much of that is safe.
type storage struct {
	record
	entries []*pb.Entry
	bytes   int
}

func cost(e *pb.Entry) int { return len(e.GetData()) + entryOverhead }

func (s *storage) last() uint64 { return s.base + uint64(len(s.entries)) }

func (s *storage) push(e *pb.Entry) { s.entries, s.bytes = append(s.entries, e), s.bytes+cost(e) }

// append adds entries in place of any from the first one's index on.
func (s *storage) append(entries []*pb.Entry, changes *machine.Changes) {
	if first := entries[0].GetIndex(); first <= s.last() {
		kept := first - s.base - 1
		for _, e := range s.entries[kept:] {
			s.bytes -= cost(e)
		}
		s.entries = slices.Clip(s.entries[:kept]) // Raft may still be reading the rest.
		changes.Add(machine.DeleteRange, logKey(first), []byte(logEnd))
	}
	size := recordRoom
	for _, e := range entries {
		size += cost(e)
	}
	*changes = slices.Grow(*changes, size)
	var head []byte
	for _, e := range entries {
		s.push(e)
		head = wire.AppendFields(head[:0], new(entryOf(e)), entryHeadFields)
		changes.PutJoined(logKey(e.GetIndex()), head, e.GetData())
	}
}

// cut returns the base that leaves at most keep bytes, or else applied.
func (s *storage) cut(keep int, applied uint64) (base uint64, left int) {
	for base, left = s.base, s.bytes; left > keep && base < applied; base++ {
		left -= cost(s.entries[base-s.base])
	}
	return base, left
}

// compact drops the entries up to base, which leaves the given bytes.
func (s *storage) compact(base uint64, left int, changes *machine.Changes) {
	changes.Add(machine.DeleteRange, logKey(s.base+1), logKey(base+1))
	count := base - s.base
	s.base, s.baseTerm, s.bytes = base, s.entries[count-1].GetTerm(), left
	s.entries = slices.Clone(s.entries[count:])
	s.put(changes)
}

// InitialState implements raft.Storage.
func (s *storage) InitialState() (*pb.HardState, *pb.ConfState, error) {
	return &pb.HardState{Term: new(s.term), Vote: new(s.vote), Commit: new(s.commit)}, s.roster.confState(), nil
}

// Entries implements raft.Storage.
func (s *storage) Entries(from, to, maxBytes uint64) ([]*pb.Entry, error) {
	if from <= s.base {
		return nil, raft.ErrCompacted
	}
	if to > s.last()+1 {
		return nil, raft.ErrUnavailable
	}
	entries, size := s.entries[from-s.base-1:to-s.base-1], uint64(0)
	for i, e := range entries {
		size += uint64(cost(e))
		if i > 0 && size > maxBytes {
			return slices.Clip(entries[:i]), nil
		}
	}
	return slices.Clip(entries), nil
}

// Term implements raft.Storage.
func (s *storage) Term(index uint64) (uint64, error) {
	switch {
	case index < s.base:
		return 0, raft.ErrCompacted
	case index == s.base:
		return s.baseTerm, nil
	case index > s.last():
		return 0, raft.ErrUnavailable
	}
	return s.entries[index-s.base-1].GetTerm(), nil
}

// LastIndex implements raft.Storage.
func (s *storage) LastIndex() (uint64, error) { return s.last(), nil }

// FirstIndex implements raft.Storage.
func (s *storage) FirstIndex() (uint64, error) { return s.base + 1, nil }

// Snapshot implements raft.Storage. It is only a promise: what is sent is the
// ledger as it stands by then, which Raft allows to be newer.
func (s *storage) Snapshot() (*pb.Snapshot, error) {
	return snapshotAt(s.base, s.baseTerm, &s.roster), nil
}

func snapshotAt(index, term uint64, roster *Roster) *pb.Snapshot {
	return &pb.Snapshot{Metadata: &pb.SnapshotMetadata{Index: &index, Term: &term, ConfState: roster.confState()}}
}

// HasCompleteState reports whether the ledger beside a stored record is a state that the
// cluster once had, and is neither missing nor half installed.
func HasCompleteState(stored []byte) bool {
	var r record
	return wire.DecodeFields(stored, &r, recordFields) == nil && !r.blank() && !r.installing
}
