package inspection

import (
	"errors"
	"maps"
	"reflect"
	"slices"
	"strings"

	"example.com/tandem/model/access"
	"example.com/tandem/model/client"
	"example.com/tandem/model/inspect"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
	"example.com/tandem/props/internal/reference"
)

// The console's questions are judged, like the others, against the whole status of the same survey.

// searches are texts to look for among the clients.
var searches = []string{"", "CLIENT", "ann", "xpub", "prices", "holding", "nobody"}

// judgeClients holds a search to the peers that have the text in a field, or in a subscription that the asker sees.
func (r *run) judgeClients(got status.Status, asker *peer, text string) {
	has := func(fields ...status.Text) bool {
		return slices.ContainsFunc(fields, func(field status.Text) bool {
			return strings.Contains(strings.ToLower(string(field)), strings.ToLower(text))
		})
	}
	found := map[message.PeerID]bool{}
	for _, row := range r.latest.Subscriptions {
		found[row.Subscriber] = found[row.Subscriber] || asker.sees(r.subscriptionOf(row)) && (has(row.Name, status.Text(row.State)) || has(row.Filters...))
	}
	for _, row := range r.latest.Peers {
		found[row.ID] = found[row.ID] || asker.isAdmin() &&
			has(status.Text(row.ID.String()), row.Name, row.User, status.Text(row.Address), status.Text(row.Kind), status.Text(row.State))
	}
	omitted := map[string]int{}
	peers := shown(r.latest.Peers, "", inspect.MaxLimit, omitted, func(row status.Peer) bool { return asker.isAdmin() && found[row.ID] })
	subscriptions := shown(r.latest.Subscriptions, "", inspect.MaxLimit, omitted, func(row status.Subscription) bool {
		return found[row.Subscriber] && asker.sees(r.subscriptionOf(row))
	})
	links := shown(r.latest.Links, "", inspect.MaxLimit, omitted, func(row status.Link) bool { return asker.isAdmin() && (found[row.Publisher] || found[row.Subscriber]) })
	r.require(reflect.DeepEqual(got.Peers, peers) && reflect.DeepEqual(got.Subscriptions, subscriptions) && len(got.Links) == len(links) && len(got.Topics) == 0,
		Discreet, "%s searches for %q and is shown %+v, in place of %+v and %+v", asker.name, text, got, peers, subscriptions)
}

// judgeMap holds the flows to the pairs of a publisher and a subscriber that share a topic.
func (r *run) judgeMap(result client.Result, asker *peer, q query) {
	if q.invalid || !asker.isAdmin() {
		r.require(errors.Is(result.Err, message.ErrInvalid) == q.invalid && (q.invalid || errors.Is(result.Err, message.ErrDenied)),
			Discreet, "%s asks for the map of %q, and gets %v", asker.name, q.filter, result.Err)
		return
	}
	type pair struct{ from, to message.PeerID }
	want, senders := map[pair]map[string]bool{}, map[message.PeerID]bool{}
	present := slices.DeleteFunc(slices.Clone(r.peers), func(p *peer) bool { return p.state == gone })
	for _, from := range present {
		for _, s := range from.streams {
			if !reference.Matches(q.filter, s.topic) || !reference.Sees(asker.grant, s.topic) {
				continue
			}
			senders[r.rowOf(from).ID] = true
			for _, to := range present {
				gets := slices.ContainsFunc(to.subscriptions, func(sub *subscription) bool { return sub.gets(s.topic) && asker.sees(sub) })
				if key := (pair{r.rowOf(from).ID, r.rowOf(to).ID}); gets {
					if want[key] == nil {
						want[key] = map[string]bool{}
					}
					want[key][s.topic] = true
				}
			}
		}
	}
	got := decode[status.Map](r, result)
	r.require(len(got.Flows) == len(want) && got.Omitted == 0, Discreet, "%s is shown the map %+v of %q, and the flows are %v", asker.name, got, q.filter, want)
	drawn := map[message.PeerID]bool{}
	for _, node := range got.Nodes {
		if node.Role == status.Sender {
			drawn[node.Peer] = true
		}
	}
	r.require(maps.Equal(drawn, senders), Discreet, "%s is shown the map %+v of %q, and the senders are %v", asker.name, got, q.filter, senders)
	requireWorstFirst(r, got.Flows, func(f status.Flow) string { return f.State })
	for _, f := range got.Flows {
		from, to := got.Nodes[f.From], got.Nodes[f.To]
		names := slices.Sorted(maps.Keys(want[pair{from.Peer, to.Peer}]))
		shared := !slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, string(f.Prefix)) })
		r.require(from.Role == status.Sender && to.Role == status.Receiver && f.Topics == len(names) && shared && (len(names) != 1 || string(f.Prefix) == names[0]),
			Truthful, "the flow from %+v to %+v is %+v, and its topics are %q", from, to, f, names)
		holds := r.holder != nil && asker.sees(r.holder) && to.Peer == r.rowOf(r.holder.owner).ID && from.Peer == r.rowOf(r.held).ID
		isDown := slices.ContainsFunc(r.latest.Links, func(link status.Link) bool {
			return link.Publisher == from.Peer && link.Subscriber == to.Peer && link.State == status.Down && asker.sees(r.subscriptionOfLink(link))
		})
		r.require((f.State == status.Holding) == holds && (!isDown || f.State != status.OK) && (r.Trouble != noTrouble || f.State == status.OK),
			Truthful, "the flow from %+v to %+v is %s", from, to, f.State)
	}
}

// listTree follows the tree down from a prefix, and returns its topics.
func (r *run) listTree(asker *peer, prefix string, limit int) (leaves []status.Branch) {
	for from, more := "", true; more; {
		page := decode[status.Tree](r, r.call(asker, asking(wire.Question{About: wire.AboutTree, Filter: topic.Filter{Pattern: prefix}, From: from, Limit: limit})))
		r.require(len(page.Branches) == limit || len(page.Branches) < limit && !page.More, Truthful, "with a limit of %d, a level of the tree is %+v", limit, page)
		for _, branch := range page.Branches {
			below := []status.Branch{branch}
			if branch.Below > 0 {
				below = r.listTree(asker, string(branch.Name), limit)
				retained := slices.DeleteFunc(slices.Clone(below), func(leaf status.Branch) bool { return leaf.Retained == 0 })
				r.require(len(below) == branch.Below && len(retained) == branch.Retained, Truthful, "the folder %+v holds %+v", branch, below)
			}
			leaves, from = append(leaves, below...), string(branch.Name)+"\x00"
		}
		more = page.More
	}
	return leaves
}

func (r *run) judgeTree(asker *peer, prefix string, limit int) {
	var want []status.Branch
	for _, row := range r.topicsInOrder() {
		if name := string(row.Name); strings.HasPrefix(name, prefix) && reference.Sees(asker.grant, name) {
			want = append(want, status.Branch{Name: row.Name, Publishers: row.Publishers, Subscriptions: row.Subscriptions})
		}
	}
	got := r.listTree(asker, prefix, limit)
	r.require(slices.Equal(got, want), Discreet, "%s is shown the tree %+v under %q, and should be shown %+v", asker.name, got, prefix, want)
}

// judgeSummary follows a survey. So few clients all fit in one sample, so the totals must agree with the survey's.
func (r *run) judgeSummary(asker *peer) {
	got := decode[status.Summary](r, r.call(asker, asking(wire.Question{About: wire.AboutSummary, Limit: 1})))
	r.require((got.Totals != nil) == asker.isAdmin() && got.Mode == r.Mode && got.Serving, Discreet, "%s is given the summary %+v", asker.name, got)
	if got.Totals == nil {
		return
	}
	r.requireRisen(r.latest.Totals, got.Totals)
	steady := func(t status.Totals) []int {
		return []int{t.Peers, t.SilentPeers, t.Topics, t.Subscriptions, t.Holding, t.Stalled}
	}
	r.require(slices.Equal(steady(*got.Totals), steady(*r.latest.Totals)) && (r.Trouble == frozenClient || got.Totals.DirectLinks == r.latest.Totals.DirectLinks) &&
		(r.Mode == message.Overlay || r.Trouble == frozenClient || got.Totals.DownLinks == r.latest.Totals.DownLinks),
		Truthful, "the summary has %+v, and the survey had %+v", *got.Totals, *r.latest.Totals)
}

func (r *run) askMetrics(grant access.Grant, queues int) *inspect.Metrics {
	b, metrics := r.broker, (*inspect.Metrics)(nil)
	b.Process.Do(func() {
		err := b.Server.AskMetrics(b.Process.Now(), 0, grant, queues)
		r.require(err == nil, Truthful, "a scrape is refused: %v", err)
	})
	r.require(r.RunUntil(answerTime/4, func() bool {
		answer, _ := b.Server.PollStatus()
		metrics = answer.Metrics
		return metrics != nil
	}), Truthful, "a scrape is not answered in half a second")
	return metrics
}
