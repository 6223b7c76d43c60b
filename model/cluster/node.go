package cluster

import (
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue"
)

const (
	// beatsPerElection is how many heartbeats fit the election timeout. The
	// leader checks its majority more often than that, so that one which is cut
	// off has stopped serving by the end of its successor's grace.
	beatsPerElection = 6
	beatsPerCheck    = 5

	// These bound what is on its way to one member.
	maxInflightMessages = 256
	maxInflightPages    = 8
	// maxHeldMessages bounds those that wait for their term to be synced. More are
	// dropped, as the network might drop them.
	maxHeldMessages = 64
)

// node is one incarnation of Raft, from a load of the disk to a failure or a snapshot.
type node struct {
	*storage

	service *Service
	raft    *raft.RawNode
	state   raft.StateType
	leader  uint64

	// gathered is the commands that wait for the log's writes, of which appending
	// are in progress. The durable service bounds them.
	gathered  []*pb.Entry
	appending int

	// syncedTerm is the term that a power loss would leave, and held the messages of later ones.
	syncedTerm uint64
	held       []*pb.Message

	// applying is the entries that Raft has committed, and applied the last that
	// was passed on.
	applying ordered.Ring[*pb.Message]
	applied  uint64

	// Raft's own election timer is not seeded, so only a leader is ticked, and
	// the others keep time with these.
	beatAt, forgetAt, campaignAt machine.Time
	// heartbeatAt is when a follower last answered a heartbeat.
	heartbeatAt machine.Time

	mandate mandate
	// reports is by ID, and is the leader's alone.
	reports map[uint64]report
	// resigned is the last term whose leadership this member gave away.
	resigned uint64
	// changing is the entry of the last change to the roster that it proposed.
	changing uint64
	// goal is what a learner must have to be counted as up to date.
	goal uint64

	transfers ordered.Map[uint64, *transfer]
	incoming  *incoming
}

func newNode(s *Service, stored *storage, applied uint64) (*node, error) {
	// The commit index is written only in passing, so it may lag what followed from it.
	stored.commit = max(stored.commit, applied, stored.roster.Index)
	n := &node{storage: stored, service: s, applied: applied, syncedTerm: stored.term}
	page := uint64(s.config.PageBytes)
	var err error
	n.raft, err = raft.NewRawNode(&raft.Config{
		ID: stored.id, Storage: stored, Applied: applied, Logger: quietLogger{},
		ElectionTick: beatsPerCheck, HeartbeatTick: 1, PreVote: true, CheckQuorum: true, ReadOnlyOption: raft.ReadOnlySafe,
		AsyncStorageWrites: true, DisableProposalForwarding: true, StepDownOnRemoval: true,
		MaxSizePerMsg: page, MaxCommittedSizePerReady: maxInflightPages * page,
		MaxInflightMsgs: maxInflightMessages, MaxInflightBytes: maxInflightPages * page,
	})
	n.forgetAt = machine.Never
	n.campaignAfter(s.config.Election / 2)
	if n.onlyOneVoter() {
		n.campaignAt = s.Now
	}
	s.WakeAt(s.Now)
	return n, err
}

func (s *Service) beat() time.Duration { return s.config.Election / beatsPerElection }

func (n *node) leads() bool { return n.state == raft.StateLeader && n.resigned != n.term }

func (n *node) onlyOneVoter() bool { return len(n.roster.confState().Voters) == 1 }

// propose gives Raft the gathered commands at once, so that they share one frame
// to each member and one sync there. Waiting for the last write costs them
// little: none is applied until this disk has it too.
func (n *node) propose() {
	entries := n.gathered
	n.gathered = nil
	if len(entries) == 0 || !n.leads() {
		return
	}
	if n.raft.Step(&pb.Message{Type: new(pb.MsgProp), From: new(n.id), Entries: entries}) != nil {
		n.stepDown() // No later command of this term may be committed.
	}
}

// handleReady carries out what Raft has decided. It does not call the durable service.
func (n *node) handleReady() {
	if n.appending == 0 {
		n.propose()
	}
	for !n.installing && n.raft.HasReady() {
		ready := n.raft.Ready()
		if soft := ready.SoftState; soft != nil {
			n.become(soft.RaftState, soft.Lead)
		}
		for _, m := range ready.Messages {
			switch m.GetTo() {
			case raft.LocalAppendThread:
				n.store(m)
			case raft.LocalApplyThread:
				n.applying.Push(m)
			default:
				n.send(m)
			}
		}
	}
}

func (n *node) become(state raft.StateType, leader uint64) {
	s := n.service
	switch was := n.state; {
	case state == raft.StateLeader:
		n.beatAt, n.changing = s.Now.Add(s.beat()), 0
		n.mandate = mandate{backedAt: s.Now, heardAt: map[uint64]machine.Time{}}
		n.reports = map[uint64]report{}
		s.WakeAt(n.beatAt)
	case was == raft.StateLeader:
		n.gathered = nil
		n.endTransfers()
		n.postponeElection()
	case state == raft.StateCandidate:
		n.campaignAfter(s.config.Election) // Votes wait for disks, which may be slow.
	}
	n.state, n.leader = state, leader
}

// store hands the disk a change. Writes are pipelined, and the disk merges
// those that wait into one sync.
func (n *node) store(m *pb.Message) {
	// A new term or vote must be synced before any member hears of it.
	promised := m.Term != nil && (m.GetTerm() != n.term || m.GetVote() != n.vote)
	if m.Term != nil {
		n.term, n.vote, n.commit = m.GetTerm(), m.GetVote(), m.GetCommit()
	}
	if promised && n.vote != 0 && n.vote != n.id {
		n.postponeElection()
	}
	var changes machine.Changes
	if m.Snapshot != nil {
		n.accept(m.Snapshot, &changes)
	}
	if len(m.Entries) > 0 {
		n.append(m.Entries, &changes)
	}
	s := n.service
	switch waiting := &s.awaited; {
	case promised || len(changes) > 0:
		n.put(&changes)
		n.appending++
		s.write(changes, true, &appended{n.term, m.Responses})
	case len(m.Responses) == 0:
	case waiting.Len() > 0: // The responses may refer to entries that are still being written.
		last := waiting.At(waiting.Len() - 1)
		last.responses = append(last.responses, m.Responses...)
	default:
		n.send(m.Responses...)
	}
}

func (n *node) send(messages ...*pb.Message) {
	for _, m := range messages {
		switch to, c := m.GetTo(), n.service.route(m.GetTo()); {
		case to == n.id:
			_ = n.raft.Step(m)
		case m.GetTerm() > n.syncedTerm && m.GetType() != pb.MsgPreVote && m.GetType() != pb.MsgPreVoteResp:
			// Raft would ask for votes at once, and could win with those of the others. A
			// leader that then lost power could win the term again, with another log.
			if len(n.held) < maxHeldMessages {
				n.held = append(n.held, m)
			}
		case m.GetType() == pb.MsgSnap:
			n.endTransfer(to)
			n.transfers.Put(to, &transfer{to: to, link: c})
		case c == nil || !c.sendRaft(n.frame(m)):
			n.raft.ReportUnreachable(to)
		}
	}
}

// committed returns the next entry for the durable service to apply.
func (n *node) committed() (queue.Entry, bool) {
	n.handleReady()
	if n.applying.Len() == 0 || n.installing {
		return queue.Entry{}, false
	}
	m := *n.applying.At(0)
	e := m.Entries[n.applied+1-m.Entries[0].GetIndex()]
	entry := queue.Entry{Index: e.GetIndex()}
	n.applied++
	if e.GetType() == pb.EntryNormal {
		entry.Command = e.GetData()
	} else if !n.applyChange(e) {
		return queue.Entry{}, false
	}
	if e == m.Entries[len(m.Entries)-1] {
		n.send(n.applying.Pop().Responses...)
	}
	return entry, true
}

// compact drops old entries of the log. It needs no sync, because the disk keeps writes
// in order and the ledger's came first.
func (n *node) compact() {
	config := &n.service.config
	keep := config.RetainBytes
	if n.bytes <= keep+keep/4 {
		return
	}
	base, left := n.cut(keep, n.compactable())
	// A member that cannot catch up must not make the leader fill its own disk.
	room := n.service.space.room
	if n.state == raft.StateLeader && int64(n.bytes) < room {
		base, left = n.cut(keep, min(base, n.slowest()))
		if hold := config.HoldBytes; left > hold+hold/4 {
			base, left = n.cut(hold, n.compactable())
		}
	}
	if base > n.base {
		n.service.Cover("cluster.compacted")
		var changes machine.Changes
		// The disk gives space back in its own time, which will not do for a large or a needed cut.
		urgent := int64(n.bytes-left) > min(room, int64(keep))
		n.storage.compact(base, left, &changes)
		if urgent {
			changes.Add(machine.Compact, []byte(logPrefix), logKey(base+1))
		}
		n.service.write(changes, false, nil)
	}
}

// compactable returns the last entry that Raft knows to be applied. It hears of a batch of
// entries only once the queues have taken them all.
func (n *node) compactable() uint64 {
	if n.applying.Len() > 0 {
		return (*n.applying.At(0)).Entries[0].GetIndex() - 1
	}
	return n.applied
}

// slowest returns the last entry that every connected member has.
func (n *node) slowest() uint64 {
	match := n.last()
	for _, m := range n.roster.Members {
		if n.service.route(m.ID) != nil {
			match = min(match, n.progress(m.ID).Match)
		}
	}
	return match
}
