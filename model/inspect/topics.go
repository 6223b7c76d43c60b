package inspect

import (
	"iter"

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
	_, taps := s.broker.AudienceOf(routes[0].Topic)
	return status.Topic{
		Name: status.Text(routes[0].Topic), Publishers: len(routes),
		Subscriptions: len(s.broker.Hub().Targets(routes[0])) + len(taps),
	}
}

func (s *Service) topicPage(q question, limit int) status.TopicPage {
	page := status.TopicPage{Topics: []status.Topic{}}
	for name, routes := range s.topics(q.Filter) {
		if name < q.From || !q.grant.Sees(name) {
			continue
		}
		if page.More = len(page.Topics) == limit; page.More {
			break
		}
		page.Topics = append(page.Topics, s.describeTopic(routes))
	}
	return page
}

func (s *Service) paintTopics(p *picture) {
	for _, routes := range s.topics(access.Everything) {
		row := s.describeTopic(routes)
		for _, route := range routes {
			count, known := s.publishedOn(p, route)
			if !known {
				continue
			}
			row.Published += count
			p.counts.streams[route.StreamKey] = count
			if before, had := p.base.streams[route.StreamKey]; had || !p.base.unheard[route.Publisher] {
				row.Rate += p.rate(count, before)
			}
		}
		for _, sub := range s.holdersAtBroker(p, routes[0]) {
			for _, route := range routes {
				if s.passesBroker(route) || sub.Number == 0 {
					p.hold(sub, route.Publisher)
				}
			}
		}
		p.topics = append(p.topics, row)
	}
}

// passesBroker reports whether native subscribers get a route's messages from the broker.
func (s *Service) passesBroker(route *flow.Route) bool {
	return s.broker.Config().Mode == message.Routing || s.broker.Session(route.Publisher) == nil
}

func (s *Service) publishedOn(p *picture, route *flow.Route) (count uint64, known bool) {
	if s.passesBroker(route) {
		return max(route.Next, 1) - 1, true
	}
	count, known = p.published[route.StreamKey]
	return count, known
}

// holdersAtBroker returns the subscriptions to a route whose queues here are full.
func (s *Service) holdersAtBroker(p *picture, route *flow.Route) (holders []*subscription) {
	add := func(key flow.FeedKey, full bool) {
		if sub := p.subscriptionByKey[key]; sub != nil && full {
			holders = append(holders, sub)
		}
	}
	for _, feed := range s.broker.Hub().Targets(route) {
		if feed.Holding() {
			add(feed.Key, true)
		}
	}
	_, taps := s.broker.AudienceOf(route.Topic)
	for _, tap := range taps {
		add(flow.FeedKey{Subscriber: edge.PeerOf(tap)}, tap.Full())
	}
	return holders
}
