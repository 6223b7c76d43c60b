// Package rabbit is RabbitMQ's model of messaging, on Tandem's queues. It has no connections or
// frames of its own: the gateways for AMQP and STOMP decode those, and share one Broker.
//
//	Connection ─▶ Channel ─▶ exchange ─▶ bindings ─▶ the names of queues ─▶ one directed publish
//	                 ▲                                                              │
//	                 └──────────── attachment: a native consumer ◀──────── native queues
//
// Queues are native ones, which do all the storing, expiring and limiting. Exchanges and bindings
// are in memory here, and the durable ones are written through to records. The exchange amq.topic
// of the default virtual host is also the native space of topics.
//
// A call that takes a function named done calls it exactly once, perhaps before it returns, unless
// the connection is closed first. A connection makes one such call at a time, apart from Publish.
// Every error is an *Error.
//
// Start with connection.go and channel.go. route.go and publish.go are a message's way in, and
// attachment.go and consumer.go are its way out.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package rabbit

import (
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/gateway/rabbit/envelope"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
)

// Broker is all the virtual hosts, for one stretch of serving.
type Broker struct {
	host *gateway.Host
	env  *machine.Env

	vhosts ordered.Map[string, *virtualHost]
	// queues is by native name. A queue that a native client made is added when it is first used.
	queues ordered.Map[string, *queue]
	// replyChannels is by the name to which direct replies are sent.
	replyChannels map[string]*Channel
	// version changes with everything that a route depends on.
	version uint64

	store       store
	budget      budget
	router      router
	deadLetters deadLetters
	// nativeReader reads the messages that other protocols publish.
	nativeReader envelope.Reader
	counts       counts
}

// New restores what was durable, and deletes the queues that were not.
func New(host *gateway.Host) *Broker {
	b := &Broker{host: host, env: host.Env, replyChannels: map[string]*Channel{}}
	b.store.host, b.router.broker, b.deadLetters.broker = host, b, b
	b.vhosts.Put(DefaultVirtualHost, b.newVirtualHost(DefaultVirtualHost))
	host.SetRouter(b.routeNative)
	host.Watch(b.queueChanged)
	host.OnReload(func() { b.version++ })
	b.load()
	return b
}

func (b *Broker) native(q *queue) *ledger.Queue { return b.host.Catalog.Queue(q.config.Name) }
