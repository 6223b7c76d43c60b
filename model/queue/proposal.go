package queue

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/wire"
)

// The sizes at which a Settle command takes no more steps.
const (
	maxSettleSteps = 4096
	maxSettleBytes = 512 << 10
)

// proposal is a command on its way through the log, with what the leader will
// do once the command is safe. Nobody hears of a command any sooner.
type proposal struct {
	// mustSync says that a crash may not lose the command.
	mustSync bool
	size     int
	proposed machine.Time

	// These are set once the command is applied. awaitsSync is the entry's Sync.
	index      uint64
	awaitsSync bool
	outcome    ledger.Outcome

	// session and one of the next two say who asked, and for what.
	session      *Session
	publications []durable.Publication
	request      *durable.Manage
	// then is the job that the command is a part of, if any.
	then continuation

	// What its messages have reserved: disk space, memory, and room with consumers.
	reservedBytes, transientBytes int64
	promised                      []*backlog
	// transients is by offer.
	transients map[int]*transient

	steps []ledger.Step
	// removed is the messages with ordering keys that the steps remove.
	removed    []*cachedMessage
	deliveries []delivery
	replies    []reply
}

// continuation is a job that goes on when its command is safe.
type continuation interface {
	safe(outcome *ledger.Outcome)
}

type reply struct {
	session *Session
	frame   wire.Frame
}

func (s *Service) propose(p *proposal, command *ledger.Command) {
	s.proposeSteps()
	command.Time = s.wallNow()
	s.addQuota(p, command)
	s.addExtras(p, command)
	data := command.Encode()
	p.size, p.proposed = len(data), s.Now
	s.pendingBytes += p.size
	s.proposals.Push(p)
	if s.witness != nil {
		s.witness.Proposed(p.session, p.request, command)
	}
	s.log.Propose(data, p.mustSync && !s.inMemory())
}

// gathering returns the Settle command that is being put together.
func (s *Service) gathering() *proposal {
	if p := s.settling; p != nil && (len(p.steps) >= s.Limit(maxSettleSteps) || p.size >= s.Limit(maxSettleBytes)) {
		s.proposeSteps()
	}
	if s.settling == nil {
		s.settling = &proposal{}
	}
	return s.settling
}

// step adds a step to the Settle command that is being gathered, and returns its proposal.
func (s *Service) step(step ledger.Step) *proposal {
	p := s.gathering()
	if s.witness != nil {
		s.witness.Decided(step)
	}
	p.steps = append(p.steps, step)
	s.counts.steps[step.Action]++
	p.size += len(step.Key)
	if step.Message != nil && step.Message.Body == 0 {
		p.size += int(step.Size)
	}
	if !s.unsynced {
		p.mustSync = p.mustSync || !step.Transient || step.Message != nil
	}
	return p
}

// replyInTurn sends a frame once everything proposed so far is safe.
func (s *Service) replyInTurn(c *Session, frame wire.Frame) {
	p := s.gathering()
	p.replies = append(p.replies, reply{c, frame})
	c.unanswered++
}

func (s *Service) proposeSteps() bool {
	p := s.settling
	if p == nil {
		return false
	}
	s.settling = nil
	s.propose(p, &ledger.Command{Kind: ledger.Settle, Steps: p.steps})
	p.steps = nil
	return true
}

// applyCommitted applies what the log has committed, on leader and follower alike. It
// pauses while the disk has enough to do, and so lets the broker attend to other things.
func (s *Service) applyCommitted() (progress bool) {
	for !s.Applying() {
		entry, ok := s.log.Committed()
		if !ok {
			break
		}
		progress = true
		outcome, err := s.ledger.Apply(entry.Index, entry.Command)
		if err != nil {
			s.halt(err)
			return false
		}
		if s.witness != nil {
			s.witness.Applied(entry.Index, entry.Command, outcome)
		}
		s.disk.mustSync = s.disk.mustSync || entry.Sync
		s.disk.work += (len(outcome.Arrivals) + len(outcome.Delayed)) * arrivalCost
		if s.isOwn(&outcome) {
			p := *s.proposals.At(s.applied)
			p.index, p.awaitsSync, p.outcome = entry.Index, entry.Sync, outcome
			s.applied++
			s.noteDelayed(outcome.Delayed)
		}
	}
	return progress
}

// isOwn reports whether an outcome is that of this leader's oldest unapplied
// proposal. From the term's Begin on, every outcome is.
func (s *Service) isOwn(outcome *ledger.Outcome) bool {
	if s.leaderState == nil || outcome.Kind == 0 || s.applied == s.proposals.Len() {
		return false
	}
	return s.serving || s.applied > 0 || outcome.Kind == ledger.Begin && outcome.Term == s.term
}

// finishSafe acts on the proposals that are now safe, in order.
func (s *Service) finishSafe() (progress bool) {
	for s.applied > 0 {
		p := *s.proposals.At(0)
		if p.awaitsSync && p.index > s.disk.synced {
			break
		}
		progress = true
		s.proposals.Pop()
		s.applied--
		wasFull := s.Full()
		s.pendingBytes -= p.size
		s.finish(p)
		if wasFull && !s.Full() {
			s.broker.Relieve()
		}
	}
	return progress
}

func (s *Service) finish(p *proposal) {
	if s.witness != nil {
		s.witness.Safe()
	}
	if p.outcome.Kind == ledger.Begin {
		s.beginServing()
	}
	for _, change := range p.outcome.Changed {
		s.applyChange(change)
	}
	for _, name := range p.outcome.Expired {
		s.broker.ClearValue(name)
	}
	s.counts.queued += int64(len(p.outcome.Arrivals))
	s.countSafe(p)
	for _, arrival := range p.outcome.Arrivals {
		if b := s.backlogs.Get(arrival.Queue); b != nil {
			b.arrive(arrival, p)
		}
	}
	for _, m := range p.removed {
		m.chain.endRemoval(m)
	}
	for _, d := range p.deliveries {
		d.send()
	}
	for _, r := range p.replies {
		r.session.answer(r.frame)
	}
	s.unreserve(p)
	switch {
	case p.outcome.Kind == ledger.Publish && p.session != nil:
		s.published(p)
	case p.outcome.Kind == ledger.Transact:
		s.publishLive(p)
	case p.request != nil:
		s.managed(p)
	}
	if p.then != nil {
		p.then.safe(&p.outcome)
	}
}
