package inspection

import (
	"math"
	"slices"
	"strings"

	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/props/internal/reference"
)

// worstFirst is the order of the states in a list.
var worstFirst = []string{status.Holding, status.Stalled, status.Down, status.Silent, status.Held, status.OK}

// judgeWhole holds the status that an unrestricted asker gets to the truth.
func (r *run) judgeWhole(found status.Status) {
	before := r.latest.Totals
	r.latest = found
	r.require(found.Mode == r.Mode && found.Serving && math.Abs(found.UptimeSeconds-r.Now().Seconds()) < 0.01 && found.Totals != nil && len(found.Omitted) == 0,
		Truthful, "the status begins wrongly: %+v", found)
	present := slices.DeleteFunc(slices.Clone(r.peers), func(p *peer) bool { return p.state == gone })
	links := 0
	var subscriptions []*subscription
	for _, p := range present {
		r.judgePeer(p)
		for _, sub := range p.subscriptions {
			links += r.judgeSubscription(sub, present)
		}
		subscriptions = append(subscriptions, p.subscriptions...)
	}
	r.require(len(found.Peers) == len(present)+status.OneIf(r.DeadTap), Truthful, "there are %d peers, and the status has %+v", len(present), found.Peers)
	r.require(len(found.Subscriptions) == len(subscriptions), Truthful, "there are %d subscriptions, and the status has %+v", len(subscriptions), found.Subscriptions)
	r.require(len(found.Links) == links, Truthful, "there are %d links, and the status has %+v", links, found.Links)
	r.require(!r.DeadTap || slices.ContainsFunc(found.Peers, func(row status.Peer) bool {
		return row.Kind == "tap" && row.Address == deadTap && row.State == status.Down && row.Cause != ""
	}), Truthful, "the tap that is down is not shown so in %+v", found.Peers)
	r.judgeTopicRows(present, subscriptions)
	r.judgeTotals()
	r.requireRisen(before, found.Totals)
	r.judgeSections(found, true, math.MaxInt)
	requireWorstFirst(r, found.Peers, func(row status.Peer) string { return row.State })
	requireWorstFirst(r, found.Subscriptions, func(row status.Subscription) string { return row.State })
	requireWorstFirst(r, found.Links, func(row status.Link) string { return row.State })
	r.endWindow()
}

func requireWorstFirst[T any](r *run, rows []T, state func(T) string) {
	r.require(slices.IsSortedFunc(rows, func(x, y T) int { return slices.Index(worstFirst, state(x)) - slices.Index(worstFirst, state(y)) }),
		Truthful, "trouble does not come first in %+v", rows)
}

func find[T any](r *run, rows []T, what string, is func(T) bool) T {
	i := slices.IndexFunc(rows, is)
	if i < 0 {
		r.require(false, Truthful, "%s is not in %+v", what, rows)
	}
	return rows[i]
}

// rowOf finds a native client by its ID, and a stock socket by its address.
func (r *run) rowOf(p *peer) status.Peer {
	return find(r, r.latest.Peers, p.node.Host.Name(), func(row status.Peer) bool {
		return p.client != nil && row.ID == p.client.Model.ID() || p.socket != nil && row.Address == p.socket.Local
	})
}

func (r *run) judgePeer(p *peer) {
	row, host := r.rowOf(p), strings.TrimSuffix(p.node.Host.Address(0), "0")
	listens := p.client != nil && r.Mode != message.Routing && len(p.streams) > 0
	published, delivered := r.published(p, p.published()...), r.delivered(p.subscriptions...)
	ok := row.Kind == p.kind && string(row.Name) == p.name && string(row.User) == p.user && row.State == p.state &&
		strings.HasPrefix(row.Address, host) == (p.state != status.Down) && (row.Listens != "") == listens &&
		row.Topics == len(p.streams) && row.Subscriptions == len(p.subscriptions) && row.Refused == p.refused &&
		published.allows(row.Published) && delivered.allows(row.Delivered)
	r.require(ok, Truthful, "%s is %s, with %d topics, %d subscriptions, %v published, %v delivered and %d refused, but its row is %+v",
		p.node.Host.Name(), p.state, len(p.streams), len(p.subscriptions), published, delivered, p.refused, row)
}

// published allows for the messages that a held publisher has taken and cannot send.
func (r *run) published(p *peer, counters ...*counter) reading {
	s := r.read(counters...)
	if p == r.held {
		s.least, s.risen[0] = 1, 0
	}
	return s
}

// delivered allows for the messages that the broker has written to a socket, and that its
// reader has yet to count: a tick on its way, and those in a frozen socket's buffers.
func (r *run) delivered(subscriptions ...*subscription) (s reading) {
	for _, sub := range subscriptions {
		s.add(r, &sub.delivered)
		if sub.owner.socket == nil {
			continue
		}
		s.most += uint64(status.OneIf(r.Ticker && sub.gets(tickerTopic)))
		if sub.asleep {
			s.most += floodMessages / 2
		}
	}
	return s
}

func (sub *subscription) gets(name string) bool {
	return reference.MatchesAny(sub.filters, name) && reference.Permits(sub.owner.grant.Subscribe, name)
}

// relayIsOut says that the run cannot tell which circuits are known to be broken: those
// between clients that are well may be, and those to a dead client may not be yet.
func (r *run) relayIsOut() bool {
	return r.Mode == message.Overlay && slices.ContainsFunc(r.clients, func(p *peer) bool { return p.state == status.Silent || p.state == status.Down })
}

// judgeSubscription judges a subscription and its links, and returns their number.
func (r *run) judgeSubscription(sub *subscription, publishers []*peer) (links int) {
	owner := r.rowOf(sub.owner)
	row := find(r, r.latest.Subscriptions, "a subscription", func(row status.Subscription) bool { return row.Subscriber == owner.ID && row.Number == sub.number })
	state, queued := sub.state, 0
	if sub.owner.state == status.Down {
		state = status.Down
	}
	for _, p := range publishers {
		if r.Mode != message.Routing && p.client != nil && sub.owner.client != nil && p.responds() && slices.ContainsFunc(p.streams, func(s *stream) bool { return sub.gets(s.topic) }) {
			link := r.judgeLink(p, sub)
			state = worstFirst[min(slices.Index(worstFirst, state), slices.Index(worstFirst, link.State))]
			links, queued = links+1, queued+link.QueuedBytes
		}
	}
	var holds []message.PeerID
	if sub == r.holder {
		holds = append(holds, r.held.client.Model.ID())
	}
	var texts []status.Text
	for _, f := range sub.filters {
		texts = append(texts, status.Text(f.String()))
	}
	slices.Sort(texts)
	delivered := r.delivered(sub)
	if !sub.owner.responds() {
		delivered.least = 0 // Only its owner knows a subscription's count.
	}
	ok := row.Name == owner.Name && slices.Equal(slices.Sorted(slices.Values(row.Filters)), texts) && row.Overflow == sub.overflow && row.State == state && slices.Equal(row.Holds, holds) &&
		delivered.allows(row.Delivered) && (r.allowsRate(delivered, row.Rate) || r.floodsSocket(sub)) &&
		(row.Dropped == sub.lost || state == status.Stalled) && (row.Dropped > 0 || state != status.Stalled) && row.Dropped <= floodMessages &&
		row.QueuedBytes >= queued && (!sub.asleep || row.QueuedBytes > max(queued, floodBytes)) && (sub.asleep || row.QueuedBytes < floodMessages*floodBytes)
	r.require(ok, Truthful, "a subscription of %s to %v is %s, holds %v, has lost %d and has been delivered %v, but its row is %+v",
		sub.owner.node.Host.Name(), sub.filters, state, holds, sub.lost, delivered, row)
	return links
}

// floodsSocket says that the run cannot see when messages were delivered to a
// subscription: the broker counts those in a socket's buffers, and the run those read.
func (r *run) floodsSocket(sub *subscription) bool {
	return sub.owner.socket != nil && sub.owner.node.Host.Name() == "reader"
}

func (r *run) judgeLink(p *peer, sub *subscription) status.Link {
	link := find(r, r.latest.Links, "a link from "+p.name, func(row status.Link) bool {
		return row.Publisher == p.client.Model.ID() && row.Subscriber == sub.owner.client.Model.ID() && row.Subscription == sub.number
	})
	state := sub.state
	if p.undialable || sub.owner.state == status.Down {
		state = status.Down
	}
	ok := string(link.PublisherName) == p.name && string(link.SubscriberName) == sub.owner.name && len(link.Filters) == len(sub.filters) &&
		link.Address == r.rowOf(p).Listens && link.Dropped <= max(sub.lost, uint64(floodMessages*status.OneIf(state == status.Stalled))) &&
		(!sub.asleep || link.QueuedBytes > 0 || r.Mode == message.Overlay) &&
		(link.State == state && (link.Cause != "") == (p.undialable && sub.owner.responds()) || r.relayIsOut() && (link.State == status.Down || link.State == sub.state))
	r.require(ok, Truthful, "the link from %s to %s is %s, but its row is %+v", p.name, sub.owner.name, state, link)
	return link
}

func (r *run) judgeTopicRows(publishers []*peer, subscriptions []*subscription) {
	listed := 0
	for _, name := range append([]string{tickerTopic, floodTopic}, topics...) {
		want := status.Topic{Name: status.Text(name)}
		var sum reading
		for _, p := range publishers {
			for _, s := range p.streams {
				if s.topic != name {
					continue
				}
				own := r.published(p, &s.published)
				if !p.responds() && r.Mode != message.Routing {
					own.least = 0 // Only a direct publisher knows its streams' counts.
				}
				want.Publishers, sum = want.Publishers+1, sum.plus(own)
			}
		}
		if want.Publishers == 0 {
			continue
		}
		for _, sub := range subscriptions {
			want.Subscriptions += status.OneIf(sub.gets(name))
		}
		row := find(r, r.latest.Topics, name, func(row status.Topic) bool { return row.Name == want.Name })
		r.require(row.Publishers == want.Publishers && row.Subscriptions == want.Subscriptions && sum.allows(row.Published) && (r.allowsRate(sum, row.Rate) || r.wasHeld(name)),
			Truthful, "a topic is %+v with %v published, but its row is %+v", want, sum, row)
		listed++
	}
	r.require(listed == len(r.latest.Topics), Truthful, "there are %d topics, and the status has %+v", listed, r.latest.Topics)
	r.require(slices.IsSortedFunc(r.latest.Topics, func(x, y status.Topic) int {
		if (x.Rate > 0) != (y.Rate > 0) {
			return status.OneIf(y.Rate > 0) - status.OneIf(x.Rate > 0)
		}
		return strings.Compare(string(x.Name), string(y.Name))
	}), Truthful, "the topics are not the busy ones and then the rest, by name: %+v", r.latest.Topics)
}

// wasHeld says that the run cannot see when the broker took a topic's messages.
func (r *run) wasHeld(name string) bool {
	return name == floodTopic && (r.Trouble == slowReader || r.Trouble == slowSocket)
}

func (r *run) judgeTotals() {
	found := r.latest
	want := status.Totals{Peers: len(found.Peers), Topics: len(found.Topics), Subscriptions: len(found.Subscriptions), DirectLinks: len(found.Links)}
	for _, row := range found.Peers {
		want.SilentPeers += status.OneIf(row.State == status.Silent || row.State == status.Down)
		want.Refused += row.Refused
	}
	for _, row := range found.Subscriptions {
		want.Holding, want.Stalled = want.Holding+status.OneIf(row.State == status.Holding), want.Stalled+status.OneIf(row.State == status.Stalled)
		want.QueuedBytes, want.Dropped = want.QueuedBytes+row.QueuedBytes, want.Dropped+row.Dropped
	}
	for _, row := range found.Links {
		want.DownLinks += status.OneIf(row.State == status.Down)
	}
	var published, delivered reading
	unseen := false
	for _, p := range r.peers {
		published, delivered = published.plus(r.published(p, p.published()...)), delivered.plus(r.delivered(p.subscriptions...))
		unseen = unseen || slices.ContainsFunc(p.subscriptions, r.floodsSocket)
	}
	got := *found.Totals
	r.require(published.allows(got.Published) && delivered.allows(got.Delivered) &&
		(r.allowsRate(published, got.PublishRate) || r.wasHeld(floodTopic)) && (r.allowsRate(delivered, got.DeliverRate) || unseen),
		Truthful, "%v were published and %v delivered in %v, but the totals are %+v", published, delivered, r.Now()-r.surveyed, got)
	got.Published, got.Delivered, got.PublishRate, got.DeliverRate, got.PublishedBytes = 0, 0, 0, 0, 0
	r.require(got == want, Truthful, "the totals are %+v, and the rows add up to %+v", got, want)
}

func (r *run) requireRisen(before, now *status.Totals) {
	if before != nil {
		r.require(now.Published >= before.Published && now.Delivered >= before.Delivered && now.Dropped >= before.Dropped && now.Refused >= before.Refused,
			Truthful, "the totals fell from %+v to %+v", *before, *now)
	}
}
