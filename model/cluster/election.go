package cluster

import (
	"cmp"
	"fmt"
	"time"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/machine"
)

// campaignAfter adds up to half a timeout, so that candidates seldom collide.
func (n *node) campaignAfter(wait time.Duration) {
	s := n.service
	n.campaignAt = s.Now.Add(wait + time.Duration(s.Random()%uint64(s.config.Election/2)))
	s.WakeAt(n.campaignAt)
}

// postponeElection puts off the next election, after word from a leader or a vote for one.
func (n *node) postponeElection() {
	s := n.service
	n.forgetAt = s.Now.Add(s.config.Election)
	s.WakeAt(n.forgetAt)
	n.campaignAfter(s.config.Election + s.beat()/2)
}

func (n *node) tick() {
	s := n.service
	if n.state == raft.StateLeader {
		if s.Due(n.beatAt) {
			// Late alarms must not add up, or the check of the majority would be late too.
			n.beatAt, n.goal = max(n.beatAt.Add(s.beat()), s.Now.Add(s.beat()/2)), n.commit
			s.WakeAt(n.beatAt)
			n.raft.Tick()
		}
		if n.resigned == n.term && s.Due(n.campaignAt) {
			n.stepDown() // The successor has not taken over.
		}
		return
	}
	if s.Due(n.forgetAt) {
		n.forgetAt = machine.Never
		_ = n.raft.ForgetLeader() // Raft refuses no local message.
	}
	if s.Due(n.campaignAt) {
		n.campaignAfter(s.config.Election / 2)
		if s.stopBy == 0 {
			_ = n.raft.Campaign()
		}
	}
}

// stepDown ends the term, as news of a later one would.
func (n *node) stepDown() {
	n.resigned = n.term
	_ = n.raft.Step(&pb.Message{Type: new(pb.MsgHeartbeatResp), From: new(n.id), Term: new(n.term + 1)})
}

// receive takes a message from another member.
func (n *node) receive(m *pb.Message) {
	kind := m.GetType()
	if kind == pb.MsgHeartbeat && m.GetTerm() >= n.term && m.GetCommit() > n.last() {
		n.service.rejoin(n.origin, fmt.Sprintf("it once confirmed entry %d, and its disk ends at %d", m.GetCommit(), n.last()))
		return
	}
	if (kind == pb.MsgHeartbeat || kind == pb.MsgApp) && m.GetTerm() >= n.term {
		n.postponeElection()
	}
	if kind == pb.MsgHeartbeat {
		n.heartbeatAt = n.service.Now
	}
	if n.leads() && m.GetTerm() == n.term {
		n.renewMandate(m.GetFrom())
	}
	if kind == pb.MsgVote {
		n.handleReady() // The frame before may have made this member a candidate.
	}
	if n.couldBeat(m) {
		s := n.service
		s.Cover("cluster.outranked")
		n.campaignAt = min(n.campaignAt, s.Now.Add(s.beat()))
		s.WakeAt(n.campaignAt)
	}
	_ = n.raft.Step(m) // Raft refuses only answers from former members.
}

// couldBeat reports whether m comes from a candidate that this member will not vote for,
// and could defeat. This member then campaigns early, because waiting for its turn would
// cost a whole timeout.
func (n *node) couldBeat(m *pb.Message) bool {
	lastTerm, _ := n.Term(n.last()) // The last entry's is always known.
	lead := cmp.Or(cmp.Compare(lastTerm, m.GetLogTerm()), cmp.Compare(n.last(), m.GetIndex()))
	switch {
	case n.state == raft.StateCandidate: // The vote is split, and only one of the two may hurry.
		return m.GetType() == pb.MsgVote && m.GetTerm() == n.term && cmp.Or(lead, cmp.Compare(n.id, m.GetFrom())) > 0
	case n.state == raft.StateLeader || n.forgetAt != machine.Never:
		return false
	}
	return m.GetType() == pb.MsgPreVote && lead > 0
}
