package cluster

import (
	"slices"

	"example.com/tandem/model/machine"
)

// mandateBeats is how long a leader goes on without word from a majority. It is the
// longest that Raft's own check can take.
const mandateBeats = 2 * beatsPerCheck

// mandate is a leader's right to serve, by the clock. Live messages go through no log, so a
// leader that served beside its successor would take messages that the successor's
// subscribers never hear of. Raft's own check counts ticks, which a freeze loses.
type mandate struct {
	// backedAt is when a majority was last heard from, and heardAt when each member was.
	backedAt machine.Time
	heardAt  map[uint64]machine.Time
	// frozeAt is a heartbeat that a freeze made late. What is read until thawedBy may have
	// waited in a socket since the heartbeat before that one.
	frozeAt, thawedBy machine.Time
}

// StepDownIfOverdue precedes every event, and reports whether it ended a term. A
// leader that has been frozen or cut off has probably been replaced, and must not
// answer from what it remembers.
func (s *Service) StepDownIfOverdue() bool {
	n := s.node
	if n == nil || !n.leads() {
		return false
	}
	m, late := &n.mandate, s.Now.Sub(n.beatAt)
	if late > s.beat() && m.frozeAt != n.beatAt {
		m.frozeAt, m.thawedBy = n.beatAt, s.Now.Add(s.beat()/2)
	}
	if late <= s.config.Election && s.Now.Sub(m.backedAt) <= mandateBeats*s.beat() || n.onlyOneVoter() {
		return false
	}
	s.Cover("cluster.overslept")
	n.stepDown()
	return true
}

// renewMandate follows a message from another member in the leader's term.
func (n *node) renewMandate(from uint64) {
	m, now := &n.mandate, n.service.Now
	m.heardAt[n.id], m.heardAt[from] = now, now
	if now < m.thawedBy {
		m.heardAt[from] = m.frozeAt.Add(-n.service.beat())
	}
	times := make([]machine.Time, 0, MaxMembers)
	for _, member := range n.roster.Members {
		if member.Voter {
			times = append(times, m.heardAt[member.ID])
		}
	}
	slices.Sort(times)
	m.backedAt = max(m.backedAt, times[(len(times)-1)/2])
}
