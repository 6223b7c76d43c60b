package reference

import (
	"slices"

	"example.com/tandem/model/queue/ledger"
)

// usage is what decides when a queue deletes itself. Its times start with the term.
type usage struct {
	// usedAt is when the queue was last taken from or declared, and consumedAt when a consumer
	// that waits for messages last ended. closed says that it did so at its own request.
	usedAt, consumedAt ledger.WallTime
	closed             bool
}

func (l *line) consumed() bool {
	return slices.ContainsFunc(l.consumers, func(k *consumer) bool { return !k.NoWait })
}

// unused reports whether the queue was due to be deleted by a time.
func (l *line) unused(by ledger.WallTime) bool {
	if len(l.consumers)+l.loans+l.committing > 0 || l.scan != nil {
		return false
	}
	return l.AutoDelete && l.used && (l.closed || l.consumedAt.Add(l.AckDeadline) <= by) || l.DeleteUnused > 0 && l.usedAt.Add(l.DeleteUnused) <= by
}

// checkUsage judges a Use or a Retire that is being proposed.
func (l *line) checkUsage(kind ledger.CommandKind) {
	if kind == ledger.Use && !l.consumed() || kind == ledger.Retire && !l.unused(l.term.now()) {
		l.term.failf(UnusedQueues, "nothing calls for a command of kind %d on %s", kind, l.Name)
	}
}

func (l *line) checkUnused() {
	if l.unused(l.term.caughtUp) || l.AutoDelete && !l.used && l.consumed() {
		l.term.failf(UnusedQueues, "%s should have been deleted, or marked as having had a consumer", l.Name)
	}
}
