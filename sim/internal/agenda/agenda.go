// Package agenda is the virtual clock: the event queue of a discrete-event simulation.
package agenda

import (
	"math"
	"time"
)

// Never is later than every other time.
const Never time.Duration = math.MaxInt64

// Item is something that happens at a time.
type Item interface{ Fire() }

// Func is an Item that calls a function.
type Func func()

// Fire calls f.
func (f Func) Fire() { f() }

// Agenda fires items in order of time, and those of one time in the order in
// which they were added. Its zero value is empty, at time zero.
type Agenda struct {
	now   time.Duration
	added uint64
	heap  []entry // not container/heap, which allocates for every entry
}

type entry struct {
	at    time.Duration
	order uint64
	item  Item
}

func (e *entry) before(other *entry) bool {
	return e.at < other.at || (e.at == other.at && e.order < other.order)
}

// Now returns the time.
func (a *Agenda) Now() time.Duration { return a.now }

// Next returns the time of the next item, or Never.
func (a *Agenda) Next() time.Duration {
	if len(a.heap) == 0 {
		return Never
	}
	return a.heap[0].at
}

// After schedules item for d from now.
func (a *Agenda) After(d time.Duration, item Item) { a.At(a.now+min(d, Never-a.now), item) }

// At schedules item for a time, or for now if that has passed.
func (a *Agenda) At(at time.Duration, item Item) {
	a.added++
	e := entry{at: max(at, a.now), order: a.added, item: item}
	a.heap = append(a.heap, e)
	i := len(a.heap) - 1
	for ; i > 0 && e.before(&a.heap[(i-1)/2]); i = (i - 1) / 2 {
		a.heap[i] = a.heap[(i-1)/2]
	}
	a.heap[i] = e
}

// Step fires the next item if it is due by limit. Otherwise it moves the clock
// to limit and returns false.
func (a *Agenda) Step(limit time.Duration) bool {
	if len(a.heap) == 0 || a.heap[0].at > limit {
		a.now = max(a.now, limit)
		return false
	}
	next := a.heap[0]
	a.removeFirst()
	a.now = next.at
	next.item.Fire()
	return true
}

func (a *Agenda) removeFirst() {
	size := len(a.heap) - 1
	heap, last := a.heap, a.heap[size]
	i := 0
	for child := 1; child < size; child = 2*i + 1 {
		if child+1 < size && heap[child+1].before(&heap[child]) {
			child++
		}
		if !heap[child].before(&last) {
			break
		}
		heap[i], i = heap[child], child
	}
	heap[i] = last
	heap[size] = entry{}
	a.heap = heap[:size]
}

// Alarm fires an item at a time that keeps changing. Postponing it, which is
// what nearly always happens to a time-out, does not touch the agenda.
type Alarm struct {
	agenda    *Agenda
	item      Item
	due       time.Duration
	scheduled time.Duration // its earliest entry in the agenda that still counts
}

// NewAlarm returns an alarm that is not set.
func (a *Agenda) NewAlarm(item Item) Alarm {
	return Alarm{agenda: a, item: item, due: Never, scheduled: Never}
}

// Set replaces the alarm's time. Never turns it off.
func (a *Alarm) Set(due time.Duration) {
	a.due = max(due, a.agenda.now)
	if a.due < a.scheduled {
		a.scheduled = a.due
		a.agenda.At(a.due, a)
	}
}

// Due returns the time for which the alarm is set, or Never.
func (a *Alarm) Due() time.Duration { return a.due }

// Fire is for the agenda to call.
func (a *Alarm) Fire() {
	if a.scheduled != a.agenda.now {
		return
	}
	a.scheduled = Never
	if a.due > a.agenda.now {
		a.Set(a.due)
		return
	}
	a.due = Never
	a.item.Fire()
}
