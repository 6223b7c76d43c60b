package machine

import "iter"

// Audit is one check of a machine's own state, between two inputs. The simulator makes
// it, and real drivers do not. Each part recounts what it keeps running counts of, and
// looks for work that nothing will prompt it to do. An audit changes nothing.
//
// Such a fault seldom shows to a client in a short run. It takes a queue at its limit, a
// month of leaking, or a moment with no other traffic to hide a missing alarm.
type Audit struct {
	// Broken is the first invariant that did not hold, or empty.
	Broken string
	// Conns is the connections that the machine's parts have.
	Conns []ConnID
}

// Require notes an invariant unless it holds.
func (a *Audit) Require(holds bool, invariant string) {
	if !holds && a.Broken == "" {
		a.Broken = invariant
	}
}

// Armed reports whether e will have a Tick by a deadline, or at once if that has passed.
func (e *Env) Armed(deadline Time) bool {
	return deadline == Never || e.isRetired() || e.at.Sub(max(deadline, e.Now)) <= e.Resolution
}

// Count returns how many of a table's values pass a test.
func Count[K, V any](table iter.Seq2[K, V], test func(V) bool) (count int) {
	for _, value := range table {
		if test(value) {
			count++
		}
	}
	return count
}
