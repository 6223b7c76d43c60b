package rabbit

import (
	"errors"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/envelope"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// A native queue moves its dead letters to another queue, and RabbitMQ's publishes them to an
// exchange. So every queue with a dead-letter exchange moves them to one hidden queue. The broker
// consumes that, and acknowledges and publishes each message in one commit, so that a crash
// neither loses nor repeats one.
var deadLetterQueue = durable.Hidden("amqp/dead-letters")

const (
	// deadLetterSender is the sender of dead letters, as native consumers see it.
	deadLetterSender = "$dead-letters"
	// deadLetterPrefetch bounds the dead letters that are being moved.
	deadLetterPrefetch = 512
	// deadLetterPause is the wait for room on the disk, and for the last dead letters of a deleted queue.
	deadLetterPause = time.Second
)

var deathReasons = map[durable.Reason]string{
	durable.Rejected: envelope.Rejected, durable.Expired: envelope.Expired,
	durable.Overflowed: envelope.MaxLength, durable.Exhausted: envelope.DeliveryLimit,
}

// deadLetterRule says where a queue's dead letters go. Its record outlasts the queue until the last of them has gone.
type deadLetterRule struct {
	VirtualHost, Queue   string
	Exchange, RoutingKey string
	ChangesKey           bool
	// User declared the queue, and has the rights with which its dead letters are published.
	User string
}

func deadLetterFields(c *wire.Codec, r *deadLetterRule) {
	for _, text := range [...]*string{&r.VirtualHost, &r.Queue, &r.Exchange, &r.RoutingKey, &r.User} {
		c.String(text)
	}
	c.Bool(&r.ChangesKey)
}

func (r *deadLetterRule) change() durable.Change {
	return durable.Change{Key: deadLetterRecords + NativeName(r.VirtualHost, r.Queue), Value: wire.AppendFields(nil, r, deadLetterFields)}
}

// deadLetters moves dead letters to their exchanges. It implements gateway.Listener and machine.Part.
type deadLetters struct {
	broker *Broker
	// env and session are nil until some queue has a dead-letter exchange.
	env      *machine.Env
	session  *gateway.Session
	consumer uint64
	reader   envelope.Reader
	// pausedUntil is set when the disk has no room.
	pausedUntil machine.Time
	// forwarded has the IDs of the messages that could not be moved in one commit, and have been
	// dealt with since. They need only their acks.
	forwarded map[uint64]bool
	// holds counts the reasons to take no further dead letter, since that could pass an earlier one.
	holds int
	// retired has the native names of the deleted queues whose rules are still stored.
	retired ordered.Map[string, struct{}]
}

func (d *deadLetters) load() {
	catalog := d.broker.host.Catalog
	if catalog.Queue(deadLetterQueue) == nil {
		return
	}
	d.start()
	for key := range catalog.Records(deadLetterRecords) {
		d.retire(key[len(deadLetterRecords):])
	}
}

func (d *deadLetters) isReady() bool { return d.session != nil }

// prepare creates the hidden queue, and then calls one of the functions.
func (d *deadLetters) prepare(ready func(), fail func(error)) {
	request := &durable.Manage{
		Operation: durable.CreateQueue,
		Queue:     durable.QueueConfig{Name: deadLetterQueue, DeadLetter: deadLetterQueue, Retention: durable.Forever},
		Traits:    durable.Traits{Protocol: machine.AMQP, IgnoreKeys: true, Priorities: 1},
	}
	d.broker.store.session().Manage(request, func(_ *durable.Managed, err error) {
		if err != nil {
			fail(translate(err))
			return
		}
		if !d.isReady() {
			d.start()
		}
		ready()
	})
}

func (d *deadLetters) start() {
	d.env, d.forwarded = d.broker.env.NewPart(d), map[uint64]bool{}
	d.session = d.broker.host.Open(edge.Peer{User: deadLetterSender, Grant: access.Unrestricted()}, d, nil)
	d.consumer = d.session.Consume(&durable.Consume{Queue: deadLetterQueue, Prefetch: d.env.Limit(deadLetterPrefetch)})
}

// ruleOf returns the rule of the queue that has, or had, a native name. It returns nil if there is none.
func (d *deadLetters) ruleOf(name string) *deadLetterRule {
	rule := new(deadLetterRule)
	if wire.DecodeFields(d.broker.host.Catalog.Record(deadLetterRecords+name), rule, deadLetterFields) != nil {
		return nil
	}
	return rule
}

// retire has a rule deleted once no dead letter can need it, unless its queue still does.
func (d *deadLetters) retire(name string) {
	if d.isReady() {
		d.retired.Put(name, struct{}{})
		d.env.WakeAt(d.env.Now.Add(deadLetterPause))
	}
}

// backlog returns how many dead letters have yet to be moved.
func (d *deadLetters) backlog() int64 {
	if q := d.broker.host.Catalog.Queue(deadLetterQueue); q != nil {
		return q.Messages
	}
	return 0
}

func (d *deadLetters) Tick() {
	d.Wake()
	if d.retired.Len() > 0 {
		d.env.WakeAt(d.env.Now.Add(deadLetterPause))
	}
}

func (d *deadLetters) deleteRetired() {
	var changes []durable.Change
	for name := range d.retired.All() {
		d.retired.Delete(name)
		if q := d.broker.queues.Get(name); q == nil || q.deadLetters == nil {
			changes = append(changes, durable.Change{Key: deadLetterRecords + name})
		}
	}
	d.broker.store.write(changes, nil)
}

func (d *deadLetters) Answer(frame wire.Frame) {
	if cancelled, ok := frame.(*durable.Cancelled); ok {
		d.env.Log(machine.Warn, "dead letters no longer reach their exchanges", "cause", cancelled.Reason.Text)
	}
}

func (d *deadLetters) Wake() {
	for d.holds == 0 && d.env.Due(d.pausedUntil) {
		next := d.session.NextDelivery()
		if next == nil {
			break
		}
		d.move(next)
	}
	if d.retired.Len() > 0 && d.backlog() == 0 {
		d.deleteRetired()
	}
}

// planFor returns the plan for a message that dies by a rule. It has no parts if nothing takes the message.
func (d *deadLetters) planFor(rule *deadLetterRule, e *envelope.Envelope, reason string) *plan {
	b := d.broker
	if rule == nil || !b.vhosts.Has(rule.VirtualHost) {
		return new(plan)
	}
	dead := e.After(envelope.Death{
		Queue: rule.Queue, Reason: reason, At: codec.Timestamp(b.env.Wall() / int64(time.Second)),
		Exchange: rule.Exchange, RoutingKey: rule.RoutingKey, ChangesKey: rule.ChangesKey,
	})
	b.router.walk(b.vhosts.Get(rule.VirtualHost).exchanges.Get(rule.Exchange), dead, b.grantOf(rule.User))
	label := NativeName(rule.VirtualHost, rule.Exchange)
	if rule.Exchange == "" {
		label = NativeName(rule.VirtualHost, dead.RoutingKey)
	}
	p, err := b.router.plan(label, func(q *queue) bool { return dead.Cycles(q.Name) })
	if err != nil { // The history has made the properties too large.
		return new(plan)
	}
	return p
}

func (d *deadLetters) move(next *durable.Deliver) {
	b, id, body := d.broker, next.ID, next.Record.Payload
	commit := &durable.Commit{Deliveries: []durable.AckID{{Consumer: d.consumer, Tag: next.Tag}}}
	if d.forwarded[id] {
		delete(d.forwarded, id)
		d.session.Commit(commit, nil)
		return
	}
	e := d.reader.Read(next.Topic, &next.Record)
	if b.isForged(e, next) {
		e = new(*e)
		e.Properties.UserID = ""
	}
	p := d.planFor(d.ruleOf(next.Dead.Queue), e, deathReasons[next.Dead.Reason])
	for i := range p.parts {
		commit.Messages = append(commit.Messages, b.publication(p, i, body))
	}
	// If one of several parts is refused, the others are published again, and must still be in time.
	maySplit := len(p.parts) > 1
	if maySplit {
		d.holds++
	}
	d.session.Commit(commit, func(_ uint64, err error) {
		switch { // After a refusal, the message comes again.
		case err == nil:
			d.count(p, body, len(p.parts)+len(p.replies) > 0)
		case errors.Is(err, durable.ErrDiskFull):
			d.pausedUntil = d.env.Now.Add(deadLetterPause)
		default:
			d.forward(id, p, body, err)
		}
		if maySplit {
			d.release()
		}
	})
}

// forward gives a message whose commit was refused to those queues that will have it.
func (d *deadLetters) forward(id uint64, p *plan, body []byte, refusal error) {
	d.env.Cover("rabbit.dead-letter-refused")
	if len(p.parts) > 1 || !errors.Is(refusal, durable.ErrQueueFull) {
		refusal = nil
	}
	d.holds++
	d.publish(p, body, refusal, func(postponed bool) {
		if postponed {
			d.pausedUntil = d.env.Now.Add(deadLetterPause)
		} else {
			d.forwarded[id] = true
		}
		d.release()
	})
}

func (d *deadLetters) release() {
	d.holds--
	d.Wake()
}

// publish sends each part of a plan by itself, so that a full queue costs no other its copy. If the
// only part has had its refusal already, that stands, since a second try could come behind later
// messages. It tells done whether a part was refused only for now.
func (d *deadLetters) publish(p *plan, body []byte, refusal error, done func(postponed bool)) {
	postponed := false
	outcome := newJoin(func(err error) {
		if !postponed {
			d.count(p, body, err == nil && len(p.parts)+len(p.replies) > 0)
		}
		done(postponed)
	})
	sent := outcome.part()
	for i := range p.parts {
		confirmed := outcome.part()
		answered := func(_ uint64, err error) {
			postponed = postponed || errors.Is(err, durable.ErrDiskFull) || errors.Is(err, durable.ErrUnavailable)
			if rule := p.parts[i].bounce; rule != nil && errors.Is(err, durable.ErrQueueFull) {
				d.bounce(rule, p, body, func() { confirmed(nil) })
			} else {
				confirmed(err)
			}
		}
		if refusal != nil {
			answered(0, refusal)
		} else {
			d.session.Publish(d.broker.publication(p, i, body), answered)
		}
	}
	sent(nil)
}

// count ends the move of a dead letter, which a requester may be waiting for as a direct reply.
func (d *deadLetters) count(p *plan, body []byte, arrived bool) {
	for _, name := range p.replies {
		arrived = d.broker.sendReply(name, p.envelope, body) == nil && arrived
	}
	if arrived {
		d.broker.counts.deadLettered++
	} else {
		d.broker.counts.deadLettersDropped++
	}
}

// bounce dead-letters a message that a full queue has refused.
func (d *deadLetters) bounce(rule *deadLetterRule, refused *plan, body []byte, done func()) {
	d.publish(d.planFor(rule, refused.envelope, envelope.MaxLength), body, nil, func(postponed bool) {
		if postponed { // Its publisher is told of the refusal, and it is stored nowhere from which to try again.
			d.broker.counts.deadLettersDropped++
		}
		done()
	})
}
