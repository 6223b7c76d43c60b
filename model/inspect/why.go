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
	service  *Service
	filter   topic.Filter
	overview *overview
	// publishers and uplinks are those that have been examined.
	publishers, uplinks map[message.PeerID]bool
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

func (s *Service) newDiagnosis(o *overview, q question) *diagnosis {
	d := &diagnosis{asker: q.asker, service: s, filter: q.Filter, overview: o, publishers: map[message.PeerID]bool{}, uplinks: map[message.PeerID]bool{}}
	d.Filter, d.Findings = status.Text(q.Filter.String()), []status.Finding{}
	return d
}

// advance implements draft.
func (d *diagnosis) advance(c *census) bool {
	s := d.service
	if err := s.broker.Config().Terms.Names().CheckFilter(d.filter); err != nil {
		d.find(status.Invalid, "%v", err)
		s.findNearMisses(d)
		return true
	}
	if err := d.grant.CheckSubscribe(d.filter); err != nil {
		d.find(status.Permission, "%v", err)
		return true
	}
	if !s.walk(c, d.filter, d.examineTopic) {
		return false
	}
	if d.Matching == 0 {
		s.explainAbsence(d.overview, d)
	} else {
		d.examineFlow(d.overview)
	}
	return true
}

// compose implements draft.
func (d *diagnosis) compose(int) any { return d.Diagnosis }

func (d *diagnosis) examineTopic(name string, routes []*flow.Route) {
	if d.grant.Subscribe.Permits(name) {
		d.Matching++
		d.examinePublishers(d.overview, routes)
		for _, route := range routes {
			d.service.examineRoute(d.overview, d, route)
		}
	} else if d.grant.Sees(name) {
		d.find(status.Permission, "%.200q matches, but %s has no permission to read it", name, d.grant.Holder)
	}
}

func (d *diagnosis) examinePublishers(o *overview, routes []*flow.Route) {
	for _, route := range routes {
		peer := o.peerByID[route.Publisher]
		if peer == nil || d.publishers[peer.ID] {
			continue
		}
		d.publishers[peer.ID] = true
		switch peer.State {
		case status.Down:
			d.find(status.Unresponsive, "publisher %s of %.200q has lost its connection to the broker", o.named(peer.ID), route.Topic)
		case status.Silent:
			d.find(status.Unresponsive, "publisher %s of %.200q does not answer the broker; it may be frozen", o.named(peer.ID), route.Topic)
		}
	}
}

// examineRoute looks for what stands between one publisher's topic and its subscribers.
func (s *Service) examineRoute(o *overview, d *diagnosis, route *flow.Route) {
	obstacles := o.obstacles[route.Publisher]
	if len(obstacles) == 0 {
		return
	}
	for _, feed := range s.broker.Hub().Targets(route) {
		found := obstacles[feed.Key]
		if found.dialFailure != "" {
			d.find(status.Undialable, "%s cannot dial publisher %s at %q: %q; the publisher's --advertise sets that address",
				d.describe(o.subscriptionByKey[feed.Key]), o.named(route.Publisher), found.address, found.dialFailure)
		}
		if found.holds {
			d.findHolder(o.subscriptionByKey[feed.Key], route.Publisher)
		}
	}
	if _, observers := s.broker.AudienceOf(route.Topic); d.uplinks[route.Publisher] || !s.passesBroker(route) && len(observers) == 0 {
		return
	}
	d.uplinks[route.Publisher] = true
	for _, sub := range o.subscriptions {
		if obstacles[sub.key()].holdsUplink {
			d.findHolder(sub, route.Publisher)
		}
	}
}

func (d *diagnosis) findHolder(sub *subscription, publisher message.PeerID) {
	d.find(status.HeldBack, "%s is slow, and is holding publisher %s back", d.describe(sub), d.overview.named(publisher))
}

func (d *diagnosis) describe(sub *subscription) string {
	if !d.sees(sub) {
		return "a subscriber"
	}
	return fmt.Sprintf("subscriber %s of %.200q", d.overview.named(sub.Subscriber), sub.Filters[0])
}

// examineFlow looks for subscribers with this very filter that have stopped, and for silence.
func (d *diagnosis) examineFlow(o *overview) {
	for _, sub := range o.subscriptions {
		if sub.State == status.Stalled && d.sees(sub) && slices.Contains(sub.filters, d.filter) {
			d.find(status.Unresponsive, "%s has stopped consuming, and has lost %d messages", d.describe(sub), sub.Dropped)
		}
	}
	flowing := slices.ContainsFunc(o.busyTopics, func(t status.Topic) bool {
		return d.filter.Matches(string(t.Name)) && d.grant.Subscribe.Permits(string(t.Name))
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
