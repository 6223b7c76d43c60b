package permissions

import (
	"pgregory.net/rapid"

	"example.com/tandem/model/access"
	"example.com/tandem/model/message"
	"example.com/tandem/model/topic"
	"example.com/tandem/props/guarantee"
	"example.com/tandem/props/internal/live"
	"example.com/tandem/props/suite"
	"example.com/tandem/sim/deploy"
)

// Secured runs the live workloads under a broker whose rules forbid none of their
// topics, to show that proving IDs and vouching cost no guarantee.
var Secured = suite.New(suite.Definition[live.Plan]{
	Name:  "secured",
	Draw:  func(t *rapid.T) live.Plan { return live.Draw(t, message.Routing, message.Direct) },
	Check: live.Plan.Check,
	Run: func(plan live.Plan, trial *suite.Trial) *guarantee.Violation {
		return live.Run(plan, trial, securedDeployment())
	},
})

func securedDeployment() deploy.Config {
	// The denial keeps the scope from being seen to hold everything.
	scope := access.Scope{Allow: everything, Deny: []topic.Filter{{Pattern: "never/used"}}}
	config := deploy.DefaultConfig()
	config.User, config.Server.Live.Access = "user", &access.Policy{Others: access.Grant{Publish: scope, Subscribe: scope}}
	return config
}
