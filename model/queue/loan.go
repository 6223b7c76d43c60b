package queue

import (
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
)

// maxLoaned bounds a queue's loans. At the limit it delivers no more.
var maxLoaned = ledger.Amount{Messages: 1 << 16, Bytes: 32 << 20}

// loan is a delivery that has a deadline of its own, and belongs to no connection.
type loan struct {
	id      durable.AckID
	message *cachedMessage
	env     *machine.Env
	ends    machine.Time
}

func (b *backlog) loansFull() bool {
	return int64(b.loans.Len()) >= maxLoaned.Messages || b.loanedBytes >= maxLoaned.Bytes
}

// startLoan puts a message that nobody holds on loan.
func (b *backlog) startLoan(id durable.AckID, m *cachedMessage, deadline time.Duration) {
	l := &loan{id: id, message: m, ends: b.service.Now.Add(deadline)}
	l.env = b.env.NewPart(l)
	l.env.WakeAt(l.ends)
	b.loans.Put(id, l)
	b.loanedBytes += m.Message.Size
	b.service.loans[id] = l
	m.detach()
	if m.chain != nil {
		m.chain.holder = nil
	}
	if b.queue.Config.ExactlyOnce {
		m.Progress.Lease = deadline
		b.saveProgress(m, ledger.SaveProgress)
	}
}

// end returns the loan's message.
func (l *loan) end() *cachedMessage {
	b := l.message.window.backlog
	l.env.Retire()
	b.loans.Delete(l.id)
	b.loanedBytes -= l.message.Message.Size
	delete(b.service.loans, l.id)
	b.usage.touch()
	return l.message
}

// Tick implements machine.Part.
func (l *loan) Tick() {
	if !l.env.Due(l.ends) {
		return
	}
	b := l.message.window.backlog
	b.service.Cover("queue.loan-lapsed")
	if w := b.service.witness; w != nil {
		w.Lapsed(l.id)
	}
	b.applyVerdict(l.end(), durable.Nack)
}
