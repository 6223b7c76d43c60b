package replication

import (
	"cmp"
	"slices"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/live"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// LiveSuite runs live workloads against a cluster. What they do to the broker
// is done to the leader.
var LiveSuite = suite.New(suite.Definition[live.Plan]{
	Name: "cluster-live", Draw: drawLive, Check: live.Plan.Check,
	Run: func(plan live.Plan, trial *suite.Trial) *guarantee.Violation {
		plan.Brokers = cmp.Or(plan.Brokers, 3)
		return live.Run(plan, trial, deploy.DefaultConfig())
	},
})

// drawLive sees to it that every plan has a failover.
func drawLive(t *rapid.T) live.Plan {
	plan := live.Draw(t, message.Routing, message.Direct, message.Overlay)
	seed := int(plan.Seed)
	plan.Brokers = []int{1, 2, 3, 3, 3, 4, 5}[seed%7]
	plan.Security = []live.Security{live.Open, live.Open, live.Open, live.Restricted, live.Trusted}[seed%5]
	step := live.Step{Do: []deploy.Action{deploy.Crash, deploy.PowerOff, deploy.Shutdown, deploy.Pause}[seed%4], For: suite.Micros(seed % int(3*suite.Second))}
	plan.Steps = slices.Insert(plan.Steps, seed/4%len(plan.Steps), step)
	return plan
}
