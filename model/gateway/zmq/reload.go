package zmq

import (
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/message"
)

var errNothingToRead = fmt.Errorf("%w: the port may no longer subscribe to anything", message.ErrDenied)

// SetPolicy gives every socket the rights that new rules have for its port. A sink that is
// left with none is closed, so that its queue goes too.
func (g *Gateway) SetPolicy(policy *access.Policy) {
	g.policy = policy
	for _, source := range g.sources.All() {
		source.regrant()
	}
	for _, sink := range g.sinks.All() {
		if sink.regrant() && sink.peer.Grant.Subscribe.IsEmpty() {
			sink.Close(errNothingToRead)
		}
	}
}

// regrant reports whether the socket's rights have changed.
func (s *socket) regrant() bool {
	grant := s.gateway.policy.Port(s.peer.Port)
	if grant.SameRights(s.peer.Grant) {
		return false
	}
	s.env.Cover("stock.regranted")
	s.peer.Grant = grant
	if s.session != nil {
		s.session.Regrant(&edge.Regrant{Grant: grant})
	}
	return true
}
