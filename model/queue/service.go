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

// tidyInterval is how often the leader looks for space to give back.
const tidyInterval = 2 * time.Second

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

	// reign is nil unless this broker leads.
	*reign

	advancing bool
	counts    counts
}

// reign is all that a leader holds for the length of one term.
type reign struct {
	term uint64
	// serving says that the term's Begin has been applied, and so has every
	// command of earlier terms that ever will be.
	serving bool
	began   ledger.WallTime

	// proposals are in the order of the log. The first applied of them have
	// their outcomes, and wait only for the disk.
	proposals ordered.Ring[*proposal]
	applied   int
	// pendingBytes is the size of their commands.
	pendingBytes int
	// settling gathers the steps of the next Settle command.
	settling *proposal

	sessions ordered.Map[message.PeerID, *Session]
	backlogs ordered.Map[uint64, *backlog]
	// stirred is the backlogs in which something may now be possible.
	stirred  ordered.Map[uint64, *backlog]
	nextTidy machine.Time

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
	s.Env = env.NewPart(s)
	s.WakeAt(s.Now)
	return s
}

// SetBroker names the live broker with which the queues exchange messages. It is
// called whenever the log's role has changed, before the service can be serving.
func (s *Service) SetBroker(live *broker.Broker) { s.broker = live }

func (s *Service) moment() ledger.WallTime { return ledger.WallTime(max(0, s.Wall())) }

// Applied returns the index of the last entry in the ledger, if that is loaded.
func (s *Service) Applied() (index uint64, loaded bool) {
	if s.ledger == nil {
		return 0, false
	}
	return s.ledger.Applied(), true
}

// Serving reports whether clients are being served.
func (s *Service) Serving() bool { return s.reign != nil && s.serving }

// Tick implements machine.Part.
func (s *Service) Tick() {
	s.tickDisk()
	if s.Serving() {
		s.retryConfirmations()
		if s.Due(s.nextTidy) {
			s.nextTidy = s.Now.Add(tidyInterval)
			s.WakeAt(s.nextTidy)
			if s.ledger.HasGarbage(s.moment()) {
				s.propose(&proposal{}, &ledger.Command{Kind: ledger.CollectGarbage})
			}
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
		if s.reign != nil {
			busy = s.conclude() || busy
			busy = s.dispatch() || busy
		}
	}
	s.flush()
	s.advancing = false
}

func (s *Service) followRole() {
	role := s.log.Role()
	if s.reign != nil && (!role.Leading || role.Term != s.term) {
		s.abdicate()
	}
	if s.reign == nil && role.Leading {
		s.reign = &reign{term: role.Term}
		s.propose(&proposal{precious: true}, &ledger.Command{Kind: ledger.Begin, Term: role.Term})
	}
}

func (s *Service) beginServing() {
	s.serving, s.began = true, s.moment()
	for _, q := range s.ledger.Queues() {
		s.addBacklog(q)
	}
	for _, name := range s.broker.Checked() {
		s.announceSchema(name)
	}
	for name := range s.ledger.Topics() {
		s.announceSchema(name)
	}
	s.nextTidy = s.Now.Add(tidyInterval)
	s.WakeAt(s.nextTidy)
}

// abdicate drops everything that only a leader has. To clients it is as if
// their connections had broken: they resend, and attach again.
func (s *Service) abdicate() {
	if s.reign == nil {
		return
	}
	for _, c := range s.sessions.All() {
		c.closed = true
		c.handler.Answer(s.suspension())
	}
	for _, b := range s.backlogs.All() {
		b.untap()
		b.env.Retire()
	}
	s.shutInlets()
	s.reign, s.disk.reads = nil, nil
	s.broker.Relieve()
}

// suspension tells a session that it is not served, and why if that has lasted.
func (s *Service) suspension() *durable.Suspended { return &durable.Suspended{Refusal: s.disk.refusal} }
