package reference

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/queue/ledger"
)

// line is a queue as its leader knows it. Its settings are the store's.
type line struct {
	*queue
	term *term
	// bound is the settings as they were when the queue's own last change became safe. The
	// store's may be further on, and a plain publish is owed nothing by those yet.
	bound *durable.QueueConfig
	// entries is in the order of arrival.
	entries []*entry
	// lost has the places of lost transient messages, which the leader may drop at any time.
	lost      map[uint64]bool
	consumers []*consumer
	// promised counts the immediate messages that are on their way to consumers, of which
	// the leader may not have counted perhapsPromised.
	promised, perhapsPromised int
	scan                      *scan
	deleted                   bool
	// generation counts the times that all leases have been ended at once.
	generation int
	// loans counts its messages that are on loan, and committing those in transactions.
	loans, committing int
	// batches is the KeyBatches in force. holders has the consumer to which more of a key
	// may be sent, as long as some of that key's messages are out.
	batches bool
	holders map[string]*consumer
	usage

	// mostLosses is the most consumers that any of its messages has lost, and stalledSince
	// is when one was first seen waiting to be isolated, or zero.
	mostLosses   int
	stalledSince ledger.WallTime
}

func (t *term) newLine(q *queue) *line {
	return &line{
		term: t, queue: q, lost: map[uint64]bool{}, batches: q.KeyBatches, holders: map[string]*consumer{},
		usage: usage{usedAt: t.now(), consumedAt: t.now()},
	}
}

// isolation returns how long a message that has lost consumers may have one to itself, or
// wait for an idle one.
func isolation(losses int) time.Duration {
	return min(250*time.Millisecond<<(2*min(losses-1, 8)), time.Hour)
}

func (l *line) at(place uint64) *entry {
	if i, found := slices.BinarySearchFunc(l.entries, place, func(e *entry, place uint64) int { return cmp.Compare(e.place, place) }); found {
		return l.entries[i]
	}
	return nil
}

func (l *line) forget(m *stored) {
	l.entries = slices.DeleteFunc(l.entries, func(e *entry) bool { return e.stored == m })
}

// reload keeps only what is stored. A stored lease runs again from the start of the term.
func (l *line) reload() {
	l.lost = map[uint64]bool{}
	for _, e := range l.entries {
		*e = entry{stored: e.stored, line: l, returned: e.saved != nil}
		if e.saved != nil {
			e.progress = *e.saved
		}
		if e.progress.Lease > 0 {
			e.progress.NotBefore = max(e.progress.NotBefore, l.term.began.Add(e.progress.Lease))
		}
		l.lost[e.place], l.mostLosses = e.lost, max(l.mostLosses, e.progress.Losses)
	}
}

// ready returns the waiting messages that are next under their keys, and whose back-off
// had ended by a time.
func (l *line) ready(by ledger.WallTime) (ready []*entry) {
	var passed, out []string
	for _, e := range l.entries {
		if e.key != "" && e.out() && !slices.Contains(out, e.key) {
			out = append(out, e.key)
		}
	}
	for _, e := range l.entries {
		if slices.Contains(passed, e.key) || l.batches && !e.waiting() && !l.lost[e.place] {
			continue
		}
		if e.key != "" {
			passed = append(passed, e.key)
		}
		if e.waiting() && e.progress.NotBefore <= by && (!slices.Contains(out, e.key) || l.mayFollow(e, by)) {
			ready = append(ready, e)
		}
	}
	return ready
}

// mayFollow reports whether a message is to be sent to the consumer that holds its key.
func (l *line) mayFollow(e *entry, at ledger.WallTime) bool {
	k := l.holders[e.key]
	return l.batches && k != nil && k.room(at) > 0 && e.progress.Losses == 0
}

// victim returns the message that drop-oldest must drop next, or nil.
func (l *line) victim() (victim *entry) {
	if !l.DropOldest {
		return nil
	}
	var messages, bytes int64
	for _, e := range l.entries {
		if e.leaving == 0 && !e.lost {
			messages, bytes = messages+1, bytes+e.size
		}
		if e.waiting() && (victim == nil || e.priority < victim.priority) {
			victim = e
		}
	}
	if !l.exceeds(messages, bytes) {
		return nil
	}
	return victim
}

// checkNext judges the choice of a message for delivery.
func (l *line) checkNext(e *entry, k *consumer, follows bool) {
	t := l.term
	end, _ := e.end()
	ahead := find(l.entries, func(other *entry) bool {
		return other.key == e.key && !other.lost && other.leaving != ledger.Drop && (!l.batches || other.waiting())
	})
	out := e.key != "" && slices.ContainsFunc(l.entries, func(other *entry) bool { return other.key == e.key && other.out() })
	switch {
	case e.key != "" && ahead != e:
		t.failf(KeyOrder, "%v is delivered before %v, which has the same key, has gone", e, ahead)
	case out != follows || out && (!l.batches || l.holders[e.key] != k):
		t.failf(KeyOrder, "%v is delivered with follows %t, and its key is out: %t, and not to be sent ahead to this consumer", e, follows, out)
	case e.progress.NotBefore > t.now() && e.progress.Lease > 0:
		t.failf(ExactlyOnce, "%v is delivered while a lease from an earlier leader may be valid", e)
	case e.progress.NotBefore > t.now():
		t.failf(OnTime, "%v is delivered %v before its back-off ends", e, time.Duration(e.progress.NotBefore-t.now()))
	case end <= t.now():
		t.failf(OnTime, "%v is delivered %v after its expiry or retention", e, time.Duration(t.now()-end))
	}
	for _, other := range l.ready(t.caughtUp) {
		if other.goesBefore(e) && !t.trial.Excuses(keyBeingRead, other.key != "" && !other.lent && t.service.Reading()) {
			t.failf(DeliveryOrder, "%v, of priority %d, is delivered before %v, of priority %d", e, e.priority, other, other.priority)
		}
	}
}

// checkOverdue checks that a leader with nothing in progress has nothing left to do.
func (l *line) checkOverdue() {
	t := l.term
	if l.scan != nil {
		t.failf(OnTime, "the redrive or seek of %s has stopped, unfinished", l.Name)
	}
	l.checkPushed()
	l.checkDelayed()
	l.checkUnused()
	if slices.ContainsFunc(l.consumers, (*consumer).impatient) {
		t.failf(OnTime, "a consumer of %s that does not wait is kept waiting", l.Name)
	}
	if victim := l.victim(); victim != nil {
		t.failf(QueueLimits, "%s is over its limit, and keeps %v", l.Name, victim)
	}
	// Deep in a backlog, a message may outstay its time until it nears the head.
	var heads [ledger.Priorities]*entry
	var next *entry
	for _, e := range l.ready(t.now()) {
		heads[e.priority] = cmp.Or(heads[e.priority], e)
		if next == nil || e.goesBefore(next) {
			next = e
		}
	}
	noticed := l.ready(t.caughtUp) // A message may have become ready by an alarm that is not yet due to go off.
	for _, e := range l.entries {
		if end, _ := e.end(); end <= t.caughtUp && e.waiting() && (e.lent || heads[e.priority] == e && slices.Contains(noticed, e)) {
			t.failf(OnTime, "%v stays %v after its expiry or retention", e, time.Duration(t.now()-end))
		}
	}
	if next != nil && slices.Contains(noticed, next) {
		l.checkStalled(next)
	} else {
		l.stalledSince = 0
	}
}

// checkStalled checks that no consumer could take the next message. One that has lost a
// consumer may wait a while for an idle one.
func (l *line) checkStalled(next *entry) {
	t := l.term
	for _, k := range l.consumers {
		if k.room(t.caughtUp) == 0 {
			continue
		}
		l.stalledSince = cmp.Or(l.stalledSince, t.now())
		if next.progress.Losses == 0 || len(k.held) == 0 || l.stalledSince.Add(isolation(l.mostLosses)) <= t.caughtUp {
			t.failf(OnTime, "%v is ready, and waits beside a consumer that has room", next)
		}
	}
}
