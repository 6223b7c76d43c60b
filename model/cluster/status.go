package cluster

import (
	"errors"

	"example.com/tandem/model/access"
	"example.com/tandem/model/status"
)

// Status describes the cluster as this member sees it.
func (s *Service) Status() status.Cluster {
	found := status.Cluster{From: s.config.Name, Format: s.queues.Format(), Members: []status.Member{}}
	var leaderID uint64
	if leader := s.leader(); leader != nil {
		found.Leader, leaderID = leader.Name, leader.ID
	} else {
		found.Trouble = s.whyLeaderless()
	}
	n := s.node
	if n != nil {
		found.Term, found.Committed = n.term, n.commit
	}
	for _, m := range s.self.Roster.Members {
		row := status.Member{Name: m.Name, Address: m.Address, Role: m.role(leaderID), Connected: m.ID == s.self.ID || s.route(m.ID) != nil}
		row.Format = s.formatOf(m)
		if n != nil && n.leads() {
			row.Behind = n.commit - min(n.commit, n.progress(m.ID).Match)
		}
		found.Members = append(found.Members, row)
	}
	return found
}

// Health returns why a client that came here would not be served, or nil.
func (s *Service) Health() error {
	if s.leader() == nil {
		return errors.New(s.whyLeaderless())
	}
	return nil
}

// Section is the cluster's part of the broker's status and metrics.
func (s *Service) Section(grant access.Grant, limit int) status.Section {
	if grant.Admin.IsEmpty() {
		return status.Section{}
	}
	found := s.Status()
	connected, voters := s.countVoters(&s.self.Roster)
	var logBytes int
	if s.node != nil {
		logBytes = s.node.bytes
	}
	section := status.Section{Name: "cluster", Columns: []string{"member", "address", "role", "connected", "behind"}, Figures: []status.Figure{
		status.Gauge("leading", status.OneIf(s.Role().Leading), "1 if this member is the leader."),
		status.Gauge("term", found.Term, "The number of the latest election."),
		status.Gauge("voters", voters, "Members that vote."),
		status.Gauge("voters_connected", connected, "Voters that this member is, or is linked to."),
		status.Gauge("committed_index", found.Committed, "The last entry known to be synced by a majority."),
		status.Gauge("format", found.Format, "The format of the replicated data."),
		status.Gauge("log_bytes", logBytes, "The size of the log that is kept."),
	}}
	for _, m := range found.Members[:min(limit, len(found.Members))] {
		section.Rows = append(section.Rows, status.Row(m.Name, m.Address, m.Role, m.Connected, m.Behind))
	}
	return section
}
