package cluster

import (
	"encoding/binary"
	"strings"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/wire"
)

// This file is for the simulator's checkers, which read a member's disk and look inside it.

// Record is what a member's disk says of the member.
type Record struct {
	ID, Term, Vote uint64
	// Base and BaseTerm are the entry before the first that the log keeps.
	Base, BaseTerm uint64
	// Installing says that the state at Base is staged, and not yet in the ledger's place.
	Installing bool
	Roster     Roster
}

// StagePrefix comes before the ledger's own key in each pair of a staged snapshot.
const StagePrefix = stagePrefix

// ReadRecord decodes the value of RecordKey.
func ReadRecord(value []byte) (Record, error) {
	var r record
	err := wire.DecodeFields(value, &r, recordFields)
	return Record{ID: r.id, Term: r.term, Vote: r.vote, Base: r.base, BaseTerm: r.baseTerm, Installing: r.installing, Roster: r.roster}, err
}

// EntryKey returns the key of an entry of the log.
func EntryKey(index uint64) []byte { return logKey(index) }

// ReadEntry decodes a stored pair. The index is zero unless the pair is an entry of the log.
func ReadEntry(key, value []byte) (index uint64, e Entry) {
	if len(key) != len(logKey(0)) || !strings.HasPrefix(string(key), logPrefix) || wire.DecodeFields(value, &e, entryFields) != nil {
		return 0, e
	}
	return binary.BigEndian.Uint64(key[len(logPrefix):]), e
}

// RosterIn returns the members that an entry names, and whether it is a change of roster.
func RosterIn(e Entry) (Roster, bool) {
	if pb.EntryType(e.Type) == pb.EntryNormal {
		return Roster{}, false
	}
	_, next, err := decodeChange(e.Data)
	return next, err == nil
}

// Progress is how far a member's Raft has come.
type Progress struct {
	ID, Term, Committed, Applied uint64
	// Leader stays set while the member hands over, when its Role is no longer Leading.
	Leader bool
}

// Progress returns the zero value while the member takes no part.
func (s *Service) Progress() Progress {
	n := s.node
	if n == nil {
		return Progress{}
	}
	return Progress{ID: n.id, Term: n.term, Committed: n.commit, Applied: n.applied, Leader: n.state == raft.StateLeader}
}

// TermAt returns the term of an entry in the memory of a member that takes part, or zero.
func (s *Service) TermAt(index uint64) uint64 {
	term, _ := s.node.Term(index) // An entry that is not there has the term zero.
	return term
}
