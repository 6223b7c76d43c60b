package pubsub

import (
	"cmp"
	"strings"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/gateway/pubsub/api"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/topic"
)

// maxReaders bounds a subscription's pulls and streams, with those that have ended and still have leases.
const maxReaders = 1 << 16

// subscription follows one queue from its creation to its deletion.
type subscription struct {
	// subscriptionRecord has the queue's own settings laid over it, since a native client may change those.
	subscriptionRecord
	gateway *Gateway
	// env has the alarm for a seek that is to begin again.
	env   *machine.Env
	queue *ledger.Queue
	ended bool

	readers ordered.Map[*reader, struct{}]
	ackState
	// pusher and forwarder are nil unless they have something to do.
	pusher    *pusher
	forwarder *forwarder
	// copying is held by a seek, or by the making of a snapshot.
	copying lock
}

// subscription returns one on whose topic a grant has some right.
func (g *Gateway) subscription(name string, grant access.Grant, may right) (*subscription, error) {
	if err := checkName(subscriptions, name); err != nil {
		return nil, err
	}
	s := g.subscriptions[nativeName(name)]
	if s == nil || s.Name != name {
		return nil, notFound(name)
	}
	return s, s.check(grant, may)
}

// check covers any further bindings that a native client has given the queue.
func (s *subscription) check(grant access.Grant, may right) error {
	if config := &s.queue.Config; config.CatchAll || len(config.Bindings) > 0 && boundTopic(config) == "" {
		catalog := s.gateway.host.Catalog
		return cmp.Or(may(grant, s.origin), catalog.MayRead(grant, s.queue))
	}
	return may(grant, s.origin)
}

// boundTopic returns the Pub/Sub topic that is a queue's only source, or nothing.
func boundTopic(config *durable.QueueConfig) string {
	if len(config.Bindings) != 1 || config.Bindings[0].Filter.Dialect != topic.MQTT || len(config.Bindings[0].Attributes) > 0 {
		return ""
	}
	pattern := config.Bindings[0].Filter.Pattern
	if name := googleTopic(pattern); checkName(topics, name) == nil && nativeTopic(name) == pattern {
		return name
	}
	return ""
}

// describeQueue returns a queue as a subscription, or nil if it is not one. A queue that a native
// client made is one if it has such a name, and is bound to just one topic.
func (g *Gateway) describeQueue(q *ledger.Queue) *subscriptionRecord {
	config := &q.Config
	r, bound := load(g, subscriptionKey+config.Name, subscriptionFields), boundTopic(config)
	if r == nil {
		if bound == "" || config.Exclusive || checkName(subscriptions, config.Name) != nil {
			return nil
		}
		r = &subscriptionRecord{Subscription: api.Subscription{Name: config.Name}}
		r.Retry = &api.Retry{Minimum: new(config.MinBackoff), Maximum: new(config.MaxBackoff)}
	}
	if bound != "" {
		r.Topic, r.origin, r.Detached = bound, bound, false
	}
	r.Filter, r.AckDeadline, r.Retention = config.Where, config.AckDeadline, new(config.Retention)
	r.ExactlyOnce, r.Ordering, r.RetainAcked = config.ExactlyOnce, !q.Traits.IgnoreKeys, r.RetainAcked || config.KeepAcked
	r.Expiration = &api.Expiration{}
	if config.DeleteUnused > 0 {
		r.Expiration.TTL = new(config.DeleteUnused)
	}
	if config.PushEndpoint != "" {
		r.Push, r.pushedFor = api.Push{Endpoint: config.PushEndpoint}, q.PushedFor.Name
	}
	return r
}

// queueFor returns the request that gives a subscription's settings to its queue, and writes its
// record. It keeps whatever else a native client has set, if the queue exists.
func queueFor(r *subscriptionRecord, existing *ledger.Queue) *durable.Manage {
	request := &durable.Manage{Operation: durable.CreateQueue}
	c := &request.Queue
	c.Name, c.KeyBatches = nativeName(r.Name), r.Ordering
	if existing != nil {
		request.Operation, request.Queue, request.Traits = durable.UpdateQueue, existing.Config, existing.Traits
	}
	request.Traits.IgnoreKeys = !r.Ordering
	c.Where, c.AckDeadline, c.Retention, c.DeleteUnused = r.Filter, r.AckDeadline, *r.Retention, orZero(r.Expiration.TTL)
	c.ExactlyOnce, c.KeepAcked, c.PushEndpoint = r.ExactlyOnce, c.KeepAcked && r.RetainAcked, ""
	switch {
	case !r.receives() || r.replaying() && !r.replay.ending:
		c.Bindings = nil
	case len(c.Bindings) == 0:
		c.Bindings = bindingsTo(r.Topic)
	}
	c.MinBackoff, c.MaxBackoff = 0, 0
	if r.Retry != nil { // To a queue, zero would mean the default.
		c.MinBackoff, c.MaxBackoff = max(*r.Retry.Minimum, time.Millisecond), max(*r.Retry.Maximum, time.Millisecond)
	}
	switch {
	case r.DeadLetter != nil:
		c.MaxAttempts, c.DeadLetter = int(r.DeadLetter.MaxAttempts), r.deadQueue
	case durable.IsHidden(c.DeadLetter):
		c.MaxAttempts, c.DeadLetter = 0, ""
	}
	change := put(subscriptionKey+c.Name, r, subscriptionFields)
	change.Queue = c.Name
	request.Changes = []durable.Change{change}
	return request
}

// refresh brings the gateway into line with a queue, whoever has changed that.
func (g *Gateway) refresh(queue string) {
	if !strings.HasPrefix(queue, "projects/") {
		return
	}
	q, s := g.host.Catalog.Queue(queue), g.subscriptions[queue]
	var r *subscriptionRecord
	if q != nil {
		r = g.describeQueue(q)
	}
	if s != nil && (r == nil || s.queue.ID != q.ID) {
		s.end()
		s = nil
	}
	if r == nil {
		return
	}
	if s == nil {
		s = &subscription{gateway: g, queue: q, ackState: ackState{epoch: g.env.Random(), leases: map[uint64]*lease{}}}
		s.env, g.subscriptions[queue] = g.env.NewPart(s), s
	}
	s.setRecord(r)
	for reader := range s.readers.All() {
		reader.follow()
	}
	s.updateWorkers()
	if s.receives() && g.topics[s.Topic] == nil {
		g.adoptTopic(s.Topic)
	}
}

func (s *subscription) setRecord(r *subscriptionRecord) {
	g, queue := s.gateway, s.queue.Config.Name
	g.replaceReferences(s.hiddenQueues(), r.hiddenQueues())
	delete(g.attached[s.Topic], queue)
	if len(g.attached[s.Topic]) == 0 {
		delete(g.attached, s.Topic)
	}
	s.subscriptionRecord = *r
	if !s.ended && s.receives() {
		if g.attached[s.Topic] == nil {
			g.attached[s.Topic] = map[string]*subscription{}
		}
		g.attached[s.Topic][queue] = s
	}
}

func (s *subscription) end() {
	s.ended = true
	s.env.Retire()
	for r := range s.readers.All() {
		r.abandon(notFound(s.Name))
	}
	s.setRecord(&subscriptionRecord{Subscription: api.Subscription{Name: s.Name}, origin: s.origin})
	s.updateWorkers()
	delete(s.gateway.subscriptions, s.queue.Config.Name)
}

// updateWorkers starts or ends the subscription's pushing and its forwarding of dead letters.
func (s *subscription) updateWorkers() {
	s.updatePusher()
	s.updateForwarder()
}

func (s *subscription) checkAttached() error {
	switch {
	case s.ended:
		return notFound(s.Name)
	case s.Detached:
		return api.Errorf(api.FailedPrecondition, "The subscription %s has been detached from its topic.", lastPart(s.Name))
	}
	return nil
}

func (s *subscription) checkPullable() error {
	if s.Push.Endpoint != "" {
		return api.Errorf(api.FailedPrecondition, "The subscription %s has a push endpoint, so it cannot be pulled.", lastPart(s.Name))
	}
	return s.checkAttached()
}

// shownTo returns the resource. Only an admin sees the push endpoint, which may hold a secret.
func (s *subscription) shownTo(grant access.Grant) api.Subscription {
	shown := s.Subscription
	if s.receives() {
		shown.TopicRetention = orZero(s.gateway.topics[s.Topic]).Retention
	}
	if mayAdminister(grant, s.origin) != nil {
		shown.Push = api.Push{}
	}
	return shown
}
