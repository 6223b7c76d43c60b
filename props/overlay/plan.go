package overlay

import (
	"fmt"
	"slices"
	"time"

	"pgregory.net/rapid"

	"example.com/tandem/model/ring"
)

// Plan decides a run of the ring suite. Times are in microseconds.
type Plan struct {
	Seed uint32 `json:"seed,omitempty"`
	// Nodes is how many start, beyond the first two.
	Nodes int `json:"nodes,omitempty"`
	Delay int `json:"delay_us,omitempty"`
	Lag   int `json:"lag_us,omitempty"`
	// RelayBytes is each relay's limit on bulk, if not the default.
	RelayBytes int `json:"relay_bytes,omitempty"`
	// Window narrows that of a test's senders, so that a few packets take a while.
	Window int `json:"window_bytes,omitempty"`
	// Guarded has the broker demand proof of who each client is.
	Guarded bool   `json:"guarded,omitempty"`
	Steps   []Step `json:"steps"`
}

// Action is what a step does.
type Action string

// What operators and nodes do, and then the faults.
const (
	Setup Action = "setup" // with a table size of Number
	Start Action = "start" // a test of Number+1 packets a node
	Join  Action = "join"
	Leave Action = "leave"
	// Stray starts a node that advertises another host's address unasked.
	Stray Action = "stray"
	// Hold delays what Node sends to Peer, for well under a lease. Nothing is lost.
	Hold Action = "hold"

	Crash     Action = "crash"
	PowerOff  Action = "power-off"
	Reset     Action = "reset"     // the connections of Node and Peer, or all of Node's
	Partition Action = "partition" // likewise
	Pause     Action = "pause"
)

var (
	harmless = []Action{Setup, Start, Join, Leave, Stray, Hold}
	faults   = []Action{Crash, PowerOff, Reset, Partition, Pause}
)

// Step is one action. Node and Peer are taken modulo the nodes that are running.
type Step struct {
	Wait   int    `json:"wait_us,omitempty"`
	Do     Action `json:"do"`
	Node   int    `json:"node,omitempty"`
	Peer   int    `json:"peer,omitempty"`
	Number int    `json:"number,omitempty"`
	For    int    `json:"for_us,omitempty"`
}

func micros(n int) time.Duration { return time.Duration(n) * time.Microsecond }

// The bounds on a plan.
const (
	maxNodes = 2000
	maxSteps = 1000
	maxDelay = 3_000
	maxTime  = 20_000_000
	maxCount = 1 << 20
)

// Check returns an error if the plan is out of bounds.
func (p Plan) Check() (err error) {
	bound := func(name string, value, most int) {
		if value < 0 || value > most {
			err = fmt.Errorf("%s is %d; it must be from 0 to %d", name, value, most)
		}
	}
	bound("nodes", p.Nodes, maxNodes)
	bound("the number of steps", len(p.Steps), maxSteps)
	bound("delay_us", p.Delay, maxDelay)
	bound("lag_us", p.Lag, maxDelay)
	bound("window_bytes", p.Window, 1<<30)
	bound("relay_bytes", p.RelayBytes, 1<<30)
	for _, s := range p.Steps {
		if !slices.Contains(harmless, s.Do) && !slices.Contains(faults, s.Do) {
			return fmt.Errorf("no step is called %q", s.Do)
		}
		bound("node", s.Node, maxNodes)
		bound("peer", s.Peer, maxNodes)
		bound("wait_us", s.Wait, maxTime)
		bound("for_us", s.For, maxTime)
		if bound("number", s.Number, maxCount); s.Do == Setup {
			bound("a table size", s.Number, ring.MaxTableSize)
		}
	}
	return err
}

type drawer struct{ t *rapid.T }

// below returns a number from 0 to n-1, evenly, where rapid would favour small ones.
func (d drawer) below(n int) int {
	seed := uint64(rapid.Uint32().Draw(d.t, "choice"))<<32 | uint64(rapid.Uint32().Draw(d.t, "choice"))
	const mixer = 0xbf58476d1ce4e5b9
	return int((seed ^ seed>>29) * mixer >> 32 % uint64(n))
}

func pick[T any](d drawer, choices ...T) T { return choices[d.below(len(choices))] }

func drawRing(t *rapid.T) Plan {
	d := drawer{t}
	plan := Plan{
		Seed: uint32(d.below(1 << 30)), Nodes: d.below(pick(d, 4, 12)), Guarded: d.below(4) == 3,
		Delay: d.below(pick(d, 1, 200, maxDelay)), Lag: d.below(pick(d, 1, 200, maxDelay)), RelayBytes: pick(d, 0, 0, 1, 50_000),
	}
	actions := []Action{Join, Join, Leave, Leave, Leave, Start, Setup, Hold, Hold, Stray}
	for range pick(d, 0, 0, 1, 2, 4) {
		actions = append(actions, pick(d, faults...))
	}
	count := pick(d, 1, 30, 100_000/(plan.Nodes+2))
	if d.below(4) > 0 {
		plan.Window, count = pick(d, 1, 500), pick(d, 10, 100)
	}
	plan.Steps = []Step{{Do: Start, Number: d.below(count)}}
	for range d.below(12) {
		s := Step{Wait: d.below(pick(d, 1, 2_000, 20_000, 300_000)), Do: pick(d, actions...), Node: d.below(16), Peer: d.below(16)}
		switch s.Do {
		case Start:
			s.Number = d.below(count)
		case Setup:
			s.Number = d.below(7)
		case Hold, Partition, Pause:
			s.For = d.below(pick(d, 400_000, 8_000_000))
		}
		plan.Steps = append(plan.Steps, s)
	}
	return plan
}
