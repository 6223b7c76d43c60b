package inspect

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/meter"
	"example.com/tandem/model/status"
	"example.com/tandem/model/wire"
)

// Metrics is what a scrape shows.
type Metrics struct {
	status.Summary
	Latencies []meter.Latency
	// Filters is those of the chosen filters whose topics the asker may all see.
	Filters []meter.Filter
	// Queues is those with the largest backlogs, and QueuesOmitted counts the others.
	Queues        []durable.QueueInfo
	QueuesOmitted int
}

// AskMetrics is AskStatus for the metrics, which have series for at most that many queues.
func (s *Service) AskMetrics(id uint64, grant access.Grant, queues int) error {
	return s.enqueue(question{wire.Ask{ID: id, Question: wire.Question{About: wire.AboutSummary, Limit: queues}}, asker{grant: grant}})
}

func (s *Service) answerSampled() {
	totals := s.sumDigests()
	for _, q := range s.sample.sampled {
		if !s.dequeue(&q) {
			continue
		}
		if q.session == nil {
			s.answerDriver(Answered{ID: q.ID, Metrics: s.metrics(totals, q)})
		} else {
			s.answer(q, func(limit int) any { return s.summary(totals, q.asker, limit) })
		}
	}
	s.sample.sampled = nil
}

// sumDigests returns the totals from what the broker knows, and from each client's latest report.
func (s *Service) sumDigests() status.Totals {
	counts := s.totals()
	t := status.Totals{
		Topics: s.broker.Hub().Topics(), Published: counts.Published, Delivered: counts.Delivered, Dropped: counts.Dropped,
		Refused: counts.Refused, Confirmed: s.broker.Traffic.Confirmed, PublishedBytes: s.broker.Traffic.Bytes,
	}
	// A subscription is in the worst state that any of its sources has found.
	worst := map[flow.FeedKey]string{}
	note := func(key flow.FeedKey, state string) {
		if before := worst[key]; severity(state) > max(severity(before), 0) {
			t.Holding += status.OneIf(state == status.Holding)
			t.Stalled += status.OneIf(state == status.Stalled) - status.OneIf(before == status.Stalled)
			worst[key] = state
		}
	}
	for id, session := range s.broker.Sessions() {
		probe, owes := s.sample.probed[id]
		t.Peers++
		t.SilentPeers += status.OneIf(session.Conn() == nil || owes && s.Now.Sub(probe.at) >= surveyTimeout || s.missedSurvey(id))
		for _, spec := range session.Subscriptions() {
			t.Subscriptions++
			if feed := s.broker.Hub().Feed(flow.FeedKey{Subscriber: id, Subscription: spec.Subscription}); feed != nil {
				t.QueuedBytes += feed.QueuedBytes()
				note(feed.Key, stateOf(feed.Report()))
			}
		}
		d := s.sample.digests[id]
		t.QueuedBytes, t.DirectLinks = t.QueuedBytes+d.queuedBytes, t.DirectLinks+d.links
		for _, feed := range d.troubled {
			if key := (flow.FeedKey{Subscriber: feed.Subscriber, Subscription: feed.Subscription}); session.Serves(key) {
				t.DownLinks += status.OneIf(!feed.Attached)
				note(key, stateOf(feed))
			}
		}
	}
	for _, session := range s.edge.Describe() {
		t.Peers++
		t.Subscriptions += status.OneIf(len(session.Filters) > 0)
		t.QueuedBytes += session.Subscription.QueuedBytes
		note(flow.FeedKey{Subscriber: session.Peer.ID}, session.Subscription.State)
	}
	down := len(s.stock.DownTaps())
	t.Peers, t.SilentPeers = t.Peers+down, t.SilentPeers+down
	return t
}

func (s *Service) summary(totals status.Totals, a asker, limit int) status.Summary {
	out := status.Summary{
		Mode: s.broker.Config().Mode, Serving: s.broker.Serving(), UptimeSeconds: time.Duration(s.broker.Now).Seconds(),
		Sections: s.sections(a, limit),
	}
	if a.isAdmin() {
		out.Totals = &totals
	}
	return out
}

func (s *Service) metrics(totals status.Totals, q question) *Metrics {
	m := &Metrics{Summary: s.summary(totals, q.asker, 1), Latencies: []meter.Latency{
		{Name: "publish_latency", Histogram: s.broker.Traffic.Arrival,
			Help: "The time from a native client's Publish to the broker, in routing mode, for one message of each frame. It depends on both clocks."},
		{Name: "client_round_trip", Histogram: s.roundTrips, Help: "The time that clients take to answer the broker's probes."},
	}}
	for _, filter := range s.broker.Traffic.Filters {
		if q.grant.Admin.Covers(filter.Filter) || q.grant.Subscribe.Covers(filter.Filter) {
			m.Filters = append(m.Filters, filter)
		}
	}
	if s.queues != nil {
		m.Latencies = append(m.Latencies, s.queues.Latencies()...)
		all := s.queues.Visible(q.grant)
		slices.SortFunc(all, func(x, y durable.QueueInfo) int {
			return cmp.Or(cmp.Compare(y.Messages, x.Messages), cmp.Compare(x.Config.Name, y.Config.Name))
		})
		m.Queues = all[:min(len(all), q.Limit)]
		m.QueuesOmitted = len(all) - len(m.Queues)
	}
	return m
}
