package queue

import (
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/meter"
)

// maxPaths is how many of its most recent queues and topics a session counts its publishes for.
const maxPaths = 256

// latencies are since the broker started. Latencies says what each means.
type latencies struct{ commit, wait meter.Histogram }

// pathKey is a queue, or a topic on its way to live subscribers.
type pathKey struct {
	queue uint64
	topic string
}

// countSafe counts what a proposal has done, for the metrics and the map.
func (s *Service) countSafe(p *proposal) {
	if len(p.outcome.Accepted) > 0 {
		s.latencies.commit.Observe(s.Now.Sub(p.proposed))
	}
	if p.session == nil {
		return // Plain publishes were counted as they came.
	}
	traffic := &s.broker.Traffic
	for _, accepted := range p.outcome.Accepted {
		publication := &p.publications[accepted.Offer]
		traffic.Confirmed++
		if publication.Private {
			traffic.Bytes += uint64(publication.Record.Size())
			continue
		}
		traffic.Count(publication.Topic, 1, uint64(publication.Record.Size()))
		p.session.countPath(pathKey{topic: publication.Topic}, publication.Topic)
	}
	for _, arrival := range p.outcome.Arrivals {
		p.session.countPath(pathKey{queue: arrival.Queue}, arrival.Message.Topic)
	}
}

// pathCount is the messages that have taken a path, and the topic of the latest.
type pathCount struct {
	key      pathKey
	topic    string
	messages uint64
}

func (c *Session) countPath(key pathKey, topic string) {
	c.paths.Limit = maxPaths
	count := c.paths.Get(key)
	if count == nil {
		count = &pathCount{key: key}
		c.paths.Add(key, count)
	}
	count.topic, count.messages = topic, count.messages+1
}

// timeWait notes how long a message waited for its first delivery.
func (s *Service) timeWait(m *cachedMessage) {
	if m.Progress.Attempts == 0 && !m.returned {
		s.latencies.wait.Observe(time.Duration(s.wallNow()) - time.Duration(m.Message.Queued))
	}
}

// Latencies implements inspect.Queues.
func (s *Service) Latencies() []meter.Latency {
	return []meter.Latency{
		{Name: "queues_commit", Histogram: s.latencies.commit, Help: "The time that a batch of publishes takes to be safe on the disk, or on a majority's."},
		{Name: "queues_wait", Histogram: s.latencies.wait, Help: "The time that a message is in a queue before its first delivery."},
	}
}

// Visible implements inspect.Queues.
func (s *Service) Visible(grant access.Grant) []durable.QueueInfo {
	if s.ledger == nil {
		return nil
	}
	return s.visibleQueues(grant)
}

// Flows implements inspect.Queues. It has hidden queues too.
func (s *Service) Flows() (flows []meter.Flow) {
	if !s.Serving() {
		return nil
	}
	for id, c := range s.sessions.All() {
		for count := range c.paths.Values() {
			path := meter.Path{Peer: id, Topic: count.topic}
			if b := s.backlogs.Get(count.key.queue); b != nil {
				path.Queue = b.queue.Config.Name
			} else if count.key.queue != 0 {
				continue // The queue has been deleted.
			}
			flows = append(flows, meter.Flow{Path: path, Messages: count.messages})
		}
		// Several consumers of one queue make one flow.
		places := map[*backlog]int{}
		for _, consumer := range c.consumers.All() {
			place, known := places[consumer.backlog]
			if !known {
				place, places[consumer.backlog] = len(flows), len(flows)
				flows = append(flows, meter.Flow{Path: meter.Path{Peer: id, Queue: consumer.backlog.queue.Config.Name, Consumes: true}})
			}
			flows[place].Messages += consumer.lastTag
		}
	}
	return flows
}
