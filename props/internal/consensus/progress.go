package consensus

import (
	"cmp"
	"slices"

	"example.com/tandem/model/cluster"
	"example.com/tandem/sim/world"
)

// leadership is who led in a term. A member that starts again must win a new one.
type leadership struct {
	name string
	id   uint64
}

// AfterStep checks what a member has just decided.
func (w *Watcher) AfterStep(p *world.Process) {
	m := w.memberOf(p)
	if m == nil || m.Member() == nil {
		return
	}
	last, now := m.progress, m.Member().Progress()
	if now == last {
		return
	}
	m.progress, m.applied = now, max(m.applied, now.Applied)
	if now.Leader && (!last.Leader || last.Term != now.Term) {
		m.elected(now.Term, now.ID)
	}
	for w.founded(now.Committed) && now.Committed > w.lastCommitted() {
		m.commitNext(last.Applied)
	}
	if w.founded(now.Applied) && !m.record.Installing && (now.Applied > w.lastCommitted() || !m.holdsCommitted(now.Applied)) {
		m.failf(ApplyCommitted, "applies an entry %d that is not both committed and on its disk", now.Applied)
	}
}

// elected checks that the member, under Raft's given ID, has won a term.
func (m *member) elected(term, id uint64) {
	w := m.watcher
	if other, taken := w.leaders[term]; taken {
		m.failf(OneLeader, "becomes the leader of term %d, which %s has led", term, other.name)
	}
	w.leaders[term] = leadership{m.Host.Name(), id}
	if len(w.rosters) == 0 {
		w.start, w.rosters = m.record.Base, []cluster.Roster{m.record.Roster}
	}
	votedFor := func(p *promises) bool { return p != nil && p.votes[term] == id }
	if !votedFor(w.promises[id]) || !w.majority(&m.record.Roster, votedFor) {
		m.failf(VoteSynced, "leads in term %d before its own vote and those of a majority are synced", term)
	}
	// Late votes may elect it after a later leader has committed more.
	index := w.lastCommitted()
	for w.founded(index) && w.commitment(index).in > term {
		index--
	}
	if w.founded(index) && !m.holdsCommitted(index) {
		m.failf(CommitKept, "leads in term %d without entry %d, which is committed", term, index)
	}
}

func (w *Watcher) majority(roster *cluster.Roster, agrees func(*promises) bool) bool {
	margin := 0
	for _, m := range roster.Members {
		if m.Voter && agrees(w.promises[m.ID]) {
			margin++
		} else if m.Voter {
			margin--
		}
	}
	return margin > 0
}

// commitNext checks the next entry, which m is the first to take for committed. A roster
// takes effect when it is applied, so until then m may count by the one before it.
func (m *member) commitNext(appliedBefore uint64) {
	w := m.watcher
	index, latest := w.lastCommitted()+1, len(w.rosters)-1
	at := position{index, cmp.Or(m.Member().TermAt(index), m.safeTerm(index))}
	held := func(p *promises) bool { return p.held(at) }
	lags := latest > 0 && appliedBefore < w.rosters[latest].Index
	if !w.majority(&w.rosters[latest], held) && (!lags || !w.majority(&w.rosters[latest-1], held)) {
		m.failf(CommitSynced, "commits entry %d of term %d, which no majority of %v has synced", index, at.term, &w.rosters[latest])
	}
	w.committed = append(w.committed, commitment{term: at.term, in: m.progress.Term})
	if next, changes := cluster.RosterIn(w.entries[at].Entry); changes {
		next.Index = index
		m.checkChange(&w.rosters[latest], &next)
		w.rosters = append(w.rosters, next)
	}
	m.checkCommittedFormat(index, w.entries[at].Entry)
	for _, other := range w.members {
		other.noteKept()
	}
}

// checkChange checks that any majority of the next roster meets any of the last, and
// that a new voter has been a learner, and so has been sent the state.
func (m *member) checkChange(last, next *cluster.Roster) {
	changed := 0
	for _, was := range last.Members {
		if was.Voter && !slices.Contains(next.Members, was) {
			changed++
		}
	}
	for _, is := range next.Members {
		if !is.Voter || slices.Contains(last.Members, is) {
			continue
		}
		changed++
		if !m.watcher.promises[is.ID].held(position{last.Index, m.watcher.termOfRoster(last)}) {
			m.failf(RosterCommitted, "gives %s a vote in entry %d, before it has synced entry %d", is.Name, next.Index, last.Index)
		}
	}
	if changed > 1 {
		m.failf(RosterCommitted, "changes %d voters at once in entry %d, from %v to %v", changed, next.Index, last, next)
	}
}

func (w *Watcher) termOfRoster(r *cluster.Roster) uint64 {
	if !w.founded(r.Index) {
		return 0 // The founders' roster is in no entry.
	}
	return w.commitment(r.Index).term
}
