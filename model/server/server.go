// Package server puts a broker together. It is the only place that does, for
// real sockets, for replay and for the simulator.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package server

import (
	"fmt"

	"example.com/tandem/model/access"
	"example.com/tandem/model/backup"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue"
	"example.com/tandem/model/ring/registry"
	"example.com/tandem/model/status"
	"example.com/tandem/model/stock"
)

// The tokens of the server's Notify effects.
const (
	// TokenStarted says that a single broker serves, or that a member has read
	// its disk. StartError then has the verdict.
	TokenStarted = broker.TokenReady
	// TokenStopped says that Shutdown has closed every connection.
	TokenStopped = broker.TokenStopped
	// TokenStatus says that PollStatus has an answer.
	TokenStatus = inspect.TokenStatus
)

// Server is a whole broker. It implements machine.Machine.
type Server struct {
	live    *broker.Broker
	stock   *stock.Service
	queues  *queue.Service
	member  *cluster.Service
	inspect *inspect.Service
}

// New returns a broker, or an error that names the setting at fault.
func New(config Config) (s *Server, err error) {
	if config.Cluster != nil && !config.Disk {
		return nil, fmt.Errorf("%w: a member of a cluster needs a data directory", message.ErrInvalid)
	}
	s, config.Live.Seed = &Server{}, config.Seed
	if s.live, err = broker.New(config.Live); err != nil {
		return nil, err
	}
	if s.stock, err = stock.New(s.live, config.Stock); err != nil {
		return nil, err
	}
	switch durable := (queue.Config{Schemas: config.Schemas}); {
	case config.Cluster != nil:
		if s.member, err = cluster.Add(s.live, *config.Cluster, durable); err != nil {
			return nil, err
		}
		s.queues = s.member.Queues()
	case config.Disk:
		s.queues = queue.Add(s.live, durable)
	default:
		s.live.AddService(queue.Absent{})
	}
	if s.queues != nil {
		backup.Add(s.live, s.queues)
	}
	s.inspect = inspect.New(s.live, s.stock)
	return s, nil
}

// Handle implements machine.Machine.
func (s *Server) Handle(now machine.Time, event machine.Event) {
	if event.Kind != machine.Clock {
		s.live.Handle(now, event)
		return
	}
	s.stock.WallAtZero = event.Wall - int64(now)
	if s.queues != nil {
		s.queues.SetEpoch(s.stock.WallAtZero)
	}
}

// PollSend implements machine.Machine.
func (s *Server) PollSend(now machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	s.live.PollSend(now, conn, out)
}

// PollEffect implements machine.Machine.
func (s *Server) PollEffect() (machine.Effect, bool) {
	effect, ok := s.live.PollEffect()
	if effect.Kind == machine.Notify && s.member != nil {
		switch effect.Token {
		case broker.TokenReady:
			return s.PollEffect()
		case cluster.TokenStarted:
			effect.Token = TokenStarted
		}
	}
	return effect, ok
}

// Deadline implements machine.Machine.
func (s *Server) Deadline() machine.Time { return s.live.Deadline() }

// Shutdown stops taking messages, gives subscribers the reach time to confirm
// those already taken, and then closes every connection.
func (s *Server) Shutdown(now machine.Time) { s.live.Shutdown(now) }

// AskStatus asks for the status as grant may see it. TokenStatus follows, unless it fails.
func (s *Server) AskStatus(now machine.Time, id uint64, grant access.Grant, limit int) error {
	return s.inspect.AskStatus(now, id, grant, limit)
}

// PollStatus returns the next answer to AskStatus.
func (s *Server) PollStatus() (inspect.Answered, bool) { return s.inspect.PollStatus() }

// Health returns why the broker should be sent no clients, or nil.
func (s *Server) Health() error { return s.inspect.Health() }

// StartError returns why a member cannot start on its disk, or nil.
func (s *Server) StartError() error {
	if s.member == nil {
		return nil
	}
	return s.member.Err()
}

// Leading reports whether this broker is the one that takes clients.
func (s *Server) Leading() bool { return !s.live.OnStandby() }

// Serving reports whether the broker leads, its grace is over, and no shutdown has begun.
func (s *Server) Serving() bool { return s.live.Serving() }

// Hub returns the hub of the current term, for invariant checks.
func (s *Server) Hub() *flow.Hub { return s.live.Hub() }

// Ring returns the current term's registry of overlay mode, for invariant checks.
func (s *Server) Ring() *registry.Registry { return s.live.Ring() }

// Queues returns the durable service, or nil if there is no disk.
func (s *Server) Queues() *queue.Service { return s.queues }

// Cluster returns the broker's membership, or nil on a single broker.
func (s *Server) Cluster() *cluster.Service { return s.member }

// Subscription describes the subscriptions of the stock socket at an address,
// for invariant checks. It returns the zero value if there are none.
func (s *Server) Subscription(address string) status.Subscription {
	for _, peer := range s.stock.Peers() {
		for _, subscriber := range s.stock.Subscribers() {
			if peer.Address == address && peer.ID == subscriber.Subscriber {
				return subscriber.Subscription
			}
		}
	}
	return status.Subscription{}
}
