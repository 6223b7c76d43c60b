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

// longestAlarm keeps far-off moments from overflowing the machine's clock.
const longestAlarm = time.Hour

// backlog is the leader's side of one queue.
type backlog struct {
	service *Service
	env     *machine.Env
	// queue is the ledger's, and may be ahead of what is safe.
	queue  *ledger.Queue
	tapped []topic.Filter

	// window is nil while the queue is being redriven.
	window *window
	// amount is the backlog, less what the leader has proposed to remove.
	amount ledger.Amount
	// payloads holds those of the transient messages, by place.
	payloads ordered.Map[uint64, []byte]

	consumers ordered.Map[*consumer, *consumer]
	turn      int
	// promised counts the immediate messages that are on their way.
	promised int
	// suspectWaited is when a suspect stops waiting for an idle consumer.
	suspectWaited machine.Time

	deleted bool
}

func (s *Service) addBacklog(q *ledger.Queue) {
	b := &backlog{service: s, queue: q}
	b.env = s.NewPart(b)
	s.backlogs.Put(q.ID, b)
	b.rewind()
	b.tap()
	b.arrangePush()
}

// rewind starts a new window, at the head of the queue.
func (b *backlog) rewind() {
	b.window, b.amount = newWindow(b), b.queue.Amount
	b.stir()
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

// follow brings the leader into line with a change to the catalog.
func (s *Service) follow(change ledger.Change) {
	b := s.backlogs.Get(change.Queue.ID)
	switch change.Operation {
	case durable.CreateQueue:
		s.addBacklog(change.Queue)
	case durable.UpdateQueue:
		b.tap()
		b.arrangePush()
		b.Tick()
	case durable.PurgeQueue:
		redriving := b.window == nil
		b.abandonWindow(errPurged)
		b.dropPayloads()
		if !redriving {
			b.rewind()
			b.arrangePush()
		}
	case durable.DeleteQueue:
		b.abandonWindow(ledger.NotFound("queue", b.queue.Config.Name))
		b.dropPayloads()
		b.untap()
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

func (b *backlog) stir() { b.service.stirred.Put(b.queue.ID, b) }

func (b *backlog) arrive(arrival ledger.Arrival, p *proposal) {
	if arrival.Message.Transient {
		payload := slices.Clone(p.publications[arrival.Offer].Record.Payload)
		b.payloads.Put(arrival.Place, payload)
		b.service.transientBytes += int64(len(payload))
	}
	if b.window != nil && arrival.Place >= b.window.start {
		b.amount.Add(1, arrival.Message.Size)
		b.window.arrive(arrival)
		b.stir()
	}
}

// dispatch does all that can be done for the queue now.
func (b *backlog) dispatch() {
	if b.window == nil {
		return
	}
	b.shed()
	for l := b.window.next(); l != nil; l = b.window.next() {
		if h := l.ready.items[0]; b.endOf(h) <= b.service.moment() {
			b.retire(l.ready.take())
		} else if c := b.choose(h); c != nil {
			c.lend(l.ready.take())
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
		case l.behind() && l.hasRoom() || l.fetching.Messages > 0:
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
func (b *backlog) endOf(h *held) ledger.WallTime {
	stay := b.queue.Config.Retention
	if h.Message.Expiry > 0 {
		stay = min(stay, h.Message.Expiry)
	}
	end := h.Message.Queued.Add(stay)
	if h.Progress.Lease > 0 {
		return max(end, h.Progress.NotBefore)
	}
	return end
}

// retire removes a message whose time is up.
func (b *backlog) retire(h *held) {
	if expiry := h.Message.Expiry; expiry > 0 && expiry <= b.queue.Config.Retention {
		b.deadLetter(h, durable.Expired)
		return
	}
	b.service.Cover("queue.retention")
	b.remove(h, ledger.Drop)
}

func (b *backlog) stepOn(item *ledger.Item, action ledger.Action) ledger.Step {
	return ledger.Step{Action: action, Queue: b.queue.ID, Place: item.Place, Summary: item.Message.Summary, HasProgress: item.HasProgress}
}

// remove proposes the end of a message's stay, and returns the proposal.
func (b *backlog) remove(h *held, action ledger.Action) *proposal {
	step := b.stepOn(&h.Item, action)
	if action == ledger.DeadLetter {
		step.Message = h.Message
	}
	if !step.Transient || b.payloads.Has(h.Place) {
		b.amount.Add(-1, step.Size)
		b.dropPayload(h.Place)
	}
	p := b.service.step(step)
	if step.Key != "" {
		p.removed = append(p.removed, h)
	}
	b.stir()
	return p
}

// mark proposes to store a message's progress, and returns the proposal.
func (b *backlog) mark(h *held, action ledger.Action) *proposal {
	h.HasProgress = true
	step := b.stepOn(&h.Item, action)
	step.Progress = h.Progress
	return b.service.step(step)
}

func (b *backlog) alarmAt(moment ledger.WallTime) {
	s := b.service
	b.env.WakeAt(s.Now.Add(min(time.Duration(moment-s.moment()), longestAlarm)))
}

// Tick implements machine.Part. It deals with all that time has brought, and
// leaves the rest to the next Advance.
func (b *backlog) Tick() {
	for c := range b.consumers.All() {
		c.checkLease()
	}
	w := b.window
	if w == nil {
		return
	}
	for w.delayed.Len() > 0 && w.delayed.items[0].Progress.NotBefore <= b.service.moment() {
		w.shelve(w.delayed.take())
	}
	b.retireFrom(&w.delayed)
	if w.delayed.Len() > 0 {
		b.alarmAt(w.delayed.items[0].Progress.NotBefore)
	}
	for i := range w.lanes {
		b.retireFrom(&w.lanes[i].ready)
	}
	b.stir()
}

// retireFrom retires those of some waiting messages whose time is up, oldest first.
func (b *backlog) retireFrom(waiting *heldHeap) {
	now, soonest := b.service.moment(), ledger.WallTime(durable.Forever)
	var over []*held
	waiting.items = slices.DeleteFunc(waiting.items, func(h *held) bool {
		end := b.endOf(h)
		if end <= now {
			over, waiting.bytes = append(over, h), waiting.bytes-h.Message.Size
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
		for _, h := range over {
			b.retire(h)
		}
	}
}
