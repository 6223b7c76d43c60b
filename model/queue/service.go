package queue

import (
	"fmt"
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

// Config is a service's settings.
type Config struct {
	// Log orders the commands. Nil is a single broker's own.
	Log Log
	// Schemas compiles schemas. With nil, none can be made.
	Schemas Compiler
	// Epoch is the Unix time, in nanoseconds, at which the machine's clock read zero.
	Epoch int64
}

// Service is the durable part of a broker.
type Service struct {
	*machine.Env

	broker       *broker.Broker
	config       Config
	log          Log
	names        topic.Limits
	payloadBytes int
	disk         disk
	ledger       *ledger.Ledger // nil until it has been read
	schemas      schemas

	// reign is nil unless this broker leads.
	*reign

	advancing bool
	lastPost  uint64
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

	clients  ordered.Map[message.PeerID, *client]
	backlogs ordered.Map[uint64, *backlog]
	// stirred is the backlogs in which something may now be possible.
	stirred ordered.Map[uint64, *backlog]
	// nextAlarm is the earliest of the backlogs' alarms, or earlier.
	nextAlarm machine.Time
	nextTidy  machine.Time

	transientBytes int64
	posts          map[uint64]post
	live           live
}

// Add gives a broker a durable service, before its first input. The broker's
// driver must carry out Disk and Post effects.
func Add(b *broker.Broker, config Config) *Service {
	terms := b.Config().Terms
	s := &Service{Env: b.Env, broker: b, config: config, log: config.Log, names: terms.Names(), payloadBytes: terms.PayloadBytes}
	if s.log == nil {
		s.log = &soloLog{}
	}
	b.AddService(s)
	return s
}

// SetEpoch follows a step of the wall clock.
func (s *Service) SetEpoch(epoch int64) { s.config.Epoch = epoch }

func (s *Service) moment() ledger.WallTime {
	return ledger.WallTime(max(0, s.config.Epoch+int64(s.Now)))
}

// Applied returns the index of the last entry in the ledger, if that is loaded.
func (s *Service) Applied() (index uint64, loaded bool) {
	if s.ledger == nil {
		return 0, false
	}
	return s.ledger.Applied(), true
}

// Serving reports whether clients are being served.
func (s *Service) Serving() bool { return s.reign != nil && s.serving }

// Event implements broker.Service. It leaves other owners' disk results to them.
func (s *Service) Event(event machine.Event) bool {
	switch event.Kind {
	case machine.DiskDone:
		s.diskDone(event.Disk)
	case machine.Posted:
		s.posted(event.Token, event.Cause)
	default:
		return false
	}
	s.advance()
	return event.Kind == machine.Posted || event.Disk.Token < foreignTokens
}

// PollSend implements broker.Service.
func (s *Service) PollSend(machine.ConnID, *machine.Outgoing) {}

// Sweep implements broker.Service.
func (s *Service) Sweep() {
	s.sweepDisk()
	if s.Serving() {
		s.sweepBacklogs()
		s.sweepLive()
		if s.Due(s.nextTidy) {
			s.nextTidy = s.Now.Add(tidyInterval)
			s.WakeAt(s.nextTidy)
			if s.ledger.HasGarbage(s.moment()) {
				s.propose(&proposal{}, &ledger.Command{Kind: ledger.CollectGarbage})
			}
		}
	}
	s.advance()
}

func (s *Service) sweepBacklogs() {
	if !s.Due(s.nextAlarm) {
		return
	}
	s.nextAlarm = machine.Never
	for _, b := range s.backlogs.All() {
		if b.alarm <= s.Now {
			b.sweep()
		}
		s.nextAlarm = min(s.nextAlarm, b.alarm)
	}
	s.WakeAt(s.nextAlarm)
}

// Advance does whatever a change in the log has made possible. By the time it
// returns, all that it applied has been handed to the disk.
func (s *Service) Advance(now machine.Time) {
	s.Now = now
	s.advance()
}

// advance follows every input, and runs until nothing more can be done.
func (s *Service) advance() {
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
		s.reign = &reign{term: role.Term, nextAlarm: machine.Never, posts: map[uint64]post{}}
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
	for _, c := range s.clients.All() {
		c.closed = true
		c.link.Send(s.suspension())
	}
	for _, b := range s.backlogs.All() {
		b.untap()
	}
	s.shutInlets()
	s.reign, s.disk.reads = nil, nil
	s.broker.Relieve()
}

// suspension tells a client why it is not served.
func (s *Service) suspension() *durable.Suspended {
	role := s.log.Role()
	switch {
	case s.disk.refusal.Code != 0:
		return &durable.Suspended{Refusal: s.disk.refusal}
	case role.Refusal != "":
		return &durable.Suspended{Leader: role.Leader, Refusal: durable.Refuse(fmt.Errorf("%w: %s", durable.ErrUnavailable, role.Refusal))}
	}
	return &durable.Suspended{Leader: role.Leader}
}

// Absent stands in on a broker that has no disk, and tells clients so.
type Absent struct{}

// Frame implements broker.Service.
func (Absent) Frame(session *broker.Session, kind wire.Kind, _ []byte) error {
	if kind == durable.KindOpen {
		err := fmt.Errorf("%w: the broker has no data directory; start it with --data DIR", durable.ErrUnavailable)
		session.Send(&durable.Suspended{Refusal: durable.Refuse(err)})
	}
	return nil
}

// Event implements broker.Service.
func (Absent) Event(machine.Event) bool { return false }

// PollSend implements broker.Service.
func (Absent) PollSend(machine.ConnID, *machine.Outgoing) {}

// Sweep implements broker.Service.
func (Absent) Sweep() {}

// Disconnected implements broker.Service.
func (Absent) Disconnected(*broker.Session) {}

// Ended implements broker.Service.
func (Absent) Ended(*broker.Session) {}
