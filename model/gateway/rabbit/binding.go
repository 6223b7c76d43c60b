package rabbit

import (
	"cmp"
	"slices"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/routing"
	"example.com/tandem/model/topic"
)

// Binding is the declaration of a way from an exchange to a queue or, with ToExchange, to another exchange.
type Binding struct {
	Source, Destination string
	ToExchange          bool
	Key                 string
	Arguments           codec.Table
}

type binding struct {
	Binding
	recordKey string
	source    *exchange
	// Either queue or exchange is the destination.
	queue    *queue
	exchange *exchange
	charge   charge
	// pending says that it is not yet in effect for every publisher, or not yet safe.
	pending bool
	waiters []func()
}

func (k *Binding) rule() routing.Rule {
	return routing.Rule{Key: k.Key, Arguments: k.Arguments, Destination: k.Destination}
}

func (k *binding) destination() *destination {
	if k.ToExchange {
		return &k.exchange.destination
	}
	return &k.queue.destination
}

func (k *binding) isDurable() bool {
	return k.source.Durable && (k.ToExchange && k.exchange.Durable || !k.ToExchange && k.queue.Durable)
}

// observed returns the native topics that the binding must be shown, if there are any.
func (k *binding) observed() (topic.Filter, bool) {
	if !k.source.resource().isNativeSpace() {
		return topic.Filter{}, false
	}
	return nativeFilter(k.Key)
}

// resolve returns the binding that exists, or else a new one that has yet to be linked.
func (v *virtualHost) resolve(declared Binding) (*binding, error) {
	bare := declared
	bare.Arguments = nil
	key := bindingRecords + digest(append(encode(v.name, bare, bindingFields), routing.Canonical(declared.Arguments)...))
	if existing := v.bindings.Get(key); existing != nil {
		return existing, nil
	}
	k := &binding{Binding: declared, recordKey: key, source: v.exchanges.Get(declared.Source)}
	if declared.ToExchange {
		k.exchange = v.exchanges.Get(declared.Destination)
	} else {
		k.queue = v.findQueue(declared.Destination)
	}
	switch {
	case k.source == nil:
		return nil, v.exchangeNamed(k.Source).notFound()
	case k.ToExchange && k.exchange == nil:
		return nil, v.exchangeNamed(k.Destination).notFound()
	case !k.ToExchange && k.queue == nil:
		return nil, v.queueNamed(k.Destination).notFound()
	}
	return k, nil
}

func (k *binding) isLinked() bool { return k.source.vhost.bindings.Get(k.recordKey) == k }

// link puts the binding into effect, and calls observed, unless that is nil, once that holds for every publisher.
func (k *binding) link(cost charge, observed func()) error {
	if err := k.source.matcher.Add(k.rule(), k); err != nil {
		return translate(err)
	}
	b := k.source.vhost.broker
	k.charge = cost
	k.source.vhost.bindings.Put(k.recordKey, k)
	k.source.outbound.Put(k, k)
	k.destination().inbound.Put(k, k)
	b.budget.add(cost, 1)
	b.version++
	if filter, ok := k.observed(); ok {
		b.host.Observe(filter, observed)
	} else if observed != nil {
		observed()
	}
	return nil
}

// unlink undoes link, and appends the deletion of the binding's record.
func (k *binding) unlink(changes []durable.Change) []durable.Change {
	b := k.source.vhost.broker
	k.source.matcher.Remove(k.rule(), k)
	k.source.vhost.bindings.Delete(k.recordKey)
	k.source.outbound.Delete(k)
	k.destination().inbound.Delete(k)
	b.budget.add(k.charge, -1)
	b.version++
	if filter, ok := k.observed(); ok {
		b.host.Catalog.Unobserve(filter)
	}
	if k.isDurable() {
		changes = append(changes, durable.Change{Key: k.recordKey})
	}
	return changes
}

// remove is unlink, and then the deletion of a source that has no further use.
func (k *binding) remove(changes []durable.Change) []durable.Change {
	changes = k.unlink(changes)
	if k.source.isSpent() {
		return k.source.remove(changes)
	}
	return changes
}

func (v *virtualHost) restoreBinding(declared Binding) bool {
	k, err := v.resolve(declared)
	return err == nil && k.isDurable() && k.link(costOf("", k.Key, k.Arguments), nil) == nil
}

// permitBinding returns an error unless the connection may read the source and write to the destination.
func (c *Connection) permitBinding(k *Binding) error {
	v, grant := c.vhost, &c.peer.Grant
	if k.Source == "" || k.ToExchange && k.Destination == "" {
		return errDefaultExchange
	}
	source := v.exchangeNamed(k.Source)
	mayRead := source.permit(grant, grant.Subscribe)
	if filter, ok := nativeFilter(k.Key); ok && source.isNativeSpace() {
		mayRead = translate(grant.CheckRead(filter))
	}
	if k.ToExchange {
		return cmp.Or(v.exchangeNamed(k.Destination).permit(grant, grant.Publish, grant.Admin), mayRead)
	}
	r, q := v.queueNamed(k.Destination), v.findQueue(k.Destination)
	switch {
	case q != nil && q.Exclusive:
		return cmp.Or(q.checkOwner(c), mayRead)
	case q != nil && q.state == live && c.administers(q):
		return mayRead
	}
	return cmp.Or(r.permit(grant, grant.Publish, grant.Admin), mayRead)
}

// Bind succeeds, and changes nothing, if the binding exists.
func (ch *Channel) Bind(declared Binding, done func(error)) {
	c, done := ch.connection, ch.whileOpen(done)
	retry := func() { ch.Bind(declared, done) }
	if ch.closed || !declared.ToExchange && c.awaitsQueue(declared.Destination, retry) {
		return
	}
	k, err := c.vhost.resolve(declared)
	switch err := cmp.Or(c.permitBinding(&declared), err); {
	case err != nil:
		done(err)
	case k.pending:
		k.waiters = append(k.waiters, retry)
	case k.isLinked():
		done(nil)
	case k.source.writing || k.ToExchange && k.exchange.writing:
		c.broker.store.retryWhenSafe(retry, done)
	default:
		c.addBinding(k, done)
	}
}

func (c *Connection) addBinding(k *binding, done func(error)) {
	b, cost := c.broker, costOf(c.peer.User, k.Key, k.Arguments)
	// The binding waits both for publishers to hear of it and for its record.
	outcome := newJoin(func(err error) {
		if err != nil && k.isLinked() {
			b.store.write(k.unlink(nil), nil)
		}
		k.pending = false
		for _, waiter := range k.waiters {
			b.host.Later(waiter)
		}
		k.waiters = nil
		done(err)
	})
	observed, written := outcome.part(), outcome.part()
	err := b.afford(cost)
	if err == nil {
		err = k.link(cost, func() { observed(nil) })
	}
	k.pending = err == nil
	switch {
	case err != nil:
		done(err)
	case k.isDurable():
		change := durable.Change{Key: k.recordKey, Value: encode(c.vhost.name, k.Binding, bindingFields)}
		if !k.ToExchange {
			change.Queue = k.queue.config.Name
		}
		b.store.write([]durable.Change{change}, written)
	default:
		written(nil)
	}
}

// Unbind succeeds if there is no such binding.
func (ch *Channel) Unbind(declared Binding, done func(error)) {
	c, done := ch.connection, ch.whileOpen(done)
	if err := c.permitBinding(&declared); err != nil {
		done(err)
		return
	}
	var changes []durable.Change
	if k, err := c.vhost.resolve(declared); err == nil && k.isLinked() {
		changes = k.remove(nil)
	}
	c.broker.store.write(changes, done)
}

// CheckBinding returns what is wrong with the form of a binding from an exchange of some type, or nil.
func CheckBinding(sourceType string, declared Binding) error {
	matcher, err := routing.New[int](sourceType, nil)
	switch {
	case declared.Source == "" || declared.ToExchange && declared.Destination == "":
		return errDefaultExchange
	case err != nil:
		return translate(err)
	}
	return translate(matcher.Add(declared.rule(), 0))
}

// Bindings returns those of a virtual host on whose destinations the holder of a grant has any right, in order.
func (b *Broker) Bindings(grant access.Grant, vhost string) (visible []Binding) {
	v := b.orNew(vhost)
	for _, k := range v.bindings.All() {
		source := k.source.resource()
		if (source.isNativeSpace() || source.permitAny(&grant) == nil) && v.queueNamed(k.Destination).permitAny(&grant) == nil {
			visible = append(visible, k.Binding)
		}
	}
	slices.SortStableFunc(visible, func(x, y Binding) int {
		return cmp.Or(strings.Compare(x.Source, y.Source), strings.Compare(x.Destination, y.Destination), strings.Compare(x.Key, y.Key))
	})
	return visible
}
