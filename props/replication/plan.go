// Package replication checks clusters. It puts the workloads and checkers of
// durable subscriptions, and those of live messaging, on several brokers, and
// adds the faults that only a cluster can have.
//
// It is exported for Tandem's own folders and is not part of the offered API.
package replication

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/props/durability"
)

// Micros is a span of time in a plan.
type Micros = durability.Micros

const (
	millisecond Micros = 1000
	second             = 1000 * millisecond
)

func duration(m Micros) time.Duration { return time.Duration(m) * time.Microsecond }

// Plan decides a whole run. Zero is always the tamest choice.
type Plan struct {
	// Workload has faults of its own: kills, failed syncs and full disks.
	Workload durability.Plan `json:"workload"`
	// Five has five founders, not three, and Spare one more broker, to be added.
	Five  bool `json:"five,omitempty"`
	Spare bool `json:"spare,omitempty"`
	// Single begins with one broker, and leaves the cluster to a Grow fault.
	Single    bool    `json:"single,omitempty"`
	LogBytes  uint16  `json:"log_bytes,omitempty"`
	PageBytes uint16  `json:"page_bytes,omitempty"`
	Faults    []Fault `json:"faults,omitempty"`
}

// Action is what a fault does.
type Action string

// The faults.
const (
	Kill      Action = "kill"
	PowerOff  Action = "power-off"
	Blackout  Action = "blackout" // every member loses power at once
	Shutdown  Action = "shutdown" // in good order
	Pause     Action = "pause"
	Isolate   Action = "isolate" // from the other members, and not from clients
	Partition Action = "partition"
	Block     Action = "block" // a partition one way
	Reset     Action = "reset"
	HalfOpen  Action = "half-open"
	// Lag delays a member's link, so that requests on connections which have
	// been given up arrive after those on their successors.
	Lag    Action = "lag"
	Damage Action = "damage" // a flipped bit or a cut-off file; later the disk is replaced
	Wipe   Action = "wipe"
	Toggle Action = "toggle" // an operator removes a member, or adds it if it is none
	Grow   Action = "grow"
)

var actions = []Action{Kill, PowerOff, Blackout, Shutdown, Pause, Isolate, Partition, Block, Reset, HalfOpen, Lag, Damage, Wipe, Toggle, Grow}

// Fault is one fault, which runs beside the workload.
type Fault struct {
	At  Micros `json:"at_us,omitempty"`
	Do  Action `json:"do"`
	For Micros `json:"for_us,omitempty"`
	// Member and Peer count from the leader of the moment.
	Member uint8 `json:"member,omitempty"`
	Peer   uint8 `json:"peer,omitempty"`
	// Staging has the fault wait for some member to be sent a snapshot, and
	// count from that member.
	Staging bool `json:"staging,omitempty"`
}

const (
	maxFaults = 1000
	maxTime   = 60 * second
)

// Check returns why the plan cannot be run, or nil.
func (p Plan) Check() error {
	if len(p.Faults) > maxFaults {
		return fmt.Errorf("a plan may have %d faults", maxFaults)
	}
	for i, f := range p.Faults {
		if !slices.Contains(actions, f.Do) {
			return fmt.Errorf("fault %d: unknown action %q", i+1, f.Do)
		}
		if max(f.At, f.For) > maxTime {
			return fmt.Errorf("fault %d: no time may be over %v", i+1, duration(maxTime))
		}
	}
	return p.Workload.Check()
}

type drawer struct{ *rand.Rand }

func (d drawer) oneIn(n int) bool { return d.IntN(n) == 0 }

func pick[T any](d drawer, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d drawer) upTo(limits ...Micros) Micros { return Micros(d.IntN(int(pick(d, limits...)) + 1)) }

// Draw draws a plan. Each has its own few kinds of fault, and most fall just
// after a step of the workload, or after another fault.
func Draw(t *rapid.T) Plan {
	p := Plan{Workload: durability.Draw(t)}
	d := drawer{rand.New(rand.NewPCG(uint64(p.Workload.Seed), 0))}
	p.Five, p.Spare, p.Single = d.oneIn(8), d.oneIn(8), d.oneIn(10)
	p.LogBytes, p.PageBytes = pick[uint16](d, 0, 1, 1, 2000), pick[uint16](d, 0, 300, 4000)
	var moments []Micros
	var at Micros
	for i := range p.Workload.Steps {
		step := &p.Workload.Steps[i]
		// Bulk and long waits cost each member time, and the single broker's suite has them.
		step.More, step.Padding, step.For = min(step.More, 9), min(step.Padding, 200), step.For%(3*second/2)
		if d.oneIn(10) {
			step.Wait += d.upTo(second) // Elections take longer than most workloads.
		}
		at += step.Wait
		moments = append(moments, at)
	}
	if p.Single {
		p.Faults = append(p.Faults, Fault{At: pick(d, moments...), Do: Grow, Peer: uint8(d.IntN(2))})
	}
	kinds := make([]Action, pick(d, 1, 1, 2, 3, 4))
	for i := range kinds {
		kinds[i] = pick(d, actions[:len(actions)-1]...)
	}
	for range 1 + d.IntN(6) {
		f := Fault{
			At: min(pick(d, moments...)+d.upTo(2*p.Workload.Sync+4*p.Workload.Delay, second), maxTime), Do: pick(d, kinds...),
			For: d.upTo(20*millisecond, second, 3*second), Member: pick[uint8](d, 0, 0, 0, 1, 2, 3), Peer: uint8(1 + d.IntN(4)), Staging: d.oneIn(8),
		}
		p.Faults, moments = append(p.Faults, f), append(moments, f.At, f.At+f.For)
	}
	if d.oneIn(20) {
		// Chance alone seldom damages a snapshot. A follower that was away needs
		// one, and the leader's death then tempts it to stand.
		away := Fault{At: moments[0], Do: Kill, For: 2*at/3 + d.upTo(second), Member: 1}
		back := min(away.At+away.For, maxTime-second)
		p.LogBytes, p.PageBytes = 1, 300
		p.Faults = append(p.Faults, away,
			Fault{At: back, Do: Damage, For: d.upTo(3 * second), Staging: true},
			Fault{At: back + d.upTo(second), Do: Kill, For: d.upTo(second)})
	}
	return p
}
