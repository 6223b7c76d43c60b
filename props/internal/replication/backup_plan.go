package replication

import (
	"cmp"
	"math/rand/v2"

	"pgregory.net/rapid"

	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// BackupPlan decides a run of the backup suite. Zero is always the simplest choice.
type BackupPlan struct {
	Cluster
	Seed uint32 `json:"seed,omitempty"`
	// Delay is each link's, and Sync the disk's, at most.
	Delay suite.Micros `json:"delay_us,omitempty"`
	Sync  suite.Micros `json:"sync_us,omitempty"`
	// BackupPageBytes is the size of a backup's pages.
	BackupPageBytes uint16 `json:"backup_page_bytes,omitempty"`
	// Rules gives the brokers users, of whom only some may take a backup.
	Rules bool         `json:"rules,omitempty"`
	Steps []BackupStep `json:"steps,omitempty"`
}

// The steps of a BackupPlan.
const (
	Write  deploy.Action = "write"  // A client publishes More+1 messages.
	Backup deploy.Action = "backup" // More+1 operators each begin a backup.
)

// BackupStep is one step, which runs beside the others.
type BackupStep struct {
	At   suite.Micros  `json:"at_us,omitempty"`
	Do   deploy.Action `json:"do"`
	More uint8         `json:"more,omitempty"`
	// Node is the client that writes, or the broker that an operator tries first.
	Node uint8 `json:"node,omitempty"`
	// Pause is how long an operator takes to store each page, at most.
	Pause suite.Micros `json:"pause_us,omitempty"`
	// Cut, if set, is how long after the start the operator's host loses power.
	Cut suite.Micros `json:"cut_us,omitempty"`
	// Limited is for a user who, under Rules, administers all topics but one.
	Limited bool `json:"limited,omitempty"`
}

const maxLatency = 100 * suite.Millisecond

// Check returns why the plan cannot be run, or nil.
func (p BackupPlan) Check() error {
	err := cmp.Or(p.check(), suite.Within("the number of steps", len(p.Steps), maxFaults),
		suite.Within("delay_us", p.Delay, maxLatency), suite.Within("sync_us", p.Sync, maxLatency))
	for _, s := range p.Steps {
		err = cmp.Or(err, suite.Known(s.Do, []deploy.Action{Write, Backup}),
			suite.Within("at_us", s.At, maxTime), suite.Within("pause_us", s.Pause, suite.Second), suite.Within("cut_us", s.Cut, maxTime))
	}
	return err
}

func drawBackup(t *rapid.T) BackupPlan {
	var p BackupPlan
	for _, part := range rapid.SliceOfN(rapid.Uint32(), 8, 8).Draw(t, "seed") {
		p.Seed = p.Seed*0x9e3779b1 + part
	}
	d := suite.Dice(rand.New(rand.NewPCG(uint64(p.Seed), 0)).IntN)
	p.Delay, p.Sync = d.UpTo(100, 3*suite.Millisecond), d.UpTo(suite.Millisecond, 20*suite.Millisecond)
	p.BackupPageBytes, p.Rules = suite.Pick[uint16](d, 0, 1, 300, 300, 1000), d.OneIn(3)
	var moments []suite.Micros
	var at suite.Micros
	for range 3 + d(10) {
		at += d.UpTo(p.Sync+4*p.Delay, p.Sync+4*p.Delay, 400*suite.Millisecond)
		step := BackupStep{At: at, Do: Write, More: uint8(d(5)), Node: uint8(d(5))}
		if d.OneIn(3) {
			step.Do, step.More, step.Limited = Backup, suite.Pick[uint8](d, 0, 0, 0, 0, 0, 0, 0, 5), d.OneIn(4)
			step.Pause, step.Cut = d.UpTo(0, p.Sync, 50*suite.Millisecond), suite.Pick(d, 0, 0, 0, d.UpTo(20*p.Delay+p.Sync))
		}
		p.Steps, moments = append(p.Steps, step), append(moments, at)
	}
	p.Cluster = drawCluster(d, moments, 2*p.Sync+4*p.Delay)
	switch d(6) {
	case 0, 1:
		p.Size, p.Single, p.Spare = 1, true, false // It stays a single broker, unless a fault grows it.
	case 2:
		// A leader that is cut off still takes itself for one while its successor begins.
		p.Size, p.Single = 3, false
		p.Faults = []Fault{{At: at, Do: deploy.Isolate, For: 2 * suite.Second}}
		for i := range uint8(9) {
			late := at + 700*suite.Millisecond + d.UpTo(400*suite.Millisecond)
			p.Steps = append(p.Steps, BackupStep{At: late, Do: Backup, Node: i % 3})
		}
	}
	return p
}
