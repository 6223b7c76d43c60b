package netem

import (
	"slices"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/wire"
	"example.com/tandem/netem/internal/role"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/history"
	"example.com/tandem/sim/scenario"
)

// roundTripsToJoin is about how many round trips a client needs to be introduced to a peer, to
// connect, to greet it and to attach.
const roundTripsToJoin = 6

// guarantees passes the run's history to the same checkers that judge the simulator.
func (d *deployment) guarantees() Check {
	check := Check{Name: "guarantees", Passed: true}
	if violation := guarantee.Check(d.history(), guarantee.Tally{}); violation != nil {
		check.fail("%v", violation)
	}
	return check
}

func (d *deployment) history() *history.History {
	h := &history.History{Mode: d.scenario.Mode, Terms: wire.DefaultTerms(), Untimed: true, End: time.Since(d.began)}
	for _, host := range d.scenario.Hosts() {
		if disturbs(host.Link, h.Terms) {
			h.Faults = append(h.Faults, history.Fault{Span: history.Span{End: h.End}, Kind: history.Disturbance, Hosts: []string{host.Name}})
			h.Calm = h.End
		}
	}
	for _, p := range d.publishers {
		h.Clients = append(h.Clients, d.publisherHistory(p))
	}
	for _, s := range d.subscribers {
		h.Clients = append(h.Clients, d.subscriberHistory(s))
	}
	return h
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

// clientHistory has the two calls that every client makes.
func (d *deployment) clientHistory(m *labHost, join, leave history.Op) *history.Client {
	last := &history.Call{Span: d.span(m.log.Leave), Op: leave, Outcome: history.OK, Error: m.log.LeaveError, Unconfirmed: m.log.Unconfirmed}
	if last.Error != "" {
		last.Outcome = history.TimedOut
	}
	return &history.Client{
		ID: m.log.Peer, Name: m.Name, Host: m.Name, Lifetime: history.Span{End: history.Never},
		Calls: []*history.Call{{Span: d.span(m.log.Join), Op: join, Outcome: history.OK}, last},
	}
}

func (d *deployment) publisherHistory(m *labHost) *history.Client {
	c := d.clientHistory(m, history.Register, history.Close)
	c.Calls[0].Topic, c.Lifetime.End = m.Publisher.Topic, d.at(m.log.Leave.Returned)
	for i, send := range m.log.Sends {
		c.Published = append(c.Published, &history.Publish{
			Span: d.span(send.Span), Topic: m.Publisher.Topic, Outcome: history.OK,
			Sequence: uint64(i + 1), Bytes: m.Publisher.SizeBytes, Digest: send.Digest,
		})
	}
	return c
}

func (d *deployment) subscriberHistory(m *labHost) *history.Client {
	c := d.clientHistory(m, history.Subscribe, history.Unsubscribe)
	c.Calls[0].Filters = m.Subscriber.Filters
	subscription := &history.Subscription{
		Name: m.Name, QueueBytes: client.DefaultQueueBytes, Stall: client.DefaultStall, Work: m.Subscriber.Work, Overflow: m.Subscriber.Overflow,
		// Unsubscribe is left out, since it would excuse whatever had not come by then.
		Calls: c.Calls[:1], Ended: history.Never,
	}
	for _, delivery := range m.log.Deliveries {
		subscription.Seen = append(subscription.Seen, history.Seen{
			At: d.at(delivery.At), ID: delivery.ID, Topic: delivery.Topic, Digest: delivery.Digest,
		})
	}
	for _, notice := range slices.Backward(m.log.Notices) {
		subscription.Seen = slices.Insert(subscription.Seen, notice.After, history.Seen{At: d.at(notice.At), Event: notice.Event})
	}
	c.Subscriptions = []*history.Subscription{subscription}
	return c
}
