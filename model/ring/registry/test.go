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
	// flightBytes is shared out as the senders' windows. It is half of a relay's
	// room for such packets, so all of them would fit in any one queue.
	flightBytes = 4 << 20
	// wavesPerHeartbeat bounds the pace of waves while packets are moving.
	wavesPerHeartbeat = 20
	// maxSpectators bounds the rows for nodes that came and went during a test.
	// Those of further ones are added to the last.
	maxSpectators = MaxNodes
)

// test is a traffic test in progress. The methods of a nil one do nothing.
//
// It ends by waves, in each of which every node is asked for its tally. A node
// answers only when it has read all that was written to it before the wave came.
// Suppose that two waves running find every node idle, with its activity
// unchanged. Then between the two no node held a packet, and one that was on a
// link would have been read, and counted, before the second. So the ring was
// empty. The argument does not use the totals that the test is there to audit,
// and holds when packets have been lost.
type test struct {
	registry *Registry
	command  command
	began    machine.Time
	orders   ring.Wave
	// roster is the destinations, and stale says that it has yet to be remade.
	roster []ring.ID
	stale  bool

	players ordered.Map[message.PeerID, *player]
	gone    []ring.Row
	// awaited is how many have yet to answer this wave.
	awaited int
	// moved says that this wave or the last found a node busy, or that one has changed.
	moved  bool
	nextAt machine.Time
}

// player is a node's part in a test.
type player struct {
	*member
	count   uint64
	tally   ring.Tally
	awaited bool
	// told is the roster that it has been sent, and detainedUntil the first that
	// leaves it out, while it waits to be released.
	told, detainedUntil uint64
	// lost says that it has been taken out of the ring, though it may come back.
	lost bool
}

func (r *Registry) start(c command) {
	r.tests++
	t := &test{registry: r, command: c, began: r.env.Now, stale: true}
	t.orders = ring.Wave{Test: r.epoch<<32 | uint64(r.tests), Window: min(flightBytes/len(r.ring), cmp.Or(c.Window, flightBytes))}
	for _, m := range r.ring {
		t.players.Put(m.Client, &player{member: m, count: c.Number})
	}
	for _, m := range r.leavers.All() {
		t.players.Put(m.Client, &player{member: m})
	}
	r.test = t
	t.wave()
}

// joined makes a newcomer a relay and a destination, but not a sender: with
// nodes always coming, the test would never end.
func (t *test) joined(m *member) {
	if t == nil {
		return
	}
	p := t.players.Get(m.Client)
	if p == nil {
		p = &player{}
		t.players.Put(m.Client, p)
	}
	p.member, p.told, p.lost, t.stale = m, 0, false, true
	if p.awaited {
		t.ask(p)
	}
}

// detains reports whether a departing node must wait to be released.
func (t *test) detains(m *member) bool {
	if t == nil {
		return false
	}
	p := t.players.Get(m.Client)
	if _, listed := slices.BinarySearch(t.roster, m.Node); p == nil || !listed && p.detainedUntil == 0 {
		return false
	}
	t.registry.env.Cover("ring.detained")
	p.detainedUntil, t.stale = t.orders.RosterVersion+1, true
	return true
}

// lost stops waiting for a node that has crashed. Its last tally stands.
func (t *test) lost(m *member) {
	if t == nil {
		return
	}
	if p := t.players.Get(m.Client); p != nil && !p.lost {
		t.answered(p)
		p.lost, p.detainedUntil, t.stale, t.moved = true, 0, true, true
	}
}

func (t *test) answered(p *player) {
	if p.awaited {
		p.awaited = false
		t.awaited--
	}
}

// Tally takes a node's answer to a wave, or its last word.
func (r *Registry) Tally(client Client, tally *ring.Tally) {
	t := r.test
	if t == nil || !t.players.Has(client.ID) {
		return
	}
	p := t.players.Get(client.ID)
	switch {
	case tally.Wave != 0 && (tally.Test != t.orders.Test || tally.Wave != t.orders.Number || !p.awaited):
		return
	case tally.Test != t.orders.Test:
		*tally = ring.Tally{Idle: true} // it left before it heard of the test
	}
	t.moved = t.moved || !p.tally.Idle || !tally.Idle || tally.Activity != p.tally.Activity
	p.tally = *tally
	if t.answered(p); tally.Wave == 0 {
		t.players.Delete(client.ID)
		t.keep(p, ring.Left)
	}
}

func (t *test) keep(p *player, state ring.State) {
	row := ring.Row{Entry: p.Entry, Name: p.client.Name, State: state, Counts: p.tally.Counts}
	if len(t.gone) < maxSpectators {
		t.gone = append(t.gone, row)
	} else {
		t.gone[len(t.gone)-1].Counts.Add(row.Counts)
	}
}

func (t *test) wave() {
	r := t.registry
	if t.stale {
		t.roster, t.stale = nil, false
		t.orders.RosterVersion++
		for _, m := range r.ring {
			if !m.departing {
				t.roster = append(t.roster, m.Node)
			}
		}
	}
	t.orders.Number++
	// The first wave starts the traffic, and so proves nothing.
	t.moved, t.nextAt = t.orders.Number == 1, r.env.Now.Add(r.terms.Heartbeat/wavesPerHeartbeat)
	for _, p := range t.players.All() {
		if !p.lost {
			p.awaited = true
			t.awaited++
			t.ask(p)
		}
	}
}

func (t *test) ask(p *player) {
	wave := t.orders
	if wave.Count = p.count; p.told != wave.RosterVersion {
		wave.Nodes, p.told = t.roster, wave.RosterVersion
	}
	if p.present {
		p.client.Send(&wave)
	}
}

// advance draws the conclusions from a wave that everybody has answered.
func (t *test) advance() {
	if t == nil || t.awaited > 0 || t.moved && !t.registry.env.Due(t.nextAt) {
		return
	}
	unsent, roster := uint64(0), t.orders.RosterVersion
	for _, p := range t.players.All() {
		if !p.lost && p.tally.Wave == t.orders.Number {
			unsent, roster = unsent+p.tally.Unsent, min(roster, p.tally.RosterVersion)
		}
	}
	switch {
	case !t.moved && unsent == 0:
		t.command.answer(t.outcome())
		t.end()
		return
	case !t.moved:
		t.registry.env.Cover("ring.amnesty")
		t.orders.WindowResets++
	}
	t.release(roster)
	t.wave()
	t.registry.env.WakeAt(t.nextAt)
}

// release lets go of the nodes that were last listed before the given roster.
func (t *test) release(roster uint64) {
	for _, p := range t.players.All() {
		if p.detainedUntil != 0 && p.detainedUntil <= roster {
			p.detainedUntil = 0
			t.registry.release(p.member)
		}
	}
}

func (t *test) outcome() *ring.Outcome {
	r := t.registry
	rows := t.gone
	for _, p := range t.players.All() {
		row := ring.Row{Entry: p.Entry, Name: p.client.Name, State: p.state(), Counts: p.tally.Counts}
		if p.lost {
			row.State = ring.Lost
		} else if p.departing {
			row.State = ring.Left
		}
		rows = append(rows, row)
	}
	slices.SortFunc(rows, func(x, y ring.Row) int { return cmp.Compare(x.Node, y.Node) })
	return &ring.Outcome{TableSize: r.TableSize(), Rows: rows, Elapsed: r.env.Now.Sub(t.began), Waves: t.orders.Number}
}

func (t *test) end() {
	t.registry.test, t.orders.Over = nil, true
	for _, p := range t.players.All() {
		t.ask(p)
	}
	t.release(^uint64(0))
}
