package cluster

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
)

const (
	// AmpleRoom is the most room that a member reports. It is enough for the largest commands.
	AmpleRoom = 8 << 30
	// copiesPerCommand is how often a member writes a command: to its log, and to its ledger.
	copiesPerCommand = 2
	// beatsPerProbe is how often an idle member with less than ample room asks its disk again.
	beatsPerProbe = 2
	// maxRests bounds the doubling of a member's rest, in election timeouts.
	maxRests = 16
)

// space is what a member knows of the room on its own disk.
type space struct {
	room    int64
	probeAt machine.Time

	// full says that a request has failed for lack of room, and that the member has yet to
	// give up what it can. It then rests until restUntil, while the space comes back.
	full      bool
	restUntil machine.Time
	// rests is the length of the last rest, and stuckAt the last entry applied before it.
	rests   int
	stuckAt uint64
}

// report is what the leader has heard of another member's room.
type report struct {
	// room is what the member will have left once it has applied all that the leader has.
	room int64
	at   machine.Time
}

// NoteDisk is shown the result of every request to the disk, whoever made it.
func (s *Service) NoteDisk(result *machine.DiskResult) {
	s.space.room, s.space.probeAt = result.Room, machine.Never
	s.space.full = s.space.full || result.Low && result.Failure != ""
	if result.Room < AmpleRoom {
		s.space.probeAt = s.Now.Add(beatsPerProbe * s.beat())
		s.WakeAt(s.space.probeAt)
	}
}

// tickSpace ends a rest, and keeps the room up to date. A leader that is told of no room
// sends nothing to write, so the member would not otherwise learn that space has been freed.
func (s *Service) tickSpace() {
	if s.Due(s.space.restUntil) {
		s.space.restUntil = machine.Never
		s.reload()
	}
	if s.node != nil && s.Due(s.space.probeAt) {
		s.space.probeAt = machine.Never
		s.write(nil, false, nil)
	}
}

// Room implements queue.Log. A voter that has been silent for an election timeout cannot
// help to commit, so the majority must be found among the others.
func (s *Service) Room(own int64) int64 {
	n := s.node
	if n == nil {
		return 0
	}
	rooms, voters := make([]int64, 0, MaxMembers), 0
	for _, m := range n.roster.Members {
		if !m.Voter {
			continue
		}
		voters++
		if m.ID == n.id {
			rooms = append(rooms, own)
		} else if last, heard := n.reports[m.ID]; heard && s.Now.Sub(last.at) <= s.config.Election {
			rooms = append(rooms, last.room)
		}
	}
	if len(rooms) == 0 {
		return own / copiesPerCommand // The leader has just removed itself.
	}
	slices.Sort(rooms)
	return min(own, rooms[max(len(rooms)-(voters/2+1), 0)]) / copiesPerCommand
}

// reportsRoom reports whether a message is one with which a follower tells its leader of its room.
func reportsRoom(kind pb.MessageType) bool {
	return kind == pb.MsgAppResp || kind == pb.MsgHeartbeatResp
}

// frame returns the frame for a message to another member.
func (n *node) frame(m *pb.Message) *Raft {
	f := frameOf(m)
	if s := n.service; reportsRoom(m.GetType()) && !s.config.OnlyFormat1 {
		f.Room = min(max(s.space.room-n.commandBytes(n.applied, n.last()), 1), AmpleRoom)
	}
	return f
}

// noteRoom takes a follower's report. One from an earlier version has none, and is taken to
// have as much room as the leader.
func (n *node) noteRoom(from uint64, f *Raft) {
	if !n.leads() || f.Term != n.term || !reportsRoom(pb.MessageType(f.Type)) || !n.roster.has(from) {
		return
	}
	room := int64(AmpleRoom)
	if f.Room != 0 && f.Room < AmpleRoom {
		room = max(f.Room-copiesPerCommand*n.commandBytes(n.progress(from).Match, n.applied), 0)
	}
	n.reports[from] = report{room, n.service.Now}
}

// commandBytes returns the size of the entries that are kept after one index and up to another.
func (s *storage) commandBytes(after, last uint64) (total int64) {
	for index := max(after, s.base); index < last; index++ {
		total += int64(len(s.entries[index-s.base].GetData()))
	}
	return total
}

// rest follows a failure for lack of room. The member may hold a committed command that it
// cannot apply, and trying again at once would fail in the same way. So it gives up all that
// it can do without, and takes no part for a while, which also keeps its log from growing.
func (s *Service) rest(stored *storage, applied uint64) {
	s.Cover("cluster.rested")
	var changes machine.Changes
	if stored.installing {
		changes.Add(machine.Reclaim, []byte(ledger.First), []byte(ledger.End))
	} else {
		changes.Add(machine.Reclaim, []byte(stagePrefix), []byte(stageEnd))
		if base, left := stored.cut(0, applied); base > stored.base {
			stored.compact(base, left, &changes)
		}
	}
	changes.Add(machine.Compact, []byte(logPrefix), logKey(stored.base+1))
	s.write(changes, false, nil)

	p := &s.space
	if applied != p.stuckAt {
		p.rests = 0
	}
	p.full, p.stuckAt, p.rests = false, applied, min(max(2*p.rests, 1), maxRests)
	pause := s.config.Election * time.Duration(p.rests)
	p.restUntil = s.Now.Add(pause)
	s.WakeAt(p.restUntil)
	s.Log(machine.Warn, "this member has no room to follow the log: free some space on its disk", "retry", pause.String())
}
