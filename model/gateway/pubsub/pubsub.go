// Package pubsub is the gateway for Google Pub/Sub. It takes the calls of package api, and makes
// every decision about them. The driver's adapter only turns gRPC and REST into those calls.
//
//	topic          a declared topic, and a record with its settings
//	subscription   the queue of its name, bound to its topic, and a record with what a queue lacks
//	history        a hidden queue that nobody consumes, for a seek to copy from
//	snapshot       two hidden queues: a copy of a backlog, and all that was published later
//	dead letters   a hidden queue, from which a forwarder publishes them
//	schema         a record for each revision
//
// A pull, a stream or a push endpoint gets its messages from a reader, which is a consumer that
// keeps a lease for each delivery. Any connection can settle a lease, by its ack ID.
//
// Start with conn.go, which has the table of methods, and job.go, in whose terms most of them are
// written. reader.go and lease.go are the heart of delivery.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package pubsub

import (
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/status"
)

// Gateway implements gateway.Gateway.
type Gateway struct {
	host *gateway.Host
	// env has the alarm for the expiry of snapshots.
	env *machine.Env
	own gateway.Housekeeper

	topics map[string]*topicRecord
	// subscriptions is by the name of the queue, and attached has the same by topic.
	subscriptions map[string]*subscription
	attached      map[string]map[string]*subscription
	snapshots     map[string]*snapshotRecord
	// schemas has the revisions of each, oldest first.
	schemas map[string][]*revision
	// references counts the records and the jobs that need each hidden queue.
	references map[string]int

	// changing is held by whoever changes a resource, so that each change sees all earlier ones.
	changing lock
	// pauses is the topics whose publishers wait for a seek.
	pauses map[string]*pause

	counts struct{ connections, streams, published, delivered, acked, lapsed, deadLetters, failedPushes int64 }
}

// New returns the gateway of one stretch of serving.
func New(host *gateway.Host) *Gateway {
	g := &Gateway{
		host: host, topics: map[string]*topicRecord{}, snapshots: map[string]*snapshotRecord{}, schemas: map[string][]*revision{},
		subscriptions: map[string]*subscription{}, attached: map[string]map[string]*subscription{},
		references: map[string]int{}, pauses: map[string]*pause{},
	}
	g.env = host.Env.NewPart(g)
	host.Watch(g.queueChanged)
	host.OnReload(g.reload)
	host.Serve("pubsub", g.declare)
	g.load()
	return g
}

// Opening is a gateway.Opener. The adapter has proved the login before it connects.
func Opening([]byte) gateway.Opening { return gateway.Opening{Complete: true} }

// load reads the records, and takes up whatever the last gateway left half done.
func (g *Gateway) load() {
	for _, r := range loadAll(g, schemaKey, revisionFields) {
		g.addRevision(r)
	}
	for _, r := range loadAll(g, topicKey, topicFields) {
		g.setTopic(r.Name, r)
	}
	for _, r := range loadAll(g, snapshotKey, snapshotFields) {
		g.setSnapshot(r.Name, r)
	}
	queues := g.host.Catalog.QueuesAfter("")
	for _, name := range queues {
		g.refresh(name)
	}
	for _, name := range queues {
		if strings.HasPrefix(name, hiddenPrefix) && g.references[name] == 0 {
			g.env.Cover("pubsub.stray-queue")
			g.discard(name)
		}
		if s := g.subscriptions[name]; s != nil && s.replaying() {
			s.Tick()
		}
	}
	if len(g.topics)+len(g.schemas) > 0 {
		g.start(ownPeer(), nil, func(j *job) error { return j.locked(j.updateNativeSchemas) })
	}
}

func (g *Gateway) queueChanged(change ledger.Change) {
	name := change.Queue.Config.Name
	g.refresh(name)
	if s := g.subscriptions[name]; s != nil && (change.Operation == durable.PurgeQueue || change.Operation == durable.SeekQueue) {
		s.forgetLateAcks()
	}
}

// reload follows a change to the rules. Pushes rest on the rights of the user who asked for them.
func (g *Gateway) reload() {
	for _, name := range ordered.SortedKeys(g.subscriptions) {
		g.subscriptions[name].updateWorkers()
	}
}

func (g *Gateway) ownSession() *gateway.Session { return g.own.Session(g.host) }

// Section implements gateway.Gateway. It has no rows, since the subscriptions are among the queues.
func (g *Gateway) Section(access.Grant, int) status.Section {
	c, leases := &g.counts, 0
	for _, name := range ordered.SortedKeys(g.subscriptions) {
		leases += len(g.subscriptions[name].leases)
	}
	return status.Section{Name: "pubsub", Figures: []status.Figure{
		status.Gauge("connections", c.connections, "Connections of Pub/Sub clients."),
		status.Gauge("topics", len(g.topics), "Pub/Sub topics."),
		status.Gauge("subscriptions", len(g.subscriptions), "Pub/Sub subscriptions."),
		status.Gauge("snapshots", len(g.snapshots), "Pub/Sub snapshots."),
		status.Gauge("streams", c.streams, "Open streaming pulls."),
		status.Gauge("outstanding", leases, "Deliveries that are within their ack deadlines."),
		status.Counter("published", c.published, "Messages that Pub/Sub clients have published."),
		status.Counter("delivered", c.delivered, "Deliveries by pull, stream or push."),
		status.Counter("acked", c.acked, "Deliveries that were acknowledged."),
		status.Counter("expired", c.lapsed, "Deliveries whose ack deadlines passed."),
		status.Counter("dead_letters", c.deadLetters, "Messages forwarded to dead-letter topics."),
		status.Counter("failed_pushes", c.failedPushes, "Pushes that were not acknowledged."),
	}}
}

// Audit implements gateway.Gateway.
func (g *Gateway) Audit(a *machine.Audit) {
	a.Require(g.changing.holder != nil || g.changing.waiting.Len() == 0, "a Pub/Sub change waits only for another")
	for _, name := range ordered.SortedKeys(g.subscriptions) {
		s, leases := g.subscriptions[name], 0
		for r := range s.readers.All() {
			r.audit(a)
			leases += r.leases.Len()
		}
		a.Require(leases == len(s.leases), "every lease of a subscription is with one of its readers")
		for _, hidden := range s.hiddenQueues() {
			a.Require(hidden == "" || g.references[hidden] > 0, "a subscription's hidden queues are counted as needed")
		}
	}
}
