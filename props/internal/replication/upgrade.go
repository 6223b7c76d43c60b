package replication

import (
	"slices"
	"time"

	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/props/durability"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// drawUpgrade has some brokers begin in format 1, and most often upgrades them during the workload.
func (c *Cluster) drawUpgrade(d suite.Dice, moments []suite.Micros) {
	brokers, all := int(c.Size), d.OneIn(2)
	if c.Spare {
		brokers++
	}
	for i := range brokers {
		// A single broker is in the newest format from its start, so it cannot be an old founder.
		if (all || d.OneIn(2)) && (i > 0 || !c.Single) {
			c.Old = append(c.Old, i)
		}
	}
	if !d.OneIn(4) {
		at := min(suite.Pick(d, moments...), maxTime)
		c.Faults = append(c.Faults, Fault{At: at, Do: Upgrade, For: d.UpTo(20*suite.Millisecond, suite.Second), Member: uint8(d(4))})
	}
	if d.OneIn(3) {
		// The loss of the last old member's disk lets the format change just as that member asks to rejoin.
		at := min(suite.Pick(d, moments...)+suite.Second, maxTime)
		c.Faults = append(c.Faults, Fault{At: at, Do: suite.Pick(d, deploy.Wipe, Toggle), For: d.UpTo(20 * suite.Millisecond), Member: uint8(d(4))})
	}
}

// workload returns the plan's. Its first queues are made before any member is upgraded, so
// beside an old member they go without the settings that need format 2. They never have a condition,
// which needs every member to have been heard from.
func (p Plan) workload() durability.Plan {
	w := p.Workload
	w.Queues = slices.Clone(w.Queues)
	for i := range w.Queues {
		q := &w.Queues[i]
		q.Where = 0
		if len(p.Old) > 0 {
			q.KeepAcked, q.KeyBatches, q.AutoDelete, q.DeleteUnused = false, false, false, 0
		}
	}
	return w
}

// upgradeFrom upgrades the first old member from the given one on, and then the others.
func (r *run) upgradeFrom(first int, each time.Duration) {
	for i := range r.members {
		m := r.members[(first+i)%len(r.members)]
		if !m.OnlyFormat1 {
			continue
		}
		r.trial.Notef(m.Host.Name(), "is upgraded")
		r.upgrade(m, each/2)
		r.restAt = max(r.restAt, r.Now()+each+4*r.Config.Cluster.Election)
		r.unfinished++
		r.After(each, func() {
			r.unfinished--
			r.upgradeFrom(m.Index, each)
		})
		return
	}
}

func (r *run) upgrade(m *member, down time.Duration) {
	r.Inject(deploy.Fault{Do: deploy.Crash, Node: &m.Node}, down)
	m.OnlyFormat1 = false
}

// upgradeRefused does what the log tells an operator to do about members that are too old to join.
func (r *run) upgradeRefused(leader *deploy.Broker) {
	for _, m := range r.members {
		if m.OnlyFormat1 && m.wanted && leader.Server.Queues().Format() > 1 {
			r.upgrade(m, 0)
		}
	}
}

// checkFormat checks that a cluster at rest is in the newest format that all its members
// know, and says which those are.
func (r *run) checkFormat() {
	view := r.Leader().Member().Status()
	lowest := uint64(ledger.Format)
	// Only users, limits and conditions call for a later format. A request with a condition may have been lost.
	if r.Config.Server.Live.Access == nil && (view.Format < lowest || !r.hasConditions) {
		lowest = ledger.SharedFormat
	}
	for _, row := range view.Members {
		m, known := r.members[slices.IndexFunc(r.members, func(m *member) bool { return m.Host.Name() == row.Name })], uint64(ledger.Format)
		if m.OnlyFormat1 {
			known = 1
		}
		if m.wanted && row.Format != known {
			r.trial.Failf(TrueStatus, view.From, "%s knows format %d, and is shown with %d", row.Name, known, row.Format)
		}
		if row.Role != "expected" {
			lowest = min(lowest, known)
		}
	}
	if view.Format != lowest {
		r.trial.Failf(guarantee.Recovers, view.From, "the newest format that is needed and that every member knows is %d, and the data is in format %d", lowest, view.Format)
	}
}
