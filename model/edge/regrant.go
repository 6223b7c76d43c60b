package edge

import (
	"errors"

	"example.com/tandem/model/access"
	"example.com/tandem/model/wire"
)

var errOldLeader = errors.New("the rules have changed, and the leader's release can learn that only from a new trunk")

// Regrant gives the selected session the rights that its member's new rules have for it.
type Regrant struct{ Grant access.Grant }

func (*Regrant) Kind() wire.Kind { return KindRegrant }

func (f *Regrant) Fields(c *wire.Codec) { grantFields(c, &f.Grant) }

func grantFields(c *wire.Codec, grant *access.Grant) {
	c.String(&grant.Holder)
	c.Scope(&grant.Publish)
	c.Scope(&grant.Subscribe)
	c.Scope(&grant.Admin)
}

// Regrant implements Session. The filters stay, and bring only what the new grant permits.
func (s *localSession) Regrant(request *Regrant) {
	if s.closed {
		return
	}
	live, before := s.edge.live, s.peer.Grant
	s.peer.Grant = request.Grant
	s.regrantDemand(before)
	for name, st := range s.streams.All() {
		if !s.peer.Grant.Publish.Permits(name) {
			s.closeStream(st)
		}
	}
	for filter := range s.filters.All() {
		live.RematchObservers(stemOf(filter))
	}
	if s.queues != nil {
		s.queues.SetGrant(s.peer.Grant)
	}
}

// Regrant implements Session. A leader that does not know the frame would go on under the
// old grant, so the trunk is closed, and the gateways open their sessions again on the next.
func (s *followerSession) Regrant(request *Regrant) {
	if s.edge.leaderRegrants {
		s.send(request)
	} else if s.handler != nil {
		s.edge.conn.Close(errOldLeader)
	}
}
