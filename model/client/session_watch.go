package client

import (
	"errors"
	"slices"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// leaderWatch is an idle connection to a member of the cluster other than the
// leader. A leader can die in silence, and this member announces the next one
// long before the session's own connection would time out.
type leaderWatch struct {
	session *session
	conn    *conn // nil while there is none
	address string
	turn    int
	dialAt  machine.Time
}

var errNewLeader = errors.New("the cluster has a new leader")

// tickWatch moves the watch away from the leader, and from a member that the
// session is dialling without an answer, which may be dead.
func (s *session) tickWatch() {
	w := &s.watch
	unanswered := func(address string) bool { return s.state == dialling && s.address == address }
	if w.conn != nil && (w.address == s.search.leader && s.state >= welcomed || unanswered(w.address) && !w.conn.Greeted()) {
		w.conn.close(nil)
	}
	if w.conn != nil || len(s.search.members) < 2 || s.phase >= leaving || !s.Due(w.dialAt) {
		return
	}
	others := slices.DeleteFunc(slices.Clone(s.search.members), func(address string) bool { return address == s.search.leader || unanswered(address) })
	if len(others) == 0 {
		return
	}
	w.turn++
	// The client's ID spreads the watches of many clients over the members.
	w.session, w.address = s, others[(uint64(s.id)>>1+uint64(w.turn))%uint64(len(others))]
	w.conn = s.addConn(link.Dial(s.Env, &s.terms, w.address, 0), w)
	w.conn.Send(&wire.Watch{})
}

func (w *leaderWatch) lost(error) {
	w.conn, w.dialAt = nil, w.session.Now.Add(w.session.config.Redial/2)
	w.session.WakeAt(w.dialAt)
}

func (w *leaderWatch) receive(l *link.Link, data []byte) error {
	return l.Receive(data, func(kind wire.Kind, fields []byte) error {
		if kind != wire.KindMembers {
			return nil
		}
		l.Greet()
		return wire.Apply(fields, w.handleMembers)
	})
}

// handleMembers moves the session to the leader that the watched member names.
func (w *leaderWatch) handleMembers(frame *wire.Members) {
	switch s, term := w.session, w.session.search.term; {
	case frame.Refusal != "":
		w.conn.close(nil) // A member that is cut off would be the last to hear of a leader.
	case frame.Leader == "" || frame.Term < term:
	case frame.Term == term && (s.state >= welcomed || s.state == dialling && frame.Leader == s.address):
		// The session knows of this term. In a new term even a dial to the right
		// address starts again, because a refusal from before may be on its way.
	default:
		s.Cover("cluster.client-moved")
		s.search.hear(&wire.Members{Term: frame.Term, Leader: frame.Leader}, "")
		if s.state != offline {
			s.conn.close(errNewLeader)
		}
		s.redialNow()
	}
}
