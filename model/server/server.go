// Package server is a whole broker as one state machine. New is the only place
// where a broker is put together, for real sockets, for replay and for the simulator.
//
//	native frames ───────────────┐        stock sockets    HTTP push, other protocols
//	     │         │             │              │              │
//	   status      │             └────────── the edge ─────────┘
//	               │                         │       │
//	               └──── live messaging ─────┘     queues ─▶ log: one disk, or Raft
//
// The server decides nothing about messages. It finds the part that each input is
// for, and tells the parts about one another when leadership changes.
//
//   - server.go makes the parts, and gives each event to its owner.
//   - native.go gives each native connection and each frame to its owner.
//   - gateways.go makes the gateways for other protocols.
//   - lifecycle.go follows the start, the changes of leader and the shutdown.
//   - reload.go puts new settings in force.
//   - watchdog.go finds a disk that has stopped answering.
//   - status.go is what drivers and checkers may ask.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package server

import (
	"example.com/tandem/model/backup"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/cluster"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/push"
	"example.com/tandem/model/gateway/zmq"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue"
)

// The tokens of the server's Notify effects.
const (
	// TokenStarted says that a single broker serves, or that a member has read
	// its disk. StartError then has the verdict.
	TokenStarted uint64 = iota + 1
	// TokenStopped says that Shutdown has closed every connection.
	TokenStopped
	// TokenStatus says that PollStatus has an answer.
	TokenStatus
)

// Server implements machine.Machine.
type Server struct {
	env    *machine.Env
	config Config
	phase  phase
	// drainEnds is when a shutdown stops waiting for subscribers.
	drainEnds machine.Time

	// stock is the gateway for stock sockets.
	stock   *zmq.Gateway
	inspect *inspect.Service
	// queues and backups are nil without a disk.
	queues   *queue.Service
	backups  *backup.Service
	watchdog diskWatchdog
	// door takes the connections of other protocols, and is nil without a disk too. gateways is
	// nil unless this broker leads and its queues serve.
	door     *gateway.Door
	gateways *gateway.Host
	// member is the broker's part in Raft, and follower is its edge while another
	// member leads. Both are nil on a single broker.
	member   *cluster.Service
	follower *edge.Follower

	// leaderTerm is the term in which this broker leads, or zero. The three parts after
	// it are made afresh whenever it changes. A follower's stay idle.
	leaderTerm uint64
	live       *broker.Broker
	local      *edge.Local
	push       *push.Gateway
}

// New returns a broker, or an error that names the setting at fault.
func New(config Config) (*Server, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	terms := &config.Live.Terms
	terms.Secured = terms.Secured || config.Live.Access.HasRules()
	s := &Server{env: machine.NewEnv(config.Seed), config: config}
	s.env.Resolution, s.env.Shrink = terms.Resolution(), config.Shrink
	s.stock = zmq.New(s.env, *terms, config.Live.Access, config.Stock)
	s.inspect = inspect.New(s.env, TokenStatus, s.stock)
	switch {
	case config.Cluster != nil:
		s.member = cluster.New(s.env, *config.Cluster)
		s.addQueues(s.member)
		s.member.Replicate(s.queues)
		s.follower = edge.NewFollower(s.env, s.member.Terms(), terms.PayloadBytes)
		s.inspect.AddSection(clusterSection{s})
	case config.Disk:
		s.addQueues(nil)
	}
	if s.queues != nil {
		s.addDoor()
	}
	s.watchdog.start(s)
	s.makeTermParts()
	return s, nil
}

func (s *Server) addQueues(log queue.Log) {
	s.queues = queue.New(s.env, s.config.Live.Terms, log)
	s.backups = backup.New(s.env, s.queues, s.config.BackupPageBytes)
	s.inspect.AddSection(s.queues)
}

func (s *Server) makeTermParts() {
	s.live = broker.New(s.env, s.config.Live)
	s.local = edge.NewLocal(s.live, s.queues)
	s.inspect.Watch(s.live, s.local)
	if s.queues != nil {
		s.queues.SetBroker(s.live)
		s.push = push.New(s.env, s.local)
	}
}

// Handle implements machine.Machine.
func (s *Server) Handle(now machine.Time, event machine.Event) {
	s.env.Now = now
	if event.Kind == machine.Clock {
		s.env.SetWall(event)
		return
	}
	if s.phase == unstarted || s.member != nil && s.member.StepDownIfOverdue() {
		s.phase = max(s.phase, starting)
		s.advance()
	}
	s.dispatch(event)
	s.advance()
}

// dispatch gives an event to the one part that it is for.
func (s *Server) dispatch(event machine.Event) {
	switch event.Kind {
	case machine.Tick:
		s.env.ClearAlarm()
		s.env.TickParts()
		s.live.Hub().TrimPool()
	case machine.Accepted:
		s.accept(event)
	case machine.DiskDone:
		if s.member != nil {
			s.member.NoteDisk(event.Disk)
		}
		s.queues.DiskDone(event.Disk)
		s.env.Complete(event.Disk.Token, event)
		s.watchdog.answered()
	case machine.Posted, machine.Checked:
		s.env.Complete(event.Token, event)
	default:
		if owner := s.env.Owner(event.Conn); owner != nil {
			owner.Handle(event)
		}
	}
}

// accept gives a new connection its owner, by its port.
func (s *Server) accept(event machine.Event) {
	switch {
	case event.Port == machine.Native:
		s.acceptNative(event)
	case !event.Port.IsGateway():
		s.stock.Accept(event)
	case s.door != nil:
		s.door.Accept(event)
	default:
		s.env.Emit(machine.Effect{Kind: machine.Close, Conn: event.Conn})
	}
	if owner := s.env.Owner(event.Conn); owner != nil && s.phase >= draining {
		owner.Close(errShutdown)
	}
}

// PollSend implements machine.Machine.
func (s *Server) PollSend(now machine.Time, conn machine.ConnID, out *machine.Outgoing) {
	s.env.Now = now
	out.Reset()
	if owner := s.env.Owner(conn); owner != nil {
		owner.PollSend(out)
	}
	s.advanceLightly()
}

// HasEffects implements machine.Machine.
func (s *Server) HasEffects() bool { return s.env.HasEffects() }

// PollEffect implements machine.Machine.
func (s *Server) PollEffect() (machine.Effect, bool) {
	effect, ok := s.env.PollEffect()
	if effect.Kind == machine.Disk {
		s.watchdog.pending++
	}
	return effect, ok
}

// Deadline implements machine.Machine.
func (s *Server) Deadline() machine.Time { return s.env.Deadline() }
