package inspection

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/internal/reference"
)

func (p *peer) isAdmin() bool { return len(p.grant.Admin.Allow) > 0 }

// sees follows the manual: users see their own subscriptions, and others' need an admin
// permission and one that covers their filters. The suite "readers" checks Covers.
func (p *peer) sees(sub *subscription) bool {
	uncovered := func(f topic.Filter) bool { return !p.grant.Admin.Covers(f) && !p.grant.Subscribe.Covers(f) }
	return p.user != "" && p.user == sub.owner.user || p.isAdmin() && !slices.ContainsFunc(sub.filters, uncovered)
}

// subscriptionOf returns the subscription that a row of the whole status stands for.
func (r *run) subscriptionOf(row status.Subscription) *subscription {
	owner := find(r, r.peers, "a subscriber", func(p *peer) bool { return p.state != gone && r.rowOf(p).ID == row.Subscriber })
	return find(r, owner.subscriptions, "a subscription", func(sub *subscription) bool { return sub.number == row.Number })
}

func (r *run) subscriptionOfLink(link status.Link) *subscription {
	return r.subscriptionOf(status.Subscription{Subscriber: link.Subscriber, Number: link.Subscription})
}

// judgeView holds a status to the part of the whole one that its asker may see.
func (r *run) judgeView(got status.Status, asker *peer, limit int) {
	whole, want := r.latest, r.latest
	want.Omitted = map[string]int{}
	want.Topics = shown(whole.Topics, "topics", limit, want.Omitted, func(row status.Topic) bool { return reference.Sees(asker.grant, string(row.Name)) })
	want.Subscriptions = shown(whole.Subscriptions, "subscriptions", limit, want.Omitted, func(row status.Subscription) bool { return asker.sees(r.subscriptionOf(row)) })
	want.Peers = shown(whole.Peers, "peers", limit, want.Omitted, func(status.Peer) bool { return asker.isAdmin() })
	want.Links = shown(whole.Links, "links", limit, want.Omitted, func(status.Link) bool { return asker.isAdmin() })
	for i, link := range want.Links {
		if !asker.sees(r.subscriptionOfLink(link)) {
			want.Links[i].Filters = nil
		}
	}
	if !asker.isAdmin() {
		want.Totals = nil
	}
	r.judgeSections(got, asker.isAdmin(), limit)
	for _, part := range [][2]any{
		{got.Topics, want.Topics}, {got.Subscriptions, want.Subscriptions}, {got.Peers, want.Peers}, {got.Links, want.Links}, {got.Totals, want.Totals},
	} {
		r.require(reflect.DeepEqual(part[0], part[1]), Discreet, "%s is shown %+v, and should be shown %+v", asker.name, part[0], part[1])
	}
	r.require(maps.Equal(got.Omitted, want.Omitted), Discreet, "%s is told that %v were omitted, and not %v", asker.name, got.Omitted, want.Omitted)
}

// shown returns the visible rows up to a limit, and counts the rest under the list's name.
func shown[T any](rows []T, name string, limit int, omitted map[string]int, visible func(T) bool) []T {
	kept := []T{}
	for _, row := range rows {
		switch {
		case !visible(row):
		case len(kept) < limit:
			kept = append(kept, row)
		default:
			omitted[name]++
		}
	}
	return kept
}

func (r *run) judgeSections(found status.Status, isAdmin bool, limit int) {
	var got, want []string
	if r.Mode == message.Overlay && isAdmin {
		want = append(want, "ring")
	}
	if r.Cluster || !r.NoDisk {
		want = append(want, "queues")
	}
	if r.Cluster && isAdmin {
		want = append(want, "cluster")
	}
	figures := map[string]float64{}
	for _, section := range found.Sections {
		got = append(got, section.Name)
		for _, figure := range section.Figures {
			figures[section.Name+"_"+figure.Name] = figure.Value
		}
		rows := map[string]float64{"ring": figures["ring_nodes"], "cluster": float64(len(r.Brokers))}[section.Name]
		r.require(len(section.Rows) == min(int(rows), limit) && (len(section.Figures) > 0) == isAdmin, Discreet, "with a limit of %d, a section is %+v", limit, section)
		for _, row := range section.Rows {
			r.require(len(row) == len(section.Columns) && !slices.Contains(row[:1], ""), Truthful, "the row %q does not suit the columns %q", row, section.Columns)
		}
	}
	r.require(slices.Equal(got, want), Discreet, "the sections are %q, and should be %q", got, want)
	for name, value := range map[string]float64{
		"queues_serving": 1, "queues_declared": 0, "cluster_leading": 1, "cluster_voters": 3, "cluster_voters_connected": 3, "cluster_stock_in_doubt": 0,
	} {
		shown, has := figures[name]
		section, _, _ := strings.Cut(name, "_")
		r.require(shown == value && has || !isAdmin || !slices.Contains(want, section), Truthful, "the figure %s is %v, and should be %v", name, shown, value)
	}
}
