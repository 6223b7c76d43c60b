package queue

import (
	"cmp"
	"fmt"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/queue/ledger"
)

// maxTransactionWork bounds a transaction's messages times their queues, since it cannot be
// split over several commands.
const maxTransactionWork = 1 << 16

var errBatchBroken = fmt.Errorf("%w, because an earlier message with the same ordering key was given back", durable.ErrStaleAck)

// commitment is a Commit in progress.
type commitment struct {
	session *Session
	frame   *durable.Commit
	claims  []claim
	// amount is its share of the session's window.
	amount ledger.Amount
}

// claim is a delivery that a commitment names. It has either a consumer, from which it has
// been taken back, or a loan, which has yet to be ended.
type claim struct {
	id       durable.AckID
	message  *cachedMessage
	consumer *consumer
	loan     *loan
}

func (c *Session) commit(r *submission) {
	t, frame := r.commitment, r.commitment.frame
	c.showRequest(frame)
	refusal := t.claimAll()
	switch {
	case refusal != nil:
	case !frame.IsTransaction():
		t.applyVerdict()
	default:
		refusal = t.propose(r)
		if refusal == nil {
			return
		}
	}
	if refusal != nil {
		t.giveBack()
	}
	c.service.replyInTurn(c, &durable.Committed{Call: frame.Call, Refusal: durable.Refuse(refusal)})
}

// admit returns the client's breach of the protocol, if there is one.
func (t *commitment) admit() error {
	c := t.session
	if len(t.frame.Messages) > 0 && (c.committing.Messages >= durable.WindowMessages || c.committing.Bytes >= durable.WindowBytes) {
		return fmt.Errorf("%w: a commit beyond the window of unanswered ones", message.ErrLimit)
	}
	for i := range t.frame.Messages {
		p := &t.frame.Messages[i]
		t.amount.Add(1, int64(p.Size()))
		c.service.setDeadline(p)
		if err := p.Record.Check(c.service.payloadBytes); err != nil {
			return err
		}
	}
	return durable.CheckCommit(t.frame)
}

// claimAll finds the deliveries, and returns the error of the first that cannot be answered.
func (t *commitment) claimAll() (refusal error) {
	c, named := t.session, map[durable.AckID]bool{}
	for _, id := range t.frame.Deliveries {
		switch l, k := c.service.loans[id], c.consumers.Get(id.Consumer); {
		case named[id]: // A delivery that is named twice is answered once.
		case l != nil:
			refusal = cmp.Or(refusal, c.mayAnswer(l.message))
			t.claims = append(t.claims, claim{id: id, message: l.message, loan: l})
		case id.Client == c.user.ID && k != nil && !k.NoAck && k.unacked.Has(id.Tag):
			k.taken = max(k.taken, id.Tag)
			t.claims = append(t.claims, claim{id: id, message: k.takeBack(id.Tag), consumer: k})
		default:
			refusal = cmp.Or(refusal, errAnswer)
		}
		named[id] = true
	}
	return refusal
}

func (c *Session) mayAnswer(m *cachedMessage) error {
	q := m.window.backlog.queue
	return cmp.Or(c.mayTake(q), c.maySeeMessage(q, m.Message))
}

func (t *commitment) endLoans() {
	for i := range t.claims {
		if l := t.claims[i].loan; l != nil {
			l.end()
			t.claims[i].loan = nil
		}
	}
}

func (t *commitment) applyVerdict() {
	s := t.session.service
	s.unsynced = t.frame.Unsynced && t.frame.Verdict == durable.Ack
	defer func() { s.unsynced = false }()
	t.endLoans()
	for _, claimed := range t.claims {
		if b := claimed.message.window.backlog; t.frame.Verdict == durable.Extend {
			b.startLoan(claimed.id, claimed.message, t.frame.Deadline)
		} else {
			b.applyVerdict(claimed.message, t.frame.Verdict)
		}
	}
	if t.frame.Verdict != durable.Ack && t.frame.Verdict != durable.Reject {
		t.cancelBatches()
	}
}

// giveBack follows a refusal.
func (t *commitment) giveBack() {
	for _, claimed := range t.claims {
		if m := claimed.message; claimed.loan == nil && !m.window.abandoned {
			m.returned = true
			m.window.backlog.putBack(m)
		}
	}
	t.cancelBatches()
}

// cancelBatches ends the consumers that hold messages behind a claimed one with their key.
// Only a Report tells a client to forget those, and they must not be acknowledged.
func (t *commitment) cancelBatches() {
	for _, claimed := range t.claims {
		if k := claimed.consumer; k != nil && k.state != detached && len(k.followers(claimed.message)) > 0 {
			k.dismiss(errBatchBroken)
		}
	}
}

// propose starts a transaction, or returns the leader's reason to refuse it.
func (t *commitment) propose(r *submission) error {
	c := t.session
	s := c.service
	if err := s.needFormat2("a transaction"); err != nil && !c.user.Gateway { // A gateway's session follows the upgrade in the log.
		return err
	}
	in := s.newIntake(c, ledger.Command{Kind: ledger.Transact, Sender: c.user.Name, Extras: ledger.Extras{Changes: t.frame.Changes}})
	for i := range t.frame.Messages {
		refusal := in.add(r, i)
		if refusal == nil && in.work > maxTransactionWork {
			refusal = fmt.Errorf("%w: a transaction's messages may go to %d queues between them", message.ErrLimit, maxTransactionWork)
		}
		if refusal != nil {
			s.unreserve(in.proposal)
			return refusal
		}
	}
	t.endLoans()
	for _, claimed := range t.claims {
		b := claimed.message.window.backlog
		b.committing++
		in.command.Steps = append(in.command.Steps, b.stepOn(&claimed.message.Item, ledger.Acknowledge))
	}
	c.committing.Messages, c.committing.Bytes = c.committing.Messages+t.amount.Messages, c.committing.Bytes+t.amount.Bytes
	in.proposal.mustSync, in.proposal.then = true, t
	in.propose()
	return nil
}

// safe follows the transaction's command, which the ledger may have refused.
func (t *commitment) safe(outcome *ledger.Outcome) {
	c := t.session
	answer := &durable.Committed{Call: t.frame.Call, Refusal: outcome.Refusal}
	for _, claimed := range t.claims {
		b := claimed.message.window.backlog
		b.committing--
		b.usage.touch()
	}
	if outcome.Refusal.Code == 0 {
		c.service.Cover("queue.transaction")
		if len(outcome.Accepted) > 0 {
			answer.FirstID = outcome.Accepted[0].ID
		}
		t.forgetAcknowledged()
	} else {
		t.giveBack()
	}
	c.committing.Messages, c.committing.Bytes = c.committing.Messages-t.amount.Messages, c.committing.Bytes-t.amount.Bytes
	c.answer(answer)
}

func (t *commitment) forgetAcknowledged() {
	for _, claimed := range t.claims {
		m := claimed.message
		b := m.window.backlog
		b.service.counts.steps[ledger.Acknowledge]++
		b.uncount(&m.Item)
		if m.chain != nil {
			m.chain.beginRemoval(m)
			m.chain.endRemoval(m)
		}
	}
}
