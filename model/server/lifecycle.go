package server

import (
	"errors"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/machine"
)

// A server's phases follow one another in this order. Changes of leader come and
// go within them.
type phase uint8

const (
	// unstarted has had no event yet.
	unstarted phase = iota
	// starting has yet to send TokenStarted.
	starting
	running
	// draining takes no new connections or messages, and delivers what it has.
	draining
	stopped
)

var errShutdown = errors.New("the broker is shutting down")

// advance follows every event with all that it has made possible.
func (s *Server) advance() {
	s.advanceParts()
	for s.gateways != nil && s.gateways.Advance() {
		s.advanceParts()
	}
}

func (s *Server) advanceParts() {
	switch {
	case s.phase == stopped:
		return
	case s.member != nil:
		s.member.Advance()
	case s.queues != nil:
		s.queues.Advance()
	}
	s.followLeader()
	if s.queues != nil && s.queues.Serving() && s.Leading() {
		s.push.Resume()
	}
	s.advanceAfterWrite()
}

// advanceLightly follows an input that gives the queues nothing to do, unless a gateway does.
func (s *Server) advanceLightly() {
	s.advanceAfterWrite()
	if s.gateways != nil && s.gateways.HasWork() {
		s.advance()
	}
}

// advanceAfterWrite is the part of advance that a PollSend can also make possible:
// the release of publishers, and the end of a start or a shutdown.
func (s *Server) advanceAfterWrite() {
	if s.phase == stopped {
		return
	}
	s.local.Advance()
	switch {
	case s.phase == starting && s.hasStarted():
		s.phase = running
		s.env.Notify(TokenStarted)
	case s.phase == draining && (s.env.Due(s.drainEnds) || s.drained()):
		s.finishShutdown()
	}
}

// hasStarted does not make a member wait for a leader, since it may be the first to start.
// Nor does it wait for a disk that cannot be used, which the health then shows.
func (s *Server) hasStarted() bool {
	if s.member != nil {
		return s.member.Started() || s.queues.Health() != nil
	}
	return s.live.Serving()
}

// followLeader brings live messaging and the gateways into line with who leads.
func (s *Server) followLeader() {
	term := s.wantedTerm()
	isNew := term != s.leaderTerm
	if isNew {
		s.endTerm(cluster.ErrNotLeader)
		s.leaderTerm = term
	}
	// Live messaging does not wait for a disk that cannot be used.
	s.live.ExtendGrace(s.queues != nil && !s.queues.Serving() && s.queues.Health() == nil)
	if isNew && s.Leading() {
		s.live.Start()
	}
	if s.member != nil {
		s.updateTrunk()
	}
	s.stock.SetEdge(s.Edge(), s.Leading())
	if s.door != nil {
		s.updateGateways()
	}
}

// wantedTerm returns the term in which this broker should take clients, or zero.
func (s *Server) wantedTerm() uint64 {
	const onlyTerm = 1
	if s.member == nil {
		return onlyTerm
	}
	if role := s.member.Role(); role.Leading && (s.phase < draining || role.Term == s.leaderTerm) {
		return role.Term
	}
	return 0
}

// endTerm drops everything that the broker knew as a leader. To clients this is a
// restart: they state it all again to whichever broker leads next.
func (s *Server) endTerm(cause error) {
	if !s.Leading() {
		return
	}
	s.leaderTerm = 0
	s.endGateways()
	s.live.Stop(cause)
	s.local.Close(cause)
	s.makeTermParts()
}

// updateTrunk dials the leader once a gateway needs it. A trunk is kept while
// no leader is known, since that may only be a link between members that has broken.
func (s *Server) updateTrunk() {
	known := s.member.Members()
	if s.member.Role().Leading {
		s.follower.Follow("", 0)
		s.door.SetLeader("", known.Term)
		return
	}
	s.door.SetLeader(known.Leader, known.Term)
	if known.Leader != "" && (s.stock.NeedsEdge() || s.follower.Following()) {
		s.follower.Follow(known.Leader, known.Term)
	}
}

// Edge returns where gateways open sessions at present, or nil if they must wait.
func (s *Server) Edge() edge.Edge {
	switch {
	case s.Leading():
		return s.local
	case s.follower != nil && s.follower.Ready():
		return s.follower
	default:
		return nil
	}
}

// Shutdown stops taking messages, gives subscribers up to Terms.Reach to confirm
// those already taken, and then closes every connection.
func (s *Server) Shutdown(now machine.Time) {
	s.env.Now = now
	if s.phase >= draining {
		return
	}
	s.phase, s.drainEnds = draining, now.Add(s.config.Live.Terms.Reach)
	s.live.Drain()
	s.local.Drain()
	s.stock.Drain()
	if s.follower != nil {
		s.follower.Drain()
	}
	s.advanceLightly()
}

func (s *Server) drained() bool {
	if s.queues != nil && (s.queues.Applying() || s.queues.Checking()) || s.gateways != nil && !s.gateways.Drained() {
		return false
	}
	return s.live.Drained() && s.local.Drained() && s.stock.Drained() && (s.follower == nil || s.follower.Drained())
}

// finishShutdown is called until it has stopped the server. A leader first hands over.
func (s *Server) finishShutdown() {
	s.drainEnds = s.env.Now
	if s.member != nil {
		resigned := s.member.Resign()
		s.followLeader()
		if !resigned {
			return
		}
		s.follower.Follow("", 0)
	}
	s.phase = stopped
	if s.queues != nil {
		// The queues stop first, so that no consumer's messages count as failed.
		s.queues.Unload()
	}
	s.live.ConfirmUplinks()
	s.endTerm(errShutdown)
	s.stock.SetEdge(nil, false)
	for _, owner := range s.env.Owners() {
		owner.Close(errShutdown)
	}
	s.env.Retire()
	s.env.Notify(TokenStopped)
}
