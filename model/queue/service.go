// Package queue is the broker's durable service: subscriptions that keep
// messages until a consumer acknowledges them.
//
// It has two halves. The ledger (package ledger) is what brokers agree on: a
// deterministic function of a log of commands, kept in one key range of the
// disk. Applying a command never reads the disk. The service, in this package,
// runs on the broker that leads. It pages the head of each queue into memory,
// leases messages to consumers, and turns whatever must last into a command.
// All that it has in memory can be dropped at any time and read again.
//
// A command is safe once it would survive a crash: synced on a single broker, or
// committed in a cluster. No client hears of a command before it is safe.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package queue

import (
	"time"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// garbageInterval is how often the leader looks for space to give back.
const garbageInterval = 2 * time.Second

// Service is the durable part of a broker.
type Service struct {
	*machine.Env

	broker       *broker.Broker
	compiler     Compiler
	log          Log
	names        topic.Limits
	payloadBytes int
	disk         disk
	ledger       *ledger.Ledger // nil until it has been read
	schemas      schemas
	witness      Witness // nil outside the simulator

	// leaderState is nil unless this broker leads.
	*leaderState

	// unrelayed is the publishes that were not yet safe when the last term ended.
	unrelayed []*proposal
	// lastPushConsumer outlasts each leaderState, because a post may too, and its
	// result must not be taken for a later consumer's.
	lastPushConsumer uint64
	advancing        bool
	counts           counts
}

// leaderState is all that a leader keeps in memory for the length of one term.
type leaderState struct {
	term uint64
	// serving says that the term's Begin has been applied, and so has every
	// command of earlier terms that ever will be.
	serving bool
	began   ledger.WallTime
	// upgrading says that the term has proposed an Upgrade.
	upgrading bool

	// proposals are in the order of the log. applied counts those at the front that have
	// their outcomes, and wait only for the disk.
	proposals ordered.Ring[*proposal]
	applied   int
	// pendingBytes is the size of their commands.
	pendingBytes int
	// reservedBytes is what their messages will add to the disk.
	reservedBytes int64
	// settling gathers the steps of the next Settle command.
	settling *proposal

	sessions ordered.Map[message.PeerID, *Session]
	// requests is bounded by each session's limit on those that are unanswered.
	requests ordered.Ring[waitingRequest]
	backlogs ordered.Map[uint64, *backlog]
	// dirty is the backlogs that have changed since they were last dispatched.
	dirty ordered.Map[uint64, *backlog]
	// consumed counts the backlogs that have consumers, preparing the expansions and releases
	// in progress, and searches the requests that are reading the disk.
	consumed, preparing, searches int
	loans                         map[durable.AckID]*loan

	nextCollection machine.Time
	collector      collector

	bodies         bodies
	transientBytes int64
	// pusher is the session of the push gateway, once it has opened one.
	pusher *Session
	live   live
}

// New returns a service that reads its disk at the first Tick. With a nil log it
// is a single broker's. With a nil compiler no schema can be made.
func New(env *machine.Env, terms wire.Terms, log Log, compiler Compiler) *Service {
	s := &Service{log: log, compiler: compiler, names: terms.Names(), payloadBytes: terms.PayloadBytes}
	if log == nil {
		s.log = &soloLog{}
	}
	s.Env, s.schemas.Limit = env.NewPart(s), compiledSchemas
	s.WakeAt(s.Now)
	return s
}

// SetBroker names the live broker with which the queues exchange messages. It is
// called whenever the log's role has changed, before the service can be serving.
func (s *Service) SetBroker(live *broker.Broker) {
	s.broker, s.unrelayed = live, nil // The last broker's subscribers have had an interruption.
}

// wallNow returns the wall-clock time of the current input.
func (s *Service) wallNow() ledger.WallTime { return ledger.WallTime(max(0, s.Wall())) }

// Applied returns the index of the last entry in the ledger, if that is loaded.
func (s *Service) Applied() (index uint64, loaded bool) {
	if s.ledger == nil {
		return 0, false
	}
	return s.ledger.Applied(), true
}

// Serving reports whether clients are being served.
func (s *Service) Serving() bool { return s.leaderState != nil && s.serving }

// Tick implements machine.Part.
func (s *Service) Tick() {
	s.tickDisk()
	if s.Serving() {
		s.retryConfirmations()
		if s.Due(s.nextCollection) {
			s.nextCollection = s.Now.Add(garbageInterval)
			s.WakeAt(s.nextCollection)
			s.collectGarbage()
		}
	}
}

// Advance follows every input and every change in the log, and runs until nothing
// more can be done. By then all that it applied has been handed to the disk.
func (s *Service) Advance() {
	if s.advancing {
		return
	}
	s.advancing = true
	for busy := true; busy && s.ledger != nil; {
		s.followRole()
		busy = s.applyCommitted()
		if s.leaderState != nil {
			busy = s.upgradeIfAgreed() || busy
			busy = s.finishSafe() || busy
			s.answerDeclarations()
			busy = s.startRequests() || busy
			busy = s.dispatch() || busy
		}
	}
	s.flush()
	s.advancing = false
}

func (s *Service) followRole() {
	role := s.log.Role()
	if s.leaderState != nil && (!role.Leading || role.Term != s.term) {
		s.stopLeading()
	}
	if s.leaderState == nil && role.Leading {
		s.leaderState = &leaderState{
			term: role.Term, live: live{bindings: map[topic.Filter]int{}}, loans: map[durable.AckID]*loan{},
			collector: collector{service: s}, bodies: bodies{byNumber: map[uint64]*body{}},
		}
		s.disk.reads = map[uint64]reader{}
		s.propose(&proposal{mustSync: true}, &ledger.Command{Kind: ledger.Begin, Term: role.Term})
		s.upgradeIfAgreed() // A single broker must not serve in the old format for a moment.
	}
}

func (s *Service) beginServing() {
	s.serving, s.began = true, s.wallNow()
	for _, q := range s.ledger.Queues() {
		s.addBacklog(q)
	}
	for _, name := range s.broker.Checked() {
		s.announceSchema(name)
	}
	for name := range s.ledger.Topics() {
		s.announceSchema(name)
	}
	s.relayLate()
	s.nextCollection = s.Now.Add(garbageInterval)
	s.WakeAt(s.nextCollection)
}

// stopLeading drops everything that only a leader has. To clients it is as if
// their connections had broken: they resend, and attach again.
func (s *Service) stopLeading() {
	if s.leaderState == nil {
		return
	}
	if s.witness != nil {
		s.witness.Stopped()
	}
	for _, c := range s.sessions.All() {
		c.closed = true
		c.handler.Answer(s.suspension())
	}
	for _, b := range s.backlogs.All() {
		b.stopObserving()
		b.env.Retire()
	}
	s.closeInlets()
	s.noteUnrelayed()
	s.leaderState, s.disk.reads = nil, nil
	s.broker.Relieve()
}

// suspension tells a session that it is not served, and why if that has lasted.
func (s *Service) suspension() *durable.Suspended { return &durable.Suspended{Refusal: s.disk.refusal} }
