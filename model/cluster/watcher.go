package cluster

import (
	"fmt"
	"slices"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// electionsBeforeRefusal is how many timeouts a member waits for a leader
// before it tells clients to give up.
const electionsBeforeRefusal = 4

// Members returns what clients were last told of the cluster.
func (s *Service) Members() *wire.Members { return &s.announced }

// AddWatcher sends Members on a connection whenever that changes.
func (s *Service) AddWatcher(conn *link.Conn) { s.watchers.Put(conn.ID, conn) }

// RemoveWatcher undoes AddWatcher.
func (s *Service) RemoveWatcher(conn *link.Conn) { s.watchers.Delete(conn.ID) }

// AcceptWatch takes a connection whose first frame was Watch.
func (s *Service) AcceptWatch(conn *link.Conn) {
	conn.Handler = &watch{s, conn}
	conn.Greet()
	s.AddWatcher(conn)
}

// watch is a connection on which a client only listens for a new leader.
type watch struct {
	service *Service
	conn    *link.Conn
}

// Frame implements link.Handler.
func (*watch) Frame(wire.Kind, []byte) error { return nil }

// Disconnected implements link.Handler.
func (w *watch) Disconnected(error) { w.service.RemoveWatcher(w.conn) }

// leader returns the greeting of the member that leads, or nil.
func (s *Service) leader() *Greeting {
	switch n := s.node; {
	case n == nil:
	case n.leads():
		return &s.self
	case s.route(n.leader) != nil:
		return s.route(n.leader).peer
	}
	return nil
}

// announce tells clients where to go, if that has changed.
func (s *Service) announce() {
	last, next := &s.announced, wire.Members{Term: s.announced.Term, Addresses: s.addresses}
	leader := s.leader()
	if leader != nil || last.Leader != "" {
		s.ledAt = s.Now
	}
	if leader != nil {
		next.Term, next.Leader = s.node.term, leader.Address
	} else if s.Due(s.ledAt.Add(electionsBeforeRefusal * s.config.Election)) {
		next.Refusal = s.whyLeaderless()
	}
	elected := next.Term != last.Term || next.Leader != last.Leader
	if !elected && next.Refusal == last.Refusal && slices.Equal(next.Addresses, last.Addresses) {
		return
	}
	if elected && leader != nil {
		s.Log(machine.Info, "the cluster has a leader", "leader", leader.Name, "term", fmt.Sprint(next.Term))
	} else if next.Refusal != "" {
		s.Log(machine.Warn, "clients are refused", "cause", next.Refusal)
	}
	s.announced = next
	for _, conn := range s.watchers.All() {
		conn.Send(&s.announced)
	}
}

// whyLeaderless says why the member knows of no leader.
func (s *Service) whyLeaderless() string {
	who := "member " + s.config.Name
	connected, voters := s.countVoters(&s.self.Roster)
	switch {
	case s.err != nil:
		return who + " takes no part in the cluster: " + s.err.Error()
	case s.queues.Health() != nil:
		return who + " cannot use its disk: " + s.queues.Health().Error()
	case s.space.restUntil != machine.Never:
		return who + " has no room on its disk to follow the log"
	case s.node == nil:
		return who + " is loading its data"
	case s.node.blank():
		return who + " has no vote, and waits for a leader to take it in; a new name needs `tandem cluster add`, a new cluster --bootstrap"
	case 2*connected <= voters:
		return fmt.Sprintf("no quorum: %s is in a minority, with %d of %d voters, and a leader needs a majority", who, connected, voters)
	default:
		return "no quorum: " + who + " knows of no leader that a majority follows"
	}
}
