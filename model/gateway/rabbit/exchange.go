package rabbit

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/routing"
	"example.com/tandem/model/internal/ordered"
)

const (
	exchangeKind = "exchange"
	// argAlternate names the exchange that gets the messages which no binding takes.
	argAlternate = "alternate-exchange"
)

// Exchange is the declaration of an exchange.
type Exchange struct {
	Name, Type string
	// An exchange with AutoDelete goes with its last binding. One that is Internal takes messages only from other exchanges.
	Durable, AutoDelete, Internal bool
	Arguments                     codec.Table
}

// destination is what queues and exchanges have in common: bindings can lead to both.
type destination struct {
	inbound ordered.Map[*binding, *binding]
	// walk is the number of the router's last walk that came here.
	walk   uint64
	charge charge
}

type exchange struct {
	Exchange
	destination
	vhost    *virtualHost
	matcher  routing.Matcher[*binding]
	outbound ordered.Map[*binding, *binding]

	alternate    string
	hasAlternate bool
	// writing says that its record is not yet safe.
	writing bool
}

func (v *virtualHost) exchangeNamed(name string) resource {
	return resource{exchangeKind, name, v.name}
}

func (x *exchange) resource() resource { return x.vhost.exchangeNamed(x.Name) }

func (x *exchange) recordKey() string { return exchangeRecords + nativePrefix(x.vhost.name) + x.Name }

func (v *virtualHost) newExchange(declared Exchange) (*exchange, error) {
	matcher, err := routing.New[*binding](declared.Type, declared.Arguments)
	switch {
	case errors.Is(err, routing.ErrType):
		return nil, Errorf(codec.CommandInvalid, "unknown exchange type '%s'", declared.Type)
	case err != nil:
		return nil, translate(err)
	}
	x := &exchange{Exchange: declared, vhost: v, matcher: matcher}
	a := argumentReader{resource: x.resource(), table: declared.Arguments}
	x.alternate, x.hasAlternate = a.text(argAlternate)
	return x, a.err
}

// checkExchange returns the exchange that exists, or else a new one that has yet to be added.
func (v *virtualHost) checkExchange(grant *access.Grant, declared Exchange) (x *exchange, exists bool, err error) {
	r := v.exchangeNamed(declared.Name)
	x, err = v.newExchange(declared)
	switch existing := v.exchanges.Get(declared.Name); {
	case err != nil:
		return nil, false, err
	case declared.Name == "":
		return nil, false, errDefaultExchange
	case existing != nil:
		if !r.isNativeSpace() {
			err = r.permitAny(grant)
		}
		return existing, true, cmp.Or(err, existing.compare(&declared))
	case strings.HasPrefix(declared.Name, reservedPrefix):
		return nil, false, r.reserved()
	case x.hasAlternate:
		err = v.permitForwarding(grant, x.alternate)
	}
	return x, false, cmp.Or(r.checkName(), r.permit(grant, grant.Admin), err)
}

// permitForwarding returns an error unless the holder may have messages sent on to an exchange.
// The default exchange and the native space are left out: there, the right depends on each message's key.
func (v *virtualHost) permitForwarding(grant *access.Grant, name string) error {
	r := v.exchangeNamed(name)
	if name == "" || r.isNativeSpace() {
		return nil
	}
	return r.permit(grant, grant.Publish, grant.Admin)
}

func (x *exchange) compare(declared *Exchange) error {
	r := x.resource()
	return cmp.Or(
		r.compare("type", declared.Type, x.Type), r.compare("durable", declared.Durable, x.Durable),
		r.compare("auto_delete", declared.AutoDelete, x.AutoDelete), r.compare("internal", declared.Internal, x.Internal),
		r.compareArguments(declared.Arguments, x.Arguments, argAlternate),
	)
}

func (x *exchange) add(cost charge) {
	b := x.vhost.broker
	x.charge = cost
	x.vhost.exchanges.Put(x.Name, x)
	b.budget.add(cost, 1)
	b.version++
}

func (v *virtualHost) restoreExchange(declared Exchange) bool {
	if x, err := v.newExchange(declared); err == nil {
		x.add(costOf("", "", declared.Arguments))
	}
	return true
}

// remove takes the exchange and its bindings out of memory, and appends the deletions of their records.
func (x *exchange) remove(changes []durable.Change) []durable.Change {
	v := x.vhost
	// A chain of exchanges that delete themselves can be long, so this is a loop and does not recurse.
	for doomed := []*exchange{x}; len(doomed) > 0; doomed = doomed[1:] {
		next := doomed[0]
		if v.exchanges.Get(next.Name) != next {
			continue
		}
		v.exchanges.Delete(next.Name)
		v.broker.budget.add(next.charge, -1)
		v.broker.version++
		if next.Durable {
			changes = append(changes, durable.Change{Key: next.recordKey()})
		}
		for k := range next.outbound.All() {
			changes = k.unlink(changes)
		}
		for k := range next.inbound.All() {
			changes = k.unlink(changes)
			if k.source.isSpent() {
				doomed = append(doomed, k.source)
			}
		}
	}
	return changes
}

// isSpent reports, after the removal of one of its bindings, whether the exchange must go too.
func (x *exchange) isSpent() bool { return x.AutoDelete && x.outbound.Len() == 0 }

// DeclareExchange creates an exchange, or checks that it is as declared.
func (ch *Channel) DeclareExchange(declared Exchange, done func(error)) {
	c, done := ch.connection, ch.whileOpen(done)
	b, cost := c.broker, costOf(c.peer.User, "", declared.Arguments)
	x, exists, err := c.vhost.checkExchange(&c.peer.Grant, declared)
	if err == nil && !exists {
		err = b.afford(cost)
	}
	switch {
	case err != nil || ch.closed || exists && !x.writing:
		done(err)
	case exists:
		b.store.retryWhenSafe(func() { ch.DeclareExchange(declared, done) }, done)
	case !x.Durable:
		x.add(cost)
		done(nil)
	default:
		x.add(cost)
		x.writing = true
		b.store.write([]durable.Change{{Key: x.recordKey(), Value: encode(c.vhost.name, declared, exchangeFields)}}, func(err error) {
			x.writing = false
			if err != nil {
				b.store.write(x.remove(nil), nil)
			}
			done(err)
		})
	}
}

// FindExchange returns an error unless the exchange exists.
func (ch *Channel) FindExchange(name string) error {
	v := ch.connection.vhost
	switch {
	case name == "":
		return errDefaultExchange
	case !v.exchanges.Has(name):
		return v.exchangeNamed(name).notFound()
	}
	return nil
}

// DeleteExchange succeeds if there is no such exchange.
func (ch *Channel) DeleteExchange(name string, ifUnused bool, done func(error)) {
	c, done := ch.connection, ch.whileOpen(done)
	r, x := c.vhost.exchangeNamed(name), c.vhost.exchanges.Get(name)
	switch denied := r.permit(&c.peer.Grant, c.peer.Grant.Admin); {
	case name == "":
		done(errDefaultExchange)
	case strings.HasPrefix(name, reservedPrefix):
		done(Errorf(codec.AccessRefused, "deletion of system %v not allowed", r))
	case denied != nil:
		done(denied)
	case x == nil:
		c.broker.store.write(nil, done) // Another connection's deletion may not be safe yet.
	case ifUnused && x.outbound.Len() > 0:
		done(Errorf(codec.PreconditionFailed, "%v in use", r))
	default:
		c.broker.store.write(x.remove(nil), done)
	}
}

// CheckExchange is DeclareExchange as a dry run.
func (b *Broker) CheckExchange(grant access.Grant, vhost string, declared Exchange) (exists bool, err error) {
	_, exists, err = b.orNew(vhost).checkExchange(&grant, declared)
	return exists, err
}

// Exchanges returns those of a virtual host on which the holder of a grant has any right, in order of name.
func (b *Broker) Exchanges(grant access.Grant, vhost string) (visible []Exchange) {
	for _, x := range b.orNew(vhost).exchanges.All() {
		if r := x.resource(); r.isNativeSpace() || r.permitAny(&grant) == nil {
			visible = append(visible, x.Exchange)
		}
	}
	slices.SortFunc(visible, func(x, y Exchange) int { return strings.Compare(x.Name, y.Name) })
	return visible
}
