package ledger

import (
	"fmt"

	"example.com/tandem/model/durable"
)

// transact queues a command's offers and takes its steps, or else does neither.
func (l *Ledger) transact(command *Command, outcome *Outcome) error {
	for i := range command.Steps {
		if l.queueOf(&command.Steps[i]) == nil {
			return fmt.Errorf("%w, because of a purge, a deletion or a seek", durable.ErrStaleAck)
		}
	}
	if err := l.checkOffers(command); err != nil {
		return err
	}
	for i := range command.Offers {
		if _, err := l.offer(command, i, outcome); err != nil {
			panic("ledger: a transaction's message was refused after its check: " + err.Error())
		}
	}
	l.settle(command, outcome)
	return nil
}

// checkOffers returns why one of a command's messages would be refused, if all before it were queued.
func (l *Ledger) checkOffers(command *Command) error {
	type additions struct{ all, delayed Amount }
	added := map[*Queue]additions{}
	for i := range command.Offers {
		m, due, targets, err := l.prepare(command, i)
		if err != nil {
			return err
		}
		for _, q := range targets {
			sum := added[q]
			if q.refuses(m.Size, due != 0, sum.all, sum.delayed) {
				return l.turnAway(q)
			}
			sum.all.Add(1, m.Size)
			if due != 0 {
				sum.delayed.Add(1, m.Size)
			}
			added[q] = sum
		}
	}
	return nil
}
