package replication

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"example.com/tandem/model/cluster"
	"example.com/tandem/model/queue/ledger"
	"example.com/tandem/model/server"
	"example.com/tandem/model/status"
	"example.com/tandem/props/durability"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/live"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/world"
)

// The names of a cluster's own guarantees.
const (
	ReplicasAgree = "replicas-agree"
	OneLeader     = "one-leader"
)

// Suite runs durable workloads against a cluster.
var Suite = suite.New(suite.Definition[Plan]{Name: "cluster", Draw: Draw, Check: Plan.Check, Run: runPlan})

const (
	// patience is how long the members get, with no faults, to come to agree.
	patience = 2 * time.Minute
	// glance is the time between looks at the members.
	glance = 100 * time.Millisecond
)

// run is one plan in progress.
type run struct {
	plan     Plan
	trial    *suite.Trial
	world    *world.World
	members  []*member
	founders int
	single   bool

	// unfinished counts the faults that have yet to end.
	unfinished int
	operator   operator
	// replacing says that a disk is lost, and its member not yet started again.
	replacing bool
	// disturbed says that some broker may have lost its memory.
	disturbed bool

	// states is each ledger that has been seen, by its index, and leaders each
	// term's leader.
	states  map[uint64]sighting
	leaders map[uint64]string
}

type member struct {
	*durability.Server
	// founder says that it is started with --bootstrap until it has a record, and
	// wanted that the operator means it to be a member.
	founder, wanted bool
	// lost says that it has had a new disk.
	lost bool
	// compared is the index and the process at the last comparison.
	compared [2]uint64
}

type sighting struct {
	member string
	pairs  []byte
}

func runPlan(plan Plan, trial *suite.Trial) *guarantee.Violation {
	return durability.Check(play(plan, trial))
}

func play(plan Plan, trial *suite.Trial) *durability.History {
	r := &run{plan: plan, trial: trial, founders: 3, single: plan.Single, states: map[uint64]sighting{}, leaders: map[uint64]string{}}
	if plan.Five {
		r.founders = 5
	}
	count := r.founders
	if plan.Spare {
		count++
	}
	for i := range count {
		r.members = append(r.members, &member{founder: i < r.founders && !plan.Single, wanted: i < r.founders})
	}
	h := durability.Run(plan.Workload, trial, durability.Hooks{Brokers: count, Configure: r.equip, Started: r.start, Drained: r.finish})
	if r.disturbed || len(r.leaders) > 1 {
		h.Troubled, h.LastOutage = true, h.End
	}
	return h
}

func (r *run) equip(s *durability.Server, settings *server.Config) {
	m := r.members[s.Index]
	if m.Server = s; r.single && s.Index == 0 {
		return
	}
	config := live.MemberConfig(s.Index, max(r.founders, s.Index+1))
	config.Bootstrap = m.founder && m.record() == nil
	config.RetainBytes = cmp.Or(int(r.plan.LogBytes), config.RetainBytes)
	config.PageBytes = cmp.Or(int(r.plan.PageBytes), config.PageBytes)
	settings.Cluster = &config
}

func (m *member) service() *cluster.Service { return m.Process.Machine().(*server.Server).Cluster() }

func (m *member) record() []byte {
	pairs := m.Disk.Contents([]byte(cluster.RecordKey), []byte(cluster.RecordKey+"\x00"))
	pair, _ := pairs.Next()
	return pair.Value
}

func (m *member) running() bool {
	return m.Server != nil && m.Process != nil && m.service() != nil && m.Process.Alive()
}

func (r *run) start(w *world.World, _ []*durability.Server) {
	r.world, r.unfinished = w, len(r.plan.Faults)
	for _, f := range r.plan.Faults {
		w.After(duration(f.At), func() { r.schedule(f, stagingPatience) })
	}
	r.watch()
}

// watch checks, all through the run, what no client can see.
func (r *run) watch() {
	r.world.After(glance, r.watch)
	for _, m := range r.members {
		if !m.running() {
			continue
		}
		name := m.Host.Name()
		if role := m.service().Role(); role.Leading {
			if other := r.leaders[role.Term]; other != "" && other != name {
				r.trial.Failf(OneLeader, name, "%s and %s both lead in term %d", other, name, role.Term)
			}
			r.leaders[role.Term] = name
		}
		if err := m.service().Err(); err != nil {
			r.trial.Failf(guarantee.Recovers, name, "%s cannot start: %v", name, err)
		}
		r.compare(m)
	}
}

// compare reads a member's disk if all that it applied has arrived there.
func (r *run) compare(m *member) {
	applied, loaded := m.service().Queues().Applied()
	seen, known := r.states[applied]
	if !loaded || m.Disk.Next() != nil || m.Disk.Damaged() || m.compared == [2]uint64{applied, uint64(m.Starts)} || !cluster.Whole(m.record()) {
		return
	}
	m.compared = [2]uint64{applied, uint64(m.Starts)}
	pairs := m.Disk.Contents([]byte(ledger.First), []byte(ledger.End))
	if !known {
		r.states[applied] = sighting{m.Host.Name(), pairs}
	} else if !bytes.Equal(pairs, seen.pairs) {
		r.trial.Failf(ReplicasAgree, m.Host.Name(), "%s and %s differ at entry %d", seen.member, m.Host.Name(), applied)
	}
}

// leader returns the member that leads the latest term, or nil.
func (r *run) leader() (found *member) {
	for _, m := range r.members {
		if m.running() && m.service().Role().Leading && (found == nil || m.service().Role().Term > found.service().Role().Term) {
			found = m
		}
	}
	return found
}

// whole reports whether every wanted member is running, and knows that exactly
// the wanted members vote.
func (r *run) whole() bool {
	if r.single || r.operator.busy {
		return false
	}
	for _, m := range r.members {
		if m.wanted && (!m.running() || m.Disk.Damaged() || !r.agrees(m.service().Status())) {
			return false
		}
	}
	return true
}

func (r *run) agrees(view status.Cluster) bool {
	for _, m := range r.members {
		votes := slices.ContainsFunc(view.Members, func(row status.Member) bool {
			return row.Name == m.Host.Name() && row.Connected && (row.Role == "leader" || row.Role == "follower")
		})
		if votes != m.wanted {
			return false
		}
	}
	return view.Leader != ""
}

// finish waits for every member, lost disks included, to hold the same state.
func (r *run) finish(w *world.World, _ []*durability.Server) {
	for began := w.Now(); r.unfinished > 0 || !r.single && !r.converged(); w.Run(glance) {
		if w.Now()-began > patience+2*duration(maxTime) {
			r.trial.Failf(guarantee.Recovers, "", "long after the last fault, the members are not all voting and up to date")
		}
	}
	for _, m := range r.members {
		if m.running() {
			r.compare(m)
		}
	}
}

func (r *run) converged() bool {
	leader := r.leader()
	if leader == nil {
		return false
	}
	if !r.whole() {
		r.reconcile(leader.service().Status())
		return false
	}
	goal, _ := leader.service().Queues().Applied()
	return !slices.ContainsFunc(r.members, func(m *member) bool {
		if !m.wanted {
			return false
		}
		applied, _ := m.service().Queues().Applied()
		return applied != goal || m.Disk.Next() != nil
	})
}
