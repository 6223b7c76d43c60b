package rabbit

import (
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/gateway/amqp/codec"
	"example.com/tandem/model/gateway/rabbit/envelope"
	"example.com/tandem/model/gateway/rabbit/routing"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/wire"
)

// router finds where a message goes. Its results are good until its next walk.
type router struct {
	broker *Broker
	// walks numbers the walks. A destination keeps the last that came to it, so each is visited once.
	walks uint64

	envelope *envelope.Envelope
	grant    *access.Grant
	keys     []string
	ahead    []*exchange
	matched  []*binding

	// queues and replies are where the message goes. topic is set if it is also a native publish.
	queues  []*queue
	replies []string
	topic   string
	// names is scratch space for routeNative.
	names []string
}

// walk follows the bindings from an exchange. The default exchange and the native space take only
// the keys that the grant permits, however the message comes to them.
func (r *router) walk(from *exchange, e *envelope.Envelope, grant *access.Grant) {
	r.walks++
	r.envelope, r.grant, r.keys = e, grant, e.AppendKeys(r.keys[:0])
	r.ahead, r.queues, r.replies, r.topic = r.ahead[:0], r.queues[:0], r.replies[:0], ""
	r.reach(from)
	for i := 0; i < len(r.ahead); i++ {
		x := r.ahead[i]
		if x.Name == "" {
			r.visitDefault(x.vhost)
		} else if !r.visit(x) && x.hasAlternate {
			r.reach(x.vhost.exchanges.Get(x.alternate))
		}
	}
}

func (r *router) reach(x *exchange) {
	if x != nil && x.walk != r.walks {
		x.walk = r.walks
		r.ahead = append(r.ahead, x)
	}
}

// add takes a queue that is still being created, since the message follows that in the log.
func (r *router) add(q *queue) {
	if q != nil && q.walk != r.walks && q.state != deleting {
		q.walk = r.walks
		r.queues = append(r.queues, q)
	}
}

// visit reports whether any of the exchange's bindings took the message.
func (r *router) visit(x *exchange) (taken bool) {
	keys, native := r.keys, x.resource().isNativeSpace()
	if x.Type != routing.Direct && x.Type != routing.Topic {
		keys = keys[:1]
	}
	for i, key := range keys {
		if native {
			label, isTopic := r.broker.nativeLabel(key)
			if !r.grant.Publish.Permits(label) {
				continue
			}
			if isTopic && i == 0 {
				r.topic = label
			}
		}
		r.matched = x.matcher.Match(key, &r.envelope.Properties, r.matched[:0])
		for _, k := range r.matched {
			// As in a native filter, a leading wildcard skips the system's own topics, such as those of replies.
			if !native || !strings.HasPrefix(key, "$") || strings.HasPrefix(k.Key, "$") {
				taken = true
				r.reach(k.exchange)
				r.add(k.queue)
			}
		}
	}
	return taken
}

func (r *router) visitDefault(v *virtualHost) {
	for i, key := range r.keys {
		if !r.grant.Publish.Permits(v.queueLabel(r.grant, key)) {
			continue
		}
		switch q, ch := v.findQueue(key), r.broker.replyChannels[key]; {
		case q != nil:
			r.add(q)
		case ch != nil && ch.connection.vhost == v:
			r.replies = append(r.replies, key)
		case i == 0 && v.name == DefaultVirtualHost && strings.HasPrefix(key, replySpace) && r.broker.isTopic(key):
			r.topic = key // This answers a native request.
		}
	}
}

func (b *Broker) isTopic(name string) bool { return b.host.Terms.Names().CheckTopic(name) == nil }

// A message's label is the topic on which its publisher must have the right to publish.

// nativeLabel is for the native space. A key that is no native topic reaches only the exchange's bindings.
func (b *Broker) nativeLabel(key string) (label string, isTopic bool) {
	if name := envelope.Swap(key); b.isTopic(name) {
		return name, true
	}
	return envelope.TopicExchange, false
}

// queueLabel is for the default exchange. The right to answer native requests covers the names that
// the broker makes up, which are for replies too.
func (v *virtualHost) queueLabel(grant *access.Grant, key string) string {
	name := NativeName(v.name, key)
	if !grant.Publish.Permits(name) && (strings.HasPrefix(key, generatedPrefix) || strings.HasPrefix(key, replyQueue)) {
		return replySpace + key
	}
	return name
}

// admit returns the label of a message, or why the holder of a grant may not publish it to the exchange.
func (x *exchange) admit(e *envelope.Envelope, grant *access.Grant) (label string, err error) {
	r := x.resource()
	switch {
	case x.Internal:
		return "", Errorf(codec.AccessRefused, "cannot publish to internal %v", r)
	case x.Name != "" && !r.isNativeSpace():
		return NativeName(r.vhost, r.name), r.permit(grant, grant.Publish)
	}
	var room [1]string
	for i, key := range e.AppendKeys(room[:0]) {
		var name string
		if x.Name == "" {
			name = x.vhost.queueLabel(grant, key)
		} else {
			name, _ = x.vhost.broker.nativeLabel(key)
		}
		if err := grant.CheckPublish(name); err != nil {
			return "", Errorf(codec.AccessRefused, "access to %v refused: %v", r, err)
		}
		if i == 0 {
			label = name
		}
	}
	return label, nil
}

var unrestricted = access.Unrestricted()

// routeNative returns the queues that the bindings of the native space add to a publish of another protocol's.
func (b *Broker) routeNative(topic string, record *wire.Record) []string {
	r := &b.router
	r.names = r.names[:0]
	x := b.vhosts.Get(DefaultVirtualHost).exchanges.Get(envelope.TopicExchange)
	if strings.HasPrefix(topic, generatedPrefix) {
		if q := b.queues.Get(topic); q != nil && q.takesNativeReplies() && q.owner.peer.Grant.Subscribe.Permits(topic) {
			r.names = append(r.names, topic)
		}
	}
	// A record with the private header was routed when it was published.
	if x.outbound.Len() == 0 || record.Private(machine.AMQP) != nil || !b.isTopic(topic) {
		return r.names
	}
	r.walk(x, b.nativeReader.Read(topic, record), &unrestricted)
	for _, q := range r.queues {
		r.names = append(r.names, q.config.Name)
	}
	return r.names
}
