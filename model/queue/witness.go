package queue

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// Witness is shown what a service is given and what it decides, in the order in which
// that happens. The simulator judges it all against a reference model. An input is shown
// before the service acts on it. A witness must not change what it is shown.
type Witness interface {
	// DiskDone and Applied are called on every broker, and the rest only on a leader.
	DiskDone(result *machine.DiskResult)
	Applied(index uint64, command []byte, outcome ledger.Outcome)

	// Proposed shows a command, with the session and the request that it serves, if any.
	Proposed(c *Session, request *durable.Manage, command *ledger.Command)
	// Safe says that the oldest proposal which was not yet safe now is.
	Safe()
	// Stopped says that the term has ended.
	Stopped()

	Opened(c *Session, user User)
	Closed(c *Session)
	// Requested shows a Consume, a Report or a Commit, or a well-formed Manage whose turn has come.
	Requested(c *Session, frame wire.Frame)
	// Answered shows an answer, even one that is for a session which has closed.
	Answered(c *Session, frame wire.Frame)

	// Held shows a plain message that has to wait for a schema check, its own or an earlier one's.
	Held(publication *durable.Publication)
	// CheckAsked shows what the driver is to check or, with no publications, to compile.
	// CheckDone shows its answer to the last request that was as brief as this one.
	CheckAsked(brief bool, schema *durable.Schema, publications []*durable.Publication)
	CheckDone(brief bool, result *machine.CheckResult)
	// Offered shows a message, and the leader's reason to refuse it. The session of a
	// plain publish is nil.
	Offered(c *Session, publication *durable.Publication, refusal error)
	// Lent shows that a consumer has been chosen for the message at a place in its queue.
	Lent(c *Session, place uint64, delivery *durable.Deliver)
	// Cancelled shows that the broker ends a consumer.
	Cancelled(c *Session, consumer uint64, reason error)
	// Lapsed shows that the broker ends a loan.
	Lapsed(id durable.AckID)
	// Decided shows a step that will be proposed.
	Decided(step ledger.Step)
}

// SetWitness must be called before the service has read its disk.
func (s *Service) SetWitness(w Witness) { s.witness = w }

// Reading reports whether the leader waits for messages from the disk, or from a journal or a schedule.
func (s *Service) Reading() bool {
	return s.leaderState != nil && (len(s.disk.reads) > s.collector.reads+s.bodies.reads || s.preparing > 0)
}

// ReadingBodies reports whether deliveries may be waiting for their bodies.
func (s *Service) ReadingBodies() bool { return s.leaderState != nil && s.bodies.reads > 0 }

// Stuck reports whether the service has been told that its disk does not answer.
func (s *Service) Stuck() bool { return s.disk.stall.Code != 0 }
