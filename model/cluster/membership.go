package cluster

import (
	"errors"
	"fmt"

	"go.etcd.io/raft/v3"
	pb "go.etcd.io/raft/v3/raftpb"
	"go.etcd.io/raft/v3/tracker"
	"google.golang.org/protobuf/proto"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// The roster changes by one member at a time. Operators add and remove names,
// and the leader does the rest:
//
//	expected ── met, blank ──▶ learner ── up to date ──▶ voter
//	    ▲                         │                        │
//	    └──────── met again, blank, under another ID ──────┘

var errNoMajority = errors.New("no majority")

func (n *node) progress(id uint64) (found tracker.Progress) {
	n.raft.WithProgress(func(other uint64, _ raft.ProgressType, progress tracker.Progress) {
		if other == id {
			found = progress
		}
	})
	return found
}

// mayChange reports whether the roster is the newest that there is, and is synced.
func (n *node) mayChange() bool {
	s := n.service
	return n.leads() && s.queues.Serving() && n.applied >= n.changing && s.self.Roster.Index == n.roster.Index
}

// advanceRoster proposes the next step in the diagram above, for any member that is due one.
func (n *node) advanceRoster() {
	for _, m := range n.roster.Members {
		d := n.service.dialers.Get(m.Name)
		if !n.mayChange() || d == nil || d.link == nil || d.link.peer == nil {
			continue
		}
		// Only the broker that answers at the member's own address can take its place.
		switch peer := d.link.peer; {
		case peer.ID == m.ID:
			if !m.Voter && n.upToDate(m.ID) {
				m.Voter = true
				n.change(pb.ConfChangeAddNode, m.ID, n.roster.with(m))
			}
		case len(peer.Roster.Members) > 0:
		case m.ID != 0:
			n.service.Cover("cluster.replaced")
			n.change(pb.ConfChangeRemoveNode, m.ID, n.roster.with(Member{Name: m.Name, Address: m.Address}))
		case n.canFollow(peer):
			m.ID = peer.ID
			n.change(pb.ConfChangeAddLearnerNode, m.ID, n.roster.with(m))
		}
	}
}

func (n *node) upToDate(id uint64) bool {
	progress := n.progress(id)
	return progress.State == tracker.StateReplicate && progress.Match >= max(n.goal, n.roster.Index)
}

// change proposes a roster. Raft ignores a change to the ID zero.
func (n *node) change(kind pb.ConfChangeType, id uint64, next Roster) {
	change := &pb.ConfChange{Type: &kind, NodeId: &id, Context: wire.AppendFields(nil, &next, rosterFields)}
	if n.raft.ProposeConfChange(change) == nil {
		n.handleReady()
		n.changing = n.last()
	}
}

func decodeChange(data []byte) (change *pb.ConfChange, next Roster, err error) {
	change = new(pb.ConfChange)
	err = errors.Join(proto.Unmarshal(data, change), wire.DecodeFields(change.GetContext(), &next, rosterFields))
	return change, next, err
}

// applyChange applies a change of roster, and reports whether the entry could be read.
func (n *node) applyChange(e *pb.Entry) bool {
	if e.GetIndex() <= n.roster.Index {
		return true // The roster reached the disk, and the ledger's index did not.
	}
	s := n.service
	change, next, err := decodeChange(e.GetData())
	if err != nil {
		s.err = fmt.Errorf("the log is damaged at entry %d: %w", e.GetIndex(), err)
		s.Stop()
		return false
	}
	n.roster, n.roster.Index = next, e.GetIndex()
	n.raft.ApplyConfChange(change)
	var changes machine.Changes
	n.put(&changes)
	s.write(changes, true, &adoption{n.record})
	return true
}

// adoption makes a roster known once it is synced. Having the entry in the log
// is not enough: a member that forgot it was committed would go back to the old
// voters, and might wait for ever for one that the new roster can do without.
type adoption struct{ record record }

func (a *adoption) diskDone(s *Service, _ *machine.DiskResult) {
	s.adopt(&a.record)
	s.Log(machine.Info, "the membership has changed", "members", a.record.roster.String())
}

// operate takes one step towards what an operator asked, and reports whether it is done.
func (n *node) operate(request *wire.Operate) (done bool, err error) {
	m := n.roster.named(request.Name)
	switch {
	case request.Operation == wire.AddMember && m != nil && m.Address == request.Address:
		return true, nil
	case request.Operation == wire.AddMember:
		added := Member{Name: request.Name, Address: request.Address}
		err = n.roster.admits(added)
		if err == nil {
			n.change(pb.ConfChangeAddLearnerNode, 0, n.roster.with(added))
		}
		return false, err
	case m == nil:
		return true, nil
	}
	next := n.roster.without(m.Name)
	switch connected, voters := n.service.countVoters(&next); {
	case voters == 0:
		return false, fmt.Errorf("%w: %s is the cluster's last voter", message.ErrInvalid, m.Name)
	case 2*connected <= voters:
		return false, fmt.Errorf("%w: without %s only %d of %d voters would be connected, which is %w",
			message.ErrInvalid, m.Name, connected, voters, errNoMajority)
	case m.ID == n.id:
		n.handOver() // The operator asks again of the successor.
	default:
		n.service.Cover("cluster.removed")
		n.change(pb.ConfChangeRemoveNode, m.ID, next)
	}
	return false, nil
}

// countVoters counts a roster's voters, and those that this member is or is linked to.
func (s *Service) countVoters(roster *Roster) (connected, voters int) {
	for _, m := range roster.Members {
		if !m.Voter {
			continue
		}
		voters++
		if m.ID == s.self.ID || s.route(m.ID) != nil {
			connected++
		}
	}
	return connected, voters
}

// handOver passes the lead to the voter that is furthest on, if there is one.
func (n *node) handOver() bool {
	var successor, furthest uint64
	for _, m := range n.roster.Members {
		if match := n.progress(m.ID).Match; m.Voter && n.service.route(m.ID) != nil && match > furthest {
			successor, furthest = m.ID, match
		}
	}
	if successor == 0 {
		return false
	}
	n.service.Cover("cluster.handover")
	n.propose()
	n.resigned = n.term
	n.campaignAfter(n.service.config.Election)
	n.raft.TransferLeader(successor)
	return true
}
