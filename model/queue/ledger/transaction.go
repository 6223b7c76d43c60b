package ledger

import (
	"fmt"
	"slices"

	"example.com/tandem/model/durable"
)

// transact queues a command's offers and takes its steps, or else does neither.
func (l *Ledger) transact(command *Command, outcome *Outcome) error {
	for i := range command.Steps {
		if l.queueOf(&command.Steps[i]) == nil {
			return fmt.Errorf("%w, because of a purge, a deletion or a seek", durable.ErrStaleAck)
		}
	}
	if err := l.checkChanges(command.Extras.Changes, command.Extras.Writer); err != nil {
		return err
	}
	a, all := l.newAdmission(command), make([]admitted, len(command.Offers))
	for i := range all {
		next, err := a.admit(i)
		if err != nil {
			return err
		}
		next.targets = slices.Clone(next.targets)
		all[i] = next
	}
	for i, next := range all {
		l.accept(next, i, outcome)
	}
	l.settle(command, outcome)
	l.applyChanges(command.Extras.Changes, command.Extras.Writer)
	return nil
}
