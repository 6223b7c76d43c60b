package registry

import (
	"cmp"
	"slices"

	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
	"example.com/tandem/model/message"
	"example.com/tandem/model/ring"
)

const (
	// totalWindowBytes is divided into the senders' windows. It is half of a relay's
	// room for such packets, so all of them would fit in any one queue.
	totalWindowBytes = 4 << 20
	// wavesPerHeartbeat bounds the pace of waves while packets are moving.
	wavesPerHeartbeat = 20
	// maxDepartedRows bounds the rows for nodes that left during a test. The counts
	// of any further nodes are added to the last row.
	maxDepartedRows = MaxNodes
)

// trafficTest is a traffic test in progress. Its methods do nothing on nil.
//
// The test ends by waves, in each of which every node is asked for its tally. A node
// answers only when it has read all that was written to it before the wave came.
// Suppose that two consecutive waves find every node idle, with its activity
// unchanged. Then between the two no node held a packet, and one that was on a
// link would have been read, and counted, before the second. So the ring was
// empty. The argument does not use the totals that the test is there to audit,
// and holds when packets have been lost.
type trafficTest struct {
	registry *Registry
	command  command
	began    machine.Time
	current  ring.Wave
	// roster is the destinations. If rosterStale is set, the next wave rebuilds it.
	roster      []ring.ID
	rosterStale bool

	participants ordered.Map[message.PeerID, *participant]
	departed     []ring.Row
	// awaited is how many nodes have yet to answer this wave.
	awaited int
	// active says that this wave or the last found a node busy, or that a node's
	// activity changed between the two.
	active bool
	nextAt machine.Time
}

// participant is a node's part in a test.
type participant struct {
	*member
	count   uint64
	tally   ring.Tally
	awaited bool
	// rosterSent is the version of the last roster that the node was sent.
	rosterSent uint64
	// releaseRoster is set while the node waits to be released. It is the version
	// of the first roster that leaves the node out.
	releaseRoster uint64
	// lost says that the node has been taken out of the ring, though it may come back.
	lost bool
}

func (r *Registry) start(c command) {
	r.tests++
	t := &trafficTest{registry: r, command: c, began: r.env.Now, rosterStale: true}
	t.current = ring.Wave{Test: r.epoch<<32 | uint64(r.tests), Window: min(totalWindowBytes/len(r.ring), cmp.Or(c.Window, totalWindowBytes))}
	for _, m := range r.ring {
		t.participants.Put(m.Client, &participant{member: m, count: c.Number})
	}
	for _, m := range r.draining.All() {
		t.participants.Put(m.Client, &participant{member: m})
	}
	r.test = t
	t.startWave()
}

// joined makes a newcomer a relay and a destination, but not a sender: with
// nodes always coming, the test would never end.
func (t *trafficTest) joined(m *member) {
	if t == nil {
		return
	}
	p := t.participants.Get(m.Client)
	if p == nil {
		p = &participant{}
		t.participants.Put(m.Client, p)
	}
	// A node that was given up is no part of this wave, and may hold packets or have more to send.
	t.active = t.active || p.lost
	p.member, p.rosterSent, p.lost, t.rosterStale = m, 0, false, true
	if p.awaited {
		t.ask(p)
	}
}

// delaysRelease reports whether a departing node must wait to be released.
func (t *trafficTest) delaysRelease(m *member) bool {
	if t == nil {
		return false
	}
	p := t.participants.Get(m.Client)
	if _, listed := slices.BinarySearch(t.roster, m.Node); p == nil || !listed && p.releaseRoster == 0 {
		return false
	}
	t.registry.env.Cover("ring.detained")
	p.releaseRoster, t.rosterStale = t.current.RosterVersion+1, true
	return true
}

// lost stops waiting for a node that has crashed. Its last tally stands.
func (t *trafficTest) lost(m *member) {
	if t == nil {
		return
	}
	if p := t.participants.Get(m.Client); p != nil && !p.lost {
		t.answered(p)
		p.lost, p.releaseRoster, t.rosterStale, t.active = true, 0, true, true
	}
}

func (t *trafficTest) answered(p *participant) {
	if p.awaited {
		p.awaited = false
		t.awaited--
	}
}

// Tally takes a node's answer to a wave, or its final counts as it leaves.
func (r *Registry) Tally(client Client, tally *ring.Tally) {
	t := r.test
	if t == nil || !t.participants.Has(client.ID) {
		return
	}
	p := t.participants.Get(client.ID)
	switch {
	case tally.Wave != 0 && (tally.Test != t.current.Test || tally.Wave != t.current.Number || !p.awaited):
		return
	case tally.Test != t.current.Test:
		*tally = ring.Tally{Idle: true} // The node left before it heard of the test.
	}
	t.active = t.active || !p.tally.Idle || !tally.Idle || tally.Activity != p.tally.Activity
	p.tally = *tally
	t.answered(p)
	if tally.Wave == 0 {
		t.participants.Delete(client.ID)
		t.recordDeparture(p.result(ring.Left))
	}
}

func (p *participant) result(state ring.State) ring.Row {
	return ring.Row{Entry: p.Entry, Name: p.client.Name, State: state, Counts: p.tally.Counts}
}

func (t *trafficTest) recordDeparture(row ring.Row) {
	if len(t.departed) < maxDepartedRows {
		t.departed = append(t.departed, row)
	} else {
		t.departed[len(t.departed)-1].Counts.Add(row.Counts)
	}
}

func (t *trafficTest) startWave() {
	r := t.registry
	if t.rosterStale {
		t.roster, t.rosterStale = nil, false
		t.current.RosterVersion++
		for _, m := range r.ring {
			if !m.departing {
				t.roster = append(t.roster, m.Node)
			}
		}
	}
	t.current.Number++
	// The first wave starts the traffic, and so proves nothing.
	t.active, t.nextAt = t.current.Number == 1, r.env.Now.Add(r.terms.Heartbeat/wavesPerHeartbeat)
	for _, p := range t.participants.All() {
		if !p.lost {
			p.awaited = true
			t.awaited++
			t.ask(p)
		}
	}
}

func (t *trafficTest) ask(p *participant) {
	wave := t.current
	wave.Count = p.count
	if p.rosterSent != wave.RosterVersion {
		wave.Nodes, p.rosterSent = t.roster, wave.RosterVersion
	}
	if p.connected {
		p.client.Send(&wave)
	}
}

// advance ends the test or starts the next wave, once every node has answered.
func (t *trafficTest) advance() {
	if t == nil || t.awaited > 0 || t.active && !t.registry.env.Due(t.nextAt) {
		return
	}
	unsent, roster := uint64(0), t.current.RosterVersion
	for _, p := range t.participants.All() {
		if !p.lost && p.tally.Wave == t.current.Number {
			unsent, roster = unsent+p.tally.Unsent, min(roster, p.tally.RosterVersion)
		}
	}
	switch {
	case !t.active && unsent == 0:
		t.command.answer(t.outcome())
		t.end()
		return
	case !t.active:
		t.registry.env.Cover("ring.amnesty")
		t.current.WindowResets++
	}
	t.release(roster)
	t.startWave()
	t.registry.env.WakeAt(t.nextAt)
}

// release lets the departing nodes go that were last listed before the given roster.
func (t *trafficTest) release(roster uint64) {
	for _, p := range t.participants.All() {
		if p.releaseRoster != 0 && p.releaseRoster <= roster {
			p.releaseRoster = 0
			t.registry.release(p.member)
		}
	}
}

func (t *trafficTest) outcome() *ring.Outcome {
	r := t.registry
	rows := t.departed
	for _, p := range t.participants.All() {
		row := p.result(p.state())
		if p.lost {
			row.State = ring.Lost
		} else if p.departing {
			row.State = ring.Left
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(x, y ring.Row) int { return cmp.Compare(x.Node, y.Node) })
	return &ring.Outcome{TableSize: r.TableSize(), Rows: rows, Elapsed: r.env.Now.Sub(t.began), Waves: t.current.Number}
}

func (t *trafficTest) end() {
	t.registry.test, t.current.Over = nil, true
	for _, p := range t.participants.All() {
		t.ask(p)
	}
	t.release(^uint64(0))
}
