// Package replication checks clusters. It puts the workloads and checkers of
// durable subscriptions, and those of live messaging, on several brokers, and
// adds the faults that only a cluster can have. It also checks backups, which are
// taken under the same faults. Package consensus checks Raft itself.
package replication

import (
	"cmp"
	"math/rand/v2"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/props/durability"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Plan decides a whole run. Zero is always the simplest choice.
type Plan struct {
	// Workload has faults of its own: kills, failed syncs and full disks.
	Workload durability.Plan `json:"workload"`
	Cluster
}

// Cluster is the brokers of a run, and what goes wrong with them.
type Cluster struct {
	// Size is the number of founders. Zero is three, or five with Five.
	Size uint8 `json:"size,omitempty"`
	Five bool  `json:"five,omitempty"`
	// Spare has one more broker, to be added.
	Spare bool `json:"spare,omitempty"`
	// Single begins with one broker, and leaves the cluster to a Grow fault.
	Single    bool   `json:"single,omitempty"`
	LogBytes  uint16 `json:"log_bytes,omitempty"`
	PageBytes uint16 `json:"page_bytes,omitempty"`
	// Old lists the brokers, by index, that know only the ledger's format 1 until they are upgraded.
	Old    []int   `json:"old,omitempty"`
	Faults []Fault `json:"faults,omitempty"`
}

// The faults that this suite adds to the deployment's, or has its own name for.
const (
	Kill     deploy.Action = "kill"     // It is a Crash.
	Blackout deploy.Action = "blackout" // Every member loses power at once.
	// Lag delays a member's link, so that requests on connections which have
	// been given up arrive after those on their successors.
	Lag    deploy.Action = "lag"
	Toggle deploy.Action = "toggle" // An operator removes a member, or adds it if it is none.
	Grow   deploy.Action = "grow"   // The single broker becomes a cluster's founder.
	// Upgrade restarts the members that know only format 1, one at a time, as members that
	// know the newest. Each is down for half of the fault's time, and the next follows after all of it.
	Upgrade deploy.Action = "upgrade"
)

var actions = []deploy.Action{
	Kill, deploy.PowerOff, Blackout, deploy.Shutdown, deploy.Pause, deploy.Isolate, deploy.Partition, deploy.Block,
	deploy.Reset, deploy.HalfOpen, Lag, deploy.Damage, deploy.Wipe, deploy.FailSync, deploy.FullDisk,
	deploy.HungDisk, deploy.SlowDisk, deploy.OSError, Toggle, Grow,
}

// Fault is one fault, which runs beside the workload.
type Fault struct {
	At  suite.Micros  `json:"at_us,omitempty"`
	Do  deploy.Action `json:"do"`
	For suite.Micros  `json:"for_us,omitempty"`
	// Member and Peer count from the leader of the moment.
	Member uint8 `json:"member,omitempty"`
	Peer   uint8 `json:"peer,omitempty"`
	// Staging has the fault wait for some member to be sent a snapshot, and
	// count from that member.
	Staging bool `json:"staging,omitempty"`
}

const (
	maxSize   = 5
	maxFaults = 1000
	maxTime   = 60 * suite.Second
	// diskTimeout is short enough for the faults of a plan to outlast it.
	diskTimeout = 2 * time.Second
)

// Check returns why the plan cannot be run, or nil.
func (p Plan) Check() error { return cmp.Or(p.Workload.Check(), p.check()) }

func (c Cluster) check() error {
	err := cmp.Or(suite.Within("size", int(c.Size), maxSize), suite.Within("the number of faults", len(c.Faults), maxFaults))
	for _, f := range c.Faults {
		err = cmp.Or(err, suite.Known(f.Do, actions, mistakes, []deploy.Action{Upgrade}), suite.Within("at_us", f.At, maxTime), suite.Within("for_us", f.For, maxTime))
	}
	return err
}

func (c Cluster) deployment() deploy.Config {
	config := deploy.DefaultConfig()
	config.Members, config.Alone = cmp.Or(int(c.Size), 3), c.Single
	config.OnlyFormat1, config.Server.DiskTimeout = c.Old, diskTimeout
	if c.Five {
		config.Members = 5
	}
	if c.Spare {
		config.Spares = 1
	}
	config.Cluster.RetainBytes = cmp.Or(int(c.LogBytes), config.Cluster.RetainBytes)
	config.Cluster.PageBytes = cmp.Or(int(c.PageBytes), config.Cluster.PageBytes)
	return config
}

// Draw draws a plan.
func Draw(t *rapid.T) Plan {
	p := Plan{Workload: durability.Draw(t)}
	d := suite.Dice(rand.New(rand.NewPCG(uint64(p.Workload.Seed), 0)).IntN)
	var moments []suite.Micros
	var at suite.Micros
	for i := range p.Workload.Steps {
		step := &p.Workload.Steps[i]
		// Bulk and long waits cost each member time, and the single broker's suite has them.
		step.More, step.Padding, step.For = min(step.More, 9), min(step.Padding, 200), step.For%(3*suite.Second/2)
		if d.OneIn(10) {
			step.Wait += d.UpTo(suite.Second) // Elections take longer than most workloads.
		}
		at += step.Wait
		moments = append(moments, at)
	}
	p.Cluster = drawCluster(d, moments, 2*p.Workload.Sync+4*p.Workload.Delay)
	if d.OneIn(4) {
		p.drawUpgrade(d, moments)
	}
	return p
}

// drawCluster gives each plan its own few kinds of fault. Most fall within a commit's
// time after one of the workload's moments, or after another fault.
func drawCluster(d suite.Dice, moments []suite.Micros, commit suite.Micros) (p Cluster) {
	at := moments[len(moments)-1]
	p.Size, p.Spare, p.Single = suite.Pick[uint8](d, 1, 2, 3, 3, 3, 3, 3, 3, 4, 5), d.OneIn(6), d.OneIn(10)
	p.LogBytes, p.PageBytes = suite.Pick[uint16](d, 0, 1, 1, 2000), suite.Pick[uint16](d, 0, 300, 4000)
	if p.Single {
		p.Faults = append(p.Faults, Fault{At: suite.Pick(d, moments...), Do: Grow, Peer: uint8(d(2))})
	}
	kinds := make([]deploy.Action, suite.Pick(d, 1, 1, 2, 3, 4))
	for i := range kinds {
		kinds[i] = suite.Pick(d, actions[:len(actions)-1]...)
	}
	for range 1 + d(6) {
		f := Fault{
			At: min(suite.Pick(d, moments...)+d.UpTo(commit, suite.Second), maxTime), Do: suite.Pick(d, kinds...),
			For: d.UpTo(20*suite.Millisecond, suite.Second, 3*suite.Second), Member: suite.Pick[uint8](d, 0, 0, 0, 1, 2, 3), Peer: uint8(1 + d(4)), Staging: d.OneIn(8),
		}
		p.Faults, moments = append(p.Faults, f), append(moments, f.At, f.At+f.For)
	}
	if d.OneIn(6) {
		p.Faults = append(p.Faults, Fault{At: min(suite.Pick(d, moments...), maxTime), Do: suite.Pick(d, mistakes...), Member: uint8(d(3)), Peer: uint8(d(5))})
	}
	if d.OneIn(20) {
		// Chance alone seldom damages a snapshot. A follower that was away needs
		// one, and the leader's death then may start an election in which it stands.
		away := Fault{At: moments[0], Do: Kill, For: 2*at/3 + d.UpTo(suite.Second), Member: 1}
		back := min(away.At+away.For, maxTime-suite.Second)
		p.LogBytes, p.PageBytes = 1, 300
		p.Faults = append(p.Faults, away,
			Fault{At: back, Do: deploy.Damage, For: d.UpTo(3 * suite.Second), Staging: true},
			Fault{At: back + d.UpTo(suite.Second), Do: Kill, For: d.UpTo(suite.Second)})
	}
	return p
}
