// Package cpu makes work take time, on a limited number of cores.
package cpu

import (
	"math/rand/v2"
	"slices"
	"time"

	"example.com/tandem/sim/internal/agenda"
	"example.com/tandem/sim/internal/fifo"
)

// Costs are the times that it takes to start and stop a thread.
type Costs struct {
	Wake    time.Duration // before it can run; waiting for a core counts towards it
	Resume  time.Duration // before its first piece of work
	Suspend time.Duration // after its last
	// Upkeep follows each time slice, in a helper thread that queues for a core of its
	// own, as Go's monitor thread does. It delays others only under load.
	Upkeep time.Duration
}

// Cores runs threads in the order in which they became ready, each until it
// has nothing to do.
type Cores struct {
	agenda  *agenda.Agenda
	idle    int // below zero while an urgent thread has taken another's core
	waiting fifo.Queue[*Thread]
	running []*Thread
	current *Thread
	speed   speed
}

// NewCores returns count idle cores.
func NewCores(clock *agenda.Agenda, count int, unevenness Unevenness, random *rand.Rand) *Cores {
	return &Cores{agenda: clock, idle: count, speed: speed{Unevenness: unevenness, random: random}}
}

// Thread does one piece of work at a time. A piece happens at an instant, and
// what it spends then passes before the next.
type Thread struct {
	cores  *Cores
	costs  Costs
	urgent bool
	helper *Thread

	work         fifo.Queue[job]
	next         agenda.Item // goes before the queue
	owed         time.Duration
	readyAt      time.Duration
	spinEnd      time.Duration
	used, waited time.Duration
	chills       int  // how many cold starts the thread has paid for
	active       bool // waiting for a core, or on one
	suspending   bool // the thread has paid the cost of Suspend
}

// NewThread returns an idle thread. An urgent one never waits for a core.
func (c *Cores) NewThread(costs Costs, urgent bool) *Thread {
	t := &Thread{cores: c, costs: costs, urgent: urgent}
	if costs.Upkeep > 0 {
		t.helper = &Thread{cores: c}
	}
	return t
}

type job struct {
	cost time.Duration
	item agenda.Item
}

// Post gives the thread an item to fire after spending cost on it.
func (t *Thread) Post(cost time.Duration, item agenda.Item) {
	t.work.Push(job{cost, item})
	if t.active {
		return
	}
	t.active, t.readyAt = true, t.cores.agenda.Now()
	if c := t.cores; c.idle > 0 || t.urgent {
		t.start()
	} else {
		c.waiting.Push(t)
	}
}

// Then has the work in progress go on with item, once what it spent has passed.
func (t *Thread) Then(item agenda.Item) { t.next = item }

// Spend makes the work in progress, if there is any, take d longer.
func (c *Cores) Spend(d time.Duration) {
	if c.current != nil {
		c.current.owed += d
	}
}

// SpinUntil has the work in progress keep its core until a time.
func (t *Thread) SpinUntil(end time.Duration) { t.spinEnd = end }

// ReadyAt returns when the thread last went from idle to having work.
func (t *Thread) ReadyAt() time.Duration { return t.readyAt }

// Time returns how long the thread has worked so far, apart from spinning, and
// how long it has waited for a core.
func (t *Thread) Time() (used, waited time.Duration) { return t.used, t.waited }

func (t *Thread) start() {
	c := t.cores
	now := c.agenda.Now()
	waking := max(0, t.readyAt+c.speed.stretch(now, t.costs.Wake)-now)
	resuming := c.speed.stretch(now, t.costs.Resume)
	c.idle--
	if !t.urgent {
		c.running = append(c.running, t)
		resuming += c.speed.warmUp(now, &t.chills)
	}
	t.used += resuming
	t.waited += now - t.readyAt
	c.agenda.After(waking+resuming, t)
}

// Fire is for the agenda to call.
func (t *Thread) Fire() {
	c, now := t.cores, t.cores.agenda.Now()
	for t.owed == 0 && t.spinEnd <= now {
		switch {
		case t.next != nil:
			item := t.next
			t.next = nil
			t.run(item)
		case t.work.Len() > 0:
			next := t.work.Pop()
			t.owed, t.next = next.cost, next.item
		case !t.suspending:
			t.suspending, t.owed = true, t.costs.Suspend
		default:
			t.stop()
			return
		}
	}
	if t.urgent && c.idle < 0 && len(c.running) > 0 {
		c.running[len(c.running)-1].owed += t.owed
	}
	cost := c.speed.stretch(now, t.owed)
	t.used += cost
	c.agenda.At(max(now+cost, t.spinEnd), t)
	t.owed = 0
}

func (t *Thread) run(item agenda.Item) {
	t.cores.current, t.suspending = t, false
	item.Fire()
	t.cores.current = nil
}

func (t *Thread) stop() {
	c := t.cores
	t.active, t.suspending = false, false
	c.running = slices.DeleteFunc(c.running, func(other *Thread) bool { return other == t })
	c.idle++
	if c.idle > 0 && c.waiting.Len() > 0 {
		c.waiting.Pop().start()
	}
	if t.helper != nil && !t.helper.active {
		t.helper.chills = c.speed.chills // The main thread has paid for the cold start.
		t.helper.Post(t.costs.Upkeep, nil)
	}
}
