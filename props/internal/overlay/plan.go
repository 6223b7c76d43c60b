package overlay

import (
	"cmp"

	"pgregory.net/rapid"

	"example.com/tandem/model/ring"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Plan decides a run of the ring suite.
type Plan struct {
	Seed uint32 `json:"seed,omitempty"`
	// Nodes is how many start, beyond the first two.
	Nodes int          `json:"nodes,omitempty"`
	Delay suite.Micros `json:"delay_us,omitempty"`
	Lag   suite.Micros `json:"lag_us,omitempty"`
	// RelayBytes is each relay's limit on bulk, if not the default.
	RelayBytes int `json:"relay_bytes,omitempty"`
	// Window narrows that of a test's senders, so that a few packets take a while.
	Window int `json:"window_bytes,omitempty"`
	// Guarded has the broker demand proof of who each client is.
	Guarded bool `json:"guarded,omitempty"`
	// Shrink is as in deploy.Config.
	Shrink uint8 `json:"shrink,omitempty"`
	// Disk gives the broker a data directory.
	Disk  bool   `json:"disk,omitempty"`
	Steps []Step `json:"steps"`
}

// What operators and nodes do.
const (
	Setup deploy.Action = "setup" // The operator sets the ring up, with a table size of Number.
	Start deploy.Action = "start" // The operator starts a test of Number+1 packets a node.
	Join  deploy.Action = "join"
	Leave deploy.Action = "leave"
	// Stray starts a node that advertises another host's address unasked.
	Stray deploy.Action = "stray"
	// Hold delays what Node sends to Peer, for well under a lease. Nothing is lost.
	Hold deploy.Action = "hold"
)

var (
	harmless = []deploy.Action{Setup, Start, Join, Leave, Stray, Hold}
	faults   = []deploy.Action{deploy.Crash, deploy.PowerOff, deploy.Reset, deploy.Partition, deploy.Pause}
)

// Step is one action. Node and Peer are taken modulo the nodes that are running.
type Step struct {
	Wait   suite.Micros  `json:"wait_us,omitempty"`
	Do     deploy.Action `json:"do"`
	Node   int           `json:"node,omitempty"`
	Peer   int           `json:"peer,omitempty"`
	Number int           `json:"number,omitempty"`
	For    suite.Micros  `json:"for_us,omitempty"`
}

// The bounds on a plan.
const (
	maxNodes = 2000
	maxSteps = 1000
	maxDelay = 3_000
	maxTime  = 20_000_000
	maxCount = 1 << 20
)

// Check returns an error if the plan is out of bounds.
func (p Plan) Check() error {
	err := cmp.Or(suite.Within("nodes", p.Nodes, maxNodes), suite.Within("the number of steps", len(p.Steps), maxSteps),
		suite.Within("delay_us", p.Delay, maxDelay), suite.Within("lag_us", p.Lag, maxDelay),
		suite.Within("window_bytes", p.Window, 1<<30), suite.Within("relay_bytes", p.RelayBytes, 1<<30))
	for _, s := range p.Steps {
		err = cmp.Or(err, suite.Known(s.Do, harmless, faults), suite.Within("node", s.Node, maxNodes), suite.Within("peer", s.Peer, maxNodes),
			suite.Within("wait_us", s.Wait, maxTime), suite.Within("for_us", s.For, maxTime), suite.Within("number", s.Number, maxCount))
		if s.Do == Setup {
			err = cmp.Or(err, suite.Within("a table size", s.Number, ring.MaxTableSize))
		}
	}
	return err
}

// evenly returns dice that draw from rapid, which by itself would favour small numbers.
func evenly(t *rapid.T) suite.Dice {
	return func(n int) int {
		seed := uint64(rapid.Uint32().Draw(t, "choice"))<<32 | uint64(rapid.Uint32().Draw(t, "choice"))
		const mixer = 0xbf58476d1ce4e5b9
		return int((seed ^ seed>>29) * mixer >> 32 % uint64(n))
	}
}

func drawRing(t *rapid.T) Plan {
	d := evenly(t)
	plan := Plan{
		Seed: uint32(d(1 << 30)), Nodes: d(suite.Pick(d, 4, 12)), Guarded: d(4) == 3,
		Delay: suite.Micros(d(suite.Pick(d, 1, 200, maxDelay))), Lag: suite.Micros(d(suite.Pick(d, 1, 200, maxDelay))), RelayBytes: suite.Pick(d, 0, 0, 1, 50_000),
	}
	plan.Disk, plan.Shrink = plan.Seed%4 != 0, d.Shrink()
	actions := []deploy.Action{Join, Join, Leave, Leave, Leave, Start, Setup, Hold, Hold, Stray}
	for range suite.Pick(d, 0, 0, 1, 2, 4) {
		actions = append(actions, suite.Pick(d, faults...))
	}
	count := suite.Pick(d, 1, 30, 100_000/(plan.Nodes+2))
	if d(4) > 0 {
		plan.Window, count = suite.Pick(d, 1, 500), suite.Pick(d, 10, 100)
	}
	plan.Steps = []Step{{Do: Start, Number: d(count)}}
	for range d(12) {
		s := Step{Wait: suite.Micros(d(suite.Pick(d, 1, 2_000, 20_000, 300_000))), Do: suite.Pick(d, actions...), Node: d(16), Peer: d(16)}
		switch s.Do {
		case Start:
			s.Number = d(count)
		case Setup:
			s.Number = d(7)
		case Hold, deploy.Partition, deploy.Pause:
			s.For = suite.Micros(d(suite.Pick(d, 400_000, 8_000_000)))
		}
		plan.Steps = append(plan.Steps, s)
	}
	return plan
}
