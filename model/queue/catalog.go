package queue

import (
	"iter"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/broker"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// Gateways is what the queues ask of the gateways. None of its methods may call a session.
type Gateways interface {
	// Route returns further queues for a message that is not private.
	Route(topic string, record *wire.Record) []string
	// QueueChanged follows the creation, update, purge, seek or deletion of a queue, once that is safe.
	QueueChanged(change ledger.Change)
	// Call takes a CallGateway. The gateway calls answer once, later.
	Call(user User, gateway string, request []byte, answer func([]byte, error))
}

// Catalog is the gateways' view of the queues, for as long as the service goes on serving. After
// that it shows what it last showed. What it shows has been applied, but may not be safe yet.
type Catalog struct {
	service  *Service
	leader   *leaderState
	ledger   *ledger.Ledger
	gateways Gateways
	// early is the calls to gateways that came before there were any.
	early []waitingRequest
	// observed counts the calls to Observe.
	observed ordered.Map[topic.Filter, int]
}

// Catalog returns the same value throughout one stretch of serving, and nil at other times.
func (s *Service) Catalog() *Catalog {
	if !s.Serving() {
		return nil
	}
	return &s.catalog
}

// SetGateways names the gateways of this stretch of serving.
func (c *Catalog) SetGateways(gateways Gateways) {
	c.gateways = gateways
	for _, call := range c.early {
		call.session.passToGateway(call.request)
	}
	c.early = nil
}

// NeedsGateways reports whether there is a record, or a call that waits for SetGateways.
func (c *Catalog) NeedsGateways() bool { return c.ledger.HasRecords() || len(c.early) > 0 }

func (c *Catalog) current() bool { return c.service.leaderState == c.leader }

// Record returns a record's value, which must not be changed, or nil.
func (c *Catalog) Record(key string) []byte { return c.ledger.Record(key) }

// Records visits the records whose keys begin with a prefix, in order. It looks at every record.
func (c *Catalog) Records(prefix string) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, key := range c.ledger.RecordKeys(prefix) {
			if !yield(key, c.Record(key)) {
				return
			}
		}
	}
}

// Queue returns a queue, which must not be changed, or nil.
func (c *Catalog) Queue(name string) *ledger.Queue { return c.ledger.Queue(name) }

// QueuesAfter returns the names that follow a name, in order, with the hidden ones last.
func (c *Catalog) QueuesAfter(name string) []string { return c.ledger.QueuesAfter(name) }

// TopicsAfter is QueuesAfter for the declared topics.
func (c *Catalog) TopicsAfter(name string) []string { return c.ledger.TopicsAfter(name) }

// SchemasAfter is QueuesAfter for the schemas.
func (c *Catalog) SchemasAfter(name string) []string { return c.ledger.SchemasAfter(name) }

// Topic returns a topic's declaration, if it has one.
func (c *Catalog) Topic(name string) (durable.TopicConfig, bool) { return c.ledger.Topic(name) }

// Schema returns the schema with this name, or nil.
func (c *Catalog) Schema(name string) *durable.Schema { return c.ledger.Schema(name) }

// Route returns the queues that would take a publication, apart from those that Gateways.Route
// would add. The slice is good until the next call to the catalog or to a session.
func (c *Catalog) Route(p *durable.Publication, attributes map[string]string) []*ledger.Queue {
	return c.ledger.Route(p, attributes)
}

// HasLiveSubscriber reports whether anybody but the queues would get a message on a topic.
func (c *Catalog) HasLiveSubscriber(name string) bool {
	subscribed, observers := c.service.broker.AudienceOf(name)
	return subscribed || slices.ContainsFunc(observers, func(observer broker.Observer) bool { return observer != c.service })
}

// Counts returns how many of a queue's messages wait for a consumer, how many its consumers hold,
// and how many consumers it has.
func (c *Catalog) Counts(q *ledger.Queue) (waiting, held, consumers int64) {
	b := c.leader.backlogs.Get(q.ID)
	if b == nil {
		return q.Messages, 0, 0
	}
	held = int64(b.inFlight())
	return max(0, b.amount.Messages-held), held, b.attachedConsumers()
}

// MayRead returns why a native client with a grant could not consume a queue, or nil.
func (c *Catalog) MayRead(grant access.Grant, q *ledger.Queue) error {
	return c.service.mayRead(grant, &q.Config)
}

// MayAdminister is MayRead for changing or deleting the queue.
func (c *Catalog) MayAdminister(grant access.Grant, q *ledger.Queue) error {
	return c.service.mayAdminister(grant, &q.Config)
}

// Touch counts as a use of a queue that has DeleteUnused.
func (c *Catalog) Touch(q *ledger.Queue) {
	if b := c.leader.backlogs.Get(q.ID); b != nil && c.current() {
		b.usage.touch()
	}
}

// DiskLow reports whether publishes are being refused for lack of disk space.
func (c *Catalog) DiskLow() bool { return c.service.disk.low }

// Observe has plain publishes that match a filter shown to Gateways.Route, until as many calls to
// Unobserve. They all are once the result is over.
func (c *Catalog) Observe(filter topic.Filter) *broker.Forwarding {
	if c.current() {
		c.observed.Put(filter, c.observed.Get(filter)+1)
		c.service.addBinding(filter)
	}
	return c.service.broker.AwaitForwarding(filter)
}

// Unobserve undoes Observe.
func (c *Catalog) Unobserve(filter topic.Filter) {
	count := c.observed.Get(filter)
	if count == 0 {
		return
	}
	c.observed.Put(filter, count-1)
	if count == 1 {
		c.observed.Delete(filter)
	}
	c.service.removeBinding(filter)
}

func (c *Catalog) unobserveAll() {
	for filter, count := range c.observed.All() {
		for range count {
			c.Unobserve(filter)
		}
	}
}

// HasWork reports whether the service needs an Advance, since a delivery has been taken or a queue touched.
func (c *Catalog) HasWork() bool { return c.current() && c.leader.dirty.Len() > 0 }

// Together calls a function, and delivers or drops no message until that has returned. What several
// consumers give back meanwhile thus goes on in its order in the queue.
func (c *Catalog) Together(f func()) {
	s := c.service
	if s.advancing || !c.current() {
		f()
		return
	}
	s.advancing = true
	f()
	s.advancing = false
	s.Advance()
}
