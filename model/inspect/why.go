package inspect

import (
	"fmt"
	"slices"

	"example.com/tandem/model/flow"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
)

// maxPerReason bounds the findings of one kind.
const maxPerReason = 3

// A diagnosis never depends on a topic that the asker may not see: it is the same
// whether or not that topic exists.
type diagnosis struct {
	status.Diagnosis
	asker
	filter topic.Filter
}

func (d *diagnosis) find(reason status.Reason, format string, args ...any) {
	finding, alike := status.Finding{Reason: reason, Detail: status.Text(fmt.Sprintf(format, args...))}, 0
	for _, earlier := range d.Findings {
		alike += status.OneIf(earlier.Reason == reason)
	}
	if alike < maxPerReason && !slices.Contains(d.Findings, finding) {
		d.Findings = append(d.Findings, finding)
	}
}

func (s *Service) diagnose(o *overview, a asker, filter topic.Filter) status.Diagnosis {
	d := &diagnosis{asker: a, filter: filter}
	d.Filter, d.Findings = status.Text(filter.String()), []status.Finding{}
	if err := s.broker.Config().Terms.Names().CheckFilter(filter); err != nil {
		d.find(status.Invalid, "%v", err)
		s.findNearMisses(d)
		return d.Diagnosis
	}
	if err := a.grant.CheckSubscribe(filter); err != nil {
		d.find(status.Permission, "%v", err)
		return d.Diagnosis
	}
	publishers := map[message.PeerID]bool{}
	for name, routes := range s.topics(filter) {
		if a.grant.Subscribe.Permits(name) {
			d.Matching++
			d.examinePublishers(o, routes, publishers)
		} else if a.grant.Sees(name) {
			d.find(status.Permission, "%.200q matches, but %s has no permission to read it", name, a.grant.Holder)
		}
	}
	if d.Matching == 0 {
		s.explainAbsence(o, d)
	} else {
		d.examineFlow(o, publishers)
	}
	return d.Diagnosis
}

func (d *diagnosis) examinePublishers(o *overview, routes []*flow.Route, publishers map[message.PeerID]bool) {
	for _, route := range routes {
		peer := o.peerByID[route.Publisher]
		if peer == nil || publishers[peer.ID] {
			continue
		}
		publishers[peer.ID] = true
		switch peer.State {
		case status.Down:
			d.find(status.Unresponsive, "publisher %s of %.200q has lost its connection to the broker", peer.ID, route.Topic)
		case status.Silent:
			d.find(status.Unresponsive, "publisher %s of %.200q does not answer the broker; it may be frozen", peer.ID, route.Topic)
		}
	}
}

// examineFlow looks for what stands between publishers and their subscribers.
func (d *diagnosis) examineFlow(o *overview, publishers map[message.PeerID]bool) {
	for _, link := range o.links {
		if publishers[link.Publisher] && link.Cause != "" {
			d.find(status.Undialable, "a subscriber cannot dial publisher %s at %q: %q; the publisher's --advertise sets that address",
				link.Publisher, link.Address, link.Cause)
		}
	}
	for _, sub := range o.subscriptions {
		who := "a subscriber"
		if d.sees(sub) {
			who = fmt.Sprintf("subscriber %s of %.200q", sub.Subscriber, sub.Filters[0])
			if sub.State == status.Stalled && slices.Contains(sub.filters, d.filter) {
				d.find(status.Unresponsive, "%s has stopped consuming, and has lost %d messages", who, sub.Dropped)
			}
		}
		if held := slices.IndexFunc(sub.Holds, func(id message.PeerID) bool { return publishers[id] }); held >= 0 {
			d.find(status.HeldBack, "%s is slow, and is holding publisher %s back", who, sub.Holds[held])
		}
	}
	flowing := slices.ContainsFunc(o.topics, func(t status.Topic) bool {
		return t.Rate > 0 && d.filter.Matches(string(t.Name)) && d.grant.Subscribe.Permits(string(t.Name))
	})
	if !flowing && len(d.Findings) == 0 {
		d.find(status.Quiet, "its publishers sent nothing in the last %.1f s, and a subscription gets only what is published after it begins",
			o.counts.at.Sub(o.base.at).Seconds())
	}
}

func (s *Service) explainAbsence(o *overview, d *diagnosis) {
	if d.grant.Subscribe.Covers(d.filter) {
		d.find(status.NoPublisher, "no publisher has a topic that matches")
	} else {
		d.find(status.NoPublisher, "no publisher has a topic that matches and that %s may read", d.grant.Holder)
		d.find(status.Permission, "%s has permission to read only part of what the filter matches", d.grant.Holder)
	}
	s.findNearMisses(d)
	if !d.isAdmin() {
		return
	}
	for _, peer := range o.peers {
		if peer.Kind == "tap" && peer.State == status.Down {
			d.find(status.Undialable, "the broker cannot dial the tap %q: %q", peer.Address, peer.Cause)
		}
		if peer.Refused > 0 {
			d.find(status.Permission, "the %s port refused %d messages from %q, for a missing permission or for their size; see the broker's log",
				peer.Kind, peer.Refused, peer.Address)
		}
	}
}
