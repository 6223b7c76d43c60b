package permissions

import (
	"cmp"

	"pgregory.net/rapid"

	"example.com/tandem/model/message"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/live"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Secured runs the live workloads under a broker whose rules forbid none of their
// topics, to show that proving IDs and vouching cost no guarantee.
var Secured = suite.New(suite.Definition[live.Plan]{
	Name: "secured",
	Draw: func(t *rapid.T) live.Plan {
		return live.Draw(t, message.Routing, message.Direct, message.Direct, message.Overlay)
	},
	Check: live.Plan.Check,
	Run: func(plan live.Plan, trial *suite.Trial) *guarantee.Violation {
		plan.Security = cmp.Or(plan.Security, live.Restricted)
		return live.Run(plan, trial, deploy.DefaultConfig())
	},
})
