package reference

import (
	"slices"
	"time"

	"example.com/tandem/model/durable"
	service "example.com/tandem/model/queue"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/props/history"
)

// forgetWithin is how long past its window a deduplication key may still be remembered.
const forgetWithin = 3 * time.Second

// term is one leader's time. Its store is at the last command applied, and its lines are
// at the last that is safe, less what the leader has decided since.
type term struct {
	*Witness
	*Referee
	number uint64
	// store is nil until the term's Begin is applied, and period until that is safe.
	store  *store
	period *Period
	began  ledger.WallTime
	// caughtUp is a time up to which every alarm has gone off.
	caughtUp ledger.WallTime
	// hasQuotas says that the log is in format 3 from the next proposal on.
	hasQuotas bool

	lines    []*line
	sessions map[*service.Session]*session
	loans    map[durable.AckID]*loan
	// proposals are those that are not yet safe, and next is the one being put together.
	proposals []*proposal
	next      proposal
	// owed is the entries for which the leader has yet to decide the step that is due.
	owed []*entry
	// orphans is the closed sessions whose exclusive queues have yet to be deleted.
	orphans []*session
	checks  checks
}

type session struct {
	service.User
	ownsQueues bool
	consumers  map[uint64]*consumer
	replies    map[uint64]*Reply
}

// proposal is a command on its way, and all that waits for it to be safe.
type proposal struct {
	logged *logEntry
	effect *effect

	receipts []*Receipt
	promised []promise
	handouts []*Handout
	session  *session
	reply    *Reply
	scan     *scan
	commit   *Commitment
	// readers are replies that show a state which includes the command.
	readers []*Reply
}

func (t *term) now() ledger.WallTime { return ledger.WallTime(t.service.Wall()) }

func (t *term) lineOf(id uint64) *line {
	return find(t.lines, func(l *line) bool { return l.id == id })
}

// lineNamed returns nil for a queue whose creation is not yet safe.
func (t *term) lineNamed(name string) *line {
	if q := t.store.named(name); q != nil {
		return t.lineOf(q.id)
	}
	return nil
}

func (t *term) proposed(c *session, request *durable.Manage, command *ledger.Command) {
	p := &proposal{session: c}
	switch command.Kind {
	case ledger.Publish:
		p.receipts, p.promised, t.next.receipts, t.next.promised = t.next.receipts, t.next.promised, nil, nil
	case ledger.Settle:
		p.handouts, t.next.handouts = t.next.handouts, nil
		for i := range command.Steps {
			t.lineOf(command.Steps[i].Queue).checkScanned(&command.Steps[i], p)
		}
	case ledger.Transact:
		p.receipts, p.commit, t.next.receipts, t.next.commit = t.next.receipts, t.next.commit, nil, nil
		p.commit.proposed(t, command)
	case ledger.Locate:
		t.endScan(c.replies[request.Call])
	case ledger.Use, ledger.Retire:
		t.lineOf(command.Queue).checkUsage(command.Kind)
	case ledger.DeleteExclusive:
		at := slices.IndexFunc(t.orphans, func(c *session) bool { return uint64(c.ID) == command.Owner })
		if at < 0 {
			t.failf(NoConfirmedLoss, "exclusive queues are deleted, and their connection has not ended")
		}
		t.orphans = slices.Delete(t.orphans, at, at+1)
	}
	if request != nil {
		p.reply = c.replies[request.Call]
		if p.reply.Err != nil {
			t.failf(QueueAccess, "operation %d on %q is carried out, and should fail with %v", request.Operation, request.Name, p.reply.Err)
		}
		p.reply.Changed = !request.Operation.Reads()
		c.ownsQueues = c.ownsQueues || request.Operation == durable.CreateQueue && request.Queue.Exclusive
	}
	t.checkQuota(c, command)
	t.proposals = append(t.proposals, p)
}

// applied follows the leader's ledger. From the term's Begin on, each command is the
// term's oldest proposal that has not been applied.
func (t *term) applied(logged *logEntry) {
	switch command := logged.command; {
	case t.store == nil && command.Kind == ledger.Begin && command.Term == t.number:
		t.store = t.replay(logged.index - 1)
	case t.store == nil || command.Kind == 0:
		return
	}
	// A leader that has been deposed may apply its successor's commands before it stops.
	if p := find(t.proposals, func(p *proposal) bool { return p.logged == nil }); p != nil {
		t.checkAllowances(logged.command)
		if p.reply != nil && p.reply.search != nil && logged.command.Kind == ledger.Locate {
			t.checkPosition(p.reply, logged)
		}
		p.logged, p.effect = logged, t.store.apply(logged)
		t.checks.applied(logged.command)
	}
}

// safe brings the lines up to the oldest proposal, and lets clients hear of it.
func (t *term) safe() {
	p := t.proposals[0]
	t.proposals = t.proposals[1:]
	p.logged.safe = true
	if t.period == nil {
		t.begin()
		return
	}
	for _, m := range p.effect.removed {
		t.lineOf(m.queue.id).forget(m)
	}
	for _, c := range p.effect.changed {
		t.changed(c)
	}
	for _, m := range p.effect.arrived {
		l := t.lineOf(m.queue.id)
		l.entries = append(l.entries, &entry{stored: m, line: l})
	}
	t.counts["queued"] += len(p.effect.arrived)
	t.published(p)
	for _, handout := range p.handouts {
		handout.Unsafe--
		handout.SafeAt = t.trial.Now()
	}
	for _, reply := range p.readers {
		reply.Safe = true
	}
	if p.commit != nil {
		p.commit.safe(p.effect)
	}
	if r := p.scan; r != nil && !r.seeks() {
		r.reply.Answer.Count, r.reply.Err = r.reply.Answer.Count+p.effect.count, p.effect.refusal
	}
	if p.reply != nil {
		t.managed(p)
	}
}

func (t *term) begin() {
	t.began, t.period = t.now(), &Period{Began: t.trial.Now(), Ended: history.Never}
	t.Terms = append(t.Terms, t.period)
	for _, q := range t.store.queues {
		l := t.newLine(q)
		for _, m := range q.messages {
			l.entries = append(l.entries, &entry{stored: m, line: l})
		}
		l.reload()
		t.lines = append(t.lines, l)
	}
	t.noteBindings()
}

func (t *term) changed(c change) {
	switch l := t.lineOf(c.queue.id); c.operation {
	case durable.CreateQueue:
		t.lines = append(t.lines, t.newLine(c.queue))
	case durable.UpdateQueue:
		l.batches = l.KeyBatches
		l.finishPushing()
		l.bound = nil
	case durable.PurgeQueue, durable.SeekQueue:
		l.dismissAll(durable.ErrStaleAck)
		for _, m := range c.replayed {
			l.entries = append(l.entries, &entry{stored: m, line: l})
			l.lost[m.place] = m.lost
		}
	default:
		l.dismissAll(durable.ErrNotFound)
		l.deleted = true
	}
	t.noteBindings()
}

func (t *term) noteBindings() {
	bound := &Bound{Since: t.trial.Now(), Answered: history.Never}
	for _, l := range t.lines {
		if l.bound == nil {
			l.bound = new(l.QueueConfig)
		}
		if !l.deleted {
			bound.Queues = append(bound.Queues, *l.bound)
		}
	}
	t.period.Bound = append(t.period.Bound, bound)
}

// closed ends a session.
func (t *term) closed(c *session) {
	for _, l := range t.lines {
		for _, k := range slices.Clone(l.consumers) {
			if k.session == c && !k.detached {
				k.disconnect()
			}
		}
	}
	if c.ownsQueues {
		t.orphans = append(t.orphans, c)
	}
}

// afterStep checks that the leader has done what was due.
func (t *term) afterStep(ticked bool) {
	t.wall = time.Duration(t.now())
	for _, e := range t.owed {
		if e.owed != nil {
			t.failf(guaranteeOf(e.owed.action), "the broker has not taken the step %v for %v", e.owed, e)
		}
	}
	t.owed = t.owed[:0]
	if len(t.orphans) > 0 {
		t.failf(SpaceReturned, "a connection has ended, and its exclusive queues stay")
	}
	if !ticked {
		return
	}
	t.caughtUp = t.now() - ledger.WallTime(t.service.Resolution)
	idle := len(t.proposals) == 0 && !t.service.Reading()
	for _, l := range t.lines {
		for _, k := range l.consumers {
			k.checkOverdue()
		}
		if idle && !l.deleted {
			l.checkOverdue()
		}
	}
	for _, overdue := range t.loans {
		if overdue.ends <= t.caughtUp {
			t.failf(OnTime, "a loan has outlasted its deadline")
		}
	}
	for key, use := range t.store.keys {
		if idle && max(use.at.Add(deduplicationWindow), t.began).Add(forgetWithin) < t.caughtUp {
			t.failf(OnTime, "a deduplication key on %q is remembered past its ten minutes", key.topic)
		}
	}
}
