package pubsub

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// A record's key is one of these, and then the name of its topic, queue, snapshot or revision.
const (
	topicKey        = "pubsub/topic/"
	subscriptionKey = "pubsub/subscription/"
	snapshotKey     = "pubsub/snapshot/"
	schemaKey       = "pubsub/schema/"
)

var hiddenPrefix = durable.Hidden("pubsub/")

type topicRecord struct {
	api.Topic
	// history is the hidden queue of a topic that retains messages.
	history string
}

func topicFields(c *wire.Codec, r *topicRecord) {
	c.String(&r.history)
	api.TopicFields(c, &r.Topic)
}

type subscriptionRecord struct {
	api.Subscription
	// origin is the topic by which permissions go. It stays when Topic is deleted.
	origin string
	// pushedFor and forwardedFor are the users who set the push endpoint and the dead-letter policy.
	pushedFor, forwardedFor string
	// history is the hidden queue of a subscription that retains acknowledged messages.
	history string
	// deadQueue holds the dead letters that have yet to reach deadTopic. Both outlast the policy.
	deadQueue, deadTopic string
	// hasCopies says that a seek has put copies in the queue, whose times of arrival are not those of their publishing.
	hasCopies bool
	// replay is set while a seek refills the queue, so that the next leader can begin that again.
	replay archive
}

func subscriptionFields(c *wire.Codec, r *subscriptionRecord) {
	for _, text := range [...]*string{&r.origin, &r.pushedFor, &r.forwardedFor, &r.history, &r.deadQueue, &r.deadTopic} {
		c.String(text)
	}
	c.Bool(&r.hasCopies)
	archiveFields(c, &r.replay)
	api.SubscriptionFields(c, &r.Subscription)
}

func (r *subscriptionRecord) hiddenQueues() []string {
	return []string{r.history, r.deadQueue, r.replay.head, r.replay.tail}
}

func (r *subscriptionRecord) replaying() bool { return r.replay.tail != "" }

// receives reports whether the subscription still has a topic.
func (r *subscriptionRecord) receives() bool { return !r.Detached && r.Topic != api.DeletedTopic }

// archive is the messages that a seek makes unacknowledged, in two hidden queues.
type archive struct {
	// head is a copy of part of a backlog, in which lastID is the highest.
	head   string
	lastID uint64
	// tail is bound to the topic. Its messages count if they follow lastID, and were not published before since.
	tail  string
	since int64
	// ending says that a seek has copied nearly all, and has bound its queue again.
	ending bool
}

func archiveFields(c *wire.Codec, a *archive) {
	c.String(&a.head)
	wire.Uint(c, &a.lastID)
	c.String(&a.tail)
	c.Bits(&a.since)
	c.Bool(&a.ending)
}

type snapshotRecord struct {
	api.Snapshot
	archive
	// origin is as for a subscription.
	origin string
}

func snapshotFields(c *wire.Codec, r *snapshotRecord) {
	c.String(&r.origin)
	archiveFields(c, &r.archive)
	api.SnapshotFields(c, &r.Snapshot)
}

type revision struct {
	api.Schema
	// number rises with each revision of a schema.
	number uint64
}

func revisionFields(c *wire.Codec, r *revision) {
	wire.Uint(c, &r.number)
	api.SchemaFields(c, &r.Schema)
}

func put[T any](key string, record *T, code func(*wire.Codec, *T)) durable.Change {
	return durable.Change{Key: key, Value: wire.AppendFields(nil, record, code)}
}

// load returns nil if there is no such record.
func load[T any](g *Gateway, key string, code func(*wire.Codec, *T)) *T {
	value, record := g.host.Catalog.Record(key), new(T)
	if value == nil {
		return nil
	}
	if err := wire.DecodeFields(value, record, code); err != nil {
		g.env.Log(machine.Warn, "a Pub/Sub record cannot be read, and is ignored", "key", key, "cause", err.Error())
		return nil
	}
	return record
}

func loadAll[T any](g *Gateway, prefix string, code func(*wire.Codec, *T)) (records []*T) {
	for key := range g.host.Catalog.Records(prefix) {
		if record := load(g, key, code); record != nil {
			records = append(records, record)
		}
	}
	return records
}

// A hidden queue is created before the record that names it, and deleted once nothing does. So
// a crash can leave only a queue too many, which the next gateway deletes.

// hiddenQueue returns the request that declares one. It is bound to a topic unless that is empty.
func hiddenQueue(operation durable.Operation, name, topicName, filter string, retention time.Duration) *durable.Manage {
	config := durable.QueueConfig{Name: name, Retention: retention, Where: filter}
	if topicName != "" {
		config.Bindings = bindingsTo(topicName)
	}
	return &durable.Manage{Operation: operation, Queue: config, Traits: durable.Traits{IgnoreKeys: true, DiscardDead: true, Priorities: 1}}
}

func bindingsTo(topicName string) []durable.Binding {
	return []durable.Binding{{Filter: topic.Filter{Pattern: nativeTopic(topicName)}}}
}

// keepHidden adds a step that updates a hidden queue, or creates one if name is empty. It returns
// the name. The queue lasts at least as long as the job.
func (j *job) keepHidden(name, topicName, filter string, retention time.Duration) string {
	operation := durable.UpdateQueue
	if name == "" {
		operation, name = durable.CreateQueue, fmt.Sprintf("%s%016x", hiddenPrefix, j.env.Random())
	}
	j.use(name)
	if q := j.host.Catalog.Queue(name); q == nil || q.Config.Retention != retention || q.Config.Where != filter {
		j.manage(hiddenQueue(operation, name, topicName, filter, retention))
	}
	return name
}

// use keeps hidden queues until the job ends.
func (j *job) use(names ...string) {
	j.replaceReferences(nil, names)
	j.used = append(j.used, names...)
}

func (g *Gateway) replaceReferences(before, after []string) {
	for _, name := range after {
		g.references[name]++
	}
	for _, name := range slices.DeleteFunc(before, func(name string) bool { return name == "" }) {
		g.references[name]--
		if g.references[name] == 0 {
			delete(g.references, name)
			g.discard(name)
		}
	}
	delete(g.references, "")
}

func (g *Gateway) discard(hidden string) {
	g.ownSession().Manage(&durable.Manage{Operation: durable.DeleteQueue, Name: hidden}, nil)
}
