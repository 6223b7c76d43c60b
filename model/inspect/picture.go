package inspect

import (
	"cmp"
	"slices"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
	"example.com/tandem/model/wire"
)

// The bounds on one subscription's row.
const (
	maxFilters     = 16
	maxFilterBytes = 1024
	maxHolds       = 16
)

// picture is everything that a survey found, before any asker's permissions
// apply. It lasts only until the survey's questions are answered.
type picture struct {
	totals        status.Totals
	peers         []*status.Peer
	topics        []status.Topic
	subscriptions []*subscription
	links         []status.Link

	peerByID          map[message.PeerID]*status.Peer
	subscriptionByKey map[flow.FeedKey]*subscription
	// published is each direct stream's count, and failures why dials failed.
	published map[flow.StreamKey]uint64
	failures  map[dial]string

	counts, base *counts
}

type dial struct{ from, to message.PeerID }

type subscription struct {
	status.Subscription
	filters []topic.Filter
	user    string
}

// counts is what one survey leaves for the next to work out rates from.
type counts struct {
	at            machine.Time
	totals        wire.Tally
	streams       map[flow.StreamKey]uint64
	subscriptions map[flow.FeedKey]uint64
	// unheard is the clients whose counts are unknown, as against zero.
	unheard map[message.PeerID]bool
}

func (p *picture) rate(now, before uint64) float64 {
	if seconds := p.counts.at.Sub(p.base.at).Seconds(); now > before && seconds > 0 {
		return float64(now-before) / seconds
	}
	return 0
}

func (s *Service) paint() *picture {
	totals := s.totals()
	p := &picture{
		peerByID: map[message.PeerID]*status.Peer{}, subscriptionByKey: map[flow.FeedKey]*subscription{},
		published: map[flow.StreamKey]uint64{}, failures: map[dial]string{},
		counts: &counts{
			at: s.broker.Now, totals: totals.Tally, unheard: map[message.PeerID]bool{},
			streams: map[flow.StreamKey]uint64{}, subscriptions: map[flow.FeedKey]uint64{},
		},
	}
	p.base = cmp.Or(s.base, p.counts)
	for _, session := range s.broker.Sessions() {
		s.paintClient(p, session)
	}
	s.paintStock(p)
	for _, session := range s.broker.Sessions() {
		if report := s.reports[session.ID]; report != nil {
			p.paintLinks(session, report.Feeds)
		}
	}
	s.paintTopics(p)
	p.totals.Refused = totals.Refused
	p.sum()
	p.sort()
	return p
}

func (s *Service) paintClient(p *picture, session *broker.Session) {
	report, tally, specs := s.reports[session.ID], session.Tally(), session.Subscriptions()
	peer := &status.Peer{
		ID: session.ID, Kind: "native", Name: status.Text(session.Name), User: status.Text(session.Identity),
		Listens: status.Text(session.Listens()), State: status.Down,
		Topics: session.Topics(), Subscriptions: len(specs), Published: tally.Published, Delivered: tally.Delivered,
	}
	if conn := session.Conn(); conn != nil {
		peer.Address, peer.State = conn.Remote, status.OK
		if s.probed[session.ID] != 0 {
			peer.State = status.Silent
		}
	}
	p.addPeer(peer)
	for _, spec := range specs {
		sub := p.addSubscription(status.Subscription{
			Subscriber: session.ID, Number: spec.Subscription, Name: peer.Name, Overflow: spec.Overflow, State: status.OK,
		}, spec.Filters)
		sub.user = session.Identity
		if feed := s.broker.Hub().Feed(sub.key()); feed != nil {
			sub.addFeed(feed.Report())
		}
	}
	if report == nil {
		p.counts.unheard[session.ID] = true
		return
	}
	p.paintReport(session.ID, report)
}

func (p *picture) paintReport(id message.PeerID, report *wire.Report) {
	for _, inbox := range report.Inboxes {
		if sub := p.subscriptionByKey[flow.FeedKey{Subscriber: id, Subscription: inbox.Subscription}]; sub != nil {
			sub.QueuedBytes += int(inbox.QueuedBytes)
			sub.Dropped += inbox.Dropped
			sub.Delivered = inbox.Delivered
		}
	}
	for _, stream := range report.Streams {
		p.published[flow.StreamKey{Publisher: id, Number: stream.Stream}] = stream.Published
	}
	for _, failure := range report.Failures {
		p.failures[dial{id, failure.Publisher}] = failure.Cause[:min(len(failure.Cause), wire.MaxCauseBytes)]
	}
}

func (s *Service) paintStock(p *picture) {
	for _, session := range s.edge.Describe() {
		p.addPeer(&session.Peer)
		if len(session.Filters) > 0 {
			p.addSubscription(session.Subscription, session.Filters)
		}
	}
	for _, tap := range s.stock.DownTaps() {
		p.addPeer(&tap)
	}
}

// paintLinks believes a publisher only about the subscriptions that it serves.
func (p *picture) paintLinks(publisher *broker.Session, feeds []wire.FeedReport) {
	for _, feed := range feeds {
		key := flow.FeedKey{Subscriber: feed.Subscriber, Subscription: feed.Subscription}
		sub := p.subscriptionByKey[key]
		if sub == nil || !publisher.Serves(key) {
			continue
		}
		link := status.Link{
			Publisher: publisher.ID, Subscriber: feed.Subscriber, Subscription: feed.Subscription,
			Address: status.Text(publisher.Listens()), State: stateOf(feed), QueuedBytes: int(feed.QueuedBytes), Dropped: feed.Dropped,
		}
		if !feed.Attached {
			link.State, link.Cause = status.Down, status.Text(p.failures[dial{feed.Subscriber, publisher.ID}])
		}
		if sub.addFeed(feed); feed.Holding {
			p.hold(sub, publisher.ID)
		}
		p.links = append(p.links, link)
	}
}

func (p *picture) addPeer(peer *status.Peer) {
	p.peers, p.peerByID[peer.ID] = append(p.peers, peer), peer
}

func (p *picture) addSubscription(row status.Subscription, filters []topic.Filter) *subscription {
	sub := &subscription{Subscription: row, filters: filters}
	for _, filter := range filters[:min(len(filters), maxFilters)] {
		text := filter.String()
		sub.Filters = append(sub.Filters, status.Text(text[:min(len(text), maxFilterBytes)]))
	}
	p.subscriptions, p.subscriptionByKey[sub.key()] = append(p.subscriptions, sub), sub
	return sub
}

func (p *picture) hold(sub *subscription, publisher message.PeerID) {
	if peer := p.peerByID[publisher]; peer != nil && peer.State == status.OK {
		peer.State = status.Held
	}
	if len(sub.Holds) < maxHolds && !slices.Contains(sub.Holds, publisher) {
		sub.Holds = append(sub.Holds, publisher)
	}
}

func (sub *subscription) key() flow.FeedKey {
	return flow.FeedKey{Subscriber: sub.Subscriber, Subscription: sub.Number}
}

func (sub *subscription) addFeed(feed wire.FeedReport) {
	sub.QueuedBytes += int(feed.QueuedBytes)
	sub.Dropped += feed.Dropped
	if state := stateOf(feed); gravity(state) > gravity(sub.State) {
		sub.State = state
	}
}

func stateOf(feed wire.FeedReport) string {
	switch {
	case feed.Holding:
		return status.Holding
	case feed.Stalled:
		return status.Stalled
	case !feed.Attached:
		return status.Down
	}
	return status.OK
}

// gravity ranks states by how much an operator needs to see them.
func gravity(state string) int {
	return slices.Index([]string{status.OK, status.Held, status.Silent, status.Down, status.Stalled, status.Holding}, state)
}
