package rabbit

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/envelope"
	"example.com/tandem/model/gateway/rabbit/routing"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/topic"
)

const maxVirtualHosts = 4096

// virtualHost is a separate space of names for exchanges and queues.
type virtualHost struct {
	broker      *Broker
	name        string
	exchanges   ordered.Map[string, *exchange]
	bindings    ordered.Map[string, *binding] // by the key of their records
	connections ordered.Map[*Connection, *Connection]
	// writing says that its record is not yet safe, so that nobody may connect to it.
	writing bool
}

// builtInExchanges are in every virtual host. The first is the default exchange, which routes to
// the queue that the key names.
var builtInExchanges = []Exchange{
	{Name: "", Type: routing.Direct}, {Name: "amq.direct", Type: routing.Direct}, {Name: "amq.fanout", Type: routing.Fanout},
	{Name: "amq.headers", Type: routing.Headers}, {Name: "amq.match", Type: routing.Headers}, {Name: envelope.TopicExchange, Type: routing.Topic},
}

func (b *Broker) newVirtualHost(name string) *virtualHost {
	v := &virtualHost{broker: b, name: name}
	for _, declared := range builtInExchanges {
		declared.Durable = true
		x, _ := v.newExchange(declared)
		v.exchanges.Put(x.Name, x)
	}
	return v
}

// VirtualHosts returns their names, in order.
func (b *Broker) VirtualHosts() (names []string) {
	for name := range b.vhosts.All() {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// orNew lets a dry run ask about a virtual host that has yet to be created.
func (b *Broker) orNew(vhost string) *virtualHost {
	if v := b.vhosts.Get(vhost); v != nil {
		return v
	}
	return b.newVirtualHost(vhost)
}

// CheckVirtualHost is CreateVirtualHost as a dry run.
func (b *Broker) CheckVirtualHost(grant access.Grant, name string) (exists bool, err error) {
	if b.vhosts.Has(name) {
		return true, nil
	}
	return false, permitVirtualHost(grant, name)
}

// permitVirtualHost returns why the holder of a grant may not create or delete a virtual host, or nil.
func permitVirtualHost(grant access.Grant, name string) error {
	if name == "" || len(name) > codec.MaxShortString || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return Errorf(codec.PreconditionFailed, "a virtual host's name must be from 1 to %d bytes of UTF-8, with no control character: %q",
			codec.MaxShortString, name)
	}
	return translate(grant.CheckAdmin(topic.Filter{Pattern: nativePrefix(name) + "#"}))
}

// CreateVirtualHost succeeds, and changes nothing, if there is one of that name.
func (b *Broker) CreateVirtualHost(grant access.Grant, name string, done func(error)) {
	err := permitVirtualHost(grant, name)
	switch v := b.vhosts.Get(name); {
	case v != nil && v.writing:
		b.store.retryWhenSafe(func() { b.CreateVirtualHost(grant, name, done) }, done)
	case v != nil:
		done(nil)
	case err != nil:
		done(err)
	case b.vhosts.Len() >= maxVirtualHosts:
		done(Errorf(codec.PreconditionFailed, "the broker has its limit of %d virtual hosts", maxVirtualHosts))
	default:
		v = b.newVirtualHost(name)
		v.writing = true
		b.vhosts.Put(name, v)
		b.store.write([]durable.Change{{Key: vhostRecords + name, Value: []byte(name)}}, func(err error) {
			v.writing = false
			if err != nil && b.vhosts.Get(name) == v {
				b.vhosts.Delete(name)
			}
			done(err)
		})
	}
}

// DeleteVirtualHost closes its connections, and deletes its exchanges and its queues.
func (b *Broker) DeleteVirtualHost(grant access.Grant, name string, done func(error)) {
	switch err := permitVirtualHost(grant, name); {
	case err != nil:
		done(err)
	case name == DefaultVirtualHost:
		done(Errorf(codec.AccessRefused, "the default virtual host cannot be deleted"))
	case !b.vhosts.Has(name):
		done(unknownVirtualHost(codec.NotFound, name))
	default:
		b.vhosts.Get(name).remove(done)
	}
}

func unknownVirtualHost(code codec.Code, name string) error {
	return Errorf(code, "vhost %s not found; \"tandem vhost create\" makes one", name)
}

func (v *virtualHost) remove(done func(error)) {
	b := v.broker
	b.vhosts.Delete(v.name)
	for c := range v.connections.All() {
		c.end(Errorf(codec.ConnectionForced, "vhost '%s' is deleted", v.name))
	}
	changes := []durable.Change{{Key: vhostRecords + v.name}}
	for _, x := range v.exchanges.All() {
		changes = x.remove(changes)
	}
	outcome := newJoin(done)
	written := outcome.part()
	for _, q := range b.queues.All() {
		if q.vhost == v.name {
			deleted := outcome.part()
			q.whenSettled(func() {
				b.discard(q)
				q.whenSettled(func() { deleted(nil) })
			})
		}
	}
	b.store.write(changes, written)
}
