package agenda

import "time"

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
