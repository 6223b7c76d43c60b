package cluster

import (
	"go.etcd.io/raft/v3"

	"example.com/tandem/model/machine"
)

// Audit checks the member's own state. Package consensus, in props, checks Raft's duties.
func (s *Service) Audit(a *machine.Audit) {
	for _, c := range s.links.All() {
		queued := 0
		for i := range c.outbox.Len() {
			queued += c.outbox.At(i).size
		}
		a.Require(!c.conn.Closed() && c.outboxBytes == queued, "a link between members is open, and counts its bytes")
		a.Require(queued == 0 || c.conn.Offered(c), "frames for a member are taking turns on its link")
	}
	for _, d := range s.dialers.All() {
		a.Require(d.link != nil || s.stopped || s.Armed(d.dialAt), "a member with no link will be dialled")
	}
	for _, conn := range s.watchers.All() {
		a.Require(!conn.Closed(), "a watcher ends with its connection")
	}
	a.Require(s.stopped || s.Armed(s.space.restUntil), "a member that rests has an alarm for the end of that")
	if s.node != nil && !s.stopped {
		s.node.audit(a)
	}
}

func (n *node) audit(a *machine.Audit) {
	s, logBytes := n.service, 0
	for _, e := range n.entries {
		logBytes += cost(e)
	}
	a.Require(n.bytes == logBytes, "a member counts the bytes of its log")
	a.Require(n.blank() || n.origin != Origin{}, "a member that has a roster knows which cluster it is in")
	keep := s.config.RetainBytes
	if n.state == raft.StateLeader {
		keep = s.config.HoldBytes
		a.Require(s.Armed(n.beatAt), "a leader has an alarm for its next heartbeat")
	} else {
		a.Require(s.Armed(min(n.campaignAt, n.forgetAt)), "a follower has an alarm for its election")
		a.Require(n.transfers.Len() == 0 && len(n.gathered) == 0, "only a leader has transfers and commands")
	}
	base, _ := n.cut(2*keep, n.compactable())
	a.Require(base == n.base || n.bytes-cost(n.entries[n.compactable()-n.base-1]) <= 2*keep || n.installing, "the applied part of the log is cut to its limit")
	if leader := s.leader(); leader != nil {
		a.Require(s.announced.Leader == leader.Address && s.announced.Term == n.term, "clients have been told of the leader")
	}
}
