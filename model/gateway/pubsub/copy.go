package pubsub

import (
	"example.com/tandem/model/durable"
	"example.com/tandem/model/wire"
)

const (
	// A peek is answered only after whatever sync is in progress, so a copy asks for up to
	// copyMessages at once, or as many as are likely to fit in copyBytes.
	copyMessages = 256
	copyBytes    = 4 << 20
)

// copier copies messages from one queue to another, in order of arrival.
type copier struct {
	from, to string
	// wanted is given each message with its original ID.
	wanted func(id uint64, record *wire.Record) bool
	// check, unless it is nil, returns why the copy must stop.
	check step

	// next is the place of the next message to look at, and width is how many to ask for.
	next  uint64
	width int
}

// copy adds the steps that copy whatever has arrived by the time of the first.
func (j *job) copy(c *copier) {
	j.do(func() {
		if q := j.host.Catalog.Queue(c.from); q != nil {
			j.copyUpTo(c, q.Next)
		}
	})
}

func (j *job) copyUpTo(c *copier, end uint64) {
	if c.next >= end {
		return
	}
	found := make([]*durable.Peeked, min(uint64(max(1, c.width)), end-c.next))
	for i := range found {
		j.peek(c.from, c.next+uint64(i), &found[i])
	}
	if c.check != nil {
		j.then(c.check)
	}
	j.do(func() {
		largest := 1
		for _, p := range found {
			if p == nil || p.Next > end {
				c.next = end
				break
			}
			if p.Next > c.next { // Where there are gaps, several peeks find the same message.
				c.next, largest = p.Next, max(largest, p.Record.Size())
				j.copyOne(c, p)
			}
		}
		c.width = min(2*len(found), j.env.Limit(copyMessages), copyBytes/largest)
	})
	j.do(func() { j.copyUpTo(c, end) })
}

// peek asks for a queue's first message from some place on. It leaves found nil if there is none.
func (j *job) peek(queue string, from uint64, found **durable.Peeked) {
	resume := j.await()
	j.queues().Manage(&durable.Manage{Operation: durable.PeekQueue, Name: queue, From: from}, func(answer *durable.Managed, err error) {
		if len(answer.Peeked) > 0 {
			*found = &answer.Peeked[0]
		}
		resume(err)
	})
}

func (j *job) copyOne(c *copier, p *durable.Peeked) {
	id := originalID(p.ID, &p.Record)
	if !c.wanted(id, &p.Record) {
		return
	}
	// A hidden queue that is full would miss the message in silence, unless it is mandatory.
	copied := durable.Publication{Topic: p.Topic, Record: copyOf(id, &p.Record), PublishOptions: durable.PublishOptions{Mandatory: true}}
	copied.Queues, copied.Private = []string{c.to}, true
	resume := j.await()
	j.queues().Publish(copied, func(_ uint64, err error) { resume(err) })
}

// capture adds the steps that copy part of a subscription's backlog into the head of an archive.
// Its tail must exist by then, so that every later message is in that.
func (j *job) capture(s *subscription, a *archive, wanted func(id uint64, record *wire.Record) bool) {
	a.head = j.keepHidden("", "", "", maxRetention)
	j.copy(&copier{from: s.queue.Config.Name, to: a.head, check: s.checkAttached, wanted: func(id uint64, record *wire.Record) bool {
		if !wanted(id, record) {
			return false
		}
		a.lastID = max(a.lastID, id)
		return true
	}})
}
