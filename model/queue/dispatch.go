package queue

import (
	"fmt"

	"example.com/tandem/model/durable"
)

// dispatch dispatches each dirty backlog.
func (s *Service) dispatch() (progress bool) {
	proposals := s.proposals.Len()
	for id, b := range s.dirty.All() {
		s.dirty.Delete(id)
		b.dirty = false
		b.dispatch()
	}
	s.readBodies()
	s.proposeSteps()
	return s.proposals.Len() > proposals || s.dirty.Len() > 0
}

// dispatch does all that can be done for the queue now.
func (b *backlog) dispatch() {
	if b.deleted {
		return
	}
	b.schedule.releaseIfDue()
	// A window that a purge or a seek has outdated will be abandoned once that is safe.
	if w := b.window; w != nil && w.resets == b.queue.Resets {
		b.resumeBatches()
		w.arrangeChains()
		for b.queue.Traits.LimitsWaiting && b.deliverNext() { // What can be delivered at once does not wait.
		}
		b.shed()
		for b.deliverNext() {
		}
		for i := range w.lanes {
			w.lanes[i].refill()
		}
		b.dismissImpatient()
	}
	b.usage.check()
}

// deliverNext deals with the message that is first in line, and reports whether it could.
func (b *backlog) deliverNext() bool {
	w := b.window
	w.arrangeChains()
	l := w.next()
	if l == nil {
		return false
	}
	switch m := l.ready.first(); {
	case m.Place < b.queue.Floor:
		return false // The queue's deletion has been applied, and is not yet safe.
	case b.endOf(m) <= b.service.wallNow() && !b.hasItsMoment(m):
		b.expire(w.withdraw(m))
	case m.chain != nil && !m.chain.admits(m):
		m.chain.arrange()
	case m.chain != nil && m.chain.out > 0:
		b.service.Cover("queue.sent-ahead")
		m.chain.holder.deliver(w.withdraw(m))
	default:
		c := b.choose(m)
		if c == nil {
			return false
		}
		c.deliver(w.withdraw(m))
	}
	return true
}

// dismissImpatient ends the consumers that will not wait, once nothing is on its way to them.
func (b *backlog) dismissImpatient() {
	list := &b.lists[impatient]
	if list.first == nil || (!b.window.empty() || b.schedule.releasing) && !b.loansFull() {
		return
	}
	for list.first != nil {
		b.service.Cover("queue.empty")
		list.first.cancel(fmt.Errorf("%w in queue %q", durable.ErrEmpty, b.queue.Config.Name))
	}
}
