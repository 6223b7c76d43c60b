package replication

import (
	"slices"
	"time"

	"example.com/tandem/model/status"
	"example.com/tandem/props/durability"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Suite runs durable workloads against a cluster.
var Suite = suite.New(suite.Definition[Plan]{Name: "cluster", Draw: Draw, Check: Plan.Check, Run: runPlan})

const (
	// recoveryLimit is how long the members get, with no faults, to come to agree.
	recoveryLimit = 2 * time.Minute
	// watchInterval is the time between looks at the members.
	watchInterval = 100 * time.Millisecond
)

// run is a Cluster in progress, beside some workload.
type run struct {
	*deploy.Deployment
	// Inject is the deployment's, or that of a workload whose checkers must know of faults.
	Inject  func(deploy.Fault, time.Duration)
	faults  []Fault
	trial   *suite.Trial
	members []*member
	// hasConditions says that the workload declares a queue with a condition on attributes.
	hasConditions bool

	// unfinished counts the faults that have yet to end.
	unfinished int
	// restAt is when TCP, whose waits double, has sent all that the faults held up, and
	// the members have given up the links that they broke.
	restAt   time.Duration
	operator operator
	// replacing says that a disk is lost, and its member not yet started again.
	replacing bool
	// mistakes are made one by one, once the faults have ended.
	mistakes []func()
}

type member struct {
	*deploy.Broker
	// wanted says that the operator means it to be a member.
	wanted bool
	// misstarted says that it has been started wrongly, and ought to refuse.
	misstarted bool
}

func runPlan(plan Plan, trial *suite.Trial) *guarantee.Violation {
	workload, r := start(plan, trial)
	workload.Play()
	r.finish()
	return durability.Check(workload.History())
}

func newRun(c Cluster, trial *suite.Trial, d *deploy.Deployment) *run {
	r := &run{Deployment: d, Inject: d.Inject, trial: trial, faults: c.Faults, unfinished: len(c.Faults)}
	for i, b := range r.Brokers {
		r.members = append(r.members, &member{Broker: b, wanted: i < r.Config.Members})
	}
	return r
}

func (r *run) startFaults() {
	for _, f := range r.faults {
		r.After(f.At.Duration(), func() { r.schedule(f, stagingLooks) })
	}
	r.watch()
}

func (r *run) await(what string, done func() bool) {
	if !r.RunUntil(recoveryLimit, done) {
		r.trial.Failf(guarantee.Recovers, "", "with no fault for %v, %s", recoveryLimit, what)
	}
}

func start(plan Plan, trial *suite.Trial) (*durability.Workload, *run) {
	workload := durability.Start(plan.workload(), trial, plan.deployment())
	r := newRun(plan.Cluster, trial, workload.Deployment)
	r.Inject = workload.Inject
	r.hasConditions = slices.ContainsFunc(plan.Workload.Steps, func(step durability.Step) bool { return step.Settings.Where != 0 })
	r.startFaults()
	return workload, r
}

// single reports whether the cluster has yet to be founded.
func (r *run) single() bool { return r.Brokers[0].Role == deploy.Single }

// wanted counts the brokers that the operator means to be members.
func (r *run) wanted() (count int) {
	for _, m := range r.members {
		if m.wanted {
			count++
		}
	}
	return count
}

// watch checks, all through the run, what no client can see.
func (r *run) watch() {
	r.After(watchInterval, r.watch)
	for _, m := range r.members {
		if m.Member() == nil {
			continue
		}
		name := m.Host.Name()
		if err := m.Member().Err(); err != nil && !m.misstarted {
			r.trial.Failf(guarantee.Recovers, name, "%s cannot start: %v", name, err)
		}
	}
}

// whole reports whether every wanted member is running, and knows that exactly
// the wanted members vote.
func (r *run) whole() bool {
	if r.single() || r.operator.busy {
		return false
	}
	for _, m := range r.members {
		if m.wanted && (m.Member() == nil || m.Disk.Damaged() || !r.agrees(m.Member().Status())) {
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

// finish waits for the cluster to recover from the faults, and then from each mistake.
func (r *run) finish() {
	r.converge()
	if r.single() {
		return
	}
	r.Run(max(r.restAt-r.Now(), 0))
	r.converge()
	r.checkStatus()
	r.checkFormat()
	for _, mistake := range r.mistakes {
		r.converge()
		mistake()
	}
	r.converge()
}

// converge waits for every member, lost disks included, to hold the same state.
func (r *run) converge() {
	for began := r.Now(); r.unfinished > 0 || !r.single() && !r.converged(); r.Run(watchInterval) {
		if r.Now()-began > recoveryLimit+2*maxTime.Duration() {
			r.trial.Failf(guarantee.Recovers, "", "long after the last fault, the members are not all voting and up to date")
		}
	}
}

func (r *run) converged() bool {
	leader := r.Leader()
	if leader == nil {
		return false
	}
	if !r.whole() {
		r.upgradeRefused(leader)
		r.reconcile(leader.Member().Status())
		return false
	}
	goal, _ := leader.Server.Queues().Applied()
	return !slices.ContainsFunc(r.members, func(m *member) bool {
		if !m.wanted {
			return false
		}
		applied, _ := m.Server.Queues().Applied()
		return applied != goal || m.Disk.Next() != nil
	})
}
