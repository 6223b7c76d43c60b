package world

import "time"

// task is a piece of work for a process. Posting one that is already waiting
// does nothing, which is how reads and writes come to merge.
type task struct {
	process *Process
	run     func()
	waiting bool
}

func (t *task) post() {
	if t.waiting || t.process.dead {
		return
	}
	t.waiting = true
	if t.process.thread != nil {
		t.process.thread.Post(0, t)
		return
	}
	w := t.process.world
	var lag time.Duration
	if w.config.Lag > 0 {
		lag = time.Duration(w.network.Rand.Int64N(int64(w.config.Lag) + 1))
	}
	w.agenda.After(lag, t)
}

// Fire does the work, if the process is able to.
func (t *task) Fire() {
	switch p := t.process; {
	case p.dead:
	case p.pauses > 0:
		p.parked = append(p.parked, t)
	default:
		t.waiting = false
		t.run()
		p.Drain()
	}
}

// timer is a task that is posted when its time comes.
type timer task

func (t *timer) Fire() { (*task)(t).post() }
