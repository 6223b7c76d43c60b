// Package explain finds out where the time of a simulated run's messages goes, and what limits it.
//
// A Tracer follows a sample of each topic's messages. It recognises a message's last bytes
// wherever a process reads them, so it needs no knowledge of frames, modes or routes. The world
// accounts for the time between two processes, and the tracer for the time within each.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package explain

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/sim/tally"
	"example.com/tandem/sim/world"
)

// Cause is a kind of thing that takes time.
type Cause string

// The causes.
const (
	Propagation    Cause = "propagation"    // The links' delay and jitter.
	Serialization  Cause = "serialization"  // The message's own bytes, at the links' rates.
	Queue          Cause = "queue"          // Waiting at a link, for TCP's window, or in a process.
	Retransmission Cause = "retransmission" // Waiting for a lost packet, the message's own or one ahead of it.
	BackPressure   Cause = "back-pressure"  // Waiting for Publish to take the message.
	CPU            Cause = "cpu"            // Waking, reading, writing and waiting for a core.
	Storage        Cause = "storage"        // Waiting for the broker's disk, and for a cluster's majority.
	Work           Cause = "work"           // A responder's work on the request.
)

// Causes lists them in the order in which reports show them.
var Causes = []Cause{Propagation, Serialization, Queue, Retransmission, BackPressure, CPU, Storage, Work}

// Explanation is the account of a run's time.
type Explanation struct {
	// Topics are in the scenario's order.
	Topics []Topic
	// Links has the busiest share of its time that each direction of a link had in any topic's traffic.
	Links map[world.WireID]float64
}

// Topic is the account of one topic. It is empty if none of the messages that were followed arrived.
type Topic struct {
	// Parts are largest first. Their means add up to the mean latency of the deliveries that were followed.
	Parts []Part
	// Bottleneck is what limits the mean, and TailBottleneck the slowest hundredth.
	Bottleneck, TailBottleneck Bottleneck
}

// Part is the time that one cause took in one place.
type Part struct {
	Cause Cause
	// Where names a queue, and is empty for the other causes.
	Where string
	// Mean is over all deliveries, and Tail over the slowest hundredth.
	Mean, Tail time.Duration
}

// Explain returns the account of a run that has ended.
func (t *Tracer) Explain(run *tally.Run) *Explanation {
	e := &Explanation{Topics: make([]Topic, len(t.topics)), Links: map[world.WireID]float64{}}
	for i := range t.topics {
		followed := &t.topics[i]
		loads := t.loadsOf(followed)
		for wire, load := range loads.wires {
			e.Links[wire] = max(e.Links[wire], load.busy)
		}
		journeys := followed.journeys
		if len(journeys) == 0 {
			continue
		}
		slices.SortStableFunc(journeys, func(a, b *Journey) int { return cmp.Compare(b.total(), a.total()) })
		all, tail := summarize(journeys), summarize(journeys[:(len(journeys)+99)/100])
		e.Topics[i] = Topic{
			Parts:      t.partsOf(all, tail),
			Bottleneck: t.bottleneck(run.Topics[i], all, loads), TailBottleneck: t.bottleneck(run.Topics[i], tail, loads),
		}
	}
	return e
}

// summary is the mean of some journeys.
type summary struct {
	// spent is largest first.
	spent []spent
	// hops are the pairs of hosts that the journeys went between.
	hops []hop
}

func summarize(journeys []*Journey) (s summary) {
	places, hops := map[place]int{}, map[hop]bool{}
	for _, last := range journeys {
		for j := last; j != nil; j = j.before {
			if j.before != nil && j.before.host != j.host && !hops[hop{j.before.host, j.host}] {
				hops[hop{j.before.host, j.host}], s.hops = true, append(s.hops, hop{j.before.host, j.host})
			}
			for _, part := range j.spent {
				if _, seen := places[part.place]; !seen {
					places[part.place], s.spent = len(s.spent), append(s.spent, spent{place: part.place, step: j.before.steps()})
				}
				s.spent[places[part.place]].time += part.time
			}
		}
	}
	for i := range s.spent {
		s.spent[i].time /= time.Duration(len(journeys))
	}
	slices.SortStableFunc(s.spent, func(a, b spent) int { return cmp.Compare(b.time, a.time) })
	return s
}

// of returns the time that some causes took together.
func (s summary) of(causes ...Cause) (total time.Duration) {
	for _, part := range s.spent {
		if slices.Contains(causes, part.cause()) {
			total += part.time
		}
	}
	return total
}

// namedQueues is how many queues are named for the mean, and again for the tail. The rest are added up.
const namedQueues = 4

func (t *Tracer) partsOf(all, tail summary) (parts []Part) {
	named := map[place]bool{}
	for _, s := range []summary{all, tail} {
		queues := slices.DeleteFunc(slices.Clone(s.spent), func(part spent) bool { return part.cause() != Queue })
		for _, queue := range queues[:min(len(queues), namedQueues)] {
			named[queue.place] = true
		}
	}
	partAt := func(p place) *Part {
		key := Part{Cause: p.cause()}
		if named[p] {
			key.Where = t.name(p)
		} else if key.Cause == Queue {
			key.Where = "all others"
		}
		i := slices.IndexFunc(parts, func(part Part) bool { return part.Cause == key.Cause && part.Where == key.Where })
		if i < 0 {
			i, parts = len(parts), append(parts, key)
		}
		return &parts[i]
	}
	for _, part := range all.spent {
		partAt(part.place).Mean += part.time
	}
	for _, part := range tail.spent {
		partAt(part.place).Tail += part.time
	}
	slices.SortStableFunc(parts, func(a, b Part) int { return cmp.Compare(b.Mean, a.Mean) })
	return parts
}
