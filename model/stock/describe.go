package stock

import (
	"slices"

	"example.com/tandem/model/broker"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/status"
	"example.com/tandem/model/topic"
)

// Counts is what became of messages.
type Counts struct {
	// Published and Refused count what sources sent.
	Published, Refused uint64
	// Delivered counts what was written to sinks, and Dropped what they missed.
	Delivered, Dropped uint64
}

func (c *Counts) add(more Counts) {
	c.Published += more.Published
	c.Refused += more.Refused
	c.Delivered += more.Delivered
	c.Dropped += more.Dropped
}

// Totals returns the counts of every socket that there has been.
func (s *Service) Totals() Counts {
	totals := s.totals
	for _, p := range s.sources.All() {
		totals.add(p.counts)
	}
	for _, k := range s.sinks.All() {
		totals.add(k.counts)
	}
	return totals
}

// Peers describes the sockets, and the taps that are down.
func (s *Service) Peers() (peers []status.Peer) {
	for _, p := range s.sources.All() {
		if peer := p.describe(); p.open {
			if peer.Topics = p.byTopic.Len(); s.paused.Has(p.conn) {
				peer.State = status.Held
			}
			peers = append(peers, peer)
		}
	}
	for _, k := range s.sinks.All() {
		peer := k.describe()
		peer.Subscriptions = min(1, k.prefixes.Len())
		peers = append(peers, peer)
	}
	for _, d := range s.dialers {
		if d.source == nil || !d.source.open {
			peers = append(peers, status.Peer{Kind: portName(machine.Tap), Address: d.address, State: status.Down, Cause: status.Text(d.cause)})
		}
	}
	return peers
}

func (c *socket) describe() status.Peer {
	return status.Peer{
		ID: c.id, Kind: portName(c.port), Address: c.address, State: status.OK,
		Published: c.counts.Published, Delivered: c.counts.Delivered, Refused: c.counts.Refused,
	}
}

// Subscriber is a SUB socket that has subscribed.
type Subscriber struct {
	status.Subscription
	Prefixes []topic.Filter
}

// Subscribers describes those sockets.
func (s *Service) Subscribers() (subscribers []Subscriber) {
	for _, k := range s.sinks.All() {
		one := Subscriber{Subscription: status.Subscription{
			Subscriber: k.id, Overflow: s.config.Overflow, State: status.OK,
			QueuedBytes: k.queuedBytes, Delivered: k.counts.Delivered, Dropped: k.counts.Dropped,
		}}
		if k.stalled {
			one.State = status.Stalled
		} else if k.Full() {
			one.State = status.Holding
		}
		for prefix := range k.prefixes.All() {
			one.Prefixes = append(one.Prefixes, prefixFilter(prefix))
		}
		if slices.Reverse(one.Prefixes); len(one.Prefixes) > 0 {
			subscribers = append(subscribers, one)
		}
	}
	return subscribers
}

// SinkID returns the peer that a tap serves, or zero if it is not a stock socket.
func SinkID(tap broker.Observer) message.PeerID {
	if k, ok := tap.(*sink); ok {
		return k.id
	}
	return 0
}
