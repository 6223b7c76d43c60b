package cluster

import (
	"encoding/json"
	"fmt"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// electionsBeforeRefusal is how many timeouts a member waits for a leader
// before it tells clients to give up.
const electionsBeforeRefusal = 4

// visitor is a client's lookout, or an operator who waits for a change.
type visitor struct {
	service *Service
	link    *link.Link
	request *wire.Operate
}

// Receive implements broker.Receiver.
func (s *Service) Receive(l *link.Link, grant access.Grant, kind wire.Kind, fields []byte) (broker.Visitor, error) {
	if kind == KindGreeting || kind == wire.KindOperate {
		if err := grant.CheckAdmin(access.Everything); err != nil {
			return nil, err
		}
	}
	if kind == KindGreeting {
		return s.receiveMember(l, fields)
	}
	l.Send(&s.announced)
	v := &visitor{service: s, link: l}
	switch {
	case kind == wire.KindWatch:
		s.lookouts.Put(l.ID, v)
	case kind == wire.KindOperate:
		v.request = new(wire.Operate)
		if err := wire.Decode(fields, v.request); err != nil {
			return nil, err
		}
		s.operators.Put(l.ID, v)
	case s.broker.OnStandby():
		return nil, broker.ErrStandby
	default:
		return nil, nil
	}
	l.Greet()
	return v, nil
}

func (s *Service) receiveMember(l *link.Link, fields []byte) (broker.Visitor, error) {
	if s.self.ID == 0 {
		return nil, errNotStarted
	}
	c := &channel{service: s, link: l}
	l.SetTerms(&s.terms)
	l.Send(&s.self) // even to one that is refused, which may learn why from it
	s.channels.Put(l.ID, c)
	return c, c.Frame(KindGreeting, fields)
}

// Frame implements broker.Visitor.
func (*visitor) Frame(wire.Kind, []byte) error { return nil }

// Left implements broker.Visitor.
func (v *visitor) Left(error) {
	v.service.lookouts.Delete(v.link.ID)
	v.service.operators.Delete(v.link.ID)
}

func (s *Service) serveOperators() {
	for _, v := range s.operators.All() {
		done, err := s.serve(v.request)
		if done {
			text, _ := json.Marshal(s.Status()) // It holds only text and numbers.
			v.link.Send(&wire.Operated{JSON: string(text)})
			err = link.ErrLeft
		}
		if err != nil {
			s.broker.Dismiss(v.link, err)
		}
	}
}

func (s *Service) serve(request *wire.Operate) (done bool, err error) {
	switch n := s.node; {
	case request.Operation == wire.ShowMembers:
		return true, nil
	case request.Operation != wire.AddMember && request.Operation != wire.RemoveMember:
		return false, fmt.Errorf("%w: operation %d", message.ErrInvalid, request.Operation)
	case n == nil || !n.leads():
		return false, broker.ErrStandby
	case n.mayChange():
		return n.operate(request)
	default:
		return false, nil
	}
}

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
		next.Refusal = s.trouble()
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
	for _, v := range s.lookouts.All() {
		v.link.Send(&next)
	}
	for _, session := range s.broker.Sessions() {
		session.Send(&next)
	}
}

// trouble says why the member knows of no leader.
func (s *Service) trouble() string {
	who := "member " + s.config.Name
	reached, voters := s.reach(&s.self.Roster)
	switch {
	case s.err != nil:
		return who + " takes no part in the cluster: " + s.err.Error()
	case s.queues.Trouble() != "":
		return who + " cannot use its disk: " + s.queues.Trouble()
	case s.node == nil:
		return who + " is loading its data"
	case s.node.blank():
		return who + " has no vote, and waits for a leader to take it in; a new name needs `tandem cluster add`, a new cluster --bootstrap"
	case 2*reached <= voters:
		return fmt.Sprintf("no quorum: %s is in a minority, with %d of %d voters, and a leader needs a majority", who, reached, voters)
	default:
		return "no quorum: " + who + " knows of no leader that a majority follows"
	}
}
