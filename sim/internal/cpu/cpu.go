// Package cpu makes work take time, on a limited number of cores.
package cpu

import (
	"slices"
	"time"

	"example.com/tandem/sim/internal/agenda"
	"example.com/tandem/sim/internal/fifo"
)

// Costs are the times that it takes to start and stop a thread.
type Costs struct {
	Wake    time.Duration // before it runs on a core that was idle
	Resume  time.Duration // before its first piece of work
	Suspend time.Duration // after its last
}

// Cores runs threads in the order in which they became ready, each until it
// has nothing to do.
type Cores struct {
	agenda  *agenda.Agenda
	idle    int // below zero while an urgent thread has taken another's core
	waiting fifo.Queue[*Thread]
	running []*Thread
	current *Thread
}

// NewCores returns count idle cores.
func NewCores(clock *agenda.Agenda, count int) *Cores { return &Cores{agenda: clock, idle: count} }

// Thread does one piece of work at a time. A piece happens at an instant, and
// what it spends then passes before the next.
type Thread struct {
	cores  *Cores
	costs  Costs
	urgent bool

	work    fifo.Queue[job]
	next    agenda.Item // goes before the queue
	owed    time.Duration
	active  bool // waiting for a core, or on one
	winding bool // it has paid for its suspension
}

// NewThread returns an idle thread. An urgent one never waits for a core.
func (c *Cores) NewThread(costs Costs, urgent bool) *Thread {
	return &Thread{cores: c, costs: costs, urgent: urgent}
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
	t.active = true
	if c := t.cores; c.idle > 0 || t.urgent {
		t.start(t.costs.Wake)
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

func (t *Thread) start(wake time.Duration) {
	c := t.cores
	if c.idle--; !t.urgent {
		c.running = append(c.running, t)
	}
	c.agenda.After(wake+t.costs.Resume, t)
}

// Fire is for the agenda to call.
func (t *Thread) Fire() {
	c := t.cores
	for t.owed == 0 {
		switch {
		case t.next != nil:
			item := t.next
			t.next = nil
			t.run(item)
		case t.work.Len() > 0:
			next := t.work.Pop()
			t.owed, t.next = next.cost, next.item
		case !t.winding:
			t.winding, t.owed = true, t.costs.Suspend
		default:
			t.stop()
			return
		}
	}
	if t.urgent && c.idle < 0 && len(c.running) > 0 {
		c.running[len(c.running)-1].owed += t.owed
	}
	c.agenda.After(t.owed, t)
	t.owed = 0
}

func (t *Thread) run(item agenda.Item) {
	t.cores.current, t.winding = t, false
	item.Fire()
	t.cores.current = nil
}

func (t *Thread) stop() {
	c := t.cores
	t.active, t.winding = false, false
	c.running = slices.DeleteFunc(c.running, func(other *Thread) bool { return other == t })
	if c.idle++; c.idle > 0 && c.waiting.Len() > 0 {
		c.waiting.Pop().start(0)
	}
}
