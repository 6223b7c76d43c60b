package server

import (
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
)

// Audit checks the server's own state, for the simulator.
func (s *Server) Audit(a *machine.Audit) {
	for id, owner := range s.env.Owners() {
		if conn, ok := owner.(*link.Conn); ok {
			conn.Audit(a)
		} else {
			a.Conns = append(a.Conns, id)
		}
	}
	if s.phase == stopped {
		a.Require(len(a.Conns) == 0, "a stopped server has no connection")
		return
	}
	s.live.Audit(a)
	s.local.Audit(a)
	s.stock.Audit(a)
	s.inspect.Audit(a)
	if s.queues != nil {
		s.queues.Audit(a)
	}
	if s.gateways != nil {
		s.gateways.Audit(a)
	}
	if s.member != nil {
		s.member.Audit(a)
		s.follower.Audit(a)
	}
}
