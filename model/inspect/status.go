package inspect

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
)

// sum fills in the totals and the subscriptions' rates.
func (p *picture) sum() {
	t, now, before := &p.totals, p.counts.totals, p.base.totals
	t.Peers, t.Topics, t.Subscriptions, t.DirectLinks = len(p.peers), len(p.topics), len(p.subscriptions), len(p.links)
	t.Published, t.Delivered, t.Dropped = now.Published, now.Delivered, now.Dropped
	t.PublishRate, t.DeliverRate = p.rate(now.Published, before.Published), p.rate(now.Delivered, before.Delivered)
	for _, peer := range p.peers {
		t.SilentPeers += one(peer.State == status.Silent || peer.State == status.Down)
	}
	for _, link := range p.links {
		t.DownLinks += one(link.State == status.Down)
	}
	for _, sub := range p.subscriptions {
		t.Holding += one(sub.State == status.Holding)
		t.Stalled += one(sub.State == status.Stalled)
		t.QueuedBytes += sub.QueuedBytes
		if p.counts.subscriptions[sub.key()] = sub.Delivered; !p.base.unheard[sub.Subscriber] {
			sub.Rate = p.rate(sub.Delivered, p.base.subscriptions[sub.key()])
		}
	}
}

func one(counts bool) int {
	if counts {
		return 1
	}
	return 0
}

// sort puts trouble first. It leaves figures that change by the moment out of
// it where it can, so that rows keep their places for somebody who watches.
func (p *picture) sort() {
	slices.SortFunc(p.peers, func(x, y *status.Peer) int {
		return cmp.Or(gravity(y.State)-gravity(x.State), cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Name, y.Name), cmp.Compare(x.ID, y.ID))
	})
	slices.SortStableFunc(p.topics, func(x, y status.Topic) int { return one(y.Rate > 0) - one(x.Rate > 0) })
	slices.SortFunc(p.subscriptions, func(x, y *subscription) int {
		return cmp.Or(gravity(y.State)-gravity(x.State), cmp.Compare(y.Dropped, x.Dropped),
			cmp.Compare(x.Subscriber, y.Subscriber), cmp.Compare(x.Number, y.Number))
	})
	slices.SortFunc(p.links, func(x, y status.Link) int {
		if x.State != y.State {
			return gravity(y.State) - gravity(x.State)
		}
		return cmp.Or(cmp.Compare(y.Dropped, x.Dropped),
			cmp.Compare(x.Publisher, y.Publisher), cmp.Compare(x.Subscriber, y.Subscriber), cmp.Compare(x.Subscription, y.Subscription))
	})
}

func (a asker) isAdmin() bool { return !a.grant.Admin.IsEmpty() }

// sees keeps others' filters, which name topics, from whoever may not know those.
func (a asker) sees(sub *subscription) bool {
	if a.session != nil && a.session.Identity != "" && a.session.Identity == sub.user {
		return true
	}
	return a.isAdmin() && !slices.ContainsFunc(sub.filters, func(f topic.Filter) bool {
		return !a.grant.Admin.Covers(f) && !a.grant.Subscribe.Covers(f)
	})
}

// status returns as much of a picture as an asker may see.
func (s *Service) status(p *picture, a asker, limit int) status.Status {
	out := status.Status{
		Mode: s.broker.Config().Mode, Serving: s.broker.Serving(), UptimeSeconds: time.Duration(s.broker.Now).Seconds(),
		Peers: []status.Peer{}, Topics: []status.Topic{}, Subscriptions: []status.Subscription{},
		Links: []status.Link{}, Sections: []status.Section{}, Omitted: map[string]int{},
	}
	fits := func(list string, length int) bool {
		if length == limit {
			out.Omitted[list]++
		}
		return length < limit
	}
	for _, row := range p.topics {
		if a.grant.Sees(string(row.Name)) && fits("topics", len(out.Topics)) {
			out.Topics = append(out.Topics, row)
		}
	}
	for _, sub := range p.subscriptions {
		if a.sees(sub) && fits("subscriptions", len(out.Subscriptions)) {
			out.Subscriptions = append(out.Subscriptions, sub.Subscription)
		}
	}
	out.Sections = s.appendSections(out.Sections, a, limit)
	if !a.isAdmin() {
		return out
	}
	out.Totals = new(p.totals)
	for _, peer := range p.peers {
		if fits("peers", len(out.Peers)) {
			out.Peers = append(out.Peers, *peer)
		}
	}
	for _, link := range p.links {
		if fits("links", len(out.Links)) {
			out.Links = append(out.Links, link)
		}
	}
	return out
}

func (s *Service) appendSections(sections []status.Section, a asker, limit int) []status.Section {
	for _, contributor := range append([]Contributor{s.broker}, s.contributors...) {
		section := contributor.Section(a.grant, limit)
		if !a.isAdmin() {
			section.Figures = nil
		}
		if section.Name != "" {
			sections = append(sections, section)
		}
	}
	return sections
}
