// Package cluster replicates the queues' log among several brokers, with etcd's Raft.
//
// It supplies that log and says who leads, and knows nothing of live messaging,
// which is not replicated. The server gives each term of leadership a fresh live
// broker, so a failover is the restart that clients already survive.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package cluster

import (
	"errors"
	"slices"

	pb "go.etcd.io/raft/v3/raftpb"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/link"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue"
	"example.com/tandem/model/wire"
)

// ErrNotLeader closes the connection of a peer that should go to the leader.
var ErrNotLeader = errors.New("this member of the cluster is not its leader")

// Service is a broker's membership of a cluster. It implements queue.Log.
type Service struct {
	*machine.Env

	queues *queue.Service
	config Config
	terms  wire.Terms

	// awaited is the disk requests in progress, which are answered in order.
	awaited ordered.Ring[request]
	// created says that this incarnation made the record, and started that it
	// has read the record.
	created, started bool
	err              error
	// self is the record as of the last load, which outlasts a failure of the disk.
	self Greeting
	// node is nil while the member takes no part.
	node *node
	// format is the ledger's, as of the last event.
	format uint64
	space  space

	links   ordered.Map[machine.ConnID, *peerLink]
	dialers ordered.Map[string, *dialer]
	// addresses has the address of every member.
	addresses []string

	watchers  ordered.Map[machine.ConnID, *link.Conn]
	operators ordered.Map[machine.ConnID, *operator]
	// announced is what clients were last told, and ledAt when there was last a leader.
	announced wire.Members
	ledAt     machine.Time

	// stopBy is when a shutdown gives up on its handover, or zero.
	stopBy  machine.Time
	stopped bool
}

// New returns a member, for settings that have passed their Check.
func New(env *machine.Env, config Config) *Service {
	const largestPayload = 1 << 30 // Another member's limit may be above this one's.
	s := &Service{config: config, terms: wire.Terms{Heartbeat: config.Election, Lease: 4 * config.Election, PayloadBytes: largestPayload}}
	s.space.probeAt, s.space.restUntil = machine.Never, machine.Never
	s.Env = env.NewPart(s)
	s.Resolution = min(s.Resolution, s.beat()/5)
	return s
}

// Replicate names the queues whose log this is, before the first input.
func (s *Service) Replicate(queues *queue.Service) { s.queues = queues }

// Terms returns the timings and limits of links between members.
func (s *Service) Terms() *wire.Terms { return &s.terms }

// Started reports whether the member has read its disk. Err then says whether it can start.
func (s *Service) Started() bool { return s.started }

// Err returns why the member cannot start on its disk, or nil.
func (s *Service) Err() error { return s.err }

// Replaceable reports whether there are other voters, which could go on without this member.
func (s *Service) Replaceable() bool {
	return slices.ContainsFunc(s.self.Roster.Members, func(m Member) bool { return m.Voter && m.ID != s.self.ID })
}

// Tick implements machine.Part.
func (s *Service) Tick() {
	s.redial()
	s.tickSpace()
	if s.node != nil {
		s.node.tick()
	}
}

// Advance follows every event with all that it has made possible.
func (s *Service) Advance() {
	if n := s.node; n != nil {
		n.handleReady()
		if n.installing {
			s.reload()
		}
	}
	s.queues.Advance()
	if n := s.node; n != nil {
		n.advanceTransfers()
		n.advanceRoster()
	}
	s.serveOperators()
	s.queues.Advance()
	if n := s.node; n != nil {
		n.compact()
	}
	s.followFormat()
	s.announce()
}

// Resign is called at the end of a shutdown, until it reports that the broker may
// stop. A leader hands over first, and stays until its successor is known, since
// its vote may be needed.
func (s *Service) Resign() (done bool) {
	if s.stopBy == 0 {
		s.stopBy = s.Now.Add(s.config.Election)
		if !s.Role().Leading || !s.node.handOver() {
			s.stopBy = s.Now
		}
		s.Advance()
	}
	if s.announced.Leader == "" && !s.Due(s.stopBy) {
		return false
	}
	s.stopped = true
	s.closeLinks(errStopping)
	return true
}

// Role implements queue.Log.
func (s *Service) Role() queue.Role {
	if n := s.node; n != nil && n.leads() {
		return queue.Role{Leading: true, Term: n.term}
	}
	return queue.Role{}
}

// Propose implements queue.Log. Raft syncs every command.
func (s *Service) Propose(command []byte, _ bool) {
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
