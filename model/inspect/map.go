package inspect

import (
	"cmp"
	"math"
	"slices"

	"example.com/tandem/model/access"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/edge"
	"example.com/tandem/model/flow"
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/message"
	"example.com/tandem/model/meter"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
)

// mapper draws the map for one question. It goes through the traffic twice: to find who is
// on the map, and, once those have their nodes, to add up the flows between the nodes. The
// nodes are few, so the work does not grow with the number of pairs of peers.
type mapper struct {
	*Service
	question
	overview *overview

	members ordered.Map[memberKey, *member]
	// queues is those that the asker may see. bound finds them by their bindings.
	queues    map[string]*durable.QueueInfo
	bound     *topic.Trie[string]
	catchAlls []string
	// confirmers is, by topic, the peers' confirmed publishes. consumers is by queue.
	confirmers, consumers map[string][]pathRate

	// nodes is nil until all the members have been found.
	nodes []status.Node
	flows ordered.Map[[2]int, *status.Flow]
}

// end is one end of some traffic. A sender has a rate, and a receiver may have a state.
type end struct {
	*member
	rate  float64
	state string
}

// pathRate is the messages that take a path each second.
type pathRate struct {
	meter.Path
	rate float64
}

// collectPaths finds the rates into and out of the queues.
func (s *Service) collectPaths(o *overview) {
	if s.queues == nil {
		return
	}
	for _, f := range s.queues.Flows() {
		key := f.Path
		if key.Queue != "" {
			key.Topic = ""
		}
		o.counts.paths[key] = f.Messages
		o.paths = append(o.paths, pathRate{f.Path, o.rate(f.Messages, o.base.paths[key])})
	}
}

func (s *Service) newMapper(o *overview, q question) *mapper {
	m := &mapper{Service: s, question: q, overview: o, confirmers: map[string][]pathRate{}, consumers: map[string][]pathRate{}}
	m.findQueues()
	return m
}

// advance implements draft.
func (m *mapper) advance(c *census) bool {
	if m.nodes == nil {
		if !m.visit(c, func(string, []end, []end) {}) {
			return false
		}
		for _, link := range m.overview.links {
			if sender := m.members.Get(memberKey{role: status.Sender, peer: link.Publisher}); sender != nil && link.State != status.OK {
				sender.troubled = true
			}
		}
		m.nodes = placeMembers(&m.members)
	}
	if !m.visit(c, m.addFlows) {
		return false
	}
	m.markTrouble()
	return true
}

// compose implements draft.
func (m *mapper) compose(limit int) any {
	out := status.Map{Nodes: m.nodes, Flows: []status.Flow{}}
	for _, f := range m.flows.All() {
		out.Flows = append(out.Flows, *f)
	}
	slices.SortStableFunc(out.Flows, func(x, y status.Flow) int {
		return cmp.Or(severity(y.State)-severity(x.State), cmp.Compare(y.Rate, x.Rate))
	})
	kept := min(len(out.Flows), limit)
	out.Flows, out.Omitted = out.Flows[:kept], len(out.Flows)-kept
	return out
}

func (m *mapper) findQueues() {
	m.queues = map[string]*durable.QueueInfo{}
	m.bound = topic.NewTrie[string](topic.Limits{TopicBytes: math.MaxInt, Levels: math.MaxInt, MembersPerFilter: math.MaxInt})
	if m.Service.queues == nil {
		return
	}
	for _, q := range m.Service.queues.Visible(m.grant) {
		m.queues[q.Config.Name] = &q
		for _, binding := range q.Config.Bindings {
			_ = m.bound.Add(binding.Filter, q.Config.Name) // The queues have checked the filters.
		}
		if q.Config.CatchAll {
			m.catchAlls = append(m.catchAlls, q.Config.Name)
		}
	}
	for _, path := range m.overview.paths {
		if path.Consumes {
			m.consumers[path.Queue] = append(m.consumers[path.Queue], path)
		} else if path.Queue == "" {
			m.confirmers[path.Topic] = append(m.confirmers[path.Topic], path)
		}
	}
}

// visit shows each topic's senders and receivers, and then the traffic into and out of the queues.
// It reports false if it has to go on in a later input.
func (m *mapper) visit(c *census, show func(name string, senders, receivers []end)) bool {
	var plain, all, receivers []end
	ended := m.walk(c, m.Filter, func(name string, routes []*flow.Route) {
		if !m.grant.Sees(name) {
			return
		}
		plain, all = m.appendSenders(plain[:0], all[:0], routes)
		receivers = m.appendSubscribers(receivers[:0], routes[0])
		show(name, all, receivers)
		if len(plain) > 0 {
			receivers = m.appendBound(receivers[:0], name)
			show(name, plain, receivers)
		}
	})
	if !ended {
		return false
	}
	for _, path := range m.overview.paths {
		if path.Queue != "" && !path.Consumes && m.Filter.Matches(path.Topic) && m.grant.Sees(path.Topic) {
			show(path.Topic, []end{{member: m.peer(status.Sender, path.Peer), rate: path.rate}}, m.appendQueue(receivers[:0], path.Queue, path.Topic))
		}
	}
	for _, path := range m.overview.paths {
		isShown := m.Filter == access.Everything || m.members.Has(memberKey{role: status.Queue, name: path.Queue})
		if path.Consumes && m.queues[path.Queue] != nil && isShown {
			show("", []end{{member: m.queue(path.Queue), rate: path.rate}}, []end{{member: m.peer(status.Receiver, path.Peer)}})
		}
	}
	return true
}

// appendSenders returns a topic's plain publishers, and those followed by the confirmed ones.
// The queues publish what they have confirmed on routes of their own.
func (m *mapper) appendSenders(plain, all []end, routes []*flow.Route) (_, _ []end) {
	confirmers := m.confirmers[routes[0].Topic]
	for _, route := range routes {
		rate := m.overview.counts.streams[route.StreamKey].rate
		if m.knows(route.Publisher) {
			plain = append(plain, end{member: m.peer(status.Sender, route.Publisher), rate: rate})
		} else if len(confirmers) == 0 && rate > 0 {
			node := status.Node{Role: status.Sender, Kind: "confirmed", User: status.Text(route.Sender), State: status.OK}
			all = append(all, end{member: m.member(memberKey{role: status.Sender, name: route.Sender}, node), rate: rate})
		}
	}
	for _, path := range confirmers {
		all = append(all, end{member: m.peer(status.Sender, path.Peer), rate: path.rate})
	}
	return plain, append(all, plain...)
}

func (m *mapper) appendSubscribers(ends []end, route *flow.Route) []end {
	add := func(key flow.FeedKey) {
		sub := m.overview.subscriptionByKey[key]
		if sub == nil || !m.maySee(sub) {
			return
		}
		receiver := end{member: m.peer(status.Receiver, sub.Subscriber), state: status.OK}
		if sub.State == status.Stalled || m.overview.peerByID[sub.Subscriber].State == status.Down {
			receiver.state = sub.State
		}
		if sub.State != status.OK {
			receiver.State, receiver.troubled = worse(receiver.State, sub.State), true
		}
		ends = append(ends, receiver)
	}
	for _, feed := range m.broker.Hub().Targets(route) {
		add(feed.Key)
	}
	_, observers := m.broker.AudienceOf(route.Topic)
	for _, observer := range observers {
		add(flow.FeedKey{Subscriber: edge.PeerOf(observer)})
	}
	return ends
}

// maySee is asker.sees, spared for the asker who sees all, since it is asked once for each topic.
func (m *mapper) maySee(sub *subscription) bool { return m.grant.Admin.IsAll() || m.sees(sub) }

// appendBound adds the queues whose bindings match a topic, whatever attributes they ask for.
func (m *mapper) appendBound(ends []end, name string) []end {
	queues := m.bound.Match(name, nil)
	if len(queues) == 0 {
		queues = m.catchAlls
	}
	for _, queue := range queues {
		ends = m.appendQueue(ends, queue, name)
	}
	return ends
}

// appendQueue adds a queue that takes a topic. One that a gateway keeps for a client stands for
// that client, unless the client is on the map as a subscriber of the topic already.
func (m *mapper) appendQueue(ends []end, name, topicName string) []end {
	switch {
	case m.queues[name] != nil:
		ends = append(ends, end{member: m.queue(name)})
	case durable.IsHidden(name) && m.grant.Admin.IsAll():
		for _, path := range m.consumers[name] {
			if sub := m.overview.subscriptionByKey[flow.FeedKey{Subscriber: path.Peer}]; sub == nil || !topic.AnyMatches(sub.filters, topicName) {
				ends = append(ends, end{member: m.peer(status.Receiver, path.Peer)})
			}
		}
	}
	return ends
}

// knows is false for the broker's own sessions and streams. Zero is also the ID of a tap that is down.
func (m *mapper) knows(id message.PeerID) bool { return id != 0 && m.overview.peerByID[id] != nil }

// peer returns a peer in one role. All the sessions that the broker opens for itself are one member.
func (m *mapper) peer(role string, id message.PeerID) *member {
	key := memberKey{role: role, peer: id}
	if known := m.members.Get(key); known != nil && id != 0 {
		return known
	}
	if !m.knows(id) {
		return m.member(memberKey{role: role, isBroker: true}, status.Node{Role: role, Kind: "broker", State: status.OK})
	}
	peer := m.overview.peerByID[id]
	node := status.Node{Role: role, Kind: peer.Kind, Name: peer.Name, User: peer.User, Peer: id, State: peer.State}
	if role == status.Receiver && peer.State == status.Held {
		node.State = status.OK
	}
	return m.member(key, node)
}

func (m *mapper) queue(name string) *member {
	node := status.Node{Role: status.Queue, Kind: "queue", Name: status.Text(name), State: status.OK, Backlog: m.queues[name].Messages}
	return m.member(memberKey{role: status.Queue, name: name}, node)
}

func (m *mapper) member(key memberKey, node status.Node) *member {
	if !m.members.Has(key) {
		m.members.Put(key, &member{Node: node, troubled: node.State != status.OK, place: unplaced})
	}
	return m.members.Get(key)
}

func (m *mapper) addFlows(name string, senders, receivers []end) {
	receivers = mergeEnds(receivers)
	for _, from := range mergeEnds(senders) {
		for _, to := range receivers {
			if from.place == unplaced || to.place == unplaced {
				continue
			}
			key := [2]int{from.place, to.place}
			f := m.flows.Get(key)
			if f == nil {
				f = &status.Flow{From: from.place, To: to.place, Prefix: status.Text(name[:min(len(name), maxFilterBytes)]), State: status.OK}
				m.flows.Put(key, f)
			}
			f.Topics, f.Prefix = f.Topics+status.OneIf(name != ""), commonPrefix(f.Prefix, name)
			f.Rate, f.State = f.Rate+from.rate, worse(f.State, to.state)
		}
	}
}

// mergeEnds returns one end for each node.
func mergeEnds(ends []end) (merged []end) {
	if len(ends) < 2 {
		return ends
	}
	for _, e := range ends {
		if i := slices.IndexFunc(merged, func(other end) bool { return other.place == e.place }); i >= 0 {
			merged[i].rate, merged[i].state = merged[i].rate+e.rate, worse(merged[i].state, e.state)
		} else {
			merged = append(merged, e)
		}
	}
	return merged
}

func commonPrefix(prefix status.Text, name string) status.Text {
	shared := 0
	for shared < min(len(prefix), len(name)) && prefix[shared] == name[shared] {
		shared++
	}
	return prefix[:shared]
}

// markTrouble marks what is wrong between one publisher and one subscriber.
func (m *mapper) markTrouble() {
	mark := func(publisher message.PeerID, sub *subscription, state string, cause status.Text) {
		from, to := m.members.Get(memberKey{role: status.Sender, peer: publisher}), m.members.Get(memberKey{role: status.Receiver, peer: sub.Subscriber})
		if from == nil || to == nil || !m.maySee(sub) {
			return
		}
		if f := m.flows.Get([2]int{from.place, to.place}); f != nil {
			f.State, f.Cause = worse(f.State, state), cmp.Or(f.Cause, cause)
		}
	}
	for _, link := range m.overview.links {
		mark(link.Publisher, m.overview.subscriptionOf(link), link.State, link.Cause)
	}
	for _, sub := range m.overview.subscriptions {
		for _, publisher := range sub.Holds {
			mark(publisher, sub, status.Holding, "")
		}
	}
}
