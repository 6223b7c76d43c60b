package inspect

import (
	"iter"

	"example.com/tandem/model/edge"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
)

// topics visits the topics that filter matches, in byte order, each with its publishers' routes.
func (s *Service) topics(filter topic.Filter) iter.Seq2[string, []*flow.Route] {
	return s.broker.Hub().TopicsFrom(filter, "")
}

func (s *Service) describeTopic(routes []*flow.Route) status.Topic {
	_, observers := s.broker.AudienceOf(routes[0].Topic)
	row := status.Topic{Name: status.Text(routes[0].Topic), Publishers: len(routes), Subscriptions: len(observers)}
	for _, feed := range s.broker.Hub().Targets(routes[0]) {
		// A feed outlasts an expired subscriber by the resume time, but is no subscription.
		row.Subscriptions += status.OneIf(s.broker.Session(feed.Key.Subscriber) != nil)
	}
	return row
}

func (s *Service) topicPage(q question, limit int) status.TopicPage {
	page := status.TopicPage{Topics: []status.Topic{}}
	for name, routes := range s.broker.Hub().TopicsFrom(q.Filter, q.From) {
		if !q.grant.Sees(name) {
			continue
		}
		if len(page.Topics) == limit {
			page.More = true
			break
		}
		page.Topics = append(page.Topics, s.describeTopic(routes))
	}
	return page
}

// countTopic gives a topic its row, and each of its streams a rate.
func (s *Service) countTopic(o *overview, routes []*flow.Route) {
	row := s.describeTopic(routes)
	for _, route := range routes {
		now, known := s.readStream(o, route)
		if !known {
			continue
		}
		before, had := o.base.streams[route.StreamKey]
		if !had {
			before.at = o.base.at
		}
		if had || !o.base.unreported[route.Publisher] {
			now.rate = perSecond(now.published, before.published, now.at.Sub(before.at))
		}
		o.counts.streams[route.StreamKey] = now
		row.Published, row.Rate = row.Published+now.published, row.Rate+now.rate
	}
	if row.Rate > 0 {
		o.busyTopics = append(o.busyTopics, row)
	} else {
		o.quietTopics = append(o.quietTopics, row)
	}
}

// findHolds finds the publishers of a topic that wait for full queues at the broker.
func (s *Service) findHolds(o *overview, routes []*flow.Route) {
	for _, sub := range s.holdersAtBroker(o, routes[0]) {
		for _, route := range routes {
			if s.passesBroker(route) || sub.Number == 0 {
				o.hold(sub, route.Publisher, sub.Number == 0 || s.broker.Hub().Pressure(route) == flow.Overrun)
			}
		}
	}
}

// passesBroker reports whether native subscribers get a route's messages from the broker.
func (s *Service) passesBroker(route *flow.Route) bool {
	return s.broker.Config().Mode == message.Routing || s.broker.Session(route.Publisher) == nil
}

func (s *Service) readStream(o *overview, route *flow.Route) (r reading, known bool) {
	if s.passesBroker(route) {
		return reading{published: max(route.Next, 1) - 1, at: s.Now}, true
	}
	published, known := o.published[route.StreamKey]
	return reading{published: published, at: o.counts.at}, known
}

// holdersAtBroker returns the subscriptions to a route whose queues here are full.
func (s *Service) holdersAtBroker(o *overview, route *flow.Route) (holders []*subscription) {
	for _, feed := range s.broker.Hub().Targets(route) {
		if sub := o.subscriptionByKey[feed.Key]; sub != nil && feed.Holding() {
			holders = append(holders, sub)
		}
	}
	_, observers := s.broker.AudienceOf(route.Topic)
	for _, observer := range observers {
		if sub := o.subscriptionByKey[flow.FeedKey{Subscriber: edge.PeerOf(observer)}]; sub != nil && observer.Full() {
			holders = append(holders, sub)
		}
	}
	return holders
}
