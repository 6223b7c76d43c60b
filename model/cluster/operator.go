package cluster

import (
	"encoding/json"
	"errors"
	"fmt"

	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
)

// operator is a connection that waits for the answer to an Operate.
type operator struct {
	service *Service
	conn    *link.Conn
	request wire.Operate
	// refuseAt is when missing links become a reason to refuse. Until then the request waits,
	// because a link that has only just broken, or that a change of members has closed, is
	// about to be dialled again.
	refuseAt machine.Time
}

// AcceptOperator takes a connection whose first frame was Operate.
func (s *Service) AcceptOperator(conn *link.Conn, fields []byte) error {
	o := &operator{service: s, conn: conn, refuseAt: s.Now.Add(s.config.Election)}
	conn.Handler = o
	conn.Greet()
	s.operators.Put(conn.ID, o)
	return wire.Decode(fields, &o.request)
}

// Frame implements link.Handler.
func (*operator) Frame(wire.Kind, []byte) error { return nil }

// Disconnected implements link.Handler.
func (o *operator) Disconnected(error) { o.service.operators.Delete(o.conn.ID) }

func (s *Service) serveOperators() {
	for _, o := range s.operators.All() {
		done, err := s.serve(&o.request)
		if errors.Is(err, errNoMajority) && !s.Due(o.refuseAt) {
			continue
		}
		if done {
			text, _ := json.Marshal(s.Status()) // Text and numbers cannot fail.
			o.conn.Send(&wire.Operated{JSON: string(text)})
			err = link.ErrLeft
		}
		if err != nil {
			o.conn.Close(err)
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
		return false, ErrNotLeader
	case n.mayChange():
		return n.operate(request)
	default:
		return false, nil
	}
}
