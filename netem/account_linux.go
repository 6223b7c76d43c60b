package netem

import (
	"fmt"
	"slices"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/netem/internal/role"
	"example.com/tandem/netem/latency"
	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/tally"
)

// clockSlack allows for netem's rounding of delays, and for slewing of the clock.
const clockSlack = 5 * time.Microsecond

// account is the outcome of one run. Nothing in its checks depends on how fast
// the machine is.
type account struct {
	*deployment
	tally   *tally.Run
	samples []latency.Sample
	sent    map[message.ID]sent
	// faulty says that the scenario has faults, which may lose messages unreported and cut logs short.
	faulty              bool
	accounted, physical Check
}

// sent is a message that a host has published.
type sent struct {
	*role.Send
	host   *labHost
	stream scenario.Stream
}

func (d *deployment) account() *account {
	a := &account{
		deployment: d, tally: tally.New(d.scenario), sent: map[message.ID]sent{}, faulty: len(d.scenario.Faults) > 0,
		accounted: Check{Name: "accounted", Passed: true}, physical: Check{Name: "link-delay", Passed: true},
	}
	a.samples = make([]latency.Sample, 0, a.tally.Expected)
	for _, h := range d.clients {
		for _, log := range h.logs {
			for i, stream := range log.Streams {
				a.addSends(h, h.Streams[i], stream.Sends)
			}
		}
	}
	for _, h := range d.clients {
		for _, log := range h.logs {
			for i := range log.Subscriptions {
				a.addSubscription(h, h.Subscribers[i], &log.Subscriptions[i])
			}
		}
	}
	for _, t := range a.tally.Topics {
		if t.Delivered() > t.Expected || !a.faulty && t.Delivered()+t.Reported != t.Expected {
			a.accounted.fail("%q had %d deliveries and %d reported losses, out of %d", t.Name, t.Delivered(), t.Reported, t.Expected)
		}
	}
	a.tally.Finish()
	return a
}

func (a *account) checks() []Check { return []Check{a.accounted, a.physical, a.guarantees()} }

// inTime reports whether something happened before the lab stopped waiting.
func (d *deployment) inTime(unixNanoseconds int64) bool { return unixNanoseconds <= d.end.UnixNano() }

func (a *account) addSends(h *labHost, stream scenario.Stream, sends []role.Send) {
	var leastTrip time.Duration
	if stream.Call == scenario.Request {
		leastTrip = a.leastRoundTrip(h, stream.Topic)
	}
	for i := range sends {
		m := sent{&sends[i], h, stream}
		answered := m.Answered != 0 && a.inTime(m.Answered)
		if m.ID != (message.ID{}) {
			a.sent[m.ID] = m
		}
		switch {
		case stream.Call == scenario.Request && answered:
			a.deliver(m, h, m.Answered, leastTrip)
		case stream.Call == scenario.Request && m.Failed:
			a.tally.Report(stream.Topic, 1)
		case stream.Call == scenario.Confirm && answered:
			a.tally.Confirm(stream.Topic, time.Duration(m.Answered-a.zero.UnixNano())-m.Due)
		case stream.Call == scenario.Confirm && !a.faulty:
			a.accounted.fail("message %d of %s on %q was not confirmed", m.Index+1, h.Name, stream.Topic)
		}
	}
}

func (a *account) addSubscription(h *labHost, subscriber *scenario.Subscriber, log *role.SubscriptionLog) {
	before := a.tally.Delivered + a.tally.Reported
	confirmed, leastFrom := map[message.ID]bool{}, map[int]time.Duration{}
	for _, delivery := range log.Deliveries {
		m, known := a.sent[delivery.ID]
		switch {
		case a.faulty && (!known || !a.inTime(delivery.At)):
			continue // A publisher's log may have ended before its call returned.
		case !known:
			a.accounted.fail("%s got %s on %q, which was not published", h.Name, delivery.ID, delivery.Topic)
			continue
		case m.stream.Call == scenario.Confirm: // The checkers of the guarantees see only plain messages.
			if confirmed[delivery.ID] || delivery.Digest != m.Digest || delivery.Topic != m.stream.Topic {
				a.accounted.fail("%s got message %d of %s on %q twice, or not as it was published", h.Name, m.Index+1, m.host.Name, m.stream.Topic)
			}
			confirmed[delivery.ID] = true
		}
		if _, seen := leastFrom[m.stream.Number]; !seen {
			leastFrom[m.stream.Number] = a.leastDelay(m.host, h, m.stream.Call == scenario.Confirm)
		}
		a.deliver(m, h, delivery.At, leastFrom[m.stream.Number])
	}
	for _, notice := range log.Notices {
		if a.inTime(notice.At) {
			a.tally.Notice(notice.Event)
		}
	}
	covered, expected := a.tally.Delivered+a.tally.Reported-before, a.scenario.ExpectedBy(subscriber)
	if covered != expected && subscriber.Share == "" && !a.faulty {
		a.accounted.fail("%s got %d messages and gaps of %d, out of %d", h.Name, len(log.Deliveries), covered-len(log.Deliveries), expected)
	}
}

// deliver records that a host got a message or its reply, which cannot have taken less than least.
func (a *account) deliver(m sent, to *labHost, at int64, least time.Duration) {
	sample := latency.Sample{
		Publisher: m.host.Name, Subscriber: to.Name, Topic: m.stream.Topic, Sequence: uint64(m.Index + 1),
		Due: a.zero.Add(m.Due).UnixNano(), Sent: m.Called, Received: at,
	}
	if took := time.Duration(at - m.Called); took < least-clockSlack {
		a.physical.fail("%s got message %d of %s after %v, but the links take at least %v", to.Name, sample.Sequence, m.host.Name, took, least)
	}
	a.samples = append(a.samples, sample)
	a.tally.Deliver(tally.Delivery{Stream: m.stream, Index: m.Index, Receiver: to.Name, Due: m.Due, Latency: sample.Latency()})
}

// leastDelay is the delay less the jitter of each link that a message must cross.
func (d *deployment) leastDelay(from, to *labHost, confirmed bool) time.Duration {
	between := func(a, b *labHost) (least time.Duration) {
		if a == b {
			return 0
		}
		for _, link := range d.scenario.Path(a.Place, b.Place) {
			least += max(0, link.Delay-link.Jitter)
		}
		return least
	}
	if d.scenario.Mode != message.Routing && !confirmed {
		return between(from, to)
	}
	var ways []time.Duration
	for _, broker := range d.brokers {
		ways = append(ways, between(from, broker)+between(broker, to))
	}
	return slices.Min(ways)
}

// leastRoundTrip is leastDelay to the nearest responder and back.
func (d *deployment) leastRoundTrip(from *labHost, topic string) time.Duration {
	var trips []time.Duration
	for _, h := range d.clients {
		if slices.ContainsFunc(h.Subscribers, func(s *scenario.Subscriber) bool { return s.Replies && s.Matches(topic) }) {
			trips = append(trips, 2*d.leastDelay(from, h, false))
		}
	}
	return slices.Min(trips)
}

// Check is something that must hold in every run, however noisy.
type Check struct {
	Name   string `json:"name"`
	Passed bool   `json:"passed"`
	// Detail describes the first failure.
	Detail string `json:"detail,omitempty"`
}

func (c *Check) fail(format string, arguments ...any) {
	if c.Passed {
		c.Passed, c.Detail = false, fmt.Sprintf(format, arguments...)
	}
}
