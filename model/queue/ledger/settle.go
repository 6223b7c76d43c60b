package ledger

import (
	"fmt"

	"example.com/tandem/model/durable"
)

// queueOf returns a step's queue, or nil if the message has gone since the step was
// proposed, by a deletion, a purge or a seek.
func (l *Ledger) queueOf(step *Step) *Queue {
	if q := l.queues.Get(step.Queue); q != nil && step.Place >= q.Floor {
		return q
	}
	return nil
}

func (l *Ledger) settle(command *Command, outcome *Outcome) {
	for i := range command.Steps {
		step := &command.Steps[i]
		q := l.queueOf(step)
		if q == nil {
			continue
		}
		l.markDirty(q)
		switch step.Action {
		case Acknowledge:
			l.remove(q, step)
			q.Totals.Acked++
		case Drop:
			if l.remove(q, step) {
				q.Totals.Dropped++
			}
		case SaveProgress, Retry:
			put(l, l.entryKey(q, step.Place, &step.Summary, progressPart), &step.Progress, progressFields)
			if step.Action == Retry {
				q.Totals.Retried++
			}
		case DeadLetter:
			q.Totals.DeadLettered++
			l.move(q, l.deadLetterQueue(q, outcome), step, command.Time, outcome)
		case Redrive:
			l.redrive(q, step, command.Time, outcome)
		}
	}
}

// deadLetterQueue returns the queue for q's dead letters. It makes one if there
// is none, whatever the limit on queues, so that no dead letter is lost. A queue
// made here keeps its messages for ever, and is its own dead-letter queue.
func (l *Ledger) deadLetterQueue(q *Queue, outcome *Outcome) *Queue {
	name := q.Config.DeadLetter
	if target := l.names[name]; target != nil {
		return target
	}
	made := &Queue{Config: durable.WithDefaults(durable.QueueConfig{Name: name, DeadLetter: name, Retention: durable.Forever}), Creator: q.Creator}
	if q.Owner != 0 && name == q.Config.Name+durable.DeadSuffix {
		made.Config.Exclusive, made.Owner, made.ByReader = true, q.Owner, q.ByReader // Only the owner knows the queue's name.
	}
	return l.addQueue(made, outcome)
}

func (l *Ledger) move(from, to *Queue, step *Step, now WallTime, outcome *Outcome) {
	l.remove(from, step)
	m := step.Message
	m.Queued, m.Expiry, m.Transient = now, 0, false
	if l.Format() > 1 && m.Body == 0 && m.Size > l.shared.InlineBytes {
		m = l.storeBody(m)
	}
	outcome.Arrivals = append(outcome.Arrivals, l.enqueue(to, m, 1, false))
}

// redrive moves a dead letter back. After one that does not fit, the command
// moves no more, since later messages would overtake that one.
func (l *Ledger) redrive(from *Queue, step *Step, now WallTime, outcome *Outcome) {
	to := l.names[step.Message.Dead.Queue]
	switch {
	case to == nil || outcome.Refusal.Code != 0:
	case to.ByReader && to.Owner != from.Owner: // A reader has taken the name of a deleted queue.
	case to.refuses(&step.Summary, false, Amount{}, Amount{}):
		outcome.Refusal = durable.Refuse(fullError(to))
	default:
		step.Message.Dead = durable.DeadLetter{}
		from.DeadLetters = max(from.DeadLetters-1, 0)
		l.move(from, to, step, now, outcome)
		outcome.Count++
	}
}

func fullError(q *Queue) error {
	return fmt.Errorf("%w: %q is at its size limit, with %d messages and %d bytes", durable.ErrQueueFull, q.Config.Name, q.Backlog().Messages, q.Backlog().Bytes)
}
