package inspection

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/internal/reference"
)

// query is a filter to ask about.
type query struct {
	filter  topic.Filter
	invalid bool
	// misses is all the ways in which it nearly matches.
	misses []miss
}

// miss is a better filter, which `why` must offer if the asker can see a topic that it matches.
type miss struct {
	reason status.Reason
	better topic.Filter
}

func spelling(better ...topic.Filter) (misses []miss) {
	for _, f := range better {
		misses = append(misses, miss{status.Spelling, f})
	}
	return misses
}

func dialect(better ...topic.Filter) (misses []miss) {
	for _, f := range better {
		misses = append(misses, miss{status.Dialect, f})
	}
	return misses
}

// reserved stands for the advice that a leading wildcard skips topics that begin with $.
var reserved = prefix("$")

var queries = []query{
	{filter: mqtt(floodTopic)},
	{filter: access.Everything},
	{filter: mqtt("#"), misses: dialect(amqp("#"), access.Everything, reserved)},
	{filter: mqtt("ticker/+"), misses: dialect(prefix("ticker/"), mqtt("ticker/+/#"))},
	{filter: mqtt("prices/eur"), misses: spelling(mqtt("prices/usd"))},
	{filter: prefix("news/")},
	{filter: mqtt("weather/#")},
	{filter: mqtt(strings.Repeat("long", 51))},

	{filter: mqtt("price/#"), misses: spelling(mqtt("prices/#"))},
	{filter: mqtt("NEWS/SPORT"), misses: spelling(mqtt("news/sport"))},
	{filter: mqtt("nwes/sprt"), misses: spelling(mqtt("news/sport"))},
	{filter: mqtt("nwes/sprot")},
	{filter: mqtt("+/eru")},
	{filter: mqtt("+/euro"), misses: spelling(mqtt("+/eur"))},
	{filter: mqtt("/prices/+"), misses: spelling(mqtt("prices/+"))},
	{filter: mqtt("root/+"), misses: spelling(mqtt("/root/+"))},
	{filter: amqp("#.eror"), misses: spelling(amqp("#.error"))},
	{filter: amqp("log.*.error"), misses: spelling(amqp("logs.*.error"))},
	{filter: prefix("nevs"), misses: spelling(prefix("news"))},

	{filter: mqtt("logs.*.error"), misses: append(dialect(amqp("logs.*.error")), spelling(mqtt("logs.app.error"))...)},
	{filter: mqtt("logs/+/error"), misses: dialect(amqp("logs.*.error"))},
	{filter: mqtt("news.>"), misses: dialect(mqtt("news/#"))},
	{filter: mqtt("news/*"), misses: dialect(mqtt("news/+"), prefix("news/"))},
	{filter: mqtt("news"), misses: dialect(mqtt("news/#"), prefix("news"))},
	{filter: amqp("+/sport"), misses: dialect(mqtt("+/sport"), mqtt("+/sport/#"))},
	{filter: prefix("news/sport 1"), misses: append(dialect(prefix("news/sport")), spelling(prefix("news/sport"))...)},
	{filter: mqtt("+/load"), misses: dialect(reserved)},
	{filter: mqtt("news#"), invalid: true, misses: dialect(prefix("news"))},
	{filter: mqtt("logs.#"), invalid: true, misses: dialect(amqp("logs.#"), prefix("logs."))},
}

// judgeDiagnosis holds a diagnosis to the causes that the whole status shows.
func (r *run) judgeDiagnosis(got status.Diagnosis, asker *peer, q query) {
	var seen, readable []string
	for _, row := range r.latest.Topics {
		name := string(row.Name)
		if reference.Sees(asker.grant, name) {
			seen = append(seen, name)
		}
		if !q.invalid && reference.Matches(q.filter, name) && reference.Permits(asker.grant.Subscribe, name) {
			readable = append(readable, name)
		}
	}
	want := r.causes(asker, q, seen, readable)
	counts := map[status.Reason]int{}
	for _, finding := range got.Findings {
		counts[finding.Reason]++
		mentions := func(words string) bool { return strings.Contains(string(finding.Detail), words) }
		r.require(slices.ContainsFunc(want[finding.Reason], mentions), Diagnosed, "for %q, %s is told %+v, and the causes are %q", q.filter, asker.name, finding, want)
		for _, row := range r.latest.Topics {
			name := string(row.Name)
			r.require(slices.Contains(seen, name) || !mentions(name) || strings.Contains(q.filter.Pattern, name), Discreet, "%s may not see %s, and is told %+v", asker.name, name, finding)
		}
	}
	const mostPerReason = 3
	for _, reason := range slices.Sorted(maps.Keys(want)) {
		r.require(counts[reason] == min(len(want[reason]), mostPerReason), Diagnosed, "for %q, %s is told %+v, and the causes are %q", q.filter, asker.name, got.Findings, want)
	}
	r.require(got.Matching == len(readable) && string(got.Filter) == q.filter.String(), Diagnosed, "%q matches %q, but the answer is %+v", q.filter, readable, got)
}

// causes is, for each reason, some words that each finding must have.
type causes map[status.Reason][]string

func (c causes) add(applies bool, reason status.Reason, words string) {
	if applies {
		c[reason] = append(c[reason], words)
	}
}

func (r *run) causes(asker *peer, q query, seen, readable []string) causes {
	c, scope := causes{}, asker.grant.Subscribe
	switch {
	case q.invalid:
		c.add(true, status.Invalid, strconv.Quote(q.filter.Pattern))
		c.addMisses(q, seen)
		return c
	case !scope.Touches(q.filter):
		c.add(true, status.Permission, "may not subscribe")
		return c
	}
	for _, name := range seen {
		c.add(reference.Matches(q.filter, name) && !slices.Contains(readable, name), status.Permission, strconv.Quote(name))
	}
	if len(readable) > 0 {
		r.addObstacles(c, asker, q.filter, readable)
		return c
	}
	c.add(true, status.NoPublisher, "no publisher")
	c.add(!scope.Covers(q.filter), status.Permission, "only part")
	c.addMisses(q, seen)
	c.add(asker.isAdmin() && r.DeadTap, status.Undialable, deadTap)
	for _, p := range r.peers {
		if p.refused > 0 {
			c.add(asker.isAdmin(), status.Permission, p.socket.Local)
		}
	}
	return c
}

func (c causes) addMisses(q query, seen []string) {
	for _, m := range q.misses {
		words := strconv.Quote(m.better.Pattern)
		if m.better == reserved {
			words = "begin with $"
		}
		missed := func(name string) bool {
			return reference.Matches(m.better, name) && (q.invalid || !reference.Matches(q.filter, name))
		}
		c.add(slices.ContainsFunc(seen, missed), m.reason, words)
	}
}

// named returns how a finding speaks of a peer.
func (r *run) named(p *peer) string {
	if p.name == "" {
		return r.rowOf(p).ID.String()
	}
	return fmt.Sprintf("%s (%q)", r.rowOf(p).ID, p.name)
}

func (r *run) describe(asker *peer, sub *subscription) string {
	if !asker.sees(sub) {
		return "a subscriber"
	}
	row := find(r, r.latest.Subscriptions, "a subscription", func(row status.Subscription) bool { return r.subscriptionOf(row) == sub })
	return fmt.Sprintf("subscriber %s of %q", r.named(sub.owner), row.Filters[0])
}

// addObstacles adds what stands between the publishers of some topics and their subscribers.
func (r *run) addObstacles(c causes, asker *peer, filter topic.Filter, readable []string) {
	for _, p := range r.peers {
		if p.state == gone || !slices.ContainsFunc(p.streams, func(s *stream) bool { return slices.Contains(readable, s.topic) }) {
			continue
		}
		id := r.rowOf(p).ID
		c.add(p.state == status.Silent, status.Unresponsive, "does not answer")
		c.add(p.state == status.Down, status.Unresponsive, "lost its connection")
		if p == r.held && slices.Contains(readable, floodTopic) {
			c.add(true, status.HeldBack, r.describe(asker, r.holder)+" is slow, and is holding publisher "+r.named(p))
		}
		for _, link := range r.latest.Links {
			words := fmt.Sprintf("%s cannot dial publisher %s at %q: %q", r.describe(asker, r.subscriptionOfLink(link)), r.named(p), link.Address, link.Cause)
			c.add(link.Publisher == id && link.Cause != "" && !slices.Contains(c[status.Undialable], words), status.Undialable, words)
		}
	}
	for _, row := range r.latest.Subscriptions {
		if sub := r.subscriptionOf(row); row.State == status.Stalled {
			c.add(slices.Contains(sub.filters, filter) && asker.sees(sub), status.Unresponsive, "has lost "+strconv.FormatUint(row.Dropped, 10))
		}
	}
	flows := slices.ContainsFunc(r.latest.Topics, func(row status.Topic) bool { return row.Rate > 0 && slices.Contains(readable, string(row.Name)) })
	c.add(len(c) == 0 && !flows, status.Quiet, "sent nothing in the last 0.5 s")
}
