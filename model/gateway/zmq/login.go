package zmq

import (
	"fmt"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
)

// A socket that has shown a key or a password acts as that user, and any other has the
// rights of its port. The driver proves the name, and the rest is decided here.

// roomPause is how often a socket that is over its user's limit asks for a session.
const roomPause = 500 * time.Millisecond

var errNothingToRead = fmt.Errorf("%w: the socket may no longer subscribe to anything", message.ErrDenied)

// CheckRights refuses a socket that could do nothing on its port.
func (g *Gateway) CheckRights(port machine.Port, user string) error {
	switch grant := g.policy.Stock(port, user); {
	case grant.MayUse(port):
		return nil
	case user == "":
		return fmt.Errorf("%w: a socket must log in, since the %s port has no permissions of its own", message.ErrDenied, port)
	default:
		return fmt.Errorf("%w: %s has none of the rights that the %s port is for", message.ErrDenied, grant.Holder, port)
	}
}

// Sockets counts a user's sockets on this member.
func (g *Gateway) Sockets(user string) int { return g.users[user] }

func (g *Gateway) countSocket(user string, change int) {
	g.users[user] += change
	if g.users[user] == 0 {
		delete(g.users, user)
	}
}

// awaitRoom keeps a socket that is over its user's limit connected, with no session. To close
// it would cost a PUSH socket the messages that it has sent, again at each of its dials.
func (s *socket) awaitRoom(cause error) {
	if !s.hasWaited {
		s.hasWaited = true
		s.env.Log(machine.Warn, "a stock socket waits for room", "port", s.peer.Port.String(), "remote", s.peer.Address, "cause", cause.Error())
	}
	s.retryAt = s.env.Now.Add(roomPause)
	s.env.WakeAt(s.retryAt)
	s.owner.Wake()
}

// retryDue reports, once, that it is time to ask for room again.
func (s *socket) retryDue() bool {
	if s.retryAt == machine.Never || !s.env.Due(s.retryAt) {
		return false
	}
	s.retryAt = machine.Never
	return true
}

// checkLogin refuses a key or a password that the rules have withdrawn.
func (g *Gateway) checkLogin(user string, credential uint64) error {
	if user == "" {
		return nil
	}
	return g.policy.CheckLogin(access.Login{User: user, Credential: credential})
}

// SetPolicy gives every socket the rights that new rules have for it, and closes those whose
// login is withdrawn. A sink that is left with no rights is closed, so that its queue goes too.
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

// regrant reports whether the socket goes on with other rights.
func (s *socket) regrant() bool {
	grant, withdrawn := s.gateway.policy.Stock(s.peer.Port, s.peer.User), s.gateway.checkLogin(s.peer.User, s.credential)
	if withdrawn != nil {
		grant = access.Grant{} // What a source has kept waiting is refused too.
	}
	changed := !grant.SameRights(s.peer.Grant)
	if changed {
		s.env.Cover("stock.regranted")
		s.peer.Grant = grant
		if s.session != nil {
			s.session.Regrant(&edge.Regrant{Grant: grant})
		}
	}
	if withdrawn != nil && !s.closed() {
		s.env.Cover("stock.evicted")
		s.owner.Close(withdrawn)
	}
	return changed && !s.closed()
}
