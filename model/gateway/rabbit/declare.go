package rabbit

import (
	"cmp"
	"errors"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
)

// withQueue calls use with a live queue, or with nil if there is none. It first waits until all that
// the connection has published and answered shows in the queue's counts.
func (ch *Channel) withQueue(name string, use func(*queue)) {
	c := ch.connection
	if c.vhost.findQueue(name) == nil {
		use(nil)
		return
	}
	c.Sync(func() { ch.withQueueNow(name, use) })
}

// withQueueNow is withQueue for a call that needs no counts.
func (ch *Channel) withQueueNow(name string, use func(*queue)) {
	c := ch.connection
	if ch.closed || c.awaitsQueue(name, func() { ch.withQueueNow(name, use) }) {
		return
	}
	if q := c.vhost.findQueue(name); q != nil && !q.exists() {
		q.forget()
	}
	use(c.vhost.findQueue(name))
}

func (c *Connection) administers(q *queue) bool {
	return q.owner == c || q.exists() && c.broker.host.Catalog.MayAdminister(c.peer.Grant, c.broker.native(q)) == nil
}

// permitReading returns an error unless the connection may take a live queue's messages.
func (c *Connection) permitReading(q *queue) error {
	if q.Exclusive {
		return q.checkOwner(c)
	}
	return translate(c.broker.host.Catalog.MayRead(c.peer.Grant, c.broker.native(q)))
}

// permitSeeing returns an error unless the holder of a grant has any right on a queue.
func (q *queue) permitSeeing(grant *access.Grant) error {
	catalog, native := q.broker.host.Catalog, q.broker.native(q)
	if native != nil && (catalog.MayRead(*grant, native) == nil || catalog.MayAdminister(*grant, native) == nil) {
		return nil
	}
	return q.resource().permitAny(grant)
}

// DeclareQueue creates a queue, or checks that it is as declared. With no name, it makes one up.
func (ch *Channel) DeclareQueue(declared Queue, done func(QueueState, error)) {
	c := ch.connection
	declared.Durable = declared.Durable && !declared.Exclusive
	switch {
	case strings.HasPrefix(declared.Name, replyQueue):
		done(c.broker.inspectReplyQueue(c.vhost, declared.Name))
	case declared.Name == "":
		declared.Name = c.broker.newName(generatedPrefix)
		ch.createQueue(declared, true, done)
	default:
		ch.withQueue(declared.Name, func(q *queue) {
			if q == nil {
				ch.createQueue(declared, false, done)
			} else if err := q.compare(c, &c.peer.Grant, &declared); err != nil {
				done(QueueState{}, err)
			} else {
				done(q.touch(), nil)
			}
		})
	}
}

// touch starts the time of a queue that expires again.
func (q *queue) touch() QueueState {
	q.broker.host.Catalog.Touch(q.broker.native(q))
	state, _ := q.count()
	return state
}

// compare returns an error unless a declaration would change nothing. The connection is nil in a dry run.
func (q *queue) compare(c *Connection, grant *access.Grant, declared *Queue) error {
	r := q.resource()
	if q.owner == nil || q.owner != c {
		if err := q.permitSeeing(grant); err != nil {
			return err
		}
	}
	if declared.Exclusive != q.Exclusive || q.Exclusive && (c == nil || q.owner != c) {
		return r.locked()
	}
	if q.foreign { // It is as durable as any type of queue, so only what it would fail to do is refused.
		return r.compareArguments(declared.Arguments.Without(argQueueType), nil, comparedArguments...)
	}
	return cmp.Or(r.compare("durable", declared.Durable, q.Durable), r.compare("auto_delete", declared.AutoDelete, q.AutoDelete),
		r.compareArguments(declared.Arguments, q.Arguments, comparedArguments...))
}

// checkNewQueue returns the settings of a queue that does not exist, or why it cannot be created.
func (v *virtualHost) checkNewQueue(grant *access.Grant, declared *Queue, generated bool) (settings, error) {
	r := v.queueNamed(declared.Name)
	s, err := readSettings(r, declared)
	var denied error
	switch {
	case !generated && strings.HasPrefix(declared.Name, reservedPrefix):
		denied = r.reserved()
	case !declared.Exclusive:
		denied = r.permit(grant, grant.Admin)
	case !generated: // Whoever has the name gets what is published to it.
		denied = r.permit(grant, grant.Admin, grant.Subscribe)
	}
	if s.deadLetters != nil {
		denied = cmp.Or(denied, v.permitForwarding(grant, s.deadLetters.Exchange))
	}
	return s, cmp.Or(r.checkName(), denied, err)
}

func (ch *Channel) createQueue(declared Queue, generated bool, done func(QueueState, error)) {
	c := ch.connection
	b, cost, fail := c.broker, costOf(c.peer.User, "", declared.Arguments), ch.whileOpen(func(err error) { done(QueueState{}, err) })
	again := func() {
		if generated {
			declared.Name = ""
		}
		if !ch.closed {
			ch.DeclareQueue(declared, done)
		}
	}
	s, err := c.vhost.checkNewQueue(&c.peer.Grant, &declared, generated)
	switch err := cmp.Or(err, b.afford(cost)); {
	case err != nil:
		fail(err)
		return
	case s.deadLetters != nil && !b.deadLetters.isReady():
		b.deadLetters.prepare(again, fail)
		return
	}
	q := &queue{Queue: declared, settings: s, broker: b, vhost: c.vhost.name}
	if declared.Exclusive {
		q.owner = c
	}
	name := s.config.Name
	changes := []durable.Change{{Key: queueRecords + name, Value: encode(q.vhost, declared, queueFields), Queue: name}}
	if s.deadLetters != nil {
		s.deadLetters.User = c.peer.User
		changes = append(changes, s.deadLetters.change())
	}
	q.add(cost)
	c.session.Manage(&durable.Manage{Operation: durable.CreateQueue, Queue: s.config, Traits: s.traits, Changes: changes}, func(_ *durable.Managed, err error) {
		q.created(err)
		switch {
		case errors.Is(err, durable.ErrExists): // A native client was quicker.
			again()
		case err != nil:
			fail(translate(err))
		case !ch.closed:
			done(QueueState{Name: q.Name}, nil)
		}
	})
}

func (q *queue) created(err error) {
	native := q.broker.native(q)
	if err != nil || native == nil {
		q.forget()
		return
	}
	q.id = native.ID
	q.enter(live)
	if q.owner != nil && q.owner.closed {
		q.broker.discard(q)
	}
}

// CheckQueue is DeclareQueue as a dry run.
func (b *Broker) CheckQueue(grant access.Grant, vhost string, declared Queue) (exists bool, err error) {
	v := b.orNew(vhost)
	if q := v.findQueue(declared.Name); q != nil {
		return true, q.compare(nil, &grant, &declared)
	}
	_, err = v.checkNewQueue(&grant, &declared, false)
	return false, err
}

// InspectQueue is a passive declaration.
func (ch *Channel) InspectQueue(name string, done func(QueueState, error)) {
	c := ch.connection
	if strings.HasPrefix(name, replyQueue) {
		done(c.broker.inspectReplyQueue(c.vhost, name))
		return
	}
	ch.withQueue(name, func(q *queue) {
		var err error
		switch {
		case q == nil:
			err = c.vhost.queueNamed(name).notFound()
		case q.Exclusive:
			err = q.checkOwner(c)
		default:
			err = q.permitSeeing(&c.peer.Grant)
		}
		if err != nil {
			done(QueueState{}, err)
		} else {
			done(q.touch(), nil)
		}
	})
}

// DeleteQueue gives the number of messages that waited in the queue. It succeeds if there is no such queue.
func (ch *Channel) DeleteQueue(name string, ifUnused, ifEmpty bool, done func(messages int, err error)) {
	c := ch.connection
	r := c.vhost.queueNamed(name)
	ch.withQueue(name, func(q *queue) {
		if q == nil {
			done(0, nil)
			return
		}
		state, _ := q.count()
		switch locked := q.checkOwner(c); {
		case locked != nil:
			done(0, locked)
		case !c.administers(q):
			done(0, r.permit(&c.peer.Grant))
		case ifEmpty && state.Messages > 0:
			done(0, Errorf(codec.PreconditionFailed, "%v not empty", r))
		case ifUnused && state.Consumers > 0:
			done(0, Errorf(codec.PreconditionFailed, "%v in use", r))
		default:
			q.delete(c.session, ch.whileOpen(func(err error) { done(state.Messages, err) }))
		}
	})
}
