package machine

import "container/heap"

// There are no timers to cancel. Whatever has deadlines, such as a connection or
// a session, is a Part with one alarm. When the alarm goes off it is cleared, and
// the part asks Due of every deadline that it still has, which sets the alarm
// again. An alarm for a deadline that has since moved costs one idle Tick.
//
// The alarms of all parts are in one heap, so a Tick costs only what is due.

// Part is a piece of a machine that has an alarm of its own.
type Part interface {
	// Tick says that the part's alarm has gone off.
	Tick()
}

type alarm struct {
	at Time
	// part and parent are nil in the Env of the machine itself, whose alarm is
	// not in the heap.
	part    Part
	parent  *Env
	retired bool
	// position is the alarm's index in the heap, unless at is Never.
	position int
}

// NewPart returns the Env for a part that lives no longer than e.
func (e *Env) NewPart(part Part) *Env {
	return &Env{shared: e.shared, alarm: alarm{at: Never, part: part, parent: e}}
}

// WakeAt asks for a Tick at or after t.
func (e *Env) WakeAt(t Time) {
	if t >= e.at || e.retired {
		return
	}
	if grid := Time(e.Resolution); grid > 0 && t > e.Now {
		t += (grid - t%grid) % grid
	}
	wasSet := e.at != Never
	e.at = min(e.at, t)
	switch {
	case e.part == nil:
	case wasSet:
		heap.Fix(&e.alarms, e.position)
	default:
		heap.Push(&e.alarms, e)
	}
}

// Due reports whether t has come, and asks for a Tick then if it has not.
func (e *Env) Due(t Time) bool {
	if t <= e.Now {
		return true
	}
	e.WakeAt(t)
	return false
}

// ClearAlarm forgets the Ticks that e has asked for so far.
func (e *Env) ClearAlarm() {
	if e.part != nil && e.at != Never {
		heap.Remove(&e.alarms, e.position)
	}
	e.at = Never
}

// Retire ends the Ticks of e and of all its parts for good.
func (e *Env) Retire() {
	e.ClearAlarm()
	e.retired = true
}

func (e *Env) isRetired() bool { return e.retired || e.parent != nil && e.parent.isRetired() }

// Deadline implements Machine.
func (e *Env) Deadline() Time {
	if len(e.alarms) == 0 || e.retired {
		return e.at
	}
	return min(e.at, e.alarms[0].at)
}

// TickParts passes a Tick to each part of the machine whose alarm is due. A part
// that asks for another at once has to wait for the machine's next Tick.
func (e *Env) TickParts() {
	var due []*Env
	for len(e.alarms) > 0 && e.alarms[0].at <= e.Now {
		due = append(due, e.alarms[0])
		e.alarms[0].ClearAlarm()
	}
	for _, env := range due {
		if !env.isRetired() {
			env.part.Tick()
		}
	}
}

// alarmHeap implements heap.Interface, with the earliest alarm first.
type alarmHeap []*Env

func (h alarmHeap) Len() int           { return len(h) }
func (h alarmHeap) Less(i, j int) bool { return h[i].at < h[j].at }

func (h alarmHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].position, h[j].position = i, j
}

func (h *alarmHeap) Push(item any) {
	env := item.(*Env)
	env.position, *h = len(*h), append(*h, env)
}

func (h *alarmHeap) Pop() any {
	last := len(*h) - 1
	env := (*h)[last]
	env.position, (*h)[last] = 0, nil
	*h = (*h)[:last]
	return env
}
