package registry

import (
	"cmp"
	"slices"
	"time"

	"example.com/tandem/model/machine"
	"example.com/tandem/model/ring"
)

// TableSize returns the size that was set, or else the one that suits the ring.
func (r *Registry) TableSize() int { return cmp.Or(r.tableSize, ring.DefaultTableSize(len(r.ring))) }

// before returns the member that precedes a position in the ring.
func (r *Registry) before(at int) *member { return r.ring[(at+len(r.ring)-1)%len(r.ring)] }

// tableOf returns a member's entries. A member that is leaving gets those that it
// would have if it were still in the ring.
func (r *Registry) tableOf(m *member) []ring.Entry {
	at, in := r.find(m.Node)
	nodes := len(r.ring)
	if !in {
		at, nodes = at-1, nodes+1
	}
	var entries []ring.Entry
	for _, place := range ring.Places(nodes, cmp.Or(r.tableSize, ring.DefaultTableSize(nodes))) {
		entries = append(entries, r.ring[(at+place)%len(r.ring)].Entry)
	}
	return entries
}

func (r *Registry) send(m *member, entries []ring.Entry) {
	if r.serving && m.connected {
		m.table = ring.Table{Version: m.table.Version + 1, Entries: entries}
		m.client.Send(&m.table)
	}
}

func (r *Registry) refresh(m *member) {
	if entries := r.tableOf(m); m.table.Version == 0 || !slices.Equal(entries, m.table.Entries) {
		r.send(m, entries)
	}
}

// changedAt follows a join or a removal. Successors are all that delivery needs,
// and are corrected at once. Nearly every node has a shortcut that moves, so
// shortcuts wait: a burst of changes then costs one round of dials, and a publisher
// that comes and goes in the meantime costs none.
func (r *Registry) changedAt(id ring.ID) {
	if !r.serving {
		return
	}
	if at, _ := r.find(id); len(r.ring) > 0 {
		r.refreshSuccessor(r.before(at))
	}
	for _, m := range r.draining.All() {
		r.refreshSuccessor(m)
	}
	const fixedShare, sharePerNode = 10, 1000
	delay := r.terms.Heartbeat/fixedShare + r.terms.Heartbeat*time.Duration(len(r.ring))/sharePerNode
	r.rebuildAt = min(r.rebuildAt, r.env.Now.Add(delay))
	r.env.WakeAt(r.rebuildAt)
}

func (r *Registry) refreshSuccessor(m *member) {
	entries, old := r.tableOf(m), m.table.Entries
	if !slices.Equal(entries[:min(1, len(entries))], old[:min(1, len(old))]) {
		r.send(m, entries)
	}
}

func (r *Registry) rebuild() {
	r.rebuildAt = machine.Never
	for _, m := range r.ring {
		r.refresh(m)
	}
	for _, m := range r.draining.All() {
		r.refresh(m)
	}
}

func (m *member) state() ring.State {
	switch {
	case !m.connected:
		return ring.Absent
	case m.table.Version == 0 || m.report.Version != m.table.Version:
		return ring.Connecting
	case len(m.report.Failures) > 0:
		return ring.Failing
	default:
		return ring.Connected
	}
}

func (m *member) row() ring.Row {
	row := ring.Row{Entry: m.Entry, Name: m.client.Name, State: m.state(), Version: m.table.Version}
	for _, entry := range m.table.Entries {
		row.Table = append(row.Table, entry.Node)
	}
	if row.State == ring.Failing {
		row.Failures = m.report.Failures
	}
	return row
}

// Rows describes the nodes, in ring order.
func (r *Registry) Rows() []ring.Row {
	rows := make([]ring.Row, len(r.ring))
	for i, m := range r.ring {
		rows[i] = m.row()
	}
	return rows
}
