package queue

import (
	"container/heap"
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
		if m := l.ready.items[0]; b.endOf(m) <= b.service.wallNow() {
			b.expire(l.ready.take())
		} else if c := b.choose(m); c != nil {
			c.deliver(l.ready.take())
		} else {
			break
		}
	}
	for i := range b.window.lanes {
		b.window.lanes[i].refill()
	}
}

// shed drops the oldest waiting messages, of the lowest priority, while a queue
// that makes room that way is over its limit.
func (b *backlog) shed() {
	w := b.window
	for i := 0; i < len(w.lanes) && b.queue.Config.DropOldest && b.queue.Over(b.amount); {
		switch l := &w.lanes[i]; {
		case l.ready.Len() > 0:
			b.service.Cover("queue.shed")
			b.remove(l.ready.take(), ledger.Drop)
		case l.loading():
			return
		case i == len(w.lanes)-1 && w.delayed.Len() > 0:
			b.remove(w.delayed.take(), ledger.Drop)
		default:
			i++
		}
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
	step := b.stepOn(&m.Item, action)
	if action == ledger.DeadLetter {
		step.Message = m.Message
	}
	if !step.Transient || b.payloads.Has(m.Place) {
		b.amount.Add(-1, step.Size)
		b.dropPayload(m.Place)
	}
	p := b.service.step(step)
	if step.Key != "" {
		p.removed = append(p.removed, m)
	}
	b.markDirty()
	return p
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
	for w.delayed.Len() > 0 && w.delayed.items[0].Progress.NotBefore <= b.service.wallNow() {
		w.enqueue(w.delayed.take())
	}
	b.expireFrom(&w.delayed)
	if w.delayed.Len() > 0 {
		b.alarmAt(w.delayed.items[0].Progress.NotBefore)
	}
	for i := range w.lanes {
		b.expireFrom(&w.lanes[i].ready)
	}
	b.markDirty()
}

// expireFrom expires the waiting messages whose time is up, oldest first.
func (b *backlog) expireFrom(waiting *messageHeap) {
	now, soonest := b.service.wallNow(), ledger.WallTime(durable.Forever)
	var over []*cachedMessage
	waiting.items = slices.DeleteFunc(waiting.items, func(m *cachedMessage) bool {
		end := b.endOf(m)
		if end <= now {
			over, waiting.bytes = append(over, m), waiting.bytes-m.Message.Size
		} else {
			soonest = min(soonest, end)
		}
		return end <= now
	})
	if waiting.Len() > 0 {
		b.alarmAt(soonest)
	}
	if len(over) > 0 {
		heap.Init(waiting)
		slices.SortFunc(over, byPlace)
		for _, m := range over {
			b.expire(m)
		}
	}
}
