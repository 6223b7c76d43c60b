package reference

import (
	"cmp"
	"slices"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

// Commitment is the right answer to a Commit. No client may hear it before it is Safe, and
// before the steps for its deliveries are.
type Commitment struct {
	FirstID uint64
	Err     error
	Safe    bool

	term   *term
	claims []*claim
}

// claim is a delivery that a commit names. Its consumer is nil if it was on loan.
type claim struct {
	*Handout
	id         durable.AckID
	consumer   *consumer
	generation int
}

// loan is a delivery that has a deadline of its own.
type loan struct {
	*Handout
	ends ledger.WallTime
}

func (t *term) commit(c *session, frame *durable.Commit) {
	m := &Commitment{term: t}
	t.Commits[CallKey{c.ID, frame.Call}] = m
	var refusal error
	for _, id := range frame.Deliveries {
		if !slices.ContainsFunc(m.claims, func(earlier *claim) bool { return earlier.id == id }) {
			refusal = cmp.Or(refusal, m.claim(c, id))
		}
	}
	switch {
	case refusal != nil:
		m.refuse(refusal)
	case len(frame.Messages) == 0:
		m.answer(frame)
	case !t.store.upgraded:
		m.refuse(durable.ErrUnavailable)
	default:
		t.next.commit = m
	}
}

// claim finds a delivery, and returns why the session cannot answer it.
func (m *Commitment) claim(c *session, id durable.AckID) error {
	t := m.term
	if lent := t.loans[id]; lent != nil {
		e := lent.entry
		m.claims = append(m.claims, &claim{Handout: lent.Handout, id: id, generation: e.line.generation})
		switch {
		case !t.store.covers(c.Grant.Subscribe, &e.line.QueueConfig):
			return message.ErrDenied
		case e.line.Exclusive && e.line.owner != uint64(c.ID):
			return durable.ErrInUse
		case !c.Grant.Subscribe.Permits(e.topic):
			return message.ErrDenied
		}
		return nil
	}
	k := c.consumers[id.Consumer]
	if id.Client != c.ID || k == nil || k.detached || k.NoAck {
		return durable.ErrStaleAck
	}
	released := k.release(func(h *Handout) bool { return h.Tag == id.Tag })
	if len(released) == 0 {
		return durable.ErrStaleAck
	}
	k.Taken = max(k.Taken, id.Tag)
	m.claims = append(m.claims, &claim{Handout: released[0], id: id, consumer: k, generation: k.line.generation})
	return nil
}

// answer applies the verdict of a commit that has no messages.
func (m *Commitment) answer(frame *durable.Commit) {
	t := m.term
	for _, claimed := range m.claims {
		t.endLoan(claimed.id)
		if frame.Verdict != durable.Extend {
			claimed.answer(frame.Verdict)
			continue
		}
		e := claimed.entry
		t.loans[claimed.id], e.aside = &loan{claimed.Handout, t.now().Add(frame.Deadline)}, true
		e.line.loans++
		delete(e.line.holders, e.key)
		if e.line.ExactlyOnce {
			e.progress.Lease, e.handout, claimed.Unsafe = frame.Deadline, claimed.Handout, claimed.Unsafe+1
			e.owe(decision{action: ledger.SaveProgress, progress: e.progress})
		}
	}
	if frame.Verdict != durable.Ack && frame.Verdict != durable.Reject {
		m.breakBatches()
	}
	m.Safe = true
}

// refuse gives back all that is not still on loan.
func (m *Commitment) refuse(kind error) {
	m.Err, m.Safe = kind, true
	for _, claimed := range m.claims {
		if e := claimed.entry; m.term.loans[claimed.id] == nil && claimed.generation == e.line.generation {
			e.returned = true
			e.putBack()
		}
	}
	m.breakBatches()
}

// breakBatches has the leader dismiss the consumers that hold messages behind a claimed one.
func (m *Commitment) breakBatches() {
	for _, claimed := range m.claims {
		if k := claimed.consumer; k != nil && !k.detached && slices.ContainsFunc(k.held, func(h *Handout) bool { return h.behind(claimed.Handout) }) {
			k.dismissal, k.keepsLease = durable.ErrStaleAck, true
		}
	}
}

// proposed checks that a transaction's steps acknowledge just what it claimed.
func (m *Commitment) proposed(t *term, command *ledger.Command) {
	if m == nil || !slices.EqualFunc(m.claims, command.Steps, func(claimed *claim, step ledger.Step) bool {
		return step.Action == ledger.Acknowledge && step.Queue == claimed.entry.line.id && step.Place == claimed.entry.place
	}) {
		t.failf(Transactions, "a transaction is proposed that should be refused, or with other steps than its acks")
	}
	for _, claimed := range m.claims {
		t.endLoan(claimed.id)
		claimed.entry.aside = true
		claimed.entry.line.committing++
	}
}

func (m *Commitment) safe(result *effect) {
	t := m.term
	for _, claimed := range m.claims {
		l := claimed.entry.line
		l.committing--
		claimed.entry.aside, l.usedAt = false, t.now()
		if result.refusal == nil {
			claimed.Verdict, claimed.AnsweredAt = durable.Ack, t.trial.Now()
			t.counts["acked"]++
		}
	}
	if result.refusal != nil {
		m.refuse(result.refusal)
		return
	}
	m.FirstID, m.Safe = result.receipts[0].id, true
}

// endLoan does nothing if there is no such loan.
func (t *term) endLoan(id durable.AckID) {
	if ended := t.loans[id]; ended != nil {
		l := ended.entry.line
		delete(t.loans, id)
		l.loans--
		ended.entry.aside, l.usedAt = false, t.now()
	}
}

// lapsed judges the leader's ending of a loan, which counts as a failed attempt.
func (t *term) lapsed(id durable.AckID) {
	ended := t.loans[id]
	if ended == nil || ended.ends > t.now() {
		t.failf(ExactlyOnce, "a loan is ended before its deadline")
	}
	t.endLoan(id)
	ended.entry.answer(durable.Nack)
}
