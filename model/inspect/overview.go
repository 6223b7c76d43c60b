package inspect

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/meter"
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

// overview is everything that a survey found, before any asker's permissions
// apply. It lasts only until the survey's questions are answered.
type overview struct {
	totals        status.Totals
	peers         []*status.Peer
	subscriptions []*subscription
	links         []status.Link
	paths         []pathRate
	// busyTopics have had messages since the last survey, and quietTopics have not.
	busyTopics, quietTopics []status.Topic

	peerByID          map[message.PeerID]*status.Peer
	subscriptionByKey map[flow.FeedKey]*subscription
	// published is each direct stream's count, and failures why dials failed.
	published map[flow.StreamKey]uint64
	failures  map[dial]string
	// obstacles is, by publisher, the subscriptions that hold it back or cannot dial it.
	obstacles map[message.PeerID]map[flow.FeedKey]obstacle

	// counts is this survey's, and base the previous one's.
	counts, base *counts
}

type dial struct{ from, to message.PeerID }

// obstacle is what is wrong between one publisher and one subscription.
type obstacle struct {
	// holds says that the subscription's own topics wait. holdsUplink says that all
	// wait which the publisher sends to the broker.
	holds, holdsUplink bool
	// address and dialFailure are set if the subscriber cannot dial the publisher.
	address, dialFailure status.Text
}

func (o *overview) addObstacle(publisher message.PeerID, key flow.FeedKey, more obstacle) {
	if o.obstacles[publisher] == nil {
		o.obstacles[publisher] = map[flow.FeedKey]obstacle{}
	}
	known := o.obstacles[publisher][key]
	o.obstacles[publisher][key] = obstacle{
		holds: known.holds || more.holds, holdsUplink: known.holdsUplink || more.holdsUplink,
		address: cmp.Or(known.address, more.address), dialFailure: cmp.Or(known.dialFailure, more.dialFailure),
	}
}

type subscription struct {
	status.Subscription
	filters []topic.Filter
	user    string
}

// counts is what one survey leaves for the next to work out rates from.
type counts struct {
	at            machine.Time
	totals        wire.Tally
	streams       map[flow.StreamKey]reading
	subscriptions map[flow.FeedKey]uint64
	paths         map[meter.Path]uint64
	// withTopics is false if nobody asked about topics, and streams is then empty.
	withTopics bool
	// unreported is the clients that sent no report, whose counts are unknown and not zero.
	unreported map[message.PeerID]bool
}

// reading is a stream's count. It has a time of its own, since the topics are not all read at once.
type reading struct {
	published uint64
	at        machine.Time
	// rate is zero if the count was unknown at the last survey.
	rate float64
}

func (o *overview) rate(now, before uint64) float64 {
	return perSecond(now, before, o.counts.at.Sub(o.base.at))
}

func perSecond(now, before uint64, between time.Duration) float64 {
	if now > before && between > 0 {
		return float64(now-before) / between.Seconds()
	}
	return 0
}

// collect puts the clients' reports together with what the broker knows. A census adds the topics.
func (s *Service) collect(withTopics bool) *overview {
	totals := s.totals()
	o := &overview{
		peerByID: map[message.PeerID]*status.Peer{}, subscriptionByKey: map[flow.FeedKey]*subscription{},
		published: map[flow.StreamKey]uint64{}, failures: map[dial]string{}, obstacles: map[message.PeerID]map[flow.FeedKey]obstacle{},
		counts: &counts{
			at: s.broker.Now, totals: totals.Tally, withTopics: withTopics, unreported: map[message.PeerID]bool{},
			subscriptions: map[flow.FeedKey]uint64{}, paths: map[meter.Path]uint64{},
		},
	}
	o.base = cmp.Or(s.base, o.counts)
	for _, session := range s.broker.Sessions() {
		s.collectClient(o, session)
	}
	s.collectStock(o)
	for _, session := range s.broker.Sessions() {
		if report := s.reports[session.ID]; report != nil {
			o.addLinks(session, report.Feeds)
		}
	}
	if withTopics {
		size := s.broker.Hub().Topics()
		o.quietTopics, o.counts.streams = make([]status.Topic, 0, size), make(map[flow.StreamKey]reading, size)
	}
	s.collectPaths(o)
	o.totals.Topics = s.broker.Hub().Topics()
	o.totals.Refused, o.totals.Confirmed, o.totals.PublishedBytes = totals.Refused, s.broker.Traffic.Confirmed, s.broker.Traffic.Bytes
	o.sum()
	return o
}

func (s *Service) collectClient(o *overview, session *broker.Session) {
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
	o.addPeer(peer)
	for _, spec := range specs {
		sub := o.addSubscription(status.Subscription{
			Subscriber: session.ID, Number: spec.Subscription, Name: peer.Name, Overflow: spec.Overflow, State: status.OK,
		}, spec.Filters)
		sub.user = session.Identity
		if feed := s.broker.Hub().Feed(sub.key()); feed != nil {
			sub.addFeed(feed.Report())
		}
	}
	if report == nil {
		o.counts.unreported[session.ID] = true
		return
	}
	o.addReport(session.ID, report)
}

func (o *overview) addReport(id message.PeerID, report *wire.Report) {
	for _, inbox := range report.Inboxes {
		if sub := o.subscriptionByKey[flow.FeedKey{Subscriber: id, Subscription: inbox.Subscription}]; sub != nil {
			sub.QueuedBytes += int(inbox.QueuedBytes)
			sub.Dropped += inbox.Dropped
			sub.Delivered = inbox.Delivered
		}
	}
	for _, stream := range report.Streams {
		o.published[flow.StreamKey{Publisher: id, Number: stream.Stream}] = stream.Published
	}
	for _, failure := range report.Failures {
		o.failures[dial{id, failure.Publisher}] = failure.Cause[:min(len(failure.Cause), wire.MaxCauseBytes)]
	}
}

func (s *Service) collectStock(o *overview) {
	for _, session := range s.edge.Describe() {
		o.addPeer(&session.Peer)
		if len(session.Filters) > 0 {
			o.addSubscription(session.Subscription, session.Filters)
		}
	}
	for _, tap := range s.stock.DownTaps() {
		o.addPeer(&tap)
	}
}

// addLinks believes a publisher only about the subscriptions that it serves.
func (o *overview) addLinks(publisher *broker.Session, feeds []wire.FeedReport) {
	for _, feed := range feeds {
		key := flow.FeedKey{Subscriber: feed.Subscriber, Subscription: feed.Subscription}
		sub := o.subscriptionByKey[key]
		if sub == nil || !publisher.Serves(key) {
			continue
		}
		link := status.Link{
			Publisher: publisher.ID, Subscriber: feed.Subscriber, Subscription: feed.Subscription,
			Address: status.Text(publisher.Listens()), State: stateOf(feed), QueuedBytes: int(feed.QueuedBytes), Dropped: feed.Dropped,
			PublisherName: status.Text(publisher.Name), SubscriberName: sub.Name, Filters: sub.Filters,
		}
		if !feed.Attached {
			link.State, link.Cause = status.Down, status.Text(o.failures[dial{feed.Subscriber, publisher.ID}])
		}
		if link.Cause != "" {
			o.addObstacle(publisher.ID, key, obstacle{address: link.Address, dialFailure: link.Cause})
		}
		sub.addFeed(feed)
		if feed.Holding {
			o.hold(sub, publisher.ID, false)
		}
		o.links = append(o.links, link)
	}
}

func (o *overview) addPeer(peer *status.Peer) {
	o.peers, o.peerByID[peer.ID] = append(o.peers, peer), peer
}

func (o *overview) addSubscription(row status.Subscription, filters []topic.Filter) *subscription {
	sub := &subscription{Subscription: row, filters: filters}
	for _, filter := range filters[:min(len(filters), maxFilters)] {
		text := filter.String()
		sub.Filters = append(sub.Filters, status.Text(text[:min(len(text), maxFilterBytes)]))
	}
	o.subscriptions, o.subscriptionByKey[sub.key()] = append(o.subscriptions, sub), sub
	return sub
}

func (o *overview) hold(sub *subscription, publisher message.PeerID, uplink bool) {
	o.addObstacle(publisher, sub.key(), obstacle{holds: true, holdsUplink: uplink})
	if peer := o.peerByID[publisher]; peer != nil && peer.State == status.OK {
		peer.State = status.Held
	}
	if len(sub.Holds) < maxHolds && !slices.Contains(sub.Holds, publisher) {
		sub.Holds, sub.HoldsNames = append(sub.Holds, publisher), append(sub.HoldsNames, o.nameOf(publisher))
	}
}

// nameOf returns a peer's own label, if it has one.
func (o *overview) nameOf(id message.PeerID) status.Text {
	if peer := o.peerByID[id]; peer != nil {
		return peer.Name
	}
	return ""
}

// named returns a peer's ID with its label, for a sentence.
func (o *overview) named(id message.PeerID) string {
	return message.NamedPeer(id, string(o.nameOf(id)))
}

func (sub *subscription) key() flow.FeedKey {
	return flow.FeedKey{Subscriber: sub.Subscriber, Subscription: sub.Number}
}

func (sub *subscription) addFeed(feed wire.FeedReport) {
	sub.QueuedBytes += int(feed.QueuedBytes)
	sub.Dropped += feed.Dropped
	sub.State = worse(sub.State, stateOf(feed))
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

// severity ranks states by how much an operator needs to see them.
func severity(state string) int {
	return slices.Index([]string{status.OK, status.Held, status.Silent, status.Down, status.Stalled, status.Holding}, state)
}

func worse(x, y string) string {
	if severity(y) > severity(x) {
		return y
	}
	return x
}
