package explain

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/tally"
	"example.com/tandem/sim/world"
)

// Bottleneck is the one thing whose improvement would help most.
type Bottleneck struct {
	// Name is the thing, and Reason completes a sentence about it.
	Name, Reason string
	// Wire is set if it is a link, and Host otherwise.
	Wire *world.WireID
	Host string
}

func (b Bottleneck) String() string {
	if b.Reason == "" {
		return b.Name
	}
	return b.Name + ", " + b.Reason
}

// saturated is the share of its time from which a link, a CPU or a subscriber counts as full.
const saturated = 0.9

// bottleneck starts from the cause that takes the most time. Queues and back-pressure spread
// upstream from whatever is full, so the place where messages wait longest is often not to blame.
func (t *Tracer) bottleneck(topic *tally.Topic, s summary, l loads) Bottleneck {
	if len(s.spent) == 0 {
		return Bottleneck{Name: "nothing", Reason: "since no message takes any time"}
	}
	leading := slices.MaxFunc([][]Cause{{Propagation}, {Serialization}, {Queue, BackPressure, Retransmission}, {CPU}, {Storage}, {Work}},
		func(a, b []Cause) int { return cmp.Compare(s.of(a...), s.of(b...)) })
	if leading[0] != Propagation || topic.Lost() > 0 || topic.Backlog != nil {
		if fullest, busy := t.fullest(topic, s, l); busy >= saturated {
			return fullest
		}
	}
	wires := t.wiresOf(s.hops...)
	if leading[0] == Propagation {
		delay := func(id world.WireID) int64 { return int64(max(t.plug(id).Link.Delay, t.plug(id).Link.Jitter/2)) }
		longest := slices.MaxFunc(wires, func(a, b world.WireID) int { return cmp.Compare(delay(a), delay(b)) })
		return t.blameWire(longest, "the delay of ", fmt.Sprintf("which at %v is the longest on the way", t.plug(longest).Link.Delay))
	}
	if leading[0] == Serialization {
		return t.blameRate(slices.MaxFunc(wires, func(a, b world.WireID) int {
			return cmp.Or(cmp.Compare(bitTime(t.plug(a).Link), bitTime(t.plug(b).Link)), cmp.Compare(l.wires[a].busy, l.wires[b].busy))
		}), l)
	}
	return t.blame(root(s, leading), l)
}

// root returns the place to blame for some causes. If messages wait longest in a send queue or under
// back-pressure, it goes on to the last send queue that is long, and looks for their waiting after that.
func root(s summary, causes []Cause) place {
	candidates := slices.DeleteFunc(slices.Clone(s.spent), func(part spent) bool { return !slices.Contains(causes, part.cause()) })
	last := candidates[0]
	if last.kind != sendQueue && last.kind != heldBack {
		return last.place
	}
	// A send queue is long if it takes a quarter of the longest's time. A wait after it is noticeable
	// if it takes a twentieth of that queue's time, or as much as propagation does.
	const long, noticeable = 4, 20
	var longest time.Duration
	for _, part := range candidates {
		if part.kind == sendQueue && part.time >= longest/long && (longest == 0 || part.step > last.step) {
			last, longest = part, max(longest, part.time)
		}
	}
	for _, part := range candidates {
		if part.kind != sendQueue && part.kind != heldBack && part.step >= last.step && part.time >= min(s.of(Propagation), last.time/noticeable) {
			return part.place
		}
	}
	return last.place
}

// fullest returns the busiest of the links, CPUs and subscribers on a topic's way.
func (t *Tracer) fullest(topic *tally.Topic, s summary, l loads) (fullest Bottleneck, most float64) {
	for _, wire := range t.wiresOf(s.hops...) {
		if busy := l.wires[wire].busy; busy > most {
			fullest, most = t.blameRate(wire, l), busy
		}
	}
	for _, way := range s.hops {
		for _, host := range []int{way.from, way.to} {
			if l.cpu[host] > most {
				fullest, most = t.blame(within(computing, host), l), l.cpu[host]
			}
		}
	}
	for host := range t.hosts {
		for _, subscriber := range t.hosts[host].Subscribers {
			if busy := l.worked[reader{host, subscriber}]; busy > most && subscriber.Matches(topic.Name) {
				name := t.hosts[host].Name
				fullest, most = Bottleneck{Name: "the subscriber " + name, Host: name}, busy
				fullest.Reason = fmt.Sprintf("whose work of %v on each message needs %s of its time", subscriber.Work, percent(busy))
			}
		}
	}
	return fullest, most
}

// blame describes a place that takes the most time without being full.
func (t *Tracer) blame(p place, l loads) Bottleneck {
	host := t.hosts[p.from].Name
	switch p.kind {
	case linkQueue:
		return t.blameRate(p.wire, l)
	case window, resending:
		return t.blameConnection(p, l)
	case computing:
		return Bottleneck{Name: "the CPU of " + host, Reason: "which is " + percent(l.cpu[p.from]) + " busy", Host: host}
	case storing:
		if t.scenario.Brokers() > 1 {
			return Bottleneck{Name: "replication from " + host, Reason: "which waits for the disks of a majority", Host: host}
		}
		return Bottleneck{Name: "the disk of " + host, Reason: "which syncs each confirmed message", Host: host}
	case working, subscriberQueue:
		return Bottleneck{Name: "the subscriber " + host, Reason: "whose code the messages wait for", Host: host}
	}
	reason := "which waits for credit from the next hop"
	if slices.ContainsFunc(t.scenario.Publishers, func(p scenario.Publisher) bool { return p.Urgency > 0 }) {
		reason += ", or leaves room for urgent topics"
	}
	if len(t.scenario.Faults) > 0 {
		reason += ", or waits out a fault"
	}
	return Bottleneck{Name: t.name(within(sendQueue, p.from)), Reason: reason, Host: host}
}

// blameConnection finds what slows a TCP connection: a link that drops its packets, or else its window.
func (t *Tracer) blameConnection(p place, l loads) Bottleneck {
	from, to := t.hosts[p.from], t.hosts[p.to].Name
	worst := slices.MaxFunc(t.wiresOf(p.hop), func(a, b world.WireID) int {
		return cmp.Compare(l.wires[a].lost+l.wires[a].overflowed, l.wires[b].lost+l.wires[b].overflowed)
	})
	effect := fmt.Sprintf("holds back TCP (%v) from %s to %s", from.Congestion, from.Name, to)
	switch load, link := l.wires[worst], t.plug(worst).Link; {
	case load.overflowed > load.lost:
		return t.blameWire(worst, "", fmt.Sprintf("whose queue of %d packets overflows, which %s", link.Queue, effect))
	case load.lost > 0:
		return t.blameWire(worst, "", fmt.Sprintf("whose loss of %.3g%% %s", 100*link.Loss, effect))
	case p.kind == resending:
		return Bottleneck{Name: fmt.Sprintf("the connection from %s to %s", from.Name, to), Reason: "which resends what a fault has dropped", Host: from.Name}
	default:
		return Bottleneck{Name: t.name(p), Reason: fmt.Sprintf("which %v keeps smaller than what is sent at once", from.Congestion), Host: from.Name}
	}
}

func (t *Tracer) blameRate(wire world.WireID, l loads) Bottleneck {
	link := t.plug(wire).Link
	if link.BitsPerSecond == 0 {
		return t.blameWire(wire, "", fmt.Sprintf("whose jitter of %v holds packets up behind one another", link.Jitter))
	}
	return t.blameWire(wire, "", fmt.Sprintf("whose %s is %s busy", link.Rate(), percent(l.wires[wire].busy)))
}

func (t *Tracer) blameWire(wire world.WireID, aspect, reason string) Bottleneck {
	return Bottleneck{Name: aspect + t.nameWire(wire), Reason: reason, Wire: &wire}
}

// bitTime is for comparing links, of which an unlimited one is the fastest.
func bitTime(link scenario.Link) float64 {
	if link.BitsPerSecond == 0 {
		return 0
	}
	return 1 / float64(link.BitsPerSecond)
}

func percent(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
