package explain

import (
	"maps"
	"time"

	"example.com/tandem/sim/scenario"
	"example.com/tandem/sim/world"
)

// reader is one of a host's subscriptions.
type reader struct {
	host       int
	subscriber *scenario.Subscriber
}

// snapshot is the running totals of all that can be busy.
type snapshot struct {
	at    time.Duration
	wires []world.WireLoad
	// process and packets are each host's CPU time.
	process, packets []time.Duration
	worked           map[reader]time.Duration
}

// Spun says that a process has spun for a time, which shows no lack of CPU.
func (t *Tracer) Spun(p *world.Process, d time.Duration) { t.spun[t.indexOf(p)] += max(0, d) }

// Worked says that a subscriber's code has been given so many messages to work on, or told that it has missed them.
func (t *Tracer) Worked(p *world.Process, subscriber *scenario.Subscriber, messages uint64) {
	if subscriber.Work > 0 {
		t.worked[reader{t.indexOf(p), subscriber}] += subscriber.Work * time.Duration(messages)
	}
}

// Active says that a topic, given by its index, has traffic now. Loads are taken between its first call and its last.
func (t *Tracer) Active(topic int) {
	followed, now := &t.topics[topic], t.world.Now()
	// Totals take long to gather on a large network, so ones that are nearly fresh will do.
	const precision = 100
	var slack time.Duration
	if followed.first != nil {
		slack = (now - followed.first.at) / precision
	} else {
		slack = time.Millisecond
	}
	if t.latest == nil || now-t.latest.at > slack {
		t.latest = t.snapshot()
	}
	if followed.first == nil {
		followed.first = t.latest
	}
	followed.last = t.latest
}

func (t *Tracer) snapshot() *snapshot {
	s := &snapshot{at: t.world.Now(), wires: t.world.Wires(), worked: maps.Clone(t.worked)}
	for i, node := range t.nodes {
		busy, _ := node.Process.CPUTime()
		s.process, s.packets = append(s.process, busy-t.spun[i]), append(s.packets, node.Host.PacketTime())
	}
	return s
}

// loads is how busy everything was during a topic's traffic, as shares of the time.
type loads struct {
	wires  map[world.WireID]wireLoad
	cpu    []float64
	worked map[reader]float64
}

type wireLoad struct {
	busy             float64
	lost, overflowed int
}

func (t *Tracer) loadsOf(topic *followedTopic) loads {
	l := loads{wires: map[world.WireID]wireLoad{}, cpu: make([]float64, len(t.hosts)), worked: map[reader]float64{}}
	first, last := topic.first, topic.last
	if first == last {
		return l
	}
	share := func(d time.Duration) float64 { return min(1, float64(d)/float64(last.at-first.at)) }
	for i, wire := range last.wires {
		before := first.wires[i]
		l.wires[wire.WireID] = wireLoad{share(wire.Busy - before.Busy), int(wire.Lost - before.Lost), int(wire.Overflowed - before.Overflowed)}
	}
	for i := range l.cpu {
		l.cpu[i] = max(share(last.process[i]-first.process[i]), share(last.packets[i]-first.packets[i]))
	}
	for r, worked := range last.worked {
		l.worked[r] = float64(worked-first.worked[r]) / float64(last.at-first.at) // With the missed messages, it may be over 1.
	}
	return l
}
