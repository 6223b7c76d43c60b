package server

import (
	"errors"

	"example.com/tandem/model/access"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue"
	"example.com/tandem/model/status"
)

// Leading reports whether this broker is the one that takes clients.
func (s *Server) Leading() bool { return s.leaderTerm != 0 }

// Serving reports whether the broker leads, its grace is over, and no shutdown has begun.
func (s *Server) Serving() bool { return s.live.Serving() }

// StartError returns why a member cannot start on its disk, or nil.
func (s *Server) StartError() error {
	if s.member == nil {
		return nil
	}
	return s.member.Err()
}

// Health returns why the broker should be sent no clients, or nil. A follower
// that knows its leader is healthy.
func (s *Server) Health() error {
	switch {
	case s.phase >= draining || !s.Serving() && (s.Leading() || s.member == nil):
		return errors.New("the broker is starting or stopping")
	case s.queues != nil && s.queues.Health() != nil:
		return s.queues.Health()
	case s.member != nil:
		return s.member.Health()
	default:
		return nil
	}
}

// AdmitStock says why a stock socket is of no use now, or would be closed at once. A driver that
// asks before the handshake ends spares the socket the messages that it would have sent meanwhile.
func (s *Server) AdmitStock(port machine.Port, user string) error {
	if port.IsGateway() {
		return nil // The door decides, since it can tell the client why.
	}
	if err := s.stock.CheckRights(port, user); err != nil || user == "" {
		return err
	}
	return s.live.CheckConnections(user, max(s.live.Connections(user), s.stock.Sockets(user)))
}

// AskStatus asks for the status as grant may see it. TokenStatus follows, unless it fails.
func (s *Server) AskStatus(now machine.Time, id uint64, grant access.Grant, limit int) error {
	s.env.Now = now
	return s.inspect.AskStatus(id, grant, limit)
}

// AskMetrics is AskStatus for the metrics, with series for at most that many queues.
func (s *Server) AskMetrics(now machine.Time, id uint64, grant access.Grant, queues int) error {
	s.env.Now = now
	return s.inspect.AskMetrics(id, grant, queues)
}

// PollStatus returns the next answer to AskStatus.
func (s *Server) PollStatus() (inspect.Answered, bool) { return s.inspect.PollStatus() }

// clusterSection is the cluster's section of the status, with the trunk's figure added.
type clusterSection struct{ server *Server }

// Section implements inspect.Contributor.
func (c clusterSection) Section(grant access.Grant, limit int) status.Section {
	section := c.server.member.Section(grant, limit)
	section.Figures = append(section.Figures, status.Figure{
		Name: "stock_in_doubt", Value: float64(c.server.follower.InDoubt()), Counter: true,
		Help: "Messages from this member's stock sockets that were on their way to a leader when its link ended.",
	})
	if len(c.server.config.Gateways) > 0 {
		section.Figures = append(section.Figures, status.Gauge("relays", c.server.door.Relays(), "Clients of other protocols that this member passes on to the leader."))
	}
	return section
}

// The rest is for the simulator's checkers, which look inside the machine.

// Hub returns the hub of the current term.
func (s *Server) Hub() *flow.Hub { return s.live.Hub() }

// Queues returns the queues, or nil if there is no disk.
func (s *Server) Queues() *queue.Service { return s.queues }

// Cluster returns the broker's membership, or nil on a single broker.
func (s *Server) Cluster() *cluster.Service { return s.member }

// Subscription describes the subscriptions of the stock socket at an address, on
// whichever member, as the leader knows them. It is empty if there are none.
func (s *Server) Subscription(address string) status.Subscription {
	for _, session := range s.local.Describe() {
		if session.Peer.Address == address {
			return session.Subscription
		}
	}
	return status.Subscription{}
}
