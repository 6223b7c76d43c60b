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
	log          Log
	names        topic.Limits
	payloadBytes int
	disk         disk
	ledger       *ledger.Ledger // nil until it has been read
	checks       checks
	witness      Witness // nil outside the simulator
	// origin is the publisher under which confirmed messages go out. It is zero if there is a disk.
	origin message.PeerID

	// leaderState is nil unless this broker leads.
	*leaderState

	// unrelayed is the publishes that were not yet safe when the last term ended.
	unrelayed []*proposal
	// lastPushConsumer outlasts each leaderState, because a post may too, and its
	// result must not be taken for a later consumer's.
	lastPushConsumer uint64
	advancing        bool
	expectsGateways  bool
	counts           counts
	latencies        latencies
}

// leaderState is all that a leader keeps in memory for the length of one term.
type leaderState struct {
	term uint64
	// serving says that the term's Begin has been applied, and so has every
	// command of earlier terms that ever will be.
	serving bool
	began   ledger.WallTime
	// upgradingTo is the format of the last Upgrade that the term has proposed, or zero.
	upgradingTo uint64
	// wantsFormat3 says that something has been asked for which needs it.
	wantsFormat3 bool
	// publishing is the wills that are being published.
	publishing ordered.Map[*ledger.Kept, struct{}]
	// declaring has the creator of each queue whose creation or update is not yet safe.
	declaring ordered.Map[*proposal, ledger.Creator]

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
	// unsynced is set while the steps of a commit that needs no sync are gathered.
	unsynced bool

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

	catalog Catalog
	// firstID is below the ID of every message of this term, and above those of earlier ones.
	firstID uint64
	// limitingWaiting counts the backlogs that have limitsWaiting.
	limitingWaiting int
}

// New returns a service that reads its disk at the first Tick. With a nil log it
// is a single broker's.
func New(env *machine.Env, terms wire.Terms, log Log) *Service {
	s := &Service{log: log, names: terms.Names(), payloadBytes: terms.PayloadBytes}
	if log == nil {
		s.log = &soloLog{}
	}
	s.Env = env.NewPart(s)
	s.initChecks()
	s.WakeAt(s.Now)
	return s
}

// SetBroker names the live broker with which the queues exchange messages. It is
// called whenever the log's role has changed, before the service can be serving.
func (s *Service) SetBroker(live *broker.Broker) {
	s.broker, s.unrelayed = live, nil // The last broker's subscribers have had an interruption.
	live.Watcher = s
	live.AwaitValues()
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
			s.publishUnclaimedWills()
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
	s.serving, s.began, s.firstID = true, s.wallNow(), s.ledger.TermStart()
	s.catalog = Catalog{service: s, leader: s.leaderState, ledger: s.ledger}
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
	s.broker.LoadValues(s.ledger.Values())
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
	s.catalog.unobserveAll()
	s.closeInlets()
	s.discardInboxes()
	s.noteUnrelayed()
	s.leaderState, s.disk.reads = nil, nil
	s.broker.Relieve()
}

// suspension tells a session that it is not served, and why if that has lasted.
func (s *Service) suspension() *durable.Suspended {
	return &durable.Suspended{Refusal: s.disk.trouble()}
}
