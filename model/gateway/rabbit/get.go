package rabbit

import (
	"errors"

	"example.com/tandem/model/durable"
)

// fetch is a Get in progress.
type fetch struct {
	attachment *attachment
	noAck      bool
	// retried says that the queue has been found empty once.
	retried bool
	done    func(found bool, err error)
}

// Get asks for one message. If there is one, Next returns it, and done follows that.
func (ch *Channel) Get(name string, noAck bool, done func(found bool, err error)) {
	c := ch.connection
	start := func(q *queue) {
		if q == nil {
			done(false, c.vhost.queueNamed(name).notFound())
		} else if err := c.permitReading(q); err != nil {
			done(false, err)
		} else {
			(&fetch{noAck: noAck, done: done}).ask(ch, q)
		}
	}
	if c.outcomes.Len() > 0 { // A client expects to find what it has just published.
		ch.withQueue(name, start)
	} else {
		ch.withQueueNow(name, start)
	}
}

func (f *fetch) ask(ch *Channel, q *queue) {
	f.attachment = ch.attach(q, f, durable.Consume{Prefetch: 1, Limit: 1, NoWait: true})
}

func (*fetch) started() {}

func (f *fetch) take(next *durable.Deliver) *Delivery {
	a := f.attachment
	delivery := a.hand(next, f.noAck)
	a.stop()
	state, _ := a.queue.count()
	delivery.Fetched, delivery.Remaining = true, state.Messages
	finish := a.channel.whileOpen(func(error) { f.done(true, nil) })
	a.queue.broker.host.Later(func() { finish(nil) })
	return delivery
}

// ended comes once all that was in the log is safe. If that has brought messages, they were
// published before the Get, so it tries again.
func (f *fetch) ended(cause error) {
	ch, q := f.attachment.channel, f.attachment.queue
	state, _ := q.count()
	switch {
	case !q.exists():
		f.done(false, q.resource().notFound())
	case !errors.Is(cause, durable.ErrEmpty) && !errors.Is(cause, durable.ErrStaleAck):
		f.done(false, translate(cause))
	case state.Messages > 0 && !f.retried:
		f.retried = true
		f.ask(ch, q)
	default:
		f.done(false, nil)
	}
}
