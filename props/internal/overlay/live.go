package overlay

import (
	"slices"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/live"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// LiveSuite holds overlay mode to the guarantees of live messaging.
var LiveSuite = suite.New(suite.Definition[live.Plan]{Name: "overlay", Draw: drawLive, Check: live.Plan.Check, Run: runLive})

// firstBystander is the first node that live.Draw does not use.
const firstBystander = 6

// drawLive adds bystanders to a workload: clients that want none of its topics,
// and that join, leave or crash while they relay it.
func drawLive(t *rapid.T) live.Plan {
	d := evenly(t)
	plan := live.Draw(t, message.Overlay)
	plan.Security = suite.Pick(d, live.Open, live.Open, live.Open, live.Trusted)
	join := func(node int) live.Step {
		return live.Step{Do: live.Subscribe, Node: firstBystander + node, Filters: []live.Filter{{Pattern: "unused"}}}
	}
	var first []live.Step
	bystanders, ends := suite.Pick(d, 0, 2, 4, 7), suite.Pick(d, live.Close, live.Close, deploy.Crash, deploy.PowerOff)
	for node := range bystanders {
		first = append(first, join(node))
	}
	for range d(2*bystanders + 1) {
		step := join(d(bystanders))
		if d(2) == 0 {
			step = live.Step{Do: suite.Pick(d, live.Close, ends), Node: step.Node}
		}
		step.Wait = suite.Micros(d(suite.Pick(d, 1, 5_000, 200_000)))
		plan.Steps = slices.Insert(plan.Steps, d(len(plan.Steps)+1), step)
	}
	plan.Steps = append(first, plan.Steps...)
	return plan
}

func runLive(plan live.Plan, trial *suite.Trial) *guarantee.Violation {
	config := deploy.DefaultConfig()
	config.World.Observe = newWatcher(trial).observe
	return live.Run(plan, trial, config)
}
