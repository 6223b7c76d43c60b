package rabbit

import (
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/machine"
)

const (
	drainPrefetch = 4096
	// drainPause is how long a drain goes without a message before it asks whether any are left.
	drainPause = 20 * time.Millisecond
	// drainPatience is how long it waits for messages that count as waiting and do not come,
	// such as those that a native consumer has put off.
	drainPatience = 5 * time.Second
)

// Purge deletes the messages that wait in a queue, and gives their number.
func (ch *Channel) Purge(name string, done func(messages int, err error)) {
	c := ch.connection
	ch.withQueue(name, func(q *queue) {
		if q == nil {
			done(0, c.vhost.queueNamed(name).notFound())
			return
		}
		state, held := q.count()
		switch denied := c.permitReading(q); {
		case state.Messages > 0 && held == 0 && q.checkOwner(c) == nil && c.administers(q):
			c.session.Manage(&durable.Manage{Operation: durable.PurgeQueue, Name: q.config.Name}, func(answer *durable.Managed, err error) {
				if !ch.closed {
					done(int(answer.Count), translate(err))
				}
			})
		case denied != nil && (q.Exclusive || state.Messages > 0 || !c.administers(q)):
			done(0, denied)
		case state.Messages == 0:
			done(0, nil)
		default:
			ch.drain(q, state.Messages, done)
		}
	})
}

// drain purges a queue by consuming it. A native purge takes an admin, and also deletes what
// consumers hold. RabbitMQ's does neither.
type drain struct {
	attachment    *attachment
	env           *machine.Env
	wanted, taken int
	lastAt        machine.Time
	done          func(int, error)
}

func (ch *Channel) drain(q *queue, messages int, done func(int, error)) {
	env := ch.connection.env
	env.Cover("rabbit.drained")
	d := &drain{wanted: messages, lastAt: env.Now, done: done}
	d.env = env.NewPart(d)
	d.env.WakeAt(env.Now.Add(drainPause))
	d.attachment = ch.attach(q, d, durable.Consume{Prefetch: drainPrefetch, Limit: uint64(messages)})
}

func (*drain) started() {}

func (d *drain) take(delivery *durable.Deliver) *Delivery {
	d.attachment.answer(delivery.Tag, durable.Ack)
	d.taken, d.lastAt = d.taken+1, d.env.Now
	if d.taken == d.wanted {
		d.finish(nil)
	}
	return nil
}

// Tick implements machine.Part. Other consumers may have taken the messages that the drain waits for.
func (d *drain) Tick() {
	state, _ := d.attachment.queue.count()
	switch quiet := d.env.Now.Sub(d.lastAt); {
	case d.attachment.state != taking:
	case quiet >= drainPatience, quiet >= drainPause && state.Messages == 0:
		d.finish(nil)
	default:
		d.env.WakeAt(d.env.Now.Add(drainPause))
	}
}

func (d *drain) ended(cause error) { d.finish(translate(cause)) }

func (d *drain) finish(err error) {
	d.env.Retire()
	d.attachment.stop()
	ch := d.attachment.channel
	ch.connection.Sync(func() {
		if !ch.closed {
			d.done(d.taken, err)
		}
	})
}
