package inspect

import (
	"iter"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
)

// topics visits the topics that filter matches, in byte order, each with its
// publishers' routes. The slice is reused.
func (s *Service) topics(filter topic.Filter) iter.Seq2[string, []*flow.Route] {
	return func(yield func(string, []*flow.Route) bool) {
		var routes []*flow.Route
		for route := range s.broker.Hub().Routes(filter) {
			if len(routes) > 0 && routes[0].Topic != route.Topic {
				if !yield(routes[0].Topic, routes) {
					return
				}
				routes = routes[:0]
			}
			routes = append(routes, route)
		}
		if len(routes) > 0 {
			yield(routes[0].Topic, routes)
		}
	}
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
	for name, routes := range s.topics(q.Filter) {
		if name < q.From || !q.grant.Sees(name) {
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

func (s *Service) collectTopics(o *overview) {
	size := s.broker.Hub().Topics()
	o.topics, o.counts.streams = make([]status.Topic, 0, size), make(map[flow.StreamKey]uint64, size)
	for _, routes := range s.topics(access.Everything) {
		row := s.describeTopic(routes)
		for _, route := range routes {
			count, known := s.publishedOn(o, route)
			if !known {
				continue
			}
			row.Published += count
			o.counts.streams[route.StreamKey] = count
			row.Rate += s.rateOn(o, route)
		}
		o.topics = append(o.topics, row)
	}
}

// collectHolds finds the publishers that wait for full queues at the broker. Mostly there are none,
// and the topics need not be gone through.
func (s *Service) collectHolds(o *overview) {
	if !slices.ContainsFunc(o.subscriptions, func(sub *subscription) bool { return sub.State == status.Holding }) {
		return
	}
	for _, routes := range s.topics(access.Everything) {
		for _, sub := range s.holdersAtBroker(o, routes[0]) {
			for _, route := range routes {
				if s.passesBroker(route) || sub.Number == 0 {
					o.hold(sub, route.Publisher, sub.Number == 0 || s.broker.Hub().Pressure(route) == flow.Overrun)
				}
			}
		}
	}
}

// passesBroker reports whether native subscribers get a route's messages from the broker.
func (s *Service) passesBroker(route *flow.Route) bool {
	return s.broker.Config().Mode == message.Routing || s.broker.Session(route.Publisher) == nil
}

func (s *Service) publishedOn(o *overview, route *flow.Route) (count uint64, known bool) {
	if s.passesBroker(route) {
		return max(route.Next, 1) - 1, true
	}
	count, known = o.published[route.StreamKey]
	return count, known
}

// rateOn is zero for a route whose count is unknown, now or at the last survey.
func (s *Service) rateOn(o *overview, route *flow.Route) float64 {
	count, _ := s.publishedOn(o, route)
	if before, had := o.base.streams[route.StreamKey]; had || !o.base.unreported[route.Publisher] {
		return o.rate(count, before)
	}
	return 0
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
