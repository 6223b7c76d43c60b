package rabbit

import (
	"strings"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/topic"
)

const queueKind = "queue"

// Queue is the declaration of a queue.
type Queue struct {
	Name string
	// A queue that is not Durable is deleted by a restart or a failover. One that is Exclusive
	// is only for its connection, and goes with that. One with AutoDelete goes with its last consumer.
	Durable, Exclusive, AutoDelete bool
	Arguments                      codec.Table
}

// stage is where a queue is in its life. Creating and deleting go through the log, and whoever
// needs the queue meanwhile waits for the result.
type stage uint8

const (
	creating stage = iota
	live
	deleting
	gone
)

// queue is what RabbitMQ's model adds to a native queue.
type queue struct {
	Queue
	destination
	settings
	broker *Broker
	vhost  string
	// id is the native queue's, from the end of creating.
	id      uint64
	state   stage
	waiters []func()
	// owner is nil unless the queue is exclusive to one of this broker's connections.
	owner *Connection
	// foreign says that another protocol declared it.
	foreign bool

	// consumers is in order of arrival, and attached counts the attachments that take its messages.
	consumers []*consumer
	attached  int
}

func (v *virtualHost) queueNamed(name string) resource { return resource{queueKind, name, v.name} }

func (q *queue) resource() resource { return resource{queueKind, q.Name, q.vhost} }

// findQueue returns a queue at any stage but the last, or nil.
func (v *virtualHost) findQueue(name string) *queue {
	native := NativeName(v.name, name)
	q := v.broker.queues.Get(native)
	if q == nil {
		q = v.broker.adopt(native)
	}
	if q == nil || q.vhost != v.name {
		return nil
	}
	return q
}

// adopt adds a native queue that exists already, or returns nil.
func (b *Broker) adopt(name string) *queue {
	native := b.host.Catalog.Queue(name)
	if native == nil || native.Hidden() {
		return nil
	}
	q := &queue{broker: b, id: native.ID, state: live}
	if record, err := decode(b.host.Catalog.Record(queueRecords+name), queueFields); err == nil {
		q.Queue, q.vhost = record.value, record.vhost
		q.settings, _ = readSettings(q.resource(), &q.Queue)
	} else if !strings.HasPrefix(name, vhostPrefix) {
		config := &native.Config
		q.Queue = Queue{Name: name, Durable: !config.Exclusive, Exclusive: config.Exclusive, AutoDelete: config.AutoDelete}
		q.vhost, q.foreign, q.config.Name = DefaultVirtualHost, true, name
	} else {
		return nil
	}
	q.refuses = canRefuse(&native.Config)
	q.add(costOf("", "", q.Arguments))
	return q
}

func (q *queue) add(cost charge) {
	b := q.broker
	q.charge = cost
	b.queues.Put(q.config.Name, q)
	b.budget.add(cost, 1)
	b.version++
	if q.owner != nil {
		q.owner.owned.Put(q, q)
	}
	if q.takesNativeReplies() {
		b.host.Observe(topic.Filter{Pattern: q.Name}, nil)
	}
}

// takesNativeReplies reports whether the queue gets what is published on the topic that is its name.
// A native responder does that with a request whose reply-to names the queue.
func (q *queue) takesNativeReplies() bool {
	return q.owner != nil && q.vhost == DefaultVirtualHost && strings.HasPrefix(q.Name, generatedPrefix)
}

// whenSettled calls a function once the queue is live or gone. By then it may be neither again.
func (q *queue) whenSettled(f func()) {
	if q.state == live || q.state == gone {
		f()
	} else {
		q.waiters = append(q.waiters, f)
	}
}

// awaitsQueue reports whether a queue is being created or deleted, and then calls retry once that is over.
func (c *Connection) awaitsQueue(name string, retry func()) bool {
	q := c.vhost.findQueue(name)
	if q == nil || q.state == live {
		return false
	}
	c.broker.env.Cover("rabbit.awaits-queue")
	q.whenSettled(retry)
	return true
}

func (q *queue) enter(next stage) {
	q.state = next
	q.broker.version++
	if next != deleting {
		for _, waiter := range q.waiters {
			q.broker.host.Later(waiter)
		}
		q.waiters = nil
	}
}

// forget follows the end of the native queue, or the failure to create it.
func (q *queue) forget() {
	b := q.broker
	if q.state == gone {
		return
	}
	q.enter(gone)
	b.queues.Delete(q.config.Name)
	b.budget.add(q.charge, -1)
	if q.owner != nil {
		q.owner.owned.Delete(q)
	}
	if q.takesNativeReplies() {
		b.host.Catalog.Unobserve(topic.Filter{Pattern: q.Name})
	}
	var changes []durable.Change
	for q.inbound.Len() > 0 {
		changes = q.inbound.At(0).remove(changes)
	}
	b.store.write(changes, nil)
	for len(q.consumers) > 0 {
		q.consumers[len(q.consumers)-1].dismiss(q.resource().notFound())
	}
	if q.deadLetters != nil {
		b.deadLetters.retire(q.config.Name)
	}
}

// queueChanged hears of changes by anybody, among them the deletions of queues that have expired.
func (b *Broker) queueChanged(change ledger.Change) {
	if change.Queue.Hidden() {
		return
	}
	b.version++ // The default exchange routes to a queue that a native client has just made.
	switch q := b.queues.Get(change.Queue.Config.Name); {
	case q == nil || q.id != change.Queue.ID:
	case change.Operation == durable.DeleteQueue:
		q.forget()
	default:
		q.refuses = canRefuse(&change.Queue.Config)
	}
}

func canRefuse(config *durable.QueueConfig) bool {
	return (config.MaxMessages > 0 || config.MaxBytes > 0) && !config.DropOldest
}

// exists reports whether a live queue is still in the catalog. That is ahead of queueChanged.
func (q *queue) exists() bool {
	native := q.broker.native(q)
	return native != nil && native.ID == q.id
}

// delete deletes a live queue with the rights of a session.
func (q *queue) delete(session *gateway.Session, done func(error)) {
	q.enter(deleting)
	session.Manage(&durable.Manage{Operation: durable.DeleteQueue, Name: q.config.Name}, func(_ *durable.Managed, err error) {
		if q.exists() {
			q.enter(live)
			done(translate(err))
		} else {
			q.forget()
			done(nil)
		}
	})
}

// discard deletes a queue whose time has come, unless that is under way.
func (b *Broker) discard(q *queue) {
	if q.state != live || b.host.Ended() {
		return
	}
	q.delete(b.store.session(), func(err error) {
		if err != nil {
			b.env.Log(machine.Warn, "a queue could not be deleted", "queue", q.config.Name, "cause", err.Error())
		}
	})
}

// checkOwner refuses every connection but one the use of an exclusive queue.
func (q *queue) checkOwner(c *Connection) error {
	if q.Exclusive && q.owner != c {
		return q.resource().locked()
	}
	return nil
}

// QueueState is a queue's name, the messages that wait in it, and its consumers of every protocol.
type QueueState struct {
	Name                string
	Messages, Consumers int
}

func (q *queue) count() (state QueueState, held int) {
	state = QueueState{Name: q.Name, Consumers: len(q.consumers)}
	if native := q.broker.native(q); native != nil {
		waiting, inFlight, attached := q.broker.host.Catalog.Counts(native)
		state.Messages, held = int(waiting), int(inFlight)
		state.Consumers += max(0, int(attached)-q.attached)
	}
	return state, held
}

// Queue returns a queue's declaration, if there is such a queue.
func (b *Broker) Queue(vhost, name string) (Queue, bool) {
	if q := b.orNew(vhost).findQueue(name); q != nil {
		return q.Queue, true
	}
	return Queue{}, false
}

// HasQueue reports whether a queue exists, and is not being deleted.
func (b *Broker) HasQueue(vhost, name string) bool {
	q := b.orNew(vhost).findQueue(name)
	return q != nil && q.state == live
}
