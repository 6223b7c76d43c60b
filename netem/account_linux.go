package netem

import (
	"fmt"
	"time"

	"example.com/tandem/model/message"
	"example.com/tandem/netem/internal/role"
	"example.com/tandem/netem/latency"
)

// clockSlack allows for netem's rounding of delays, and for slewing of the clock.
const clockSlack = 5 * time.Microsecond

// account is the outcome of one run. Nothing in its checks depends on how fast
// the machine is.
type account struct {
	samples       []latency.Sample
	gaps          int
	interruptions int
	checks        []Check
}

func (d *deployment) account() account {
	publishers := map[message.PeerID]*labHost{}
	for _, p := range d.publishers {
		publishers[p.log.Peer] = p
	}
	a := account{samples: make([]latency.Sample, 0, d.scenario.Expected())}
	accounted, physical := Check{Name: "accounted", Passed: true}, Check{Name: "link-delay", Passed: true}
	for _, s := range d.subscribers {
		for _, delivery := range s.log.Deliveries {
			p := publishers[delivery.ID.Publisher]
			if p == nil || !p.published(delivery) {
				accounted.fail("%s got %s on %q, which was not published", s.Name, delivery.ID, delivery.Topic)
				continue
			}
			sample := d.sample(p, s, delivery)
			if took, least := time.Duration(sample.Received-sample.Sent), d.leastDelay(p, s); took < least-clockSlack {
				physical.fail("%s got message %d of %s after %v, but the links take at least %v", s.Name, sample.Sequence, p.Name, took, least)
			}
			a.samples = append(a.samples, sample)
		}
		gaps := 0
		for _, notice := range s.log.Notices {
			switch notice.Kind {
			case message.Gap:
				gaps += int(notice.Count)
			case message.Interrupted:
				a.interruptions++
			}
		}
		a.gaps += gaps
		if expected := d.scenario.ExpectedBy(s.Subscriber); len(s.log.Deliveries)+gaps != expected {
			accounted.fail("%s got %d messages and gaps of %d, out of %d", s.Name, len(s.log.Deliveries), gaps, expected)
		}
	}
	a.checks = []Check{accounted, physical, d.guarantees()}
	return a
}

func (m *labHost) published(delivery role.Delivery) bool {
	return delivery.ID.Sequence >= 1 && delivery.ID.Sequence <= uint64(len(m.log.Sends))
}

func (d *deployment) sample(publisher, subscriber *labHost, delivery role.Delivery) latency.Sample {
	index := int(delivery.ID.Sequence - 1)
	return latency.Sample{
		Publisher: publisher.Name, Subscriber: subscriber.Name, Topic: publisher.Publisher.Topic, Sequence: delivery.ID.Sequence,
		Due:  d.zero.Add(publisher.Publisher.Due(index)).UnixNano(),
		Sent: publisher.log.Sends[index].Called, Received: delivery.At,
	}
}

// leastDelay is the delay less the jitter of each link that a message must cross.
func (d *deployment) leastDelay(publisher, subscriber *labHost) time.Duration {
	least := publisher.node.Link.LeastDelay() + subscriber.node.Link.LeastDelay()
	if d.scenario.Mode == message.Routing {
		least += 2 * d.broker.node.Link.LeastDelay()
	}
	return least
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
