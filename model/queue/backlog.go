package queue

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/topic"
)

// backlog is the leader's side of one queue.
type backlog struct {
	service *Service
	env     *machine.Env
	// queue is the ledger's, and may be ahead of what is safe.
	queue *ledger.Queue
	// observed is the filters that the queue has among the live broker's observers.
	observed []topic.Filter

	// keyBatches is the setting that the window's chains are arranged by.
	keyBatches bool
	// window is nil while a scan goes through the queue.
	window *window
	// amount is the backlog, less what the leader has proposed to remove.
	amount ledger.Amount
	// held is what its consumers have yet to answer, and limitsWaiting says that the ledger must be told of that.
	held          ledger.Amount
	limitsWaiting bool
	// arrivedAt is when the last message did.
	arrivedAt machine.Time
	// transients is by place.
	transients ordered.Map[uint64, *transient]
	// expansions counts those of the journal that are in progress.
	expansions int
	schedule   schedule
	usage      usage

	consumers   ordered.Map[*consumer, *consumer]
	lists       [listKinds]consumerList
	loans       ordered.Map[durable.AckID, *loan]
	loanedBytes int64
	// committing counts the messages whose transactions are not yet safe.
	committing int
	// promised counts the immediate messages that have reserved room with a consumer.
	promised int
	// isolationWait is when a message that is to be isolated stops waiting for an idle
	// consumer, or zero.
	isolationWait machine.Time

	// dirty says that it is among the service's dirty backlogs.
	dirty, deleted bool
}

func (s *Service) addBacklog(q *ledger.Queue) {
	b := &backlog{service: s, queue: q, keyBatches: q.Config.KeyBatches}
	b.env = s.NewPart(b)
	b.schedule, b.usage = schedule{backlog: b, due: never}, usage{backlog: b, usedAt: s.Now, consumedAt: s.Now}
	if q.Delayed.Messages > 0 {
		b.schedule.due = 0
	}
	s.backlogs.Put(q.ID, b)
	b.rewind()
	b.observe()
	b.updateLimitsWaiting()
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
	for _, l := range b.loans.All() {
		l.end()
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
		b.updateLimitsWaiting()
		b.updatePusher()
		b.reconsiderKeys()
		if b.window != nil {
			b.window.firstEnd = 0 // The retention may have changed.
		}
		b.Tick()
	case durable.PurgeQueue, durable.SeekQueue:
		scanning := b.window == nil
		b.abandonWindow(errPurged)
		b.dropTransients()
		if !scanning {
			b.rewind()
			b.updatePusher()
		}
	case durable.DeleteQueue:
		b.abandonWindow(ledger.NotFound("queue", b.queue.Config.Name))
		b.dropTransients()
		b.stopObserving()
		b.deleted = true
		b.updateLimitsWaiting()
		b.env.Retire()
		s.backlogs.Delete(b.queue.ID)
	}
	if gateways := s.catalog.gateways; gateways != nil {
		gateways.QueueChanged(change)
	}
}

// reconsiderKeys follows a change of settings, which may be to KeyBatches.
func (b *backlog) reconsiderKeys() {
	changed := b.keyBatches != b.queue.Config.KeyBatches
	b.keyBatches = b.queue.Config.KeyBatches
	if w := b.window; w != nil && changed {
		for _, key := range ordered.SortedKeys(w.chains) {
			w.chains[key].markDirty()
		}
	}
}

func (b *backlog) markDirty() {
	if !b.deleted && !b.dirty {
		b.dirty = true
		b.service.dirty.Put(b.queue.ID, b)
	}
}

func (b *backlog) arrive(arrival ledger.Arrival, p *proposal) {
	if m := arrival.Message; m.Transient {
		b.keepTransient(arrival, p)
	} else if m.Body != 0 && len(p.publications) > 0 && b.consumers.Len() > 0 && !arrival.Folded {
		b.service.rememberBody(m, p.publications[arrival.Offer].Record)
	}
	if b.window != nil && arrival.Place >= b.window.start {
		b.arrivedAt = b.service.Now
		b.amount.Count(1, &arrival.Message.Summary)
		b.window.arrive(arrival)
		b.markDirty()
	}
}

func (b *backlog) stepOn(item *ledger.Item, action ledger.Action) ledger.Step {
	return ledger.Step{Action: action, Queue: b.queue.ID, Place: item.Place, Summary: item.Message.Summary, HasProgress: item.HasProgress}
}

// remove proposes to take a message out of the queue, and returns the proposal.
func (b *backlog) remove(m *cachedMessage, action ledger.Action) *proposal {
	p := b.removeItem(&m.Item, action)
	if m.chain != nil {
		m.chain.beginRemoval(m)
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
	if action == ledger.DeadLetter && step.Transient {
		whole := *item.Message
		whole.Body, step.Message = 0, &whole // A dead letter lasts, so its record goes in the log.
	}
	b.uncount(item)
	return b.service.step(step)
}

// uncount takes a message that is leaving out of the leader's sums.
func (b *backlog) uncount(item *ledger.Item) {
	if !item.Message.Transient || b.transients.Has(item.Place) {
		b.amount.Count(-1, &item.Message.Summary)
		b.dropTransient(item.Place)
	}
	b.markDirty()
}

// saveProgress proposes to store a message's progress, and returns the proposal.
func (b *backlog) saveProgress(m *cachedMessage, action ledger.Action) *proposal {
	m.HasProgress = true
	step := b.stepOn(&m.Item, action)
	step.Progress = m.Progress
	return b.service.step(step)
}
