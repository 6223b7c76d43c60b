package replication

import (
	"cmp"
	"math/rand/v2"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/props/durability"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// DiskSuite gives some brokers a disk that hangs, is slow or has a passing error, and holds
// their health and their cluster to the times in the manual.
var DiskSuite = suite.New(suite.Definition[diskTrouble]{Name: "disk", Draw: drawDiskTrouble, Check: diskTrouble.check, Run: runDiskTrouble})

// GivesWay says that a broker which cannot use its disk fails its health check and leaves the
// lead to others, as soon as promised and no sooner, and that it returns when the disk works.
const GivesWay = "gives-way"

type diskTrouble struct {
	Seed uint32        `json:"seed,omitempty"`
	Do   deploy.Action `json:"do"`
	// Members is zero for a single broker.
	Members uint8 `json:"members,omitempty"`
	// Victims has a bit for each broker that is struck. The lowest is the leader's.
	Victims uint8 `json:"victims,omitempty"`
	// Tolerable makes a slow disk answer within the timeout.
	Tolerable bool `json:"tolerable,omitempty"`
	// Idle leaves the brokers with no publishes, so that they must find the fault by themselves.
	Idle bool `json:"idle,omitempty"`
}

var diskFaults = []deploy.Action{deploy.HungDisk, deploy.SlowDisk, deploy.OSError}

const (
	troubleBegins = suite.Second
	troubleLasts  = 10 * time.Second
	// settling allows for a failover with split votes, and for a member to load its state.
	settling = 5 * time.Second
	// lateness allows for the rounding of alarms, and for a request that was in progress.
	lateness = 200 * time.Millisecond
)

func (p diskTrouble) check() error {
	return cmp.Or(suite.Known(p.Do, diskFaults), suite.Within("members", int(p.Members), maxSize))
}

func drawDiskTrouble(t *rapid.T) diskTrouble {
	seed := drawSeed(t)
	d := suite.Dice(rand.New(rand.NewPCG(uint64(seed), 0)).IntN)
	return diskTrouble{
		Seed: seed, Do: suite.Pick(d, diskFaults...), Members: suite.Pick[uint8](d, 0, 1, 3, 3, 3, 5),
		Victims: suite.Pick(d, 1, 1, uint8(d(1<<maxSize))), Tolerable: d.OneIn(2), Idle: d.OneIn(3),
	}
}

func (p diskTrouble) plan() Plan {
	workload := steadyWorkload(p.Seed)
	if p.Idle {
		workload.Steps = workload.Steps[:1]
	}
	// The faults are ended after the last step.
	workload.Steps = append(workload.Steps, durability.Step{Wait: 12 * suite.Second, Do: durability.Show})
	return Plan{Workload: workload, Cluster: Cluster{Size: p.Members, Single: p.Members == 0}}
}

// diskRun is a diskTrouble in progress.
type diskRun struct {
	*run
	victims, others []*deploy.Broker
}

func runDiskTrouble(p diskTrouble, trial *suite.Trial) *guarantee.Violation {
	workload, base := start(p.plan(), trial)
	r := &diskRun{run: base}
	brokers, first := r.Brokers[:max(p.Members, 1)], cmp.Or(r.Leader(), r.Brokers[0]).Index
	for i := range brokers {
		if b := brokers[(first+i)%len(brokers)]; p.Victims>>i&1 == 1 {
			r.victims = append(r.victims, b)
		} else {
			r.others = append(r.others, b)
		}
	}
	r.After((troubleBegins + suite.Micros(p.Seed)%(400*suite.Millisecond)).Duration(), func() { r.strike(p) })
	r.unfinished++
	workload.Play()
	r.finish()
	return durability.Check(workload.History())
}

// strike begins the fault, and sets the times at which the brokers are judged.
func (r *diskRun) strike(p diskTrouble) {
	timeout := r.Config.Server.DiskTimeout
	harmless, delay := p.Do == deploy.SlowDisk && p.Tolerable, timeout*3/2
	if harmless {
		delay = timeout - lateness
	}
	for _, b := range r.victims {
		r.Inject(deploy.Fault{Do: p.Do, Node: &b.Node, Delay: delay}, troubleLasts)
	}
	soonest, latest := timeout-lateness, timeout*6/5+lateness
	switch {
	case p.Do == deploy.OSError:
		soonest, latest = 0, timeout/5+lateness
	case harmless:
		soonest, latest = troubleLasts, troubleLasts
	}
	r.during(0, soonest, func() { r.requireHealthy("though no disk has yet been silent for the timeout", r.victims, r.others) })
	r.during(latest, troubleLasts, r.requireGivenWay)
	r.during(latest+settling, troubleLasts, r.requireTakenOver)
	r.After(troubleLasts+delay+settling, func() {
		r.requireHealthy("long after every disk works again", r.victims, r.others)
		r.unfinished--
	})
}

// during repeats a check from one time up to another, both counted from now.
func (r *run) during(from, to time.Duration, check func()) {
	for at := from; at < to; at += watchInterval {
		r.After(at, check)
	}
}

func (r *diskRun) requireHealthy(when string, groups ...[]*deploy.Broker) {
	for _, group := range groups {
		for _, b := range group {
			if err := b.Server.Health(); err != nil {
				r.trial.Failf(GivesWay, b.Host.Name(), "%s is unhealthy %s: %v", b.Host.Name(), when, err)
			}
		}
	}
}

func (r *diskRun) requireGivenWay() {
	for _, b := range r.victims {
		if b.Server.Health() == nil {
			r.trial.Failf(GivesWay, b.Host.Name(), "%s cannot use its disk, and says that it is healthy", b.Host.Name())
		}
		if b.Server.Leading() && len(r.victims)+len(r.others) > 1 {
			r.trial.Failf(GivesWay, b.Host.Name(), "%s cannot use its disk, and still leads", b.Host.Name())
		}
	}
}

// requireTakenOver has a majority with working disks serve, and a minority say that it cannot.
func (r *diskRun) requireTakenOver() {
	if len(r.others) > len(r.victims) {
		r.requireHealthy("though a majority has working disks", r.others)
		return
	}
	for _, b := range r.others {
		if b.Server.Health() == nil {
			r.trial.Failf(GivesWay, b.Host.Name(), "%s says that it is healthy, though no majority can store anything", b.Host.Name())
		}
	}
}
