package queue

import (
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/topic"
)

// longestAlarm keeps far-off times from overflowing the machine's clock.
const longestAlarm = time.Hour

// backlog is the leader's side of one queue.
type backlog struct {
	service *Service
	env     *machine.Env
	// queue is the ledger's, and may be ahead of what is safe.
	queue *ledger.Queue
	// observed is the filters that the queue has among the live broker's observers.
	observed []topic.Filter

	// window is nil while the queue is being redriven.
	window *window
	// amount is the backlog, less what the leader has proposed to remove.
	amount ledger.Amount
	// payloads holds the payloads of the transient messages, by place.
	payloads ordered.Map[uint64, []byte]

	consumers ordered.Map[*consumer, *consumer]
	turn      int
	// promised counts the immediate messages that have reserved room with a consumer.
	promised int
	// isolationWait is when a message that is to be isolated stops waiting for an idle
	// consumer, or zero.
	isolationWait machine.Time

	deleted bool
}

func (s *Service) addBacklog(q *ledger.Queue) {
	b := &backlog{service: s, queue: q}
	b.env = s.NewPart(b)
	s.backlogs.Put(q.ID, b)
	b.rewind()
	b.observe()
	b.updatePusher()
}

// rewind starts a new window, at the head of the queue.
func (b *backlog) rewind() {
	b.window, b.amount = newWindow(b), b.queue.Amount
	b.markDirty()
}

// abandonWindow ends every lease, and forgets every message in memory.
func (b *backlog) abandonWindow(reason error) {
	if b.window != nil {
		b.window.abandoned, b.window = true, nil
	}
	for c := range b.consumers.All() {
		c.cancel(reason)
	}
}

// applyChange updates the leader's state after a change to the catalog.
func (s *Service) applyChange(change ledger.Change) {
	b := s.backlogs.Get(change.Queue.ID)
	switch change.Operation {
	case durable.CreateQueue:
		s.addBacklog(change.Queue)
	case durable.UpdateQueue:
		b.observe()
		b.updatePusher()
		b.Tick()
	case durable.PurgeQueue:
		redriving := b.window == nil
		b.abandonWindow(errPurged)
		b.dropPayloads()
		if !redriving {
			b.rewind()
			b.updatePusher()
		}
	case durable.DeleteQueue:
		b.abandonWindow(ledger.NotFound("queue", b.queue.Config.Name))
		b.dropPayloads()
		b.stopObserving()
		b.deleted = true
		b.env.Retire()
		s.backlogs.Delete(b.queue.ID)
	}
}

func (b *backlog) dropPayloads() {
	for place := range b.payloads.All() {
		b.dropPayload(place)
	}
}

func (b *backlog) dropPayload(place uint64) {
	b.service.transientBytes -= int64(len(b.payloads.Get(place)))
	b.payloads.Delete(place)
}

func (b *backlog) markDirty() { b.service.dirty.Put(b.queue.ID, b) }

func (b *backlog) arrive(arrival ledger.Arrival, p *proposal) {
	if arrival.Message.Transient {
		payload := slices.Clone(p.publications[arrival.Offer].Record.Payload)
		b.payloads.Put(arrival.Place, payload)
		b.service.transientBytes += int64(len(payload))
	}
	if b.window != nil && arrival.Place >= b.window.start {
		b.amount.Add(1, arrival.Message.Size)
		b.window.arrive(arrival)
		b.markDirty()
	}
}

// dispatch does all that can be done for the queue now.
func (b *backlog) dispatch() {
	if b.window == nil {
		return
	}
	b.shed()
	for l := b.window.next(); l != nil; l = b.window.next() {
		m := l.ready.first()
		if m.Place < b.queue.Floor {
			break // A purge has been applied, and the window will be abandoned once that is safe.
		}
		if b.endOf(m) <= b.service.wallNow() {
			b.expire(b.window.withdraw(m))
		} else if c := b.choose(m); c != nil {
			c.deliver(b.window.withdraw(m))
		} else {
			break
		}
	}
	for i := range b.window.lanes {
		b.window.lanes[i].refill()
	}
}

// endOf returns when a message stops waiting, by its expiry or by retention.
// Neither cuts short a lease that an earlier leader gave.
func (b *backlog) endOf(m *cachedMessage) ledger.WallTime {
	stay := b.queue.Config.Retention
	if m.Message.Expiry > 0 {
		stay = min(stay, m.Message.Expiry)
	}
	end := m.Message.Queued.Add(stay)
	if m.Progress.Lease > 0 {
		return max(end, m.Progress.NotBefore)
	}
	return end
}

// expire removes a message whose expiry or retention has passed.
func (b *backlog) expire(m *cachedMessage) {
	if expiry := m.Message.Expiry; expiry > 0 && expiry <= b.queue.Config.Retention {
		b.deadLetter(m, durable.Expired)
		return
	}
	b.service.Cover("queue.retention")
	b.remove(m, ledger.Drop)
}

func (b *backlog) stepOn(item *ledger.Item, action ledger.Action) ledger.Step {
	return ledger.Step{Action: action, Queue: b.queue.ID, Place: item.Place, Summary: item.Message.Summary, HasProgress: item.HasProgress}
}

// remove proposes to take a message out of the queue, and returns the proposal.
func (b *backlog) remove(m *cachedMessage, action ledger.Action) *proposal {
	p := b.removeItem(&m.Item, action)
	if m.Message.Key != "" {
		p.removed = append(p.removed, m)
	}
	return p
}

// removeItem is remove for a message that need not be in memory.
func (b *backlog) removeItem(item *ledger.Item, action ledger.Action) *proposal {
	step := b.stepOn(item, action)
	if action == ledger.DeadLetter {
		step.Message = item.Message
	}
	if !step.Transient || b.payloads.Has(item.Place) {
		b.amount.Add(-1, step.Size)
		b.dropPayload(item.Place)
	}
	b.markDirty()
	return b.service.step(step)
}

// saveProgress proposes to store a message's progress, and returns the proposal.
func (b *backlog) saveProgress(m *cachedMessage, action ledger.Action) *proposal {
	m.HasProgress = true
	step := b.stepOn(&m.Item, action)
	step.Progress = m.Progress
	return b.service.step(step)
}

func (b *backlog) alarmAt(at ledger.WallTime) {
	s := b.service
	b.env.WakeAt(s.Now.Add(min(time.Duration(at-s.wallNow()), longestAlarm)))
}

// Tick implements machine.Part. It ends leases, back-offs and messages whose time is up,
// and leaves deliveries to the next Advance.
func (b *backlog) Tick() {
	for c := range b.consumers.All() {
		c.checkLease()
	}
	w := b.window
	if w == nil {
		return
	}
	for w.delayed.Len() > 0 && w.delayed.first().Progress.NotBefore <= b.service.wallNow() {
		w.enqueue(w.withdraw(w.delayed.first()))
	}
	b.expireFrom(&w.delayed)
	if w.delayed.Len() > 0 {
		b.alarmAt(w.delayed.first().Progress.NotBefore)
	}
	for i := range w.lanes {
		b.expireFrom(&w.lanes[i].ready)
	}
	b.markDirty()
}

// expireFrom expires the waiting messages whose time is up, oldest first.
func (b *backlog) expireFrom(waiting *messageHeap) {
	var over []*cachedMessage
	for _, m := range waiting.items {
		if end := b.endOf(m); end <= b.service.wallNow() {
			over = append(over, m)
		} else {
			b.alarmAt(end)
		}
	}
	slices.SortFunc(over, byPlace)
	for _, m := range over {
		b.expire(b.window.withdraw(m))
	}
}
