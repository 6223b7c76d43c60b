package scenario

import (
	"slices"
	"strconv"
	"time"

	"example.com/tandem/model/client"
	"example.com/tandem/model/durable"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
)

// BrokerName is the name of a single broker's host, and of the group of a cluster's members.
const BrokerName = "broker"

// Host is one machine with one process, which is a broker or one client.
type Host struct {
	Place
	Name string // its group's name and a number, such as subscriber-3, unless the file names it
	// Groups are the other names by which a fault can refer to it.
	Groups      []string
	Streams     []Stream
	Subscribers []*Subscriber
}

// IsBroker reports whether the host runs a broker.
func (h *Host) IsBroker() bool { return len(h.Streams)+len(h.Subscribers) == 0 }

// Brokers returns how many of the hosts are brokers.
func (s *Scenario) Brokers() int { return 1 + len(s.Followers) }

// Hosts expands the groups: the brokers, then the publishers, then the
// subscribers, in the file's order. A shared host is where its first group puts it.
func (s *Scenario) Hosts() []Host {
	var hosts []Host
	numbers, shared := map[string]int{}, map[string]int{}
	add := func(place Place, name string, numbered bool) {
		host := Host{Place: place, Name: name, Groups: []string{name}}
		if numbered {
			numbers[name]++
			host.Name += "-" + strconv.Itoa(numbers[name])
		}
		hosts = append(hosts, host)
	}
	hostOf := func(g *Group, member int) *Host {
		if g.Host == "" {
			add(g.Place, g.Name, true)
			return &hosts[len(hosts)-1]
		}
		if _, seen := shared[g.Host]; !seen {
			shared[g.Host] = len(hosts)
			for range g.Count {
				add(g.Place, g.Host, g.Count > 1)
			}
		}
		host := &hosts[shared[g.Host]+member]
		host.Groups = append(host.Groups, g.Name)
		return host
	}
	for _, place := range append([]Place{s.Broker}, s.Followers...) {
		add(place, BrokerName, len(s.Followers) > 0)
	}
	streams := s.Streams()
	for i := range s.Publishers {
		for member := range s.Publishers[i].Count {
			host := hostOf(&s.Publishers[i].Group, member)
			host.Streams, streams = append(host.Streams, streams[0]), streams[1:]
		}
	}
	for i := range s.Subscribers {
		for member := range s.Subscribers[i].Count {
			host := hostOf(&s.Subscribers[i].Group, member)
			host.Subscribers = append(host.Subscribers, &s.Subscribers[i])
		}
	}
	return hosts
}

// Configure gives a client's settings the marks on the host's topics and replies.
func (h *Host) Configure(config *client.Config) {
	urge := func(pattern string, urgency message.Urgency) {
		if urgency > 0 {
			config.Urgent = append(config.Urgent, client.Urgent{Filter: topic.Filter{Pattern: pattern}, Urgency: urgency})
		}
	}
	for _, stream := range h.Streams {
		urge(stream.Topic, stream.Urgency)
		if stream.NeverWait {
			config.NeverWait = append(config.NeverWait, topic.Filter{Pattern: stream.Topic})
		}
	}
	for _, sub := range h.Subscribers {
		urge("$reply/#", sub.Urgency)
	}
}

// Queues returns the durable queues that the broker has at time 0: one that holds the
// confirmed messages, if there are any. It has no consumer, and so keeps only the newest.
func (s *Scenario) Queues() []durable.QueueConfig {
	queue := durable.QueueConfig{Name: "confirmed", MaxBytes: 64 << 20, DropOldest: true}
	for _, p := range s.Publishers {
		bound := slices.ContainsFunc(queue.Bindings, func(b durable.Binding) bool { return b.Filter.Pattern == p.Topic })
		if p.Call == Confirm && !p.Retain && !bound {
			queue.Bindings = append(queue.Bindings, durable.Binding{Filter: topic.Filter{Pattern: p.Topic}})
		}
	}
	if queue.Bindings == nil {
		return nil
	}
	return []durable.QueueConfig{queue}
}

// HasDisk reports whether the brokers have a data directory.
func (s *Scenario) HasDisk() bool {
	return len(s.Followers) > 0 || slices.ContainsFunc(s.Publishers, func(p Publisher) bool { return p.Call == Confirm })
}

// Clone returns a copy whose groups, switches and faults can be changed freely.
func (s *Scenario) Clone() *Scenario {
	c := *s
	c.Switches, c.Faults, c.Followers = slices.Clone(s.Switches), slices.Clone(s.Faults), slices.Clone(s.Followers)
	c.Publishers, c.Subscribers = slices.Clone(s.Publishers), slices.Clone(s.Subscribers)
	return &c
}

// Links returns the link of each switch below the root, of each broker and of each group.
func (s *Scenario) Links() []*Link {
	links := []*Link{&s.Broker.Link}
	for i := range s.Followers {
		links = append(links, &s.Followers[i].Link)
	}
	for i := 1; i < len(s.Switches); i++ {
		links = append(links, &s.Switches[i].Link)
	}
	for i := range s.Publishers {
		links = append(links, &s.Publishers[i].Link)
	}
	for i := range s.Subscribers {
		links = append(links, &s.Subscribers[i].Link)
	}
	return links
}

// WorstLoss returns the loss of the link that has the most.
func (s *Scenario) WorstLoss() (worst float64) {
	for _, link := range s.Links() {
		worst = max(worst, link.Loss)
	}
	return worst
}

// Path returns the links between two hosts, in no order.
func (s *Scenario) Path(from, to Place) []Link {
	links := []Link{from.Link, to.Link}
	// A switch comes after its parent, so the later of the two is never above the other.
	for near, far := from.Switch, to.Switch; near != far; {
		later := s.Switches[max(near, far)]
		links, near, far = append(links, later.Link), min(near, far), later.Parent
	}
	return links
}

// RoundTrip returns the delay from a place to the first broker and back.
func (s *Scenario) RoundTrip(from Place) (trip time.Duration) {
	for _, link := range s.Path(from, s.Broker) {
		trip += 2 * link.Delay
	}
	return trip
}
