package netem

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/message"
	"example.com/tandem/model/wire"
	"example.com/tandem/netem/internal/role"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/scenario"
)

const (
	// roundTripsToJoin is about how many round trips a client needs to be introduced to a peer, to
	// connect, to greet it and to attach.
	roundTripsToJoin = 6
	// readingSlack is how long a reader may be held up between getting a message and reading the
	// clock. The history starts an expiry that much later, so that such a message does not seem late.
	readingSlack = 50 * time.Millisecond
)

// guarantees passes the history of the run's plain messages to the same checkers that judge the simulator.
func (a *account) guarantees() Check {
	check := Check{Name: "guarantees", Passed: true}
	if violation := guarantee.Check(a.history(), guarantee.Tally{}); violation != nil {
		check.fail("%v", violation)
	}
	return check
}

func (a *account) history() *history.History {
	h := &history.History{Mode: a.scenario.Mode, Terms: wire.DefaultTerms(), Untimed: true, End: time.Since(a.began)}
	disturb := func(hosts ...string) {
		h.Faults, h.Calm = append(h.Faults, history.Fault{Span: history.Span{End: h.End}, Kind: history.Disturbance, Hosts: hosts}), h.End
	}
	if a.faulty || slices.ContainsFunc(a.scenario.Switches[1:], func(s scenario.Switch) bool { return disturbs(s.Link, h.Terms) }) {
		disturb() // With no hosts, it concerns them all.
	}
	for _, host := range a.hosts {
		if disturbs(host.Link, h.Terms) && host.IsBroker() {
			disturb(history.BrokerHost)
		} else if disturbs(host.Link, h.Terms) {
			disturb(host.Name)
		}
	}
	plain := map[source]bool{}
	for id, m := range a.sent {
		plain[source{id.Publisher, m.stream.Topic}] = m.stream.Call == scenario.Publish
	}
	for _, host := range a.clients {
		for i := range host.logs {
			if log := &host.logs[i]; log.Peer != 0 { // Otherwise the process never connected.
				h.Clients = append(h.Clients, a.clientHistory(host, log, plain))
			}
		}
	}
	return h
}

// source is a publisher and a topic, which is how a gap names a stream.
type source struct {
	publisher message.PeerID
	topic     string
}

// disturbs reports whether a link is bad enough to be a fair cause of an
// interruption. On other links, the checkers accept none.
func disturbs(link scenario.Link, terms wire.Terms) bool {
	roundTrip := 4 * (link.Delay + link.Jitter)
	return link.Loss > 0 || link.Queue < scenario.DefaultQueue || roundTripsToJoin*roundTrip >= terms.Reach
}

func (d *deployment) at(unixNanoseconds int64) history.Time {
	return history.Time(unixNanoseconds - d.began.UnixNano())
}

func (d *deployment) span(s role.Span) history.Span {
	return history.Span{Begin: d.at(s.Called), End: d.at(s.Returned)}
}

func (a *account) clientHistory(host *labHost, log *role.Log, plain map[source]bool) *history.Client {
	c := &history.Client{ID: log.Peer, Name: host.Name, Host: host.Name, Lifetime: history.Span{End: history.Never}}
	// A reader is owed what it has not had only if it went on to the end of a run with no faults.
	ended := history.Never
	if log.Stopped != 0 {
		c.Lifetime.End = a.at(log.Stopped)
		ended = min(c.Lifetime.End, a.at(a.end.UnixNano()))
	}
	for i := range log.Subscriptions {
		if log.Subscriptions[i].Subscribe.Returned != 0 {
			subscription := a.subscriptionHistory(host.Subscribers[i], &log.Subscriptions[i], plain)
			subscription.Name, subscription.Ended = host.Name, ended
			c.Subscriptions, c.Calls = append(c.Subscriptions, subscription), append(c.Calls, subscription.Calls...)
		}
	}
	a.addPublishes(c, host, log)
	if call := log.Close; call.Returned != 0 {
		closing := &history.Call{Span: a.span(call.Span), Op: history.Close, Outcome: history.OK, Error: call.Error, Unconfirmed: call.Unconfirmed}
		if call.Error != "" {
			closing.Outcome = history.TimedOut
		}
		c.Calls, c.Lifetime.End = append(c.Calls, closing), closing.End
	}
	return c
}

func (a *account) addPublishes(c *history.Client, host *labHost, log *role.Log) {
	var marks client.Config
	host.Configure(&marks)
	for i, stream := range host.Streams {
		if stream.Call != scenario.Publish || log.Streams[i].Register.Returned == 0 {
			continue
		}
		c.Calls = append(c.Calls, &history.Call{Span: a.span(log.Streams[i].Register), Op: history.Register, Topic: stream.Topic, Outcome: history.OK})
		urgency := marks.UrgencyOf(stream.Topic)
		neverWaits := slices.ContainsFunc(host.Streams, func(s scenario.Stream) bool { return s.NeverWait && s.Topic == stream.Topic })
		for _, send := range log.Streams[i].Sends {
			if stream.Expiry > 0 {
				send.Returned += int64(readingSlack)
			}
			c.Published = append(c.Published, &history.Publish{
				Span: a.span(send.Span), Topic: stream.Topic, Outcome: history.OK, Sequence: send.ID.Sequence,
				Bytes: stream.Size(send.Index), Digest: send.Digest, Expiry: stream.Expiry, Urgency: urgency, NeverWaits: neverWaits,
			})
		}
	}
	slices.SortFunc(c.Published, func(x, y *history.Publish) int { return cmp.Compare(x.Sequence, y.Sequence) })
}

func (a *account) subscriptionHistory(subscriber *scenario.Subscriber, log *role.SubscriptionLog, plain map[source]bool) *history.Subscription {
	s := &history.Subscription{
		QueueBytes: subscriber.QueueBytes, Stall: subscriber.Stall, Work: subscriber.Work, Overflow: subscriber.Overflow, Group: subscriber.Share,
		// Unsubscribe is left out, since it would excuse whatever had not come by then.
		Calls: []*history.Call{{Span: a.span(log.Subscribe), Op: history.Subscribe, Filters: subscriber.Filters, Outcome: history.OK}},
	}
	if slices.ContainsFunc(a.scenario.Publishers, func(p scenario.Publisher) bool { return p.Call != scenario.Publish && subscriber.Matches(p.Topic) }) {
		s.QueueBytes = 0 // Messages that are not in the history may have filled the queue.
	}
	notices := log.Notices
	for i := 0; ; i++ {
		for ; len(notices) > 0 && notices[0].After == i; notices = notices[1:] {
			if n := notices[0]; a.inTime(n.At) && (n.Kind != message.Gap || plain[source{n.Peer, n.Topic}]) {
				s.Seen = append(s.Seen, history.Seen{At: a.at(n.At), Event: n.Event})
			}
		}
		if i == len(log.Deliveries) {
			return s
		}
		delivery := log.Deliveries[i]
		m, known := a.sent[delivery.ID]
		if known && m.stream.Call == scenario.Publish && (!a.faulty || a.inTime(delivery.At)) || !known && !a.faulty {
			s.Seen = append(s.Seen, history.Seen{At: a.at(delivery.At), ID: delivery.ID, Topic: delivery.Topic, Digest: delivery.Digest})
		}
	}
}
