package edge

import (
	"example.com/tandem/model/internal/ordered"
	"example.com/tandem/model/machine"
)

const (
	// demandBytes is how far a queue of demands may grow before it is cut down to its net effect.
	demandBytes = 1 << 20
	// demandOverhead is what each costs beyond its prefix.
	demandOverhead = 32
)

// Demands is the changes of demand that wait for a peer. It belongs to the connection, so
// it outlasts a change of leader. The zero value is empty.
//
// A peer that keeps up gets every change, in order. One that does not gets what they
// come to: a subscription for each prefix that has had any and is still wanted, and a
// cancel for each that it was asked for and that is not.
type Demands struct {
	prefixes ordered.Map[string, prefixState]
	waiting  ordered.Ring[Demand]
	// bytes is the cost of what waits, and netBytes what was left of that at the last cut.
	bytes, netBytes int
	complete        bool
}

type prefixState struct {
	// wanted is as of the last Add, and told as of the last Next.
	wanted, told bool
	// stale says that only an earlier session has wanted the prefix.
	stale bool
}

// Renew precedes a new session. The prefixes that it does not repeat are cancelled at its Complete.
func (q *Demands) Renew() {
	for prefix, state := range q.prefixes.All() {
		state.stale = state.wanted
		q.prefixes.Put(prefix, state)
	}
}

// Add queues a change.
func (q *Demands) Add(env *machine.Env, change Demand) {
	switch change.Change {
	case Wanted, Unwanted:
		q.change(change)
	case Complete:
		q.complete = true
		for prefix, state := range q.prefixes.All() {
			if state.stale {
				env.Cover("edge.stale-demand")
				q.change(Demand{Prefix: prefix, Change: Unwanted})
			}
		}
	}
	if q.bytes > 2*q.netBytes+env.Limit(demandBytes) {
		env.Cover("edge.demands-merged")
		q.merge()
	}
}

func (q *Demands) change(change Demand) {
	if state := q.prefixes.Get(change.Prefix); state.wanted || change.Change == Wanted {
		q.set(change.Prefix, prefixState{wanted: change.Change == Wanted, told: state.told})
		q.push(change)
	}
}

func (q *Demands) set(prefix string, state prefixState) {
	if state == (prefixState{}) {
		q.prefixes.Delete(prefix)
	} else {
		q.prefixes.Put(prefix, state)
	}
}

func (q *Demands) push(change Demand) {
	q.waiting.Push(change)
	q.bytes += len(change.Prefix) + demandOverhead
}

// merge keeps the first change of each prefix that agrees with its state, if the peer needs one.
func (q *Demands) merge() {
	kept := map[string]bool{}
	q.bytes = 0
	for _, change := range q.waiting.CutFrom(0) {
		state := q.prefixes.Get(change.Prefix)
		if state.wanted == (change.Change == Wanted) && (state.wanted || state.told) && !kept[change.Prefix] {
			kept[change.Prefix] = true
			q.push(change)
		}
	}
	q.netBytes = q.bytes
}

// Waiting reports whether Next has anything.
func (q *Demands) Waiting() bool { return q.waiting.Len() > 0 || q.complete }

// Next returns the next change for the peer. Complete comes after all the others.
func (q *Demands) Next() Demand {
	if q.waiting.Len() == 0 {
		q.complete = false
		return Demand{Change: Complete}
	}
	change := q.waiting.Pop()
	q.bytes -= len(change.Prefix) + demandOverhead
	q.netBytes = min(q.netBytes, q.bytes)
	state := q.prefixes.Get(change.Prefix)
	state.told = change.Change == Wanted
	q.set(change.Prefix, state)
	return change
}

// Audit checks that what waits would bring the peer up to date.
func (q *Demands) Audit(a *machine.Audit) {
	bytes, last := 0, map[string]DemandChange{}
	for i := range q.waiting.Len() {
		change := q.waiting.At(i)
		bytes, last[change.Prefix] = bytes+len(change.Prefix)+demandOverhead, change.Change
	}
	a.Require(q.bytes == bytes, "a queue of demands counts its bytes")
	for prefix, state := range q.prefixes.All() {
		change, waits := last[prefix]
		a.Require(state.wanted == (change == Wanted && waits || state.told && !waits), "a peer will be told what is wanted")
	}
}
