package consensus

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/cluster"
)

func formatOf(e cluster.Entry) uint64 {
	if pb.EntryType(e.Type) != pb.EntryNormal {
		return 1
	}
	return cluster.CommandFormat(e.Data)
}

// checkCommittedFormat follows each commitment. Once the log has a command of format 2, no
// member with an ID may know only format 1, whether it was there before or is added later.
func (m *member) checkCommittedFormat(index uint64, e cluster.Entry) {
	w := m.watcher
	w.format = max(w.format, formatOf(e))
	if w.format == 1 {
		return
	}
	for _, listed := range w.rosters[len(w.rosters)-1].Members {
		for _, other := range w.members {
			if listed.ID != 0 && other.Host.Name() == listed.Name && other.OnlyFormat1 {
				m.failf(FormatKnown, "commits entry %d in a log of format %d, while member %s knows only format 1", index, w.format, listed.Name)
			}
		}
	}
}

// checkStoredFormat checks that a member is not sent what it could not read, committed or not.
func (m *member) checkStoredFormat(index uint64, e cluster.Entry) {
	if m.OnlyFormat1 && formatOf(e) > 1 {
		m.failf(FormatKnown, "knows only format 1, and stores entry %d, which is of format %d", index, formatOf(e))
	}
}
