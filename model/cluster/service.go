// Package cluster makes several brokers act as one, with etcd's Raft.
//
// Raft orders the commands of the durable service, and its leader is the only
// broker that serves clients. Live messaging is not replicated at all: each
// leadership is a new epoch of the broker, so a failover is the restart that
// clients already survive.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package cluster

import (
	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue"
	"example.com/tandem/model/wire"
)

// TokenStarted says that the disk has been read, and that Err has its verdict.
const TokenStarted uint64 = 48

// Service is a broker's membership of a cluster. It implements broker.Service,
// broker.Elector and queue.Log.
type Service struct {
	*machine.Env
	broker.Passive

	broker *broker.Broker
	queues *queue.Service
	config Config
	// terms are those of links between members.
	terms wire.Terms

	disk disk
	// created says that this run made the record, and started that it has read it.
	created, started bool
	err              error
	// self is the record as of the last load, which outlasts a failure.
	self Greeting
	// node is nil while the member takes no part.
	node *node

	channels ordered.Map[machine.ConnID, *channel]
	dialers  ordered.Map[string, *dialer]
	// addresses is every member's.
	addresses []string

	lookouts, operators ordered.Map[machine.ConnID, *visitor]

	// announced is what clients were last told, and ledAt when there was last a leader.
	announced wire.Members
	ledAt     machine.Time
	// serving is the term in which the broker serves, or zero.
	serving uint64
	// stopBy is when a shutdown gives up on its handover, or zero.
	stopBy  machine.Time
	stopped bool
}

// Add makes b a member, with a durable service, before its first input.
func Add(b *broker.Broker, config Config, durable queue.Config) (*Service, error) {
	if err := config.Check(); err != nil {
		return nil, err
	}
	const largestPayload = 1 << 30 // Another member's limit may be above this one's.
	s := &Service{Env: b.Env, broker: b, config: config}
	s.terms = wire.Terms{Heartbeat: config.Election, Lease: 4 * config.Election, PayloadBytes: largestPayload}
	b.Resolution = min(b.Resolution, s.beat()/5)
	durable.Log = s
	s.queues = queue.Add(b, durable)
	b.AddService(s)
	b.SetElector(s)
	return s, nil
}

// Config returns the member's settings.
func (s *Service) Config() Config { return s.config }

// Queues returns the durable service.
func (s *Service) Queues() *queue.Service { return s.queues }

// Err returns why the member cannot start on its disk, or nil.
func (s *Service) Err() error { return s.err }

// Event implements broker.Service.
func (s *Service) Event(event machine.Event) bool {
	if event.Kind == machine.DiskDone {
		return s.diskDone(event.Disk)
	}
	c := s.channels.Get(event.Conn)
	if c != nil {
		c.handle(event)
	}
	return c != nil
}

// PollSend implements broker.Service.
func (s *Service) PollSend(conn machine.ConnID, out *machine.Outgoing) {
	if c := s.channels.Get(conn); c != nil {
		c.link.Poll(out)
	}
}

// Sweep implements broker.Service.
func (s *Service) Sweep() {
	s.sweepChannels()
	if s.node != nil {
		s.node.sweep()
	}
}

// Before implements broker.Elector. A leader that has been frozen has probably
// been replaced, and must not answer from what it remembers.
func (s *Service) Before() {
	if n := s.node; n != nil && s.serving != 0 && s.Now.Sub(n.beatAt) > s.config.Election && n.voters() > 1 {
		s.Cover("cluster.overslept")
		n.stepDown()
		s.After()
	}
}

// After implements broker.Elector. It does all that an event has made possible.
func (s *Service) After() {
	if n := s.node; n != nil {
		n.drain()
		if n.installing {
			s.reload()
		}
	}
	s.queues.Advance(s.Now)
	if n := s.node; n != nil {
		n.compact()
		n.tendTransfers()
		n.tendRoster()
	}
	s.serveOperators()
	s.queues.Advance(s.Now)
	s.announce()
	s.followRole()
}

func (s *Service) followRole() {
	var term uint64
	if role := s.Role(); role.Leading {
		term = role.Term
	}
	if term == s.serving {
		return
	}
	s.broker.StandBy()
	if s.serving = term; term != 0 {
		s.broker.Lead()
	}
}

// Resign implements broker.Elector.
func (s *Service) Resign() bool {
	if s.stopBy == 0 {
		s.stopBy = s.Now.Add(s.config.Election)
		if s.serving == 0 || !s.node.handOver() {
			s.stopBy = s.Now
		}
		s.After()
	}
	// It stays until the successor is known, since its vote may be needed.
	if s.announced.Leader == "" && !s.Due(s.stopBy) {
		return false
	}
	s.stopped = true
	s.queues.Unload(s.Now)
	s.closeChannels(errStopping)
	return true
}

// Role implements queue.Log.
func (s *Service) Role() queue.Role {
	if n := s.node; n != nil && n.leads() {
		return queue.Role{Leading: true, Term: n.term}
	}
	return queue.Role{}
}

// Propose implements queue.Log.
func (s *Service) Propose(_ machine.Time, command []byte, _ bool) {
	// The term may have ended within Committed, and its commands must not wait for another.
	if s.Role().Leading {
		s.node.gathered = append(s.node.gathered, &pb.Entry{Data: command})
	}
}

// Committed implements queue.Log.
func (s *Service) Committed() (queue.Entry, bool) {
	if s.node == nil {
		return queue.Entry{}, false
	}
	return s.node.committed()
}
