package scenario

import (
	"slices"
	"strconv"
	"time"
)

// BrokerName is the name of the broker's host, which is host 0.
const BrokerName = "broker"

// Host is one machine with one process. It runs the broker if it has neither
// a Publisher nor a Subscriber.
type Host struct {
	Place
	Name       string // its group's name and a number, such as subscriber-3
	Group      string
	Publisher  *Publisher
	Subscriber *Subscriber
}

// Hosts expands the groups: the broker, then the publishers, then the
// subscribers, in the file's order.
func (s *Scenario) Hosts() []Host {
	hosts := []Host{{Place: s.Broker, Name: BrokerName, Group: BrokerName}}
	numbers := map[string]int{}
	add := func(count int, host Host) {
		for range count {
			numbers[host.Group]++
			host.Name = host.Group + "-" + strconv.Itoa(numbers[host.Group])
			hosts = append(hosts, host)
		}
	}
	for i := range s.Publishers {
		p := &s.Publishers[i]
		add(p.Count, Host{Place: p.Place, Group: p.Name, Publisher: p})
	}
	for i := range s.Subscribers {
		sub := &s.Subscribers[i]
		add(sub.Count, Host{Place: sub.Place, Group: sub.Name, Subscriber: sub})
	}
	return hosts
}

// Expected returns the number of deliveries in a run that loses nothing.
func (s *Scenario) Expected() int {
	total := 0
	for i := range s.Subscribers {
		total += s.Subscribers[i].Count * s.ExpectedBy(&s.Subscribers[i])
	}
	return total
}

// ExpectedBy returns the number of messages due to one member of a group.
func (s *Scenario) ExpectedBy(sub *Subscriber) int {
	total := 0
	for i := range s.Publishers {
		if p := &s.Publishers[i]; sub.Matches(p.Topic) {
			total += p.Count * p.Messages
		}
	}
	return total
}

// LastDue returns when the last message is due.
func (s *Scenario) LastDue() time.Duration {
	var last time.Duration
	for i := range s.Publishers {
		last = max(last, s.Publishers[i].Due(s.Publishers[i].Messages-1))
	}
	return last
}

// Clone returns a copy whose groups, switches and faults can be changed freely.
func (s *Scenario) Clone() *Scenario {
	c := *s
	c.Switches, c.Faults = slices.Clone(s.Switches), slices.Clone(s.Faults)
	c.Publishers, c.Subscribers = slices.Clone(s.Publishers), slices.Clone(s.Subscribers)
	return &c
}

// RoundTrip returns the delay from a place to the broker and back.
func (s *Scenario) RoundTrip(from Place) time.Duration {
	oneWay := from.Link.Delay + s.Broker.Link.Delay
	// A switch comes after its parent, so the later of the two is never above the other.
	for near, far := from.Switch, s.Broker.Switch; near != far; {
		later := s.Switches[max(near, far)]
		oneWay, near, far = oneWay+later.Link.Delay, min(near, far), later.Parent
	}
	return 2 * oneWay
}
