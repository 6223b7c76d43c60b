package inspect

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
)

// sum fills in the totals and the subscriptions' rates.
func (o *overview) sum() {
	t, now, before := &o.totals, o.counts.totals, o.base.totals
	t.Peers, t.Subscriptions, t.DirectLinks = len(o.peers), len(o.subscriptions), len(o.links)
	t.Published, t.Delivered, t.Dropped = now.Published, now.Delivered, now.Dropped
	t.PublishRate, t.DeliverRate = o.rate(now.Published, before.Published), o.rate(now.Delivered, before.Delivered)
	for _, peer := range o.peers {
		t.SilentPeers += status.OneIf(peer.State == status.Silent || peer.State == status.Down)
	}
	for _, link := range o.links {
		t.DownLinks += status.OneIf(link.State == status.Down)
	}
	for _, sub := range o.subscriptions {
		t.Holding += status.OneIf(sub.State == status.Holding)
		t.Stalled += status.OneIf(sub.State == status.Stalled)
		t.QueuedBytes += sub.QueuedBytes
		o.counts.subscriptions[sub.key()] = sub.Delivered
		if !o.base.unreported[sub.Subscriber] {
			sub.Rate = o.rate(sub.Delivered, o.base.subscriptions[sub.key()])
		}
	}
}

// sort puts the worst rows first. It avoids sorting by figures that change quickly, so
// that rows keep their places for somebody who watches.
func (o *overview) sort() {
	slices.SortFunc(o.peers, func(x, y *status.Peer) int {
		return cmp.Or(severity(y.State)-severity(x.State), cmp.Compare(x.Kind, y.Kind), cmp.Compare(x.Name, y.Name), cmp.Compare(x.ID, y.ID))
	})
	slices.SortFunc(o.subscriptions, func(x, y *subscription) int {
		return cmp.Or(severity(y.State)-severity(x.State), cmp.Compare(y.Dropped, x.Dropped),
			cmp.Compare(x.Subscriber, y.Subscriber), cmp.Compare(x.Number, y.Number))
	})
	slices.SortFunc(o.links, func(x, y status.Link) int {
		if x.State != y.State {
			return severity(y.State) - severity(x.State)
		}
		return cmp.Or(cmp.Compare(y.Dropped, x.Dropped),
			cmp.Compare(x.Publisher, y.Publisher), cmp.Compare(x.Subscriber, y.Subscriber), cmp.Compare(x.Subscription, y.Subscription))
	})
}

func (a asker) isAdmin() bool { return !a.grant.Admin.IsEmpty() }

// sees reports whether the asker may see a subscription. Filters name topics, so another
// user's subscription needs a permission that covers its filters.
func (a asker) sees(sub *subscription) bool {
	if a.session != nil && a.session.Identity != "" && a.session.Identity == sub.user {
		return true
	}
	return a.isAdmin() && !slices.ContainsFunc(sub.filters, func(f topic.Filter) bool {
		return !a.grant.Admin.Covers(f) && !a.grant.Subscribe.Covers(f)
	})
}

// status returns as much of an overview as an asker may see.
func (s *Service) status(o *overview, a asker, limit int) status.Status {
	out := status.Status{
		Mode: s.broker.Config().Mode, Serving: s.broker.Serving(), UptimeSeconds: time.Duration(s.broker.Now).Seconds(),
		Peers: []status.Peer{}, Topics: []status.Topic{}, Subscriptions: []status.Subscription{},
		Links: []status.Link{}, Sections: s.sections(a, limit), Omitted: map[string]int{},
	}
	fits := func(list string, length int) bool {
		if length == limit {
			out.Omitted[list]++
		}
		return length < limit
	}
	for _, rows := range [...][]status.Topic{o.busyTopics, o.quietTopics} {
		for _, row := range rows {
			if a.grant.Sees(string(row.Name)) && fits("topics", len(out.Topics)) {
				out.Topics = append(out.Topics, row)
			}
		}
	}
	for _, sub := range o.subscriptions {
		if a.sees(sub) && fits("subscriptions", len(out.Subscriptions)) {
			out.Subscriptions = append(out.Subscriptions, sub.Subscription)
		}
	}
	if !a.isAdmin() {
		return out
	}
	out.Totals = new(o.totals)
	for _, peer := range o.peers {
		if fits("peers", len(out.Peers)) {
			out.Peers = append(out.Peers, *peer)
		}
	}
	for _, link := range o.links {
		if fits("links", len(out.Links)) {
			if !a.sees(o.subscriptionOf(link)) {
				link.Filters = nil
			}
			out.Links = append(out.Links, link)
		}
	}
	return out
}

func (o *overview) subscriptionOf(link status.Link) *subscription {
	return o.subscriptionByKey[flow.FeedKey{Subscriber: link.Subscriber, Subscription: link.Subscription}]
}

func (s *Service) sections(a asker, limit int) []status.Section {
	sections := []status.Section{}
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

// narrowed returns the part of an overview that concerns the peers whose description has some
// text in it, in any letter case. It has no topics. Only what the asker may see can match.
func (o *overview) narrowed(a asker, text string) *overview {
	text = strings.ToLower(text)
	has := func(field status.Text) bool { return strings.Contains(strings.ToLower(string(field)), text) }
	part, found := &overview{totals: o.totals, subscriptionByKey: o.subscriptionByKey}, map[message.PeerID]bool{}
	for _, sub := range o.subscriptions {
		if a.sees(sub) && (has(sub.Name) || has(status.Text(sub.State)) || slices.ContainsFunc(sub.Filters, has)) {
			found[sub.Subscriber] = true
		}
	}
	for _, peer := range o.peers {
		fields := []status.Text{status.Text(peer.ID.String()), peer.Name, peer.User, status.Text(peer.Address), status.Text(peer.Kind), status.Text(peer.State)}
		if a.isAdmin() && (found[peer.ID] || slices.ContainsFunc(fields, has)) {
			found[peer.ID], part.peers = true, append(part.peers, peer)
		}
	}
	part.subscriptions = slices.DeleteFunc(slices.Clone(o.subscriptions), func(sub *subscription) bool { return !found[sub.Subscriber] })
	part.links = slices.DeleteFunc(slices.Clone(o.links), func(link status.Link) bool { return !found[link.Publisher] && !found[link.Subscriber] })
	return part
}
